"""A trigger, as a manifest gives it."""

from typing import Literal

from pydantic import Field

from scaler.api.model import Model

MetricType = Literal["AverageValue", "Value", "Utilization"]


class AuthenticationRef(Model):
    name: str
    """The resource's name."""
    kind: Literal["TriggerAuthentication", "ClusterTriggerAuthentication"] = "TriggerAuthentication"
    """Default: TriggerAuthentication, in this object's namespace."""


class Trigger(Model):
    """An event source and its target value."""

    type: str = Field(min_length=1)
    """The kind of source, such as rabbitmq."""
    name: str | None = Field(None, max_length=253)
    """Names the trigger in messages and metrics."""
    metadata: dict[str, str]
    """The source's parameters."""
    authentication_ref: AuthenticationRef | None = None
    """Where the parameters that are credentials come from."""
    metric_type: MetricType = Field(
        "AverageValue", json_schema_extra={"enum": ["AverageValue", "Value", "Utilization", ""]}
    )
    """AverageValue (the default) makes the target a share per replica; Value, a level to hold."""
    use_cached_metrics: bool = False
    """Keep to pollingInterval while the workload runs, instead of polling at least every 15 s."""
