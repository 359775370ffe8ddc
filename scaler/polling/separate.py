"""The schedule of an endpoint whose slow requests must not keep the results of quick ones waiting."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable

from scaler.polling.schedule import Schedule
from scaler.polling.subscription import Subscription
from scalers.contract import Scaler
from scalers.separation import SeparableEndpoint


class SeparateSchedule(Schedule):
    _endpoint: SeparableEndpoint

    def phase_key(self, scaler: Scaler) -> str:
        return repr(self._endpoint.request_of(scaler))

    async def _poll(self, batch: dict[Scaler, list[Subscription]]) -> None:
        parts: dict[Hashable, dict[Scaler, list[Subscription]]] = defaultdict(dict)
        for scaler, subscriptions in batch.items():
            parts[self._endpoint.request_of(scaler)][scaler] = subscriptions
        async with asyncio.TaskGroup() as polls:
            for part in parts.values():
                polls.create_task(super()._poll(part))
