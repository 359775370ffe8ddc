"""Publishes a burst and shows the example's worker going from 0 to 20 replicas and back."""

import argparse
import signal
import time
from contextlib import suppress

from pika.adapters.blocking_connection import BlockingChannel
from rich.console import Console
from rich.markup import escape

from sandbox import CHECKOUT, SandboxError
from sandbox.process import wait_for
from sandbox.rabbitmq import depth, publish
from sandbox.stack import Stack, as_program, run_stack

_QUEUE, _WORKER, _BURST = "orders", "orders-worker", 500
_DEPLOYMENT = f"/apis/apps/v1/namespaces/default/deployments/{_WORKER}"
_PODS = "/api/v1/namespaces/default/pods"
_TIMEOUT = 180

console = Console(highlight=False, soft_wrap=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="leave the cluster up until Ctrl-C")
    keep = parser.parse_args().keep
    with as_program():
        with run_stack(console.print) as stack, stack.broker.channel() as channel:
            _apply_example(stack, channel)
            console.print(f"\nPublishing {_BURST} messages to `{_QUEUE}`\n")
            # A reading taken halfway through the burst would make the demo show a different climb.
            with stack.daemon.frozen():
                publish(channel, _QUEUE, _BURST)
            _follow(stack, channel)
            console.print("\n$ kubectl get scaledobjects", style="bold")
            console.print(stack.cluster.kubectl("get", "scaledobjects"), markup=False)
            if keep:
                _stay(stack)
        console.print(
            "Everything is stopped." + ("" if keep else " `make demo KEEP=1` leaves the cluster up.")
        )


def _apply_example(stack: Stack, channel: BlockingChannel) -> None:
    console.print("Applying examples/")
    publish(channel, _QUEUE, 0)
    stack.cluster.kubectl(
        "create", "secret", "generic", "rabbitmq", f"--from-literal=host={stack.broker.url()}"
    )
    stack.cluster.kubectl("apply", "-f", str(CHECKOUT / "examples"))
    stack.cluster.kubectl("wait", "--for=condition=Ready", f"scaledobject/{_WORKER}")
    wait_for(
        lambda: _replicas(stack) == (0, 0) and not stack.cluster.request("GET", _PODS)["items"],
        "the idle worker to be scaled to zero",
    )


def _replicas(stack: Stack) -> tuple[int, int]:
    deployment = stack.cluster.request("GET", _DEPLOYMENT)
    return deployment["spec"]["replicas"], deployment["status"].get("readyReplicas", 0)


def _follow(stack: Stack, channel: BlockingChannel) -> None:
    """Prints a row when the replicas change, and at least every second."""
    console.print(f"{'time':>6}  {'backlog':<24} {'replicas':<23} ready  why", style="bold")
    started, shown, shown_at, woke = time.monotonic(), None, 0.0, False
    while (elapsed := time.monotonic() - started) < _TIMEOUT:
        backlog, (replicas, ready) = depth(channel, _QUEUE), _replicas(stack)
        woke = woke or replicas > 0
        done = woke and (backlog, replicas, ready) == (0, 0, 0)
        if done or replicas != shown or elapsed - shown_at >= 1:
            why = stack.daemon.get("/explain").json()["objects"][0]["decision"].partition(": ")[2]
            console.print(
                f"{elapsed:5.1f}s  {backlog:3} [yellow]{'█' * -(-backlog * 20 // _BURST):<20}[/] "
                f"{replicas:2} [green]{'█' * replicas:<20}[/] {ready:5}  [dim]{escape(why)}[/]"
            )
            shown, shown_at = replicas, elapsed
        if done:
            return
        time.sleep(0.1)
    raise SandboxError(
        f"the worker did not finish in {_TIMEOUT} s; the daemon's log:\n{stack.daemon.output()}"
    )


def _stay(stack: Stack) -> None:
    cluster, broker = stack.cluster, stack.broker
    console.print(
        f"""The cluster is up until you press Ctrl-C. In another terminal:

  export KUBECONFIG={cluster.kubeconfig}
  alias kubectl={cluster.kubectl_path}
  kubectl get scaledobjects -o wide
  curl http://{stack.daemon.address}/explain
  tail -f {stack.daemon.log}

Publish to `{_QUEUE}` at {broker.url()} or {broker.url("http", "")}
""",
        markup=False,
    )
    with suppress(KeyboardInterrupt):
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
