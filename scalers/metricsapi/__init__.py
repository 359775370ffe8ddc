"""The `metrics-api` trigger."""

from scalers.metricsapi.trigger import MetricsApi

__all__ = ["MetricsApi"]
