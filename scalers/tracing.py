"""The contract for a source that can tell which clients hold unfinished work."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Holdings:
    #: The trigger's messages that are in flight. What no known address accounts for can't be traced.
    total: int
    #: What each client holds, of these or other messages, by the address that the source sees.
    by_address: Mapping[IPv4Address | IPv6Address, int]


@runtime_checkable
class Traceable(Protocol):
    """An endpoint with this method."""

    async def holdings(self, scaler: Any) -> Holdings:
        """Is asked only while a scale-in is due. Has a deadline of its own, and raises a SourceError."""
