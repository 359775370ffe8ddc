"""Which nodes have room for one pod's volumes, and which of them is best."""

from collections.abc import Iterable

from scaler.decide.storage.claims import Claim, Volumes
from scaler.decide.storage.ledger import Ledger, Stock, needs_of
from scaler.decide.storage.nodes import Node
from scaler.decide.storage.strategy import Strategy

#: The most that kube-scheduler takes from an extender.
BEST = 10


def unmade(stock: Stock, pod: str, volumes: Volumes) -> list[Claim]:
    """The pod's claims that need room. The scheduler itself keeps a pod with the volumes that it has."""
    named = dict.fromkeys(volumes.shared) | volumes.own(pod)
    claims = (stock.claims.get((volumes.namespace, name), template) for name, template in named.items())
    return [claim for claim in stock.counting(claims) if needs_of([claim])]


def without_room(stock: Stock, claims: list[Claim], nodes: Iterable[Node]) -> list[str]:
    ledger, needs = Ledger(stock), needs_of(claims)
    return [node.name for node in nodes if ledger.plan(needs, node) is None]


def scores(stock: Stock, claims: list[Claim], nodes: Iterable[Node], strategy: Strategy) -> dict[str, int]:
    """From 1 to BEST, for the nodes that have room.

    They go by rank and not by bytes. With only ten steps, one huge node would make all others tie.
    """
    ledger, needs = Ledger(stock), needs_of(claims)
    rooms = {node.name: ledger.room(needs, node) for node in nodes if ledger.plan(needs, node) is not None}
    worst_first = sorted(set(rooms.values()), reverse=strategy is Strategy.BINPACK)
    last = len(worst_first) - 1
    # Of three: 1, 5 and 10. Rounding down leaves BEST to the best alone.
    points = {room: 1 + (BEST - 1) * rank // last if last else BEST for rank, room in enumerate(worst_first)}
    return {name: points[room] for name, room in rooms.items()}
