"""Remembers which broker leads each partition and coordinates each group, and asks the right one."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import TypeVar

from cachetools import TTLCache

from scalers.contract import Meter, SourceError
from scalers.kafka import requests
from scalers.kafka.link import Link
from scalers.kafka.pool import Pool
from scalers.kafka.requests import Leaders
from scalers.kafka.terms import Address, MovedError, Partition

T = TypeVar("T")

#: A move shows as an error at once. A new partition or subscription shows only on asking again.
_FRESH_SECONDS = 10
#: This only lets go of groups that nobody watches any more.
_COORDINATOR_SECONDS = 3600
#: Decoding a reply blocks the loop, for about 10 ms at these sizes.
_TOPICS_PER_REQUEST, _PARTITIONS_PER_REQUEST = 200, 3000


class Directory:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._leaders: TTLCache[str, Leaders] = TTLCache(math.inf, _FRESH_SECONDS)
        self._subscriptions: TTLCache[str, set[str]] = TTLCache(math.inf, _FRESH_SECONDS)
        self._coordinators: TTLCache[str, Address] = TTLCache(math.inf, _COORDINATOR_SECONDS)

    async def topics(self, names: Iterable[str], meter: Meter) -> dict[str, Leaders | SourceError]:
        cached = {name: self._leaders.get(name) for name in names}
        found: dict[str, Leaders | SourceError] = {name: each for name, each in cached.items() if each}
        for some in _chunks([name for name in cached if name not in found], _TOPICS_PER_REQUEST):
            link = await self._pool.any()
            meter.request()
            brokers, answers = await requests.metadata(link, some)
            self._pool.learn(brokers)
            found |= answers
            for name, leaders in answers.items():
                if not isinstance(leaders, SourceError):
                    self._leaders[name] = leaders
        return found

    async def subscriptions(self, group: str, meter: Meter) -> set[str]:
        topics = self._subscriptions.get(group)
        if topics is None:
            topics = await self.ask_coordinator(
                group, lambda link: requests.subscriptions(link, group), meter
            )
            self._subscriptions[group] = topics
        return topics

    async def ask_coordinator(self, group: str, ask: Callable[[Link], Awaitable[T]], meter: Meter) -> T:
        address = self._coordinators.get(group)
        if address is None:
            link = await self._pool.any()
            meter.request()
            address = self._coordinators[group] = await requests.coordinator(link, group)
        try:
            link = await self._pool.to(address)
            meter.request()
            return await ask(link)
        except SourceError:
            self._coordinators.pop(group, None)
            raise

    async def ask_leaders(
        self,
        leaders: Leaders,
        ask: Callable[[Link, list[Partition]], Awaitable[dict[Partition, T]]],
        meter: Meter,
        per_request: int = _PARTITIONS_PER_REQUEST,
    ) -> dict[Partition, T | SourceError]:
        """One request per leader, all at once. A failure is the result of that leader's partitions alone."""
        led = defaultdict(list)
        for partition, address in leaders.items():
            led[address].append(partition)
        results: dict[Partition, T | SourceError] = {
            partition: MovedError(f"{partition} has no leader") for partition in led.pop(None, ())
        }

        async def ask_one(address: Address, partitions: list[Partition]) -> None:
            try:
                for some in _chunks(partitions, per_request):
                    link = await self._pool.to(address)
                    meter.request()
                    results.update(await ask(link, some))
            except SourceError as error:
                results.update((partition, error) for partition in partitions if partition not in results)

        async with asyncio.TaskGroup() as asks:
            for address, partitions in led.items():
                if address:
                    asks.create_task(ask_one(address, partitions))
        for partition, result in results.items():
            if isinstance(result, SourceError):
                self._leaders.pop(partition.topic, None)
        return results


def _chunks(items: list[T], size: int) -> Collection[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
