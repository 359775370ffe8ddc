"""How many tasks are interrupted in 200 removals of pods, by each way to show that a pod is busy."""

from sandbox import daemon
from sandbox.churn import ROLLOUT, SCALE_IN, Churn, Tally
from sandbox.stack import Stack

_REMOVALS = 200
_TARGET_LINGER = 10
#: A title, the signal, and whether the guard is on.
_RUNS = (
    ("label and guard", "label", True),
    ("label", "label", False),
    ("probe", "probe", False),
    ("unacknowledged", "unacknowledged", False),
    ("protection off", "off", False),
)


def run(stack: Stack) -> bool:
    broker, tallies = stack.rabbitmq, []
    print(f"Protection: tasks interrupted, of pods removed, in at least {_REMOVALS} removals each")
    print(f"  {'':16} {SCALE_IN:>10} {'with ' + ROLLOUT:>14} {'restarts':>9} {'idle pod lingered':>18}")
    for number, (title, signal, guarded) in enumerate(_RUNS):
        name = f"protection-{number}"
        stack.cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        broker.add_vhost(name)
        if guarded:
            daemon.install_guard(stack.cluster, name)
        with broker.channel(name) as channel:
            churn = Churn(
                stack.cluster, name, broker, name, channel, stack.folder / name, stack.restart_daemon
            )
            tallies.append(tally := churn.run(signal, _REMOVALS))
        shares = _share(tally, SCALE_IN), _share(tally, ROLLOUT)
        print(
            f"  {title:16} {shares[0]:>10} {shares[1]:>14} {tally.restarts:9} {tally.lingered:16.1f} s",
            flush=True,
        )
    guaranteed, unprotected = tallies[0], tallies[-1]
    met = not guaranteed.interrupted.total() and guaranteed.lingered <= _TARGET_LINGER
    met = met and unprotected.interrupted.total() > 0
    print(f"  target: 0 and {_TARGET_LINGER} s with the guard, some when off: {'met' if met else 'MISSED'}")
    return met


def _share(tally: Tally, kind: str) -> str:
    return f"{tally.interrupted[kind]} of {tally.removed[kind]}"
