"""A cluster and the daemon, with brokers that start on first use. All are gone afterwards."""

import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sandbox import SandboxError, daemon, java, tools
from sandbox.cluster import Cluster, run_cluster
from sandbox.kafka import Kafka, run_kafka
from sandbox.rabbitmq import Broker, run_rabbitmq


@dataclass(frozen=True)
class Stack:
    cluster: Cluster
    daemon: daemon.Daemon
    _folder: Path
    _owner: ExitStack
    _say: Callable[[str], None]

    @cached_property
    def rabbitmq(self) -> Broker:
        self._say("Starting RabbitMQ")
        return self._owner.enter_context(run_rabbitmq(tools.install(), self._folder / "rabbitmq"))

    @cached_property
    def kafka(self) -> Kafka:
        self._say("Starting Kafka")
        return self._owner.enter_context(run_kafka(java.install(), self._folder / "kafka"))


@contextmanager
def run_stack(say: Callable[[str], None]) -> Iterator[Stack]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="event-scaler-")))
        say("Starting etcd, the Kubernetes control plane and a simulated node")
        cluster = stack.enter_context(run_cluster(tools.install(), folder / "cluster"))
        say("Installing the CRDs and starting the daemon")
        kubeconfig = daemon.write_kubeconfig(cluster, daemon.install(cluster), folder)
        scaler = stack.enter_context(daemon.Daemon(folder, "--kubeconfig", kubeconfig))
        scaler.wait_ready()
        yield Stack(cluster, scaler, folder, stack, say)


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
