"""Tells the world how one object stands: status, Events and the board behind /metrics and /explain."""

import time
from collections.abc import Sequence

from scaler.api.status import Activity, Condition, Health, ScaledObjectStatus, TargetResource
from scaler.control import conditions
from scaler.control.conditions import Conditions, Verdict
from scaler.control.context import Context
from scaler.control.manifest import Manifest
from scaler.control.restore import Original
from scaler.decide.decision import Decision, Stage
from scaler.decide.inputs import Observation, Workload
from scaler.kube.events import Event, timestamp
from scaler.kube.resources import Json, Resource
from scaler.telemetry.board import Report, TriggerReport

#: These change with every reading, so they are written only along with something else.
_INCIDENTAL = ("decision", "lastActiveTime")


class Reporter:
    def __init__(self, context: Context, manifest: Manifest, original: Original) -> None:
        self._context, self._subject, self._original = context, manifest.subject, original
        stored = manifest.stored_status()
        self._conditions: Conditions = {
            c.type: Verdict(c.status, c.reason, c.message) for c in stored.conditions
        }
        self._since = {c.type: c.last_transition_time for c in stored.conditions}
        self._status = _document(stored)
        self._has_status = manifest.has_status
        self._stage: Stage | None = None
        self._active_at: float | None = None
        self._fingerprint: object = None
        self._errors = 0
        context.statuses.track(manifest.subject, self._status)

    def event(self, event: Event) -> None:
        self._context.events.record(self._subject, event)

    def blocked(self, manifest: Manifest, cause: str) -> None:
        """The object can't get as far as a decision."""
        verdicts = conditions.of_blocked(cause, manifest.overrides)
        self._post(manifest, verdicts["Ready"])
        status = ScaledObjectStatus(decision=f"replicas are left as they are: {verdicts['Ready'].message}")
        self._publish(manifest, verdicts, status, None)

    def decided(
        self,
        manifest: Manifest,
        resource: Resource,
        workload: Workload,
        triggers: Sequence[TriggerReport],
        observations: Sequence[Observation],
        decision: Decision,
        write_failure: str | None,
    ) -> None:
        if decision.active:
            self._active_at = time.time()
        verdicts = conditions.of_decision(decision, observations, manifest.overrides, write_failure)
        settled = all(observation.result is not None for observation in observations)
        self._post(manifest, verdicts["Ready"] if settled else None, workload, triggers, decision)
        # A trigger's first result is moments away, and a status without it would only be written twice.
        if not settled:
            return
        fallback = manifest.spec.fallback if manifest.spec else None
        failures = [
            min(need.memory.failures.count, fallback.failure_threshold + 1) if fallback else 0
            for need in decision.needs
        ]
        activity = [bool(need.active) for need in decision.needs]
        # Most decisions change nothing, and comparing these is far cheaper than building a status.
        fingerprint = (
            manifest,
            triggers,
            verdicts,
            workload.replicas,
            decision.replicas,
            decision.stage,
            failures,
            activity,
        )
        if fingerprint == self._fingerprint:
            return
        health = {
            trigger.metric: Health(number_of_failures=count, status="Failing" if count else "Happy")
            for trigger, count in zip(triggers, failures, strict=True)
        }
        status = ScaledObjectStatus(
            current_replicas=workload.replicas,
            desired_replicas=decision.replicas,
            decision=decision.sentence,
            scale_target_kind=f"{resource.api_version}.{resource.kind}",
            scale_target_gvkr=TargetResource(
                group=resource.group, version=resource.version, kind=resource.kind, resource=resource.plural
            ),
            paused_replica_count=manifest.overrides.paused_replicas,
            external_metric_names=tuple(trigger.metric for trigger in triggers) or None,
            health=health if fallback and health else None,
            triggers_activity={
                trigger.spec.name or trigger.metric: Activity(is_active=active)
                for trigger, active in zip(triggers, activity, strict=True)
            }
            or None,
        )
        self._publish(manifest, verdicts, status, decision.stage)
        self._fingerprint = fingerprint

    def close(self) -> None:
        self._context.statuses.forget(self._subject)
        self._context.board.reports.pop(self._subject.uid, None)

    def _post(
        self,
        manifest: Manifest,
        ready: Verdict | None,
        workload: Workload | None = None,
        triggers: Sequence[TriggerReport] = (),
        decision: Decision | None = None,
    ) -> None:
        if ready and ready.status != "True":
            self._errors += 1
        self._context.board.reports[self._subject.uid] = Report(
            self._subject.namespace,
            self._subject.name,
            spec=manifest.spec,
            paused=manifest.overrides.paused,
            ready=ready,
            errors=self._errors,
            workload=workload,
            triggers=triggers,
            decision=decision,
        )

    def _publish(
        self, manifest: Manifest, verdicts: Conditions, status: ScaledObjectStatus, stage: Stage | None
    ) -> None:
        self._announce(verdicts, polling=status.triggers_activity is not None)
        for kind, verdict in verdicts.items():
            if kind not in self._conditions or self._conditions[kind].status != verdict.status:
                self._since[kind] = timestamp(time.time())
        triggers = manifest.spec.triggers if manifest.spec else ()
        references = (trigger.authentication_ref.name for trigger in triggers if trigger.authentication_ref)
        shared = ScaledObjectStatus(
            conditions=tuple(
                Condition(type=kind, last_transition_time=self._since[kind], **verdict._asdict())
                for kind, verdict in verdicts.items()
            ),
            original_replica_count=self._original.replicas,
            observed_generation=manifest.generation,
            original_target=None if self._original.replicas is None else self._original.target,
            last_active_time=timestamp(self._active_at)
            if self._active_at
            else self._status.get("lastActiveTime"),
            triggers_types=",".join(dict.fromkeys(trigger.type for trigger in triggers)),
            authentications_types=",".join(dict.fromkeys(references)),
        )
        document = _document(status) | _document(shared)
        if self._has_status and not manifest.has_status:
            self._status = {}  # someone has wiped it
        self._has_status = manifest.has_status
        restaged = self._stage is not None and stage is not self._stage
        if restaged or _lasting(document) != _lasting(self._status):
            self._context.statuses.submit(
                self._subject, document, minor=_vital(document) == _vital(self._status)
            )
        self._conditions, self._status, self._stage, self._fingerprint = verdicts, document, stage, None

    def _announce(self, verdicts: Conditions, *, polling: bool) -> None:
        if polling != ("triggersActivity" in self._status):
            verb = "Started" if polling else "Stopped"
            self.event(Event(f"KEDAScalers{verb}", f"{verb} polling the triggers"))
        for event in conditions.transitions(self._conditions, verdicts):
            self.event(event)


def _document(status: ScaledObjectStatus) -> Json:
    return status.model_dump(mode="json", by_alias=True, exclude_none=True)


def _lasting(document: Json) -> Json:
    return {key: value for key, value in document.items() if key not in _INCIDENTAL}


def _vital(document: Json) -> object:
    """The part of a status that is written without delay."""
    states = [
        (c["type"], c["status"], c["reason"]) for c in document.get("conditions", ()) if c["type"] != "Active"
    ]
    return states, [document.get(key) for key in ("currentReplicas", "desiredReplicas", "observedGeneration")]
