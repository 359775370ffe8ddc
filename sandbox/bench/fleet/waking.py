"""A thousand sleeping workloads get work at the same moment."""

import statistics
import time
from collections.abc import Sequence

from sandbox import daemon, manifests
from sandbox.bench.fleet import bulk, population, usage
from sandbox.bench.fleet.population import DEPLOYMENTS, EVERY_QUEUE, Member
from sandbox.bench.scorecard import Scorecard
from sandbox.stack import Stack

_OBJECTS, _ROUNDS = 1000, 3


def run(stack: Stack) -> bool:
    card, names = Scorecard(), [f"q{number}" for number in range(_OBJECTS)]
    members = population.on_rabbitmq(stack.rabbitmq, names, "fleet", loaded=False)
    population.settle(stack.cluster, members, pollingInterval=1, **manifests.EAGER)
    ours, bare = zip(*((_wake(stack, members), _patch(stack, members)) for _ in range(_ROUNDS)), strict=True)
    print(f"{_OBJECTS:,} sleeping workloads wake together, at pollingInterval: 1")
    for name, times in (
        ("from the message to the last write", ours),
        ("a bare loop of the same patches", bare),
    ):
        card.note(name, f"{statistics.median(times):.2f} s, median of {', '.join(f'{t:.2f}' for t in times)}")
    card.at_most("ratio", statistics.median(ours) / statistics.median(bare), 2)
    return card.met


def _wake(stack: Stack, members: Sequence[Member]) -> float:
    usage.wait_until_quiet(stack)
    with stack.rabbitmq.channel() as channel:
        with bulk.arrivals(
            stack.cluster, DEPLOYMENTS, lambda each: each["spec"]["replicas"], _OBJECTS
        ) as times:
            started = time.monotonic()
            channel.basic_publish(EVERY_QUEUE, "", b"")
        with bulk.arrivals(stack.cluster, DEPLOYMENTS, lambda each: not each["spec"]["replicas"], _OBJECTS):
            for member in members:
                channel.queue_purge(member.name)
    return max(times) - started


def _patch(stack: Stack, members: Sequence[Member]) -> float:
    """With the daemon's rights, and the daemon stopped."""
    usage.wait_until_quiet(stack)
    token = daemon.mint_token(stack.cluster)

    def scale(replicas: int) -> float:
        patches = ((f"{member.deployment}/scale", {"spec": {"replicas": replicas}}) for member in members)
        return bulk.send(stack.cluster, "PATCH", patches, token)

    with stack.daemon.frozen():
        seconds = scale(1)
        scale(0)
    return seconds
