"""How the statistics of a trigger's queues become a count of arrivals."""

import math
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

from scalers.contract import Reading, Scaler, SourceError
from scalers.counters import Counters, Totals
from scalers.rabbitmq.queues import Queue

#: Seconds between a channel's reports, unless the broker's collect_statistics_interval says otherwise.
_REPORT_SECONDS = 5
#: For so long, the broker's rates_mode is taken to stay as it was.
_MODE_SECONDS = 600


class Ledger:
    def __init__(self) -> None:
        self._counters = Counters()
        self._keeps_rates, self._asked_at = False, -math.inf

    async def lack(self, queues: Sequence[Queue], get: Callable[[str], Awaitable[Any]]) -> str | None:
        """Why these queues' totals say nothing. Missing ones mean 0 only on a broker that keeps them."""
        if not queues or any(queue.publishes is not None for queue in queues):
            return None
        if all(queue.messages is None for queue in queues):
            return "the broker has no statistics on the queue: it is new, or none are collected"
        if time.monotonic() > self._asked_at + _MODE_SECONDS:
            overview = await get("overview?columns=rates_mode")
            self._keeps_rates = isinstance(overview, dict) and overview.get("rates_mode") in (
                "basic",
                "detailed",
            )
            self._asked_at = time.monotonic()
        return (
            None if self._keeps_rates else "the broker counts no messages: set management.rates_mode to basic"
        )

    def with_arrivals(
        self, reading: Reading, trigger: Scaler, subject: Hashable, queues: Sequence[Queue] | SourceError
    ) -> Reading:
        if isinstance(queues, SourceError):
            return replace(reading, uncounted=str(queues))
        # A queue's own total, once it shows, does not go on from what stood in for it.
        totals: Totals = {(queue.name, queue.publishes is None): int(_arrived(queue)) for queue in queues}
        completed = int(sum(queue.completions for queue in queues))
        arrivals = self._counters.arrivals(trigger, subject, totals, completed, _REPORT_SECONDS)
        return replace(reading, arrivals=arrivals)


def _arrived(queue: Queue) -> float:
    """A queue has no total before its first publish, and dead-lettering is no publish."""
    return queue.completions + (queue.messages or 0) if queue.publishes is None else queue.publishes
