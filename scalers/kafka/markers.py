"""Tells lag that is only a transaction's marker, which many consumers never commit past, from work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cachetools import TTLCache

from scalers.contract import Meter
from scalers.kafka import requests
from scalers.kafka.directory import Directory
from scalers.kafka.requests import Leaders, Tail
from scalers.kafka.terms import Partition, Progress, Span

if TYPE_CHECKING:
    from scalers.kafka.trigger import Lag

#: Lag up to this many offsets is looked at.
_SMALL = 50
_PARTITIONS_PER_FETCH = 200
#: Brokers log each denial.
_DENIAL_SECONDS = 900
#: This only lets go of triggers that are no longer polled.
_MEMORY_SECONDS = 900

#: A trigger's small spans at its last poll, and what each holds if that is known.
_Seen = dict[Partition, tuple[Span, Tail | None]]


class Markers:
    """A span is fetched once: when two polls in a row show it, or at a trigger's first poll.

    So a partition in motion is never read, and a restart wakes nothing.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._seen: TTLCache[Lag, _Seen] = TTLCache(math.inf, _MEMORY_SECONDS)
        self._denied: TTLCache[str, bool] = TTLCache(math.inf, _DENIAL_SECONDS)

    async def discount(
        self, batch: Sequence[tuple["Lag", Progress]], leaders: Leaders, meter: Meter
    ) -> list[tuple[Progress, bool]]:
        """Each progress without its markers, and whether some may be left for want of the Read right."""
        wanted: set[tuple[Partition, Span]] = set()
        views = [self._look(trigger, progress, wanted) for trigger, progress in batch]
        fetched = await self._fetch(wanted, leaders, meter)
        results = []
        for (_, progress), seen in zip(batch, views, strict=True):
            for partition, (span, tail) in seen.items():
                seen[partition] = span, tail or fetched.get((partition, span))
            if empty := [partition for partition, (_, tail) in seen.items() if tail is Tail.MARKERS]:
                behind = {each: span for each, span in progress.behind.items() if each not in empty}
                progress = replace(progress, behind=behind)
            blind = any(tail is None and each.topic in self._denied for each, (_, tail) in seen.items())
            results.append((progress, blind))
        return results

    def _look(self, trigger: "Lag", progress: Progress, wanted: set[tuple[Partition, Span]]) -> _Seen:
        before, seen = self._seen.get(trigger), {}
        for partition, span in progress.behind.items():
            if span.end - span.start <= _SMALL:
                earlier, tail = (span, None) if before is None else before.get(partition, (None, None))
                seen[partition] = span, tail if earlier == span else None
                if earlier == span and tail is None and partition.topic not in self._denied:
                    wanted.add((partition, span))
        self._seen[trigger] = seen
        return seen

    async def _fetch(
        self, wanted: set[tuple[Partition, Span]], leaders: Leaders, meter: Meter
    ) -> dict[tuple[Partition, Span], Tail]:
        """A failure leaves a span unknown, and so counted: that can keep a pod, and never remove one."""
        fetched = {}
        while wanted:
            # A request can name a partition only once, and groups may be at different offsets in it.
            spans = dict(wanted)
            wanted -= spans.items()
            for partition, tail in (await self._ask(spans, leaders, meter)).items():
                if tail is Tail.DENIED:
                    self._denied[partition.topic] = True
                elif isinstance(tail, Tail):
                    fetched[partition, spans[partition]] = tail
            wanted = {each for each in wanted if each[0].topic not in self._denied}
        return fetched

    async def _ask(
        self, spans: Mapping[Partition, Span], leaders: Leaders, meter: Meter
    ) -> Mapping[Partition, object]:
        return await self._directory.ask_leaders(
            {partition: leaders[partition] for partition in spans},
            lambda link, some: requests.tails(link, {partition: spans[partition] for partition in some}),
            meter,
            _PARTITIONS_PER_FETCH,
        )
