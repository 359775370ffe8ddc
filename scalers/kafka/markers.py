"""Tells lag that is only a transaction's marker, which many consumers never commit past, from work."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from scalers.contract import Meter
from scalers.kafka.directory import Directory
from scalers.kafka.requests import Leaders, Tail
from scalers.kafka.terms import Partition, Progress, Span

if TYPE_CHECKING:
    from scalers.kafka.trigger import Lag

#: Lag up to this many offsets is looked at.
_SMALL = 50
#: Brokers log each denial.
_DENIAL_SECONDS = 900

#: A trigger's small spans at its last poll, and what each holds if that is known.
_Seen = dict[Partition, tuple[Span, Tail | None]]


class Markers:
    """A span is fetched once: when two polls in a row show it, or at a trigger's first poll.

    So a partition in motion is never read, and a restart wakes nothing.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._seen: WeakKeyDictionary[Lag, _Seen] = WeakKeyDictionary()
        self._denied: TTLCache[str, bool] = TTLCache(math.inf, _DENIAL_SECONDS)

    async def discount(
        self, batch: Sequence[tuple["Lag", Progress]], leaders: Mapping[str, Leaders], meter: Meter
    ) -> list[tuple[Progress, bool]]:
        """Each progress without its markers, and whether some may be left for want of the Read right."""
        wanted: set[tuple[Partition, Span]] = set()
        views = [self._look(trigger, progress, wanted) for trigger, progress in batch]
        fetched = await self._fetch(wanted, leaders, meter)
        results = []
        for (_, progress), seen in zip(batch, views, strict=True):
            for partition, (span, tail) in seen.items():
                seen[partition] = span, tail or fetched.get((partition, span))
            if empty := {partition for partition, (_, tail) in seen.items() if tail is Tail.MARKERS}:
                behind = {
                    topic: {number: span for number, span in spans.items() if (topic, number) not in empty}
                    for topic, spans in progress.behind.items()
                }
                progress = replace(progress, behind=behind)
            blind = any(tail is None and topic in self._denied for (topic, _), (_, tail) in seen.items())
            results.append((progress, blind))
        return results

    def _look(self, trigger: "Lag", progress: Progress, wanted: set[tuple[Partition, Span]]) -> _Seen:
        before, seen = self._seen.get(trigger), {}
        for partition, span in progress.spans(_SMALL):
            earlier, tail = (span, None) if before is None else before.get(partition, (None, None))
            seen[partition] = span, tail if earlier == span else None
            if earlier == span and tail is None and partition[0] not in self._denied:
                wanted.add((partition, span))
        if seen or before != {}:
            self._seen[trigger] = seen
        return seen

    async def _fetch(
        self, wanted: set[tuple[Partition, Span]], leaders: Mapping[str, Leaders], meter: Meter
    ) -> dict[tuple[Partition, Span], Tail]:
        """A failure leaves a span unknown, and so counted: that can keep a pod, and never remove one."""
        fetched: dict[tuple[Partition, Span], Tail] = {}
        while wanted:
            # A request can name a partition only once, and groups may be at different offsets in it.
            spans = dict(wanted)
            wanted -= spans.items()
            for partition, tail in (await self._directory.tails(spans, leaders, meter)).items():
                if tail is Tail.DENIED:
                    self._denied[partition[0]] = True
                elif isinstance(tail, Tail):
                    fetched[partition, spans[partition]] = tail
            wanted = {(partition, span) for partition, span in wanted if partition[0] not in self._denied}
        return fetched
