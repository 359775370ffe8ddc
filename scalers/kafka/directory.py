"""Remembers which broker leads each partition and coordinates each group, and asks the right one."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from cachetools import TTLCache

from scalers.contract import Meter, SourceError
from scalers.kafka import requests
from scalers.kafka.link import Link
from scalers.kafka.pool import Pool
from scalers.kafka.requests import Leaders, Offsets, Tail
from scalers.kafka.terms import Address, Partition, Span, known
from scalers.limits import LimitError

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

#: Asks one broker about some partitions or groups.
_Ask = Callable[[Link, list[K]], Awaitable[Mapping[K, T | SourceError]]]

#: A move shows as an error at once. A new partition or subscription shows only on asking again.
_FRESH_SECONDS = 10
#: This only lets go of groups that nobody watches any more.
_COORDINATOR_SECONDS = 3600
#: Decoding a reply blocks the loop, for a few milliseconds at these sizes.
_TOPICS_PER_REQUEST, _TAILS_PER_REQUEST, _GROUPS_AT_ONCE = 250, 200, 200


class Directory:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._leaders: TTLCache[str, Leaders] = TTLCache(math.inf, _FRESH_SECONDS)
        self._subscriptions: TTLCache[str, set[str]] = TTLCache(math.inf, _FRESH_SECONDS)
        self._coordinators: TTLCache[str, Address] = TTLCache(math.inf, _COORDINATOR_SECONDS)

    async def topics(self, names: Iterable[str], meter: Meter) -> dict[str, Leaders | SourceError]:
        found, unknown = _recall(self._leaders, names)
        waiting = list(_chunks(unknown, _TOPICS_PER_REQUEST))
        while waiting:
            some, address = waiting.pop(), await self._pool.any()
            meter.request()
            try:
                brokers, answers = await self._pool.ask(address, partial(requests.metadata, topics=some))
            except LimitError as error:
                # Halving finds the topic that is too large, and spares those asked about with it.
                if len(some) > 1:
                    waiting += some[::2], some[1::2]
                else:
                    found[some[0]] = error
                continue
            self._pool.learn(brokers)
            found |= _keep(self._leaders, answers)
        return found

    async def subscriptions(self, groups: Iterable[str], meter: Meter) -> dict[str, set[str] | SourceError]:
        found, unknown = _recall(self._subscriptions, groups)
        return found | _keep(
            self._subscriptions, await self.ask_coordinators(unknown, requests.subscriptions, meter)
        )

    async def ask_coordinators(
        self, groups: Iterable[str], ask: _Ask[str, T], meter: Meter
    ) -> dict[str, T | SourceError]:
        """One request per group."""
        coordinators, unknown = _recall(self._coordinators, groups)
        if unknown:
            anywhere = dict.fromkeys(unknown, await self._pool.any())
            found = await self._spread(anywhere, requests.coordinators, meter, _GROUPS_AT_ONCE, len)
            coordinators |= _keep(self._coordinators, found)
        results = await self._spread(coordinators, ask, meter, _GROUPS_AT_ONCE, len)
        for group, result in results.items():
            if isinstance(result, SourceError):
                self._coordinators.pop(group, None)
        return results

    async def offsets(
        self, wanted: Mapping[str, Iterable[int]], edge: int, leaders: Mapping[str, Leaders], meter: Meter
    ) -> Offsets:
        """One request per leader."""
        brokers = {}
        for topic, numbers in wanted.items():
            led, of_topic = defaultdict(list), leaders[topic]
            for number in numbers:
                led[of_topic[number]].append(number)
            for broker, some in led.items():
                brokers[topic, tuple(some)] = broker
        answers = await self._spread(
            brokers, partial(requests.offsets, edge=edge), meter, _TOPICS_PER_REQUEST
        )
        found: Offsets = defaultdict(dict)
        for (topic, numbers), answer in answers.items():
            found[topic].update(dict.fromkeys(numbers, answer) if isinstance(answer, SourceError) else answer)
        for topic, offsets in found.items():
            if set(map(type, offsets.values())) != {int}:
                self._leaders.pop(topic, None)
        return found

    async def tails(
        self, spans: Mapping[Partition, Span], leaders: Mapping[str, Leaders], meter: Meter
    ) -> dict[Partition, Tail | SourceError]:
        return await self._spread(
            {(topic, number): leaders[topic][number] for topic, number in spans},
            lambda link, some: requests.tails(link, {partition: spans[partition] for partition in some}),
            meter,
            _TAILS_PER_REQUEST,
        )

    async def _spread(
        self,
        brokers: Mapping[K, Address | SourceError],
        ask: _Ask[K, T],
        meter: Meter,
        at_once: int,
        cost: Callable[[list[K]], int] = lambda _: 1,
    ) -> dict[K, T | SourceError]:
        """Asks all the brokers at the same time. A failure is the result of that broker's share alone."""
        shares = defaultdict(list)
        for key, broker in brokers.items():
            shares[broker].append(key)
        results: dict[K, T | SourceError] = {}

        async def ask_some(some: list[K], link: Link) -> None:
            for _ in range(cost(some)):
                meter.request()
            results.update(await ask(link, some))

        async def ask_share(broker: Address | SourceError, keys: list[K]) -> None:
            try:
                for some in _chunks(keys, at_once):
                    await self._pool.ask(known(broker), partial(ask_some, some))
            except SourceError as error:
                results.update((key, error) for key in keys if key not in results)

        async with asyncio.TaskGroup() as asks:
            for broker, keys in shares.items():
                asks.create_task(ask_share(broker, keys))
        return results


def _recall(cache: TTLCache[str, T], names: Iterable[str]) -> tuple[dict[str, T | SourceError], list[str]]:
    """What the cache has, and the names that it lacks."""
    found: dict[str, T | SourceError] = {}
    unknown = []
    for name in names:
        try:
            found[name] = cache[name]
        except KeyError:
            unknown.append(name)
    return found, unknown


def _keep(cache: TTLCache[str, T], answers: dict[str, T | SourceError]) -> dict[str, T | SourceError]:
    cache.update((name, each) for name, each in answers.items() if not isinstance(each, SourceError))
    return answers


def _chunks(items: list[T], size: int) -> Collection[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
