"""Shows a long task outliving a scale-in."""

import time

from rich.console import Console
from rich.markup import escape

from sandbox import CHECKOUT, SandboxError, daemon
from sandbox.process import wait_for
from sandbox.stack import Stack
from scaler.api.marks import BUSY

_QUEUE, _WORKER = "videos", "transcoder"
_TASK_SECONDS = (12, 2, 2, 2)
_TIMEOUT = 120


def show(stack: Stack, console: Console) -> None:
    console.print("\nApplying examples/busy-worker.yaml and the guard")
    with stack.rabbitmq.channel() as channel:
        channel.queue_declare(_QUEUE, durable=True)
        daemon.install_guard(stack.cluster)
        stack.cluster.kubectl("apply", "-f", str(CHECKOUT / "examples" / "busy-worker.yaml"))
        stack.cluster.kubectl("wait", "--for=condition=Ready", f"scaledobject/{_WORKER}")
        wait_for(lambda: not _pods(stack), "the idle worker to be scaled to zero", 60)

        console.print(f"\nPublishing tasks of {', '.join(map(str, _TASK_SECONDS))} seconds to `{_QUEUE}`\n")
        channel.confirm_delivery()
        with stack.daemon.frozen():
            for seconds in _TASK_SECONDS:
                channel.basic_publish("", _QUEUE, str(seconds).encode())
    _follow(stack, console)
    queue = stack.rabbitmq.manage("GET", "queues", "/", _QUEUE)
    console.print(
        f"\nTasks interrupted and delivered again: {queue.get('message_stats', {}).get('redeliver', 0)}"
    )


def _pods(stack: Stack) -> list[bool]:
    """Whether each is busy."""
    pods = stack.cluster.request("GET", "/api/v1/namespaces/default/pods", labelSelector=f"app={_WORKER}")
    return [
        BUSY in pod["metadata"]["labels"]
        for pod in pods["items"]
        if "deletionTimestamp" not in pod["metadata"]
    ]


def _follow(stack: Stack, console: Console) -> None:
    console.print(f"{'time':>6}  {'pods':<6} busy  why", style="bold")
    started, shown, worked = time.monotonic(), None, False
    while (elapsed := time.monotonic() - started) < _TIMEOUT:
        pods, why = _pods(stack), stack.explain(_WORKER)["decision"]
        worked = worked or any(pods)
        if (pods or worked) and (row := (len(pods), sum(pods), why)) != shown:
            bar = f"[red]{'█' * sum(pods)}[/][green]{'█' * (len(pods) - sum(pods)):<{4 - sum(pods)}}[/]"
            console.print(f"{elapsed:5.1f}s  {len(pods)} {bar} {sum(pods):4}  [dim]{escape(why)}[/]")
            shown = row
        if worked and not pods:
            return
        time.sleep(0.2)
    raise SandboxError(
        f"the tasks did not finish in {_TIMEOUT} s; the daemon's log:\n{stack.daemon.output()}"
    )
