"""How the statistics of a trigger's queues become a count of arrivals."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from scalers.contract import Reading, Scaler, SourceError
from scalers.counters import Counters, Totals
from scalers.rabbitmq.queues import Queue

#: Seconds between a channel's reports, unless the broker's collect_statistics_interval says otherwise.
_REPORT_SECONDS = 5
_NONE_YET = "the broker has counted no publish: there has been none since it began, or it keeps no rates"


def with_arrivals(
    reading: Reading,
    counters: Counters,
    trigger: Scaler,
    subject: Hashable,
    queues: Sequence[Queue] | SourceError,
) -> Reading:
    if isinstance(queues, SourceError):
        return replace(reading, uncounted=f"the broker's statistics cannot be read: {queues}")
    totals: Totals = {queue.name: int(queue.publishes or 0) for queue in queues}
    completed = int(sum(queue.completions for queue in queues))
    # Noted even if unknown, since statistics that vanish mean a restart.
    arrivals = counters.arrivals(trigger, subject, totals, completed, _REPORT_SECONDS)
    if queues and all(queue.publishes is None for queue in queues):
        return replace(reading, uncounted=_NONE_YET)
    return replace(reading, arrivals=arrivals)
