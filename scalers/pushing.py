"""The contract for a source that says when there is work, without being asked.

Its triggers are polled like any other. Besides, the daemon listens for each, and again when that ends.
"""

from collections.abc import AsyncGenerator
from typing import Any, Protocol, runtime_checkable

from scalers.contract import Connection, Meter
from scalers.separation import SeparableEndpoint


class PushingConnection(Connection, Protocol):
    def pushes(self, scaler: Any, meter: Meter) -> AsyncGenerator[bool, None]:
        """Whether the trigger is active, each time that the source says so. Raises a `ScalerError`."""


@runtime_checkable
class PushingEndpoint(SeparableEndpoint, Protocol):
    def is_pushed(self, scaler: Any) -> bool:
        """Triggers that are only polled may share the endpoint."""

    def connection(self) -> PushingConnection: ...
