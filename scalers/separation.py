"""The contract for a source whose requests take as long as their authors make them, such as SQL queries."""

from collections.abc import Hashable
from typing import Any, Protocol, runtime_checkable

from scalers.contract import Endpoint


@runtime_checkable
class SeparableEndpoint(Endpoint, Protocol):
    """A batch is answered as a whole, so each request gets a batch of its own and waits for no other."""

    def request_of(self, scaler: Any) -> Hashable:
        """Equal for triggers that one request serves."""
