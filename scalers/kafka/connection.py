"""Reads the triggers of one cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from scalers.contract import Meter, Reading, Result
from scalers.counters import Counters
from scalers.kafka.directory import Directory
from scalers.kafka.login import Login
from scalers.kafka.markers import Markers
from scalers.kafka.pool import Pool
from scalers.kafka.readings import measure
from scalers.kafka.survey import Survey
from scalers.kafka.terms import Address, MovedError, Progress
from scalers.tls import Tls

if TYPE_CHECKING:
    from scalers.kafka.trigger import Lag

#: A broker that stops takes a group's coordinator and a partition's leader along, which show one at a time.
_ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Cluster:
    #: Sorted, so that the order in a manifest doesn't cost a connection.
    bootstrap: tuple[Address, ...]
    tls: Tls | None
    login: Login | None
    cheap = True

    @property
    def address(self) -> str:
        return ",".join(map(str, self.bootstrap))

    def connection(self) -> "KafkaConnection":
        return KafkaConnection(self)


class KafkaConnection:
    def __init__(self, cluster: Cluster) -> None:
        self._pool = Pool(cluster)
        self._directory = Directory(self._pool)
        self._markers = Markers(self._directory)
        self._counters = Counters()

    async def read(self, batch: Sequence["Lag"], meter: Meter) -> list[Result]:
        """A leader that moves, or a broker that ends an expired SASL session, fails no poll."""
        results: dict[int, Result] = {}
        waiting = list(range(len(batch)))
        for _ in range(_ATTEMPTS):
            latest = dict(
                zip(waiting, await self._read_once([batch[i] for i in waiting], meter), strict=True)
            )
            # The same error twice is no news.
            waiting = [
                index
                for index, result in latest.items()
                if isinstance(result, MovedError) and str(result) != str(results.get(index))
            ]
            results |= latest
            if not waiting:
                break
        return list(results.values())

    async def close(self) -> None:
        self._pool.close()

    async def _read_once(self, batch: Sequence["Lag"], meter: Meter) -> list[Result]:
        survey = Survey(self._directory, meter, batch)
        try:
            outcomes = await survey.run()
        except MovedError as error:
            return [error] * len(batch)
        known = [(t, each) for t, each in zip(batch, outcomes, strict=True) if isinstance(each, Progress)]
        discounted = iter(await self._markers.discount(known, survey.leaders, meter))
        return [
            self._measure(trigger, *next(discounted)) if isinstance(outcome, Progress) else outcome
            for trigger, outcome in zip(batch, outcomes, strict=True)
        ]

    def _measure(self, trigger: "Lag", progress: Progress, blind: bool) -> Reading:
        reading = measure(trigger, progress, blind)
        if progress.ends is None:
            return reading
        subject = trigger.consumer_group, trigger.topics, trigger.partition_limitation
        arrivals = self._counters.arrivals(trigger, subject, progress.ends, progress.committed)
        return replace(reading, arrivals=arrivals)
