"""An object's conditions and the Events that mark their changes, under KEDA's names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from scaler.api.annotations import Overrides
from scaler.decide.decision import Decision, Stage
from scaler.decide.inputs import Observation
from scaler.kube.events import Event

CHECK_FAILED = "ScaledObjectCheckFailed"
WRITE_FAILED = "FailedUpdateScale"
_MAX_MESSAGE = 2000


class Verdict(NamedTuple):
    status: str
    reason: str
    message: str


Conditions = Mapping[str, Verdict]

_READY = Verdict("True", "ScaledObjectReady", "The object is valid and its workload is being scaled")
_NO_FALLBACK = Verdict("False", "NoFallbackFound", "No trigger is falling back")


def of_blocked(cause: str, overrides: Overrides) -> Conditions:
    paused = _paused(overrides)
    if overrides.paused_replicas is not None:
        paused = paused._replace(message="paused-replicas is not applied while the object is not Ready")
    return {
        "Ready": Verdict("False", CHECK_FAILED, cause[:_MAX_MESSAGE]),
        "Active": Verdict("Unknown", "UnknownState", "No trigger is polled while the object is not Ready"),
        "Fallback": _NO_FALLBACK,
        "Paused": paused,
    }


def of_decision(
    decision: Decision, observations: Sequence[Observation], overrides: Overrides, write_failure: str | None
) -> Conditions:
    falling = [need.basis for need in decision.needs if need.fallback]
    return {
        "Ready": Verdict("False", WRITE_FAILED, write_failure) if write_failure else _ready(observations),
        "Active": _active(decision, overrides),
        "Fallback": Verdict("True", "FallbackExists", f"Using {falling[0]}") if falling else _NO_FALLBACK,
        "Paused": _paused(overrides),
    }


def _ready(observations: Sequence[Observation]) -> Verdict:
    failed = [observation for observation in observations if observation.failed]
    if not failed:
        return _READY
    message = "; ".join(f"{observation.title}: {observation.result}" for observation in failed)[:_MAX_MESSAGE]
    if any(observation.misconfigured for observation in failed):
        return Verdict("False", CHECK_FAILED, message)
    if len(failed) < len(observations):
        return Verdict("Unknown", "PartialTriggerError", message)
    return Verdict("False", "TriggerError", message)


def _active(decision: Decision, overrides: Overrides) -> Verdict:
    if overrides.paused:
        return Verdict("Unknown", "UnknownState", "No trigger is polled while the object is paused")
    if overrides.forced_active:
        return Verdict("True", "ScalerActive", "The force-activation annotation is set")
    if decision.active:
        return Verdict("True", "ScalerActive", "A trigger is above its activation threshold, or falling back")
    if decision.active is None:
        return Verdict("Unknown", "UnknownState", "A trigger cannot be read, and no other is active")
    if any(step.stage is Stage.COOLDOWN for step in decision.steps):
        return Verdict("False", "ScalerCooldown", "No trigger is active, and the cooldown has not passed")
    return Verdict("False", "ScalerNotActive", "No trigger is active")


def _paused(overrides: Overrides) -> Verdict:
    if overrides.paused:
        return Verdict("True", "ScaledObjectPaused", "Scaling is paused by an annotation")
    ways = [
        way
        for way, paused in (("in", overrides.scale_in_paused), ("out", overrides.scale_out_paused))
        if paused
    ]
    if ways:
        return Verdict(
            "True", "ScaledObjectPaused", f"Scaling {' and '.join(ways)} is paused by an annotation"
        )
    return Verdict("False", "ScaledObjectUnpaused", "No annotation pauses scaling")


def transitions(old: Conditions, new: Conditions) -> Iterator[Event]:
    ready, before = new["Ready"], old.get("Ready")
    if ready.status == "True":
        if before is None or before.status != "True":
            yield Event("ScaledObjectReady", ready.message)
    elif ready != before and ready.reason != WRITE_FAILED:
        yield Event(
            CHECK_FAILED if ready.reason == CHECK_FAILED else "KEDAScalerFailed", ready.message, warning=True
        )
    for kind, begun, ended in (
        ("Paused", "ScaledObjectPaused", "ScaledObjectUnpaused"),
        ("Fallback", "ScaledObjectFallbackActivated", "ScaledObjectFallbackDeactivated"),
    ):
        holds = new[kind].status == "True"
        if holds != (kind in old and old[kind].status == "True"):
            yield Event(begun if holds else ended, new[kind].message)
