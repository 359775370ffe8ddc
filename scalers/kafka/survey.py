"""One pass over a batch of triggers: their partitions, then the commits, then the ends of the logs.

Commits are read first. The other way round, a consumer could seem to be past the end, which reads as no lag.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from scalers.contract import EndpointError, Meter, SourceError
from scalers.kafka import requests
from scalers.kafka.directory import Directory
from scalers.kafka.requests import END, START, Leaders
from scalers.kafka.terms import Address, MissingTopicError, Partition, Progress, Span

if TYPE_CHECKING:
    from scalers.kafka.trigger import Lag

T = TypeVar("T")
U = TypeVar("U")

_NO_COMMIT = -1
_GROUPS_AT_ONCE = 100
#: Triggers worked through before others get a turn on the loop.
_STRIDE = 250

_Offsets = Mapping[Partition, int | SourceError]


class Survey:
    def __init__(self, directory: Directory, meter: Meter, batch: Sequence["Lag"]) -> None:
        self._directory, self._meter, self._batch = directory, meter, batch
        self.leaders: dict[Partition, Address | None] = {}
        self._topics: dict[str, Leaders | SourceError] = {}
        self._commits: dict[str, _Offsets | SourceError] = {}
        #: For each group that has a trigger without a topic, the topics that it reads.
        self._found: dict[str, set[str]] = {}

    async def run(self) -> list[Progress | SourceError]:
        await self._locate(topic for trigger in self._batch for topic in trigger.topics)
        await self._read_commits()
        await self._locate(topic for topics in self._found.values() for topic in topics)
        commits = await self._each(self._batch, lambda trigger, _: self._commits_of(trigger))
        watched = [each for each in commits if not isinstance(each, SourceError)]
        ends = await self._edge(END, (partition for each in watched for partition in each))
        spans = await self._each(commits, lambda trigger, each: _unread(trigger, each, ends))
        # Retention may have deleted what a group never read. That matters only where there is lag.
        behind = (partition for each in spans if isinstance(each, Progress) for partition in each.behind)
        starts = await self._edge(START, behind)
        return await self._each(spans, lambda _, each: _retained(each, starts))

    async def _each(
        self, values: Sequence[T | SourceError], step: Callable[["Lag", T], U]
    ) -> list[U | SourceError]:
        """Takes each trigger one step further, unless it has failed."""
        results: list[U | SourceError] = []
        for trigger, value in zip(self._batch, values, strict=True):
            try:
                results.append(step(trigger, _known(value)))
            except SourceError as error:
                results.append(error)
            if not len(results) % _STRIDE:
                await asyncio.sleep(0)
        return results

    async def _locate(self, topics: Iterable[str]) -> None:
        found = await self._directory.topics(set(topics) - self._topics.keys(), self._meter)
        self._topics |= found
        for leaders in found.values():
            if not isinstance(leaders, SourceError):
                self.leaders.update(leaders)

    async def _read_commits(self) -> None:
        groups = defaultdict(list)
        for trigger in self._batch:
            groups[trigger.consumer_group].append(trigger)
        waiting = iter(groups.items())

        async def work() -> None:
            for group, triggers in waiting:
                try:
                    self._commits[group] = await self._read_group(group, triggers)
                except SourceError as error:
                    self._commits[group] = error
                    if isinstance(error, EndpointError):
                        self._commits |= {skipped: error for skipped, _ in waiting}

        async with asyncio.TaskGroup() as workers:
            for _ in range(min(_GROUPS_AT_ONCE, len(groups))):
                workers.create_task(work())

    async def _read_group(self, group: str, triggers: list["Lag"]) -> _Offsets:
        named = [self._topics[topic] for trigger in triggers for topic in trigger.topics]
        wanted = {partition for each in named if not isinstance(each, SourceError) for partition in each}
        everything = not all(trigger.topics for trigger in triggers)
        if not wanted and not everything:
            return {}
        commits = await self._directory.ask_coordinator(
            group, lambda link: requests.commits(link, group, None if everything else wanted), self._meter
        )
        if everything:
            subscribed = await self._directory.subscriptions(group, self._meter)
            self._found[group] = subscribed | {partition.topic for partition in commits}
        return commits

    def _commits_of(self, trigger: "Lag") -> dict[Partition, int]:
        named = [_known(self._topics[topic]) for topic in trigger.topics]
        commits = _known(self._commits[trigger.consumer_group])
        if named:
            partitions = [each for leaders in named for each in leaders if trigger.watches(each.number)]
            if not partitions:
                raise SourceError(f"partitionLimitation matches no partition of `{trigger.topic}`")
        else:
            # A group can subscribe to a topic before it is made, or outlive one.
            found = (self._topics[topic] for topic in sorted(self._found[trigger.consumer_group]))
            partitions = [
                p for each in found if not isinstance(each, MissingTopicError) for p in _known(each)
            ]
        return {partition: _known(commits.get(partition, _NO_COMMIT)) for partition in partitions}

    async def _edge(self, edge: int, partitions: Iterable[Partition]) -> _Offsets:
        return await self._directory.ask_leaders(
            {partition: self.leaders[partition] for partition in partitions},
            lambda link, some: requests.offsets(link, some, edge),
            self._meter,
        )


def _known(value: T | SourceError) -> T:
    if isinstance(value, SourceError):
        raise value.with_traceback(None)
    return value


def _unread(trigger: "Lag", commits: Mapping[Partition, int], ends: _Offsets) -> Progress:
    behind, unanchored = {}, 0
    for partition, commit in commits.items():
        end = _known(ends[partition])
        if commit < 0 and trigger.offset_reset_policy == "latest":
            unanchored += 1
        elif (start := max(commit, 0)) < end:
            behind[partition] = Span(start, end)
    return Progress(len(commits), behind, unanchored)


def _retained(progress: Progress, starts: _Offsets) -> Progress:
    behind = {}
    for partition, span in progress.behind.items():
        if (start := _known(starts[partition])) < span.end:
            behind[partition] = span if start <= span.start else Span(start, span.end)
    return Progress(progress.partitions, behind, progress.unanchored)
