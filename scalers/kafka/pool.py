"""One connection per broker, and finding the brokers."""

import asyncio
import math
import random
import ssl
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from scalers.contract import EndpointError, ScalerError, SourceError
from scalers.kafka import requests
from scalers.kafka.link import TIMEOUT, Link
from scalers.kafka.terms import Address, MovedError

if TYPE_CHECKING:
    from scalers.kafka.connection import Cluster

#: Seconds for which a failed attempt to connect answers for the next ones.
_REST = 0.5


@dataclass(slots=True)
class _Slot:
    link: Link | None = None
    connecting: asyncio.Lock = field(default_factory=asyncio.Lock)
    failure: str | None = None
    failed_at: float = -math.inf


class Pool:
    def __init__(self, cluster: "Cluster") -> None:
        self._cluster = cluster
        self._clock = asyncio.get_running_loop().time
        self._context: ssl.SSLContext | None = None
        self._brokers: list[Address] = []
        self._slots: dict[Address, _Slot] = defaultdict(_Slot)
        self._searching = asyncio.Lock()
        self._lost: EndpointError | None = None

    async def to(self, address: Address) -> Link:
        """Once a broker has failed, one caller at a time waits for it, so that it delays few triggers."""
        slot = self._slots[address]
        if slot.link and slot.link.usable:
            return slot.link
        if not (slot.failure and slot.connecting.locked()):
            async with slot.connecting:
                if slot.link and slot.link.usable:
                    return slot.link
                if self._clock() >= slot.failed_at + _REST and (link := await self._connect(address, slot)):
                    return link
        raise MovedError(slot.failure)

    async def any(self) -> Link:
        """A broker picked at random, since one that is cut off from the others gives stale answers."""
        earlier = self._lost
        async with self._searching:
            if links := [slot.link for slot in self._slots.values() if slot.link and slot.link.usable]:
                return random.choice(links)
            if self._lost is earlier:
                if link := await self._search():
                    return link
                failures = (self._slots[each].failure for each in (*self._brokers, *self._cluster.bootstrap))
                self._lost = EndpointError(next(filter(None, failures), "the cluster lists no broker"))
            raise EndpointError(str(self._lost))

    def learn(self, brokers: Collection[Address]) -> None:
        """Closes the connections to all other addresses, such as a load balancer used to bootstrap."""
        self._brokers = sorted(brokers)
        for address, slot in list(self._slots.items()):
            if address not in brokers and not slot.connecting.locked():
                if slot.link:
                    slot.link.close()
                if address not in self._cluster.bootstrap:
                    del self._slots[address]

    def close(self) -> None:
        self.learn(())

    async def _search(self) -> Link | None:
        deadline, tried = self._clock() + 2 * TIMEOUT, set()
        while self._clock() < deadline:
            untried = [each for each in (*self._brokers, *self._cluster.bootstrap) if each not in tried]
            if not untried:
                break
            address = min(untried, key=lambda each: self._slots[each].failed_at)
            tried.add(address)
            try:
                link = await self.to(address)
            except MovedError:
                continue
            if address in self._brokers:
                return link
            link.close()
        return None

    async def _connect(self, address: Address, slot: _Slot) -> Link | None:
        if slot.link:
            slot.link.close()
            slot.link = None
        if self._cluster.tls and not self._context:
            self._context = await self._cluster.tls.context()
        link = Link(address, self._context, self._cluster.login)
        try:
            brokers = requests.brokers(await link.connect()).values()
        except ScalerError as error:
            if isinstance(error, EndpointError) or not isinstance(error, SourceError):
                raise
            named = "" if address in self._cluster.bootstrap else "; the cluster advertises this address"
            slot.failure, slot.failed_at = f"{error}{named}", self._clock()
            return None
        slot.link, slot.failure, slot.failed_at = link, None, -math.inf
        self.learn(brokers)
        return link
