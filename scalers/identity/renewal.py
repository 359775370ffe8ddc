"""Keeps a short-lived credential fresh, with one request however many connections use it."""

import asyncio
import math
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar
from weakref import WeakValueDictionary

from scalers.contract import EndpointError, SourceError

T = TypeVar("T")

#: The parts of its life after which a credential is renewed, and after which it is no longer sent.
_RENEW_AT, _EXPIRE_AT = 0.75, 0.97
#: Seconds for which an issuer's failure, or a credential that a server refused, is not asked about again.
_RETRY = 5


@dataclass(frozen=True, slots=True)
class Issued(Generic[T]):
    value: T = field(repr=False)
    #: How long it is valid.
    seconds: float


class Grant(Protocol[T]):
    """A way to get a credential. Hashable, and equal to another only if it would get the same one."""

    async def fetch(self) -> Issued[T]:
        """Has a deadline of its own, and fails with a SourceError."""


class Renewing(Generic[T]):
    def __init__(self, grant: Grant[T]) -> None:
        self._grant = grant
        self._clock = asyncio.get_running_loop().time
        self._issued: Issued[T] | None = None
        self._issued_at = self._ask_at = self._expires_at = -math.inf
        self._failure = ""
        self._asking = asyncio.Lock()

    async def get(self) -> T:
        """While the last credential is valid, a slow or failing issuer fails nobody."""
        if self._clock() >= self._ask_at and not (self._asking.locked() and self._valid()):
            async with self._asking:
                if self._clock() >= self._ask_at:
                    await self._renew()
        if issued := self._valid():
            return issued.value
        raise EndpointError(self._failure)

    def refused(self) -> None:
        """A server didn't take the credential, which may have been revoked, so a new one is asked for."""
        if not self._failure:
            self._ask_at = min(self._ask_at, self._issued_at + _RETRY)

    def _valid(self) -> Issued[T] | None:
        return self._issued if not self._failure or self._clock() < self._expires_at else None

    async def _renew(self) -> None:
        started = self._clock()
        # Until there is an answer, only what has not expired may be handed out.
        self._failure = "the credential has expired"
        try:
            issued = await self._grant.fetch()
        except SourceError as error:
            self._failure, self._ask_at = str(error), self._clock() + _RETRY
        else:
            self._issued, self._issued_at, self._failure = issued, started, ""
            self._ask_at = started + issued.seconds * _RENEW_AT
            self._expires_at = started + issued.seconds * _EXPIRE_AT


_shared: WeakValueDictionary[Grant[Any], Renewing[Any]] = WeakValueDictionary()


def renewing(grant: Grant[T]) -> Renewing[T]:
    """Equal grants get the same object, for as long as anyone keeps it."""
    return _shared.setdefault(grant, Renewing(grant))
