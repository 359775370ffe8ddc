"""A trigger, as a manifest gives it."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pydantic import Field

from scaler.api.model import Model
from scalers.limits import NAME, TRIGGERS

MetricType = Literal["AverageValue", "Value", "Utilization"]

MAX_TRIGGERS = TRIGGERS.most
NAMES_REPEAT = "trigger names must be unique"
#: The CEL twin of `names_repeat`, with its message.
UNIQUE_NAMES = (
    "self.triggers.all(a, !has(a.name) || a.name == '' || "
    "self.triggers.exists_one(b, has(b.name) && b.name == a.name))",
    NAMES_REPEAT,
)


class AuthenticationRef(Model):
    name: str
    """The resource's name."""
    kind: Literal["TriggerAuthentication", "ClusterTriggerAuthentication"] = "TriggerAuthentication"
    """Default: TriggerAuthentication, in this object's namespace."""


class Trigger(Model):
    """An event source and its target value."""

    type: str = Field(min_length=1)
    """The kind of source, such as rabbitmq."""
    name: str | None = Field(None, max_length=NAME.most)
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


class Scalable(Protocol):
    """The spec of any kind that has triggers."""

    @property
    def triggers(self) -> tuple[Trigger, ...]: ...

    @property
    def min_replica_count(self) -> int: ...

    @property
    def max_replica_count(self) -> int: ...


def names_repeat(triggers: Sequence[Trigger]) -> bool:
    names = [trigger.name for trigger in triggers if trigger.name]
    return len(set(names)) < len(names)
