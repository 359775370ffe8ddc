"""The series of each object and trigger. Those named keda_* have the labels that KEDA's operator gives them.

They are written as text directly. prometheus_client would hold a dict for every sample at once, and a large
fleet has hundreds of thousands.
"""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from scaler.decide.jobs.count import JobDecision
from scaler.kube.resources import SCALED_JOBS
from scaler.polling.subscription import Subscription
from scaler.telemetry.board import Report
from scalers.contract import Reading

R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class _Family(Generic[R]):
    name: str
    help: str
    #: None leaves the series out.
    value: Callable[[R], float | None]
    type: str = "gauge"


def _lateness(report: Report) -> float | None:
    return max((each.subscription.lateness for each in report.triggers if each.subscription), default=None)


def _setting(name: str, text: str, field: str) -> _Family[Report]:
    return _Family(name, text, lambda report: getattr(report.spec, field) if report.spec else None)


def _replicas(name: str, text: str, part: str, field: str) -> _Family[Report]:
    def value(report: Report) -> float | None:
        return getattr(getattr(report, part), field) if report.decision and report.workload else None

    return _Family(f"eventscaler_{name}_replicas", text, value)


def _jobs(name: str, text: str, field: str) -> _Family[Report]:
    def value(report: Report) -> float | None:
        return getattr(report.decision, field) if isinstance(report.decision, JobDecision) else None

    return _Family(f"eventscaler_{name}_jobs", text, value)


def _reading(name: str, text: str, field: str) -> _Family[Subscription]:
    def value(polls: Subscription) -> float | None:
        return getattr(result, field) if isinstance(result := polls.result, Reading) else None

    return _Family(name, f"{text}; absent while unknown.", value)


_NOT_READY = "Attempts to decide that found it not Ready."
_LATENESS = _Family(
    "keda_internal_scale_loop_latency_seconds", "How far behind schedule the last poll began.", _lateness
)
#: One family for both kinds, so that one alert covers them.
_READY: _Family[Report] = _Family(
    "eventscaler_ready",
    "1 while the Ready condition is True.",
    lambda r: r.ready[0] == "True" if r.ready else None,
)
_OF_OBJECTS: Sequence[_Family[Report]] = (
    _Family("keda_scaled_object_paused", "1 while the object is paused.", lambda report: report.paused),
    _Family("keda_scaled_object_errors_total", _NOT_READY, lambda report: report.errors, "counter"),
    _replicas("desired", "The count last decided.", "decision", "replicas"),
    _replicas("current", "The workload's spec.replicas.", "workload", "replicas"),
    _replicas("held", "Replicas that are kept only because pods are busy.", "decision", "held"),
    _replicas("ready", "The workload's ready pods.", "workload", "ready"),
    _setting("eventscaler_min_replicas", "minReplicaCount.", "min_replica_count"),
    _setting("eventscaler_max_replicas", "maxReplicaCount.", "max_replica_count"),
)
_OF_JOBS: Sequence[_Family[Report]] = (
    _Family("keda_scaled_job_errors_total", _NOT_READY, lambda report: report.errors, "counter"),
    _Family(
        "eventscaler_scaled_job_paused", "1 while the ScaledJob is paused.", lambda report: report.paused
    ),
    _jobs("desired", "The running Jobs, and those still to be created.", "replicas"),
    _jobs("running", "Jobs that have not finished.", "running"),
    _jobs("pending", "Running Jobs that have not started, if the strategy asks.", "pending"),
    _setting("eventscaler_min_jobs", "minReplicaCount.", "min_replica_count"),
    _setting("eventscaler_max_jobs", "maxReplicaCount.", "max_replica_count"),
)
_OF_TRIGGERS: Sequence[_Family[Subscription]] = (
    _reading("keda_scaler_metrics_value", "The last reading", "value"),
    _reading("keda_scaler_active", "1 if the last reading was active", "active"),
    _Family(
        "keda_scaler_metrics_latency_seconds", "How long the last poll took.", lambda polls: polls.latency
    ),
    _Family("keda_scaler_detail_errors_total", "Polls that failed.", lambda polls: polls.errors, "counter"),
    _Family(
        "eventscaler_poll_age_seconds",
        "Time since the last poll that succeeded.",
        lambda polls: max(0, time.monotonic() - polls.succeeded_at),
    ),
)
_REQUESTS: _Family[int] = _Family(
    "keda_scaler_http_requests_total", "HTTP requests that served the trigger.", int, "counter"
)


def render(reports: Sequence[Report], names: Container[str]) -> Iterator[bytes]:
    """In Prometheus's text format, a family at a time. With `names`, only those."""

    def written(families: Sequence[_Family[R]], rows: Sequence[tuple[str, R]]) -> Iterator[bytes]:
        for family in families:
            if not names or family.name in names:
                name, values = family.name, ((labels, family.value(row)) for labels, row in rows)
                lines = (
                    f"{name}{{{labels}}} {float(value)}\n" for labels, value in values if value is not None
                )
                yield f"# HELP {name} {family.help}\n# TYPE {name} {family.type}\n{''.join(lines)}".encode()

    objects, jobs = [], []
    for report in reports:
        if report.kind == SCALED_JOBS.kind:
            jobs.append((_labels(namespace=report.namespace, scaledJob=report.name), report))
        else:
            objects.append((_labels(namespace=report.namespace, scaledObject=report.name), report))
    loops = [(_labels(namespace=r.namespace, resource=r.name, type=r.kind.lower()), r) for r in reports]
    triggers, requests = _triggers(reports)
    yield from written([_LATENESS], loops)
    yield from written([_READY], objects + jobs)
    yield from written(_OF_OBJECTS, objects)
    yield from written(_OF_JOBS, jobs)
    yield from written(_OF_TRIGGERS, triggers)
    yield from written([_REQUESTS], list(requests.items()))


def _triggers(reports: Sequence[Report]) -> tuple[list[tuple[str, Subscription]], Counter[str]]:
    polled = []
    # These labels don't tell a ScaledJob from a ScaledObject of the same name, and no series may repeat.
    requests: Counter[str] = Counter()
    for report in reports:
        for trigger in report.triggers:
            if (polls := trigger.subscription) is None or polls.result is None:
                continue
            labels = _labels(
                metric=trigger.metric,
                namespace=report.namespace,
                scaledObject=report.name,
                scaler=trigger.spec.name or polls.scaler.label,
                triggerIndex=str(trigger.index),
                type=report.kind.lower(),
            )
            polled.append((labels, polls))
            for status, count in polls.http_requests.copy().items():
                labels = _labels(
                    metric_name=trigger.metric,
                    namespace=report.namespace,
                    scaled_resource=report.name,
                    scaler=trigger.spec.type,
                    status_code=status,
                    trigger_name=trigger.spec.name or "",
                )
                requests[labels] += count
    return polled, requests


def _labels(**labels: str) -> str:
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in labels.items()])


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
