"""The fit function: whether a pod's volumes fit on a node, and what is left afterwards.

Room is kept by CSIStorageCapacity and not by node, so one that several nodes share is spent once.
A volume lies within one of them.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from scaler.decide.storage.capacities import Capacity, Key, Reach
from scaler.decide.storage.claims import Claim
from scaler.decide.storage.classes import StorageClass
from scaler.decide.storage.nodes import Node

#: Dividing volumes among a node's capacities is bin packing. After so many dead ends, they don't fit.
_DEAD_ENDS = 100

#: The bytes that one pod takes from each capacity.
Plan = dict[Key, int]


@dataclass(frozen=True, slots=True)
class Stock:
    """A cluster's storage at one moment."""

    #: Those that count, as `counted` gives them.
    classes: Mapping[str | None, StorageClass]
    capacities: Mapping[Key, Capacity]
    reach: Reach
    nodes: Mapping[str, Node]
    claims: Mapping[Key, Claim]
    #: The keys of the claims that are promised.
    promised: Iterable[Key]

    def counting(self, claims: Iterable[Claim | None]) -> list[Claim]:
        """Those whose class counts, with that class named, and the largest first."""
        found = (
            replace(claim, storage_class=self.classes[claim.storage_class].name)
            for claim in claims
            if claim and claim.storage_class in self.classes
        )
        return sorted(found, key=lambda claim: -claim.size)


class Ledger:
    """A scratch copy of the free room, less what is promised. The stock stays as it is."""

    def __init__(self, stock: Stock) -> None:
        self._stock = stock
        self._taken: Plan = {}
        #: Promised claims that their node has no room for. The driver will hand them back to the scheduler.
        self.overbooked: set[Key] = set()
        for key in sorted(stock.promised):
            claims = stock.counting([stock.claims[key]])
            if claims and (node := stock.nodes.get(claims[0].node or "")) and not self.take(claims, node, 1):
                self.overbooked.add(key)

    def plan(self, claims: Sequence[Claim], node: Node) -> Plan | None:
        """None if they don't all fit there."""
        choices = [self.reached(claim, node) for claim in claims]
        plan: Plan = {}
        dead_ends = 0

        def settle(index: int) -> bool:
            nonlocal dead_ends
            if index == len(claims):
                return True
            size = claims[index].size
            for left, key in sorted((self._free(key) - plan.get(key, 0), key) for key in choices[index]):
                if size <= min(left, self._stock.capacities[key].largest) and dead_ends < _DEAD_ENDS:
                    plan[key] = plan.get(key, 0) + size
                    if settle(index + 1):
                        return True
                    plan[key] -= size
                    dead_ends += 1
            return False

        return plan if settle(0) else None

    def take(self, claims: Sequence[Claim], node: Node, most: float) -> float:
        """Spends room for as many pods with these claims as fit there, up to `most`. Returns how many."""
        count: float = 0
        while count < most and (plan := self.plan(claims, node)) is not None:
            bounds = ((self._free(key), size) for key, size in plan.items() if size)
            times = min([most - count, *(free // size for free, size in bounds if free < math.inf)])
            if times == math.inf:
                return times
            for key, size in plan.items():
                self._taken[key] = self._taken.get(key, 0) + size * int(times)
            count += times
        return count

    def room(self, claims: Sequence[Claim], node: Node) -> float:
        """All that is free there in the classes of these claims."""
        return sum(map(self._free, {key for claim in claims for key in self.reached(claim, node)}))

    def reached(self, claim: Claim, node: Node) -> list[Key]:
        storage_class = self._stock.classes[claim.storage_class]
        return (
            self._stock.reach.of(storage_class.name, node.labels) if storage_class.allows(node.labels) else []
        )

    def _free(self, key: Key) -> float:
        return self._stock.capacities[key].free - self._taken.get(key, 0)
