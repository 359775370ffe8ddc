"""The limit on requests to the API server, and the order in which those that wait get through.

Urgent requests go first, and most of the burst is saved for them. The other lanes take turns, and so do
the namespaces within each lane.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum

from scaler.kube.allowance import BURST, RATE, Allowance
from scaler.turns import Turns

#: Requests under way. A namespace whose admission webhook hangs leaves some room for the others.
_PER_LANE, _PER_NAMESPACE = 32, 24
#: The part of the burst that is kept for urgent requests.
_RESERVED = 0.8


class Lane(StrEnum):
    #: Changes to workloads, Jobs and pods, and the reads that they wait for.
    URGENT = "urgent"
    READ = "read"
    STATUS = "status"
    EVENT = "event"


class Gate:
    def __init__(self, rate: float = RATE, burst: int = BURST) -> None:
        #: Requests by lane and HTTP status, with "error" where no reply came. Also those that need no turn.
        self.sent: Counter[tuple[Lane, str]] = Counter()
        self._loop = asyncio.get_running_loop()
        self._allowance = Allowance(burst, 1 / rate)
        self._reserve = int(burst * _RESERVED) / rate
        self._waiting: dict[Lane, Turns[asyncio.Future[None]]] = {lane: Turns() for lane in Lane}
        self._patient = deque([Lane.READ, Lane.STATUS, Lane.EVENT])
        self._by_lane: Counter[Lane] = Counter()
        self._by_namespace: Counter[str] = Counter()
        self._urgent_held = self._held = float("-inf")
        self._timer: asyncio.TimerHandle | None = None

    def waiting(self) -> dict[Lane, int]:
        """Another thread may ask."""
        return {lane: len(tickets) for lane, tickets in self._waiting.items()}

    def hold(self, lane: Lane, seconds: float) -> None:
        """After a request in `lane` was put off. An urgent one is held only by another's refusal."""
        until = self._loop.time() + seconds
        self._held = max(self._held, until)
        if lane is Lane.URGENT:
            self._urgent_held = max(self._urgent_held, until)

    @asynccontextmanager
    async def turn(self, lane: Lane, namespace: str) -> AsyncIterator[None]:
        ticket = self._loop.create_future()
        self._waiting[lane].add(namespace, ticket)
        self._admit()
        try:
            await ticket
            yield
        finally:
            if not ticket.cancelled():
                self._by_lane[lane] -= 1
                self._by_namespace[namespace] -= 1
                if not self._by_namespace[namespace]:
                    del self._by_namespace[namespace]
                self._admit()

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while chosen := self._choose():
            lane, namespace = chosen
            now, opens = self._loop.time(), self._opens_at(lane)
            # uvloop's timers count whole milliseconds, and can fire one early.
            if opens > now + 0.001:
                self._timer = self._loop.call_at(opens, self._admit)
                return
            ticket = self._waiting[lane].take(namespace)
            if not ticket.cancelled():
                ticket.set_result(None)
                self._allowance.spend(now)
                self._by_lane[lane] += 1
                self._by_namespace[namespace] += 1
                if lane in self._patient:
                    self._patient.remove(lane)
                    self._patient.append(lane)

    def _choose(self) -> tuple[Lane, str] | None:
        for lane in (Lane.URGENT, *self._patient):
            if self._by_lane[lane] < _PER_LANE:
                namespace = self._waiting[lane].next(lambda each: self._by_namespace[each] < _PER_NAMESPACE)
                if namespace is not None:
                    return lane, namespace
        return None

    def _opens_at(self, lane: Lane) -> float:
        if lane is Lane.URGENT:
            return max(self._allowance.next_at, self._urgent_held)
        return max(self._allowance.next_at + self._reserve, self._held)
