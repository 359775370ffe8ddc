"""A cluster, a broker and the daemon, started together and gone afterwards."""

import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox import SandboxError, daemon, tools
from sandbox.cluster import Cluster, run_cluster
from sandbox.rabbitmq import Broker, run_rabbitmq


@dataclass(frozen=True)
class Stack:
    cluster: Cluster
    broker: Broker
    daemon: daemon.Daemon


@contextmanager
def run_stack(say: Callable[[str], None]) -> Iterator[Stack]:
    prefix = tools.install()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="event-scaler-")))
        say("Starting etcd, the Kubernetes control plane and a simulated node")
        cluster = stack.enter_context(run_cluster(prefix, folder / "cluster"))
        say("Starting RabbitMQ")
        broker = stack.enter_context(run_rabbitmq(prefix, folder / "rabbitmq"))
        say("Installing the CRDs and starting the daemon")
        kubeconfig = daemon.write_kubeconfig(cluster, daemon.install(cluster), folder)
        scaler = stack.enter_context(daemon.Daemon(folder, "--kubeconfig", kubeconfig))
        scaler.wait_ready()
        yield Stack(cluster, broker, scaler)


@contextmanager
def as_program() -> Iterator[None]:
    """Makes a signal unwind the stack, and a failure end in a message."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except SandboxError as error:
        sys.exit(str(error))
