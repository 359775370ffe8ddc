"""The `prometheus` trigger."""

from scalers.prometheus.trigger import Prometheus

__all__ = ["Prometheus"]
