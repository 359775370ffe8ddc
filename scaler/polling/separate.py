"""The schedule of an endpoint whose slow requests must not keep the results of quick ones waiting."""

from collections.abc import Hashable

from scaler.polling.schedule import Schedule
from scaler.polling.subscription import Subscription
from scalers.contract import Scaler
from scalers.separation import SeparableEndpoint


class SeparateSchedule(Schedule):
    _endpoint: SeparableEndpoint

    def phase_key(self, scaler: Scaler) -> str:
        return repr(self._endpoint.request_of(scaler))

    def _batch_key(self, subscription: Subscription) -> Hashable:
        return super()._batch_key(subscription), self._endpoint.request_of(subscription.scaler)
