"""Objects of one file that contradict each other. Other files may be meant for other clusters."""

from collections.abc import Iterator, Sequence

from scaler.inspection.findings import Problem, Severity
from scaler.inspection.library import Entry, text_at

_AUTOSCALER = "HorizontalPodAutoscaler"


def rivals(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Problem]]:
    latest: dict[tuple[str | None, str, str, str], Entry] = {}
    for entry in entries:
        key = entry.file, entry.namespace, entry.kind, entry.name
        if entry.name and key in latest:
            message = f"{entry} is in this file twice, and this one replaces the first: rename or remove one"
            yield entry, Problem(Severity.WARNING, ("metadata", "name"), message)
        latest[key] = entry
    claims: dict[tuple[object, ...], Entry] = {}
    for entry in sorted(latest.values(), key=lambda each: each.kind != _AUTOSCALER):
        field, subject = _claim(entry)
        first = claims.setdefault((entry.file, entry.namespace, field, subject), entry)
        if subject and first is not entry and entry.kind != _AUTOSCALER:
            message = f"{subject} is already named by {first}, and can have only one: remove either"
            yield entry, Problem(Severity.ERROR, ("spec", field), message)


def _claim(entry: Entry) -> tuple[str, str | None]:
    spec = entry.document.get("spec")
    if entry.kind == "ScalingPolicy" and (name := text_at(spec, "scaledObject")):
        return "scaledObject", f"ScaledObject `{name}`"
    # An HPA in an export may be the one that KEDA made for the ScaledObject.
    kedas = text_at(entry.document, "metadata", "labels", "scaledobject.keda.sh/name")
    scales = entry.kind == "ScaledObject" or (entry.kind == _AUTOSCALER and not kedas)
    if scales and (name := text_at(spec, "scaleTargetRef", "name")):
        return "scaleTargetRef", f"{text_at(spec, 'scaleTargetRef', 'kind') or 'Deployment'} `{name}`"
    return "", None
