"""A ScaledObject as the watch delivers it: parsed, or with the reason why it can't be."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from scaler.api.annotations import Overrides, parse_overrides
from scaler.api.model import ManifestError
from scaler.api.scaledobject import ScaledObjectSpec, ScaleTargetRef
from scaler.api.status import ScaledObjectStatus
from scaler.kube.events import Subject
from scaler.kube.resources import SCALED_OBJECTS, Json, key_of


@dataclass(frozen=True, slots=True)
class Manifest:
    subject: Subject
    #: Seconds since the epoch, rounded down.
    created: float
    generation: int
    deleting: bool
    has_status: bool
    finalizers: tuple[str, ...]
    #: None exactly when there is a `fault`.
    spec: ScaledObjectSpec | None
    fault: str | None
    overrides: Overrides
    # An object with a fault still has a claim on its target, and may still have to restore it.
    target: ScaleTargetRef | None
    restores: bool
    # Our own status writes change these two, and must not count as an edit.
    version: str = field(compare=False)
    status: Json = field(compare=False)

    def stored_status(self) -> ScaledObjectStatus:
        with suppress(ManifestError):
            return ScaledObjectStatus.parse(self.status)
        return ScaledObjectStatus()


def parse_manifest(document: Json) -> Manifest:
    metadata, raw = document["metadata"], document.get("spec") or {}
    # Only paused-replicas can be malformed, and whoever set it meant a pause.
    spec, fault, overrides, target = None, None, Overrides(paused=True), None
    try:
        overrides = parse_overrides(metadata.get("annotations") or {})
        spec = ScaledObjectSpec.parse(raw)
        target = spec.scale_target_ref
    except ManifestError as error:
        fault = str(error)
        with suppress(ManifestError):
            target = ScaleTargetRef.parse(raw.get("scaleTargetRef"))
    return Manifest(
        subject=Subject(SCALED_OBJECTS, *key_of(document), metadata["uid"]),
        created=datetime.fromisoformat(metadata["creationTimestamp"]).timestamp(),
        generation=metadata["generation"],
        deleting="deletionTimestamp" in metadata,
        has_status=bool(document.get("status")),
        finalizers=tuple(metadata.get("finalizers") or ()),
        spec=spec,
        fault=fault,
        overrides=overrides,
        target=target,
        restores=(raw.get("advanced") or {}).get("restoreToOriginalReplicaCount") is True,
        version=metadata["resourceVersion"],
        status=document.get("status") or {},
    )
