"""Gives each trigger a place in its endpoint's schedule."""

import asyncio
import zlib
from collections.abc import Callable

from scaler.decide.timing import Cadence
from scaler.polling.schedule import Schedule
from scaler.polling.subscription import Subscription
from scaler.polling.traffic import AddressTraffic, Traffic
from scalers.contract import Endpoint, Scaler

#: Phases are multiples of this many seconds, so that polls close in time go as one batch.
_SLOT = 0.05
_SLOTS = 72_000


class Poller:
    def __init__(self, tasks: asyncio.TaskGroup, traffic: Traffic, budget: float) -> None:
        """`budget` is in requests a second to one endpoint."""
        self._tasks, self._traffic, self._budget = tasks, traffic, budget
        self._schedules: dict[Endpoint, Schedule] = {}
        self._homes: dict[Subscription, Schedule] = {}

    def subscribe(
        self, kind: str, scaler: Scaler, cadence: Cadence, listener: Callable[[], None]
    ) -> Subscription:
        """The first poll is made at once."""
        endpoint = scaler.endpoint()
        phase = zlib.crc32(scaler.signal().metric.encode()) % _SLOTS * _SLOT
        subscription = Subscription(scaler, cadence, phase, listener)
        # An emptied schedule may be closing its connection already, so it is not used again.
        schedule = self._schedules.get(endpoint) or self._open(kind, endpoint)
        schedule.add(subscription)
        self._homes[subscription] = schedule
        return subscription

    def retime(self, subscription: Subscription, cadence: Cadence) -> None:
        if cadence != subscription.cadence:
            self._homes[subscription].retime(subscription, cadence)

    def unsubscribe(self, subscription: Subscription) -> None:
        self._homes.pop(subscription).remove(subscription)

    def _open(self, kind: str, endpoint: Endpoint) -> Schedule:
        address = kind, endpoint.address
        counts = self._traffic.addresses.setdefault(address, AddressTraffic())
        counts.endpoints += 1
        schedule = self._schedules[endpoint] = Schedule(kind, endpoint, self._budget, self._traffic, counts)

        def closed(_: object) -> None:
            if self._schedules.get(endpoint) is schedule:
                del self._schedules[endpoint]
            counts.endpoints -= 1
            if not counts.endpoints:
                del self._traffic.addresses[address]

        self._tasks.create_task(schedule.run()).add_done_callback(closed)
        return schedule
