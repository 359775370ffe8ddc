"""One pass over a batch of triggers: their partitions, then the commits, then the ends of the logs.

Commits are read first. The other way round, a consumer could seem to be past the end, which reads as no lag.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from scalers.contract import Meter, SourceError
from scalers.kafka import requests
from scalers.kafka.directory import Directory
from scalers.kafka.requests import END, START, Leaders, Offsets
from scalers.kafka.terms import MissingTopicError, Progress, Span, Table, known
from scalers.limits import PARTITIONS, TOPICS

if TYPE_CHECKING:
    from scalers.kafka.trigger import Lag

T = TypeVar("T")
U = TypeVar("U")

_NO_COMMIT = -1
#: Triggers worked through before others get a turn on the loop.
_STRIDE = 250

#: By topic, the numbers of some of its partitions.
_Numbers = Mapping[str, Collection[int]]


class Survey:
    def __init__(self, directory: Directory, meter: Meter, batch: Sequence["Lag"]) -> None:
        self._directory, self._meter, self._batch = directory, meter, batch
        #: Those of `_topics` that exist.
        self.leaders: dict[str, Leaders] = {}
        self._topics: dict[str, Leaders | SourceError] = {}
        self._commits: dict[str, Offsets | SourceError] = {}
        #: For each group that has a trigger without a topic, the topics that it reads.
        self._found: dict[str, set[str] | SourceError] = {}

    async def run(self) -> list[Progress | SourceError]:
        await self._locate(topic for trigger in self._batch for topic in trigger.topics)
        await self._read_commits()
        found = (topics for topics in self._found.values() if not isinstance(topics, SourceError))
        await self._locate(topic for topics in found for topic in topics)
        watched = await self._each(self._batch, lambda trigger, _: _bounded(self._watched(trigger)))
        ends = await self._edge(END, (each for each in watched if not isinstance(each, SourceError)))
        unread = await self._each(watched, lambda trigger, each: self._unread(trigger, each, ends))
        # Retention may have deleted what a group never read. That matters only where there is lag.
        starts = await self._edge(START, (each.behind for each in unread if isinstance(each, Progress)))
        return await self._each(unread, lambda _, each: _retained(each, starts))

    async def _each(
        self, values: Sequence[T | SourceError], step: Callable[["Lag", T], U]
    ) -> list[U | SourceError]:
        """Takes each trigger one step further, unless it has failed."""
        results: list[U | SourceError] = []
        for trigger, value in zip(self._batch, values, strict=True):
            try:
                results.append(step(trigger, known(value)))
            except SourceError as error:
                results.append(error)
            if not len(results) % _STRIDE:
                await asyncio.sleep(0)
        return results

    async def _locate(self, topics: Iterable[str]) -> None:
        found = await self._directory.topics(set(topics) - self._topics.keys(), self._meter)
        self._topics |= found
        self.leaders |= {topic: each for topic, each in found.items() if not isinstance(each, SourceError)}

    async def _read_commits(self) -> None:
        named: dict[str, dict[str, Leaders]] = defaultdict(dict)
        for trigger in self._batch:
            for topic in trigger.topics:
                if topic in self.leaders:
                    named[trigger.consumer_group][topic] = self.leaders[topic]
        whole = dict.fromkeys(trigger.consumer_group for trigger in self._batch if not trigger.topics)
        wanted = named | whole
        self._commits = await self._directory.ask_coordinators(
            wanted,
            lambda link, some: requests.commits(link, {each: wanted[each] for each in some}),
            self._meter,
        )
        read = {group: each for group in whole if not isinstance(each := self._commits[group], SourceError)}
        subscribed = await self._directory.subscriptions(read, self._meter)
        for group, commits in read.items():
            try:
                self._found[group] = topics = known(subscribed[group]) | commits.keys()
                TOPICS.check(f"group `{group[:64]}`", len(topics), varies=True)
            except SourceError as error:
                self._found[group] = error

    def _watched(self, trigger: "Lag") -> _Numbers:
        watched = {topic: trigger.watched(known(self._topics[topic])) for topic in trigger.topics}
        known(self._commits[trigger.consumer_group])
        if watched:
            if not any(watched.values()):
                raise SourceError(f"partitionLimitation matches no partition of `{trigger.topic}`")
            return watched
        # A group can subscribe to a topic before it is made, or outlive one.
        found = {topic: self._topics[topic] for topic in sorted(known(self._found[trigger.consumer_group]))}
        return {
            topic: known(each) for topic, each in found.items() if not isinstance(each, MissingTopicError)
        }

    async def _edge(self, edge: int, wishes: Iterable[_Numbers]) -> Offsets:
        wanted: dict[str, set[int]] = defaultdict(set)
        for wish in wishes:
            for topic, numbers in wish.items():
                wanted[topic].update(numbers)
        return await self._directory.offsets(wanted, edge, self.leaders, self._meter)

    def _unread(self, trigger: "Lag", watched: _Numbers, all_ends: Offsets) -> Progress:
        all_commits, unanchored = known(self._commits[trigger.consumer_group]), 0
        behind: Table[Span] = {}
        for topic, numbers in watched.items():
            commits, ends, spans = all_commits.get(topic, {}), all_ends[topic], behind.setdefault(topic, {})
            for number in numbers:
                commit, end = known(commits.get(number, _NO_COMMIT)), known(ends[number])
                if commit < 0 and trigger.offset_reset_policy == "latest":
                    unanchored += 1
                elif span := Span(commit if commit > 0 else 0, end):
                    spans[number] = span
        progress = Progress(sum(map(len, watched.values())), behind, unanchored)
        return _counted(progress, watched, all_commits, all_ends) if trigger.counts else progress


def _counted(progress: Progress, watched: _Numbers, commits: Offsets, ends: Offsets) -> Progress:
    offsets = {
        (topic, number): (known(commits.get(topic, {}).get(number, _NO_COMMIT)), known(ends[topic][number]))
        for topic, numbers in watched.items()
        for number in numbers
    }
    # A first commit would count all that lies before it as just done.
    missing = any(commit < 0 < end for commit, end in offsets.values())
    return replace(
        progress,
        ends={partition: end for partition, (_, end) in offsets.items()},
        committed=None if missing else sum(max(0, commit) for commit, _ in offsets.values()),
    )


def _bounded(watched: _Numbers) -> _Numbers:
    PARTITIONS.check("what the trigger reads", sum(map(len, watched.values())), varies=True)
    return watched


def _retained(progress: Progress, starts: Offsets) -> Progress:
    for topic, spans in progress.behind.items():
        for number, span in list(spans.items()):
            if (start := known(starts[topic][number])) >= span.stop:
                del spans[number]
            elif start > span.start:
                spans[number] = Span(start, span.stop)
    return progress
