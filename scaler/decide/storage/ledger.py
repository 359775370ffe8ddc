"""The fit function: whether a pod's volumes fit on a node, and what is left afterwards.

Room is kept by CSIStorageCapacity and not by node, so one that several nodes share is spent once.
A volume lies within one of them. A spare, which is a PersistentVolume that no claim has, is taken whole.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from scaler.decide.storage.capacities import Capacity, Key, Reach
from scaler.decide.storage.claims import Claim
from scaler.decide.storage.classes import StorageClass
from scaler.decide.storage.nodes import Node
from scaler.decide.storage.spares import Picker, Spares

#: Dividing volumes among a node's capacities is bin packing. After so many dead ends, they don't fit.
_DEAD_ENDS = 100

#: The bytes that one pod takes from each capacity and spare.
Plan = dict[Key, int]
#: The sizes of one pod's new volumes by class, the largest first.
Needs = Mapping[str | None, list[int]]


@dataclass(frozen=True, slots=True)
class Stock:
    """A cluster's storage at one moment."""

    #: Those that count, as `counted` gives them.
    classes: Mapping[str | None, StorageClass]
    capacities: Mapping[Key, Capacity]
    reach: Reach
    #: Their keys have no namespace, so none is also a capacity's.
    spares: Spares
    nodes: Mapping[str, Node]
    claims: Mapping[Key, Claim]
    #: The keys of the claims that are promised.
    promised: Iterable[Key]

    def counting(self, claims: Iterable[Claim | None]) -> list[Claim]:
        """Those whose class counts, with that class named."""
        return [
            replace(claim, storage_class=self.classes[claim.storage_class].name)
            for claim in claims
            if claim and claim.storage_class in self.classes
        ]


def needs_of(claims: Iterable[Claim]) -> Needs:
    """Of those that are neither bound nor promised."""
    needs: dict[str | None, list[int]] = {}
    for claim in sorted(claims, key=lambda claim: -claim.size):
        if not claim.bound and not claim.node:
            needs.setdefault(claim.storage_class, []).append(claim.size)
    return needs


class Ledger:
    """A scratch copy of the free room, less what is promised. The stock stays as it is."""

    def __init__(self, stock: Stock) -> None:
        self._stock = stock
        self._taken: Plan = {}
        self._picker = Picker(stock.spares, self._taken) if stock.spares.sizes else None
        #: Promised claims that their node has no room for. The driver will hand them back to the scheduler.
        self.overbooked: set[Key] = set()
        for key in sorted(stock.promised):
            claim = stock.claims[key]
            node = stock.nodes.get(claim.node or "")
            if not node or claim.storage_class not in stock.classes:
                continue
            # The scheduler names a node only for a volume that is to be made, so this takes no spare.
            if plan := self._divide([claim.size], self.reached(claim.storage_class, node)):
                self._spend(plan, 1)
            else:
                self.overbooked.add(key)

    def plan(self, needs: Needs, node: Node) -> Plan | None:
        """None if they don't all fit there."""
        plan: Plan = {}
        for storage_class, sizes in needs.items():
            rest = sizes
            if self._picker:
                picked = self._picker.pick(self._stock.classes[storage_class].name, node.labels, sizes)
                plan, rest = plan | picked, sizes[: len(sizes) - len(picked)]
            if (part := self._divide(rest, self.reached(storage_class, node)) if rest else {}) is None:
                return None
            plan |= part
        return plan

    def take(self, needs: Needs, node: Node, most: float) -> float:
        """Spends room for as many such pods as fit there, up to `most`. Returns how many."""
        count: float = 0
        while count < most and (plan := self.plan(needs, node)) is not None:
            bounds = ((self._free(key), size) for key, size in plan.items() if size)
            times = min([most - count, *(free // size for free, size in bounds if free < math.inf)])
            if times == math.inf:
                return times
            self._spend(plan, int(times))
            count += times
        return count

    def room(self, needs: Needs, node: Node) -> float:
        """All that is reported free there in these classes."""
        return sum([self._free(key) for each in needs for key in self.reached(each, node)])

    def reached(self, storage_class: str | None, node: Node) -> list[Key]:
        found = self._stock.classes[storage_class]
        return self._stock.reach.of(found.name, node.labels) if found.allows(node.labels) else []

    def _spend(self, plan: Plan, times: int) -> None:
        for key, size in plan.items():
            self._taken[key] = self._taken.get(key, 0) + size * times

    def _divide(self, sizes: list[int], keys: list[Key]) -> Plan | None:
        capacities = self._stock.capacities
        if len(keys) == 1:
            key, total = keys[0], sum(sizes)
            return {key: total} if sizes[0] <= capacities[key].largest and total <= self._free(key) else None
        plan: Plan = {}
        dead_ends = 0

        def settle(index: int) -> bool:
            nonlocal dead_ends
            if index == len(sizes):
                return True
            size = sizes[index]
            for left, key in sorted((self._free(key) - plan.get(key, 0), key) for key in keys):
                if size <= min(left, capacities[key].largest) and dead_ends < _DEAD_ENDS:
                    plan[key] = plan.get(key, 0) + size
                    if settle(index + 1):
                        return True
                    plan[key] -= size
                    dead_ends += 1
            return False

        return plan if keys and settle(0) else None

    def _free(self, key: Key) -> float:
        found = self._stock.capacities.get(key)
        return (found.free if found else self._stock.spares.sizes[key]) - self._taken.get(key, 0)
