"""The board as Prometheus series. Those named keda_* have the labels that KEDA's operator gives them."""

import platform
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily as Count
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from scaler import __version__
from scaler.api.modifiers import COMPOSITE_METRIC
from scaler.decide.jobs.count import JobDecision
from scaler.kube.resources import SCALED_JOBS, SCALED_OBJECTS
from scaler.polling.traffic import DURATION_BUCKETS, Traffic
from scaler.telemetry.board import Board, Report
from scalers.contract import Reading

_OBJECT = ("namespace", "scaledObject")
_JOB = ("namespace", "scaledJob")
_TRIGGER = (*_OBJECT, "scaler", "triggerIndex", "metric", "type")
_REQUEST = ("namespace", "scaled_resource", "scaler", "trigger_name", "metric_name", "status_code")


def registry(board: Board) -> CollectorRegistry:
    collectors = CollectorRegistry()
    collectors.register(_BoardCollector(board))
    ProcessCollector(registry=collectors)
    return collectors


class _BoardCollector(Collector):
    def __init__(self, board: Board) -> None:
        self._board = board

    def collect(self) -> Iterator[Metric]:
        reports = self._board.snapshot()
        yield from _role(self._board)
        yield from _inventory(self._board, reports)
        yield from _loops(reports)
        yield from _objects([report for report in reports if report.kind == SCALED_OBJECTS.kind])
        yield from _jobs([report for report in reports if report.kind == SCALED_JOBS.kind])
        yield from _triggers(reports)
        yield from _traffic(self._board.traffic)


def _role(board: Board) -> Iterator[Metric]:
    yield Gauge("eventscaler_leader", "1 on the replica that decides, 0 on a standby.", board.leader)
    yield Gauge("eventscaler_dry_run", "1 if nothing that is decided is written.", board.dry_run)
    aside = Gauge("eventscaler_left_to_keda", "Objects left alone while KEDA runs.", labels=("namespace",))
    for namespace, count in Counter(report.namespace for report in board.aside.copy().values()).items():
        aside.add_metric((namespace,), count)
    yield aside


def _inventory(board: Board, reports: Sequence[Report]) -> Iterator[Metric]:
    labels = ("version", "git_commit", "goversion", "goos", "goarch")
    build = Gauge("keda_build_info", "The daemon's version.", labels=labels)
    build.add_metric((f"event-scaler-{__version__}", "", "", sys.platform, platform.machine()), 1)
    resources = Gauge("keda_resource_registered_total", "Objects of each kind.", labels=("type", "namespace"))
    for kind, keys in board.resources.copy().items() if board.leader else ():
        for namespace, count in Counter(namespace for namespace, _ in keys()).items():
            resources.add_metric((kind, namespace), count)
    triggers = Gauge("keda_trigger_registered_total", "Triggers of each type.", labels=("type",))
    kinds = Counter(trigger.type for report in reports if report.spec for trigger in report.spec.triggers)
    for kind, count in kinds.items():
        triggers.add_metric((kind,), count)
    yield from (build, resources, triggers)


def _loops(reports: Sequence[Report]) -> Iterator[Metric]:
    lateness = Gauge(
        "keda_internal_scale_loop_latency_seconds",
        "How far behind schedule the last poll began.",
        labels=("namespace", "resource", "type"),
    )
    # One family for both kinds, so that one alert covers them.
    ready = Gauge("eventscaler_ready", "1 while the Ready condition is True.")
    for report in reports:
        key = report.namespace, report.name
        if report.ready:
            labels = dict(zip(_JOB if report.kind == SCALED_JOBS.kind else _OBJECT, key, strict=True))
            ready.add_sample(ready.name, labels, report.ready[0] == "True")
        if delays := [trigger.subscription.lateness for trigger in report.triggers if trigger.subscription]:
            lateness.add_metric((*key, report.kind.lower()), max(delays))
    yield from (lateness, ready)


def _objects(reports: Sequence[Report]) -> Iterator[Metric]:
    paused = Gauge("keda_scaled_object_paused", "1 while the object is paused.", labels=_OBJECT)
    errors = Count("keda_scaled_object_errors", "Attempts to decide that found it not Ready.", labels=_OBJECT)
    replicas = {
        name: Gauge(f"eventscaler_{name}_replicas", text, labels=_OBJECT)
        for name, text in (
            ("desired", "The count last decided."),
            ("current", "The workload's spec.replicas."),
            ("held", "Replicas that are kept only because pods are busy."),
            ("ready", "The workload's ready pods."),
            ("min", "minReplicaCount."),
            ("max", "maxReplicaCount."),
        )
    }
    for report in reports:
        key = report.namespace, report.name
        paused.add_metric(key, report.paused)
        errors.add_metric(key, report.errors)
        if report.spec:
            replicas["min"].add_metric(key, report.spec.min_replica_count)
            replicas["max"].add_metric(key, report.spec.max_replica_count)
        if report.decision and report.workload:
            replicas["desired"].add_metric(key, report.decision.replicas)
            replicas["held"].add_metric(key, report.decision.held)
            replicas["current"].add_metric(key, report.workload.replicas)
            replicas["ready"].add_metric(key, report.workload.ready)
    yield from (paused, errors, *replicas.values())


def _jobs(reports: Sequence[Report]) -> Iterator[Metric]:
    errors = Count("keda_scaled_job_errors", "Attempts to decide that found it not Ready.", labels=_JOB)
    paused = Gauge("eventscaler_scaled_job_paused", "1 while the ScaledJob is paused.", labels=_JOB)
    jobs = {
        name: Gauge(f"eventscaler_{name}_jobs", text, labels=_JOB)
        for name, text in (
            ("desired", "The running Jobs, and those still to be created."),
            ("running", "Jobs that have not finished."),
            ("pending", "Running Jobs that have not started, if the strategy asks."),
            ("min", "minReplicaCount."),
            ("max", "maxReplicaCount."),
        )
    }
    for report in reports:
        key = report.namespace, report.name
        errors.add_metric(key, report.errors)
        paused.add_metric(key, report.paused)
        if report.spec:
            jobs["min"].add_metric(key, report.spec.min_replica_count)
            jobs["max"].add_metric(key, report.spec.max_replica_count)
        if isinstance(decision := report.decision, JobDecision):
            jobs["desired"].add_metric(key, decision.replicas)
            jobs["running"].add_metric(key, decision.running)
            if decision.pending is not None:
                jobs["pending"].add_metric(key, decision.pending)
    yield from (errors, paused, *jobs.values())


def _triggers(reports: Sequence[Report]) -> Iterator[Metric]:
    value = Gauge("keda_scaler_metrics_value", "The last reading; absent while unknown.", labels=_TRIGGER)
    active = Gauge(
        "keda_scaler_active", "1 if the last reading was active; absent while unknown.", labels=_TRIGGER
    )
    latency = Gauge("keda_scaler_metrics_latency_seconds", "How long the last poll took.", labels=_TRIGGER)
    errors = Count("keda_scaler_detail_errors", "Polls that failed.", labels=_TRIGGER)
    requests = Count("keda_scaler_http_requests", "HTTP requests that served the trigger.", labels=_REQUEST)
    age = Gauge("eventscaler_poll_age_seconds", "Time since the last poll that succeeded.", labels=_TRIGGER)
    # These labels don't tell a ScaledJob from a ScaledObject of the same name, and no series may repeat.
    served: Counter[tuple[str, ...]] = Counter()
    now = time.monotonic()
    for report in reports:
        composite = report.decision.composite if report.decision else None
        if composite and composite.value is not None:
            key = report.namespace, report.name, COMPOSITE_METRIC, "0", COMPOSITE_METRIC, report.kind.lower()
            value.add_metric(key, composite.value)
            active.add_metric(key, bool(composite.need.active))
        for trigger in report.triggers:
            polls = trigger.subscription
            if polls is None or (result := polls.result) is None:
                continue
            owner, name = (report.namespace, report.name), trigger.spec.name
            key = (
                *owner,
                name or polls.scaler.label,
                str(trigger.index),
                trigger.metric,
                report.kind.lower(),
            )
            if isinstance(result, Reading):
                for metric, number in (result.metrics or {}).items():
                    value.add_metric((*key[:4], f"s{trigger.index}-{metric}", key[5]), number)
                if not result.metrics and (result.load or not trigger.spec.is_resource):
                    value.add_metric(key, result.value)
                active.add_metric(key, result.active)
            latency.add_metric(key, polls.latency)
            errors.add_metric(key, polls.errors)
            age.add_metric(key, max(0, now - polls.succeeded_at))
            for status, count in polls.http_requests.copy().items():
                served[(*owner, trigger.spec.type, name or "", trigger.metric, status)] += count
    for labels, count in served.items():
        requests.add_metric(labels, count)
    yield from (value, active, latency, errors, requests, age)


def _traffic(traffic: Traffic) -> Iterator[Metric]:
    requests = Count(
        "eventscaler_endpoint_requests", "Requests made to an endpoint.", labels=("scaler", "endpoint")
    )
    for key, counts in traffic.addresses.copy().items():
        requests.add_metric(key, counts.requests)
    durations = HistogramMetricFamily(
        "keda_scaler_http_request_duration_seconds",
        "HTTP requests to event sources.",
        labels=("scaler", "status_code"),
    )
    bounds = [*map(str, DURATION_BUCKETS), "+Inf"]
    for key, taken in traffic.durations.copy().items():
        durations.add_metric(key, list(zip(bounds, accumulate(taken.counts), strict=True)), taken.total)
    yield from (requests, durations)
