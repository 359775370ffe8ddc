"""Gives protection the last word on one object's decisions, and marks the pods to match."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scaler.api.marks import BUSY
from scaler.api.model import ManifestError
from scaler.api.policy import Protection
from scaler.api.trigger import Trigger
from scaler.control.context import Context
from scaler.control.policies import Policies
from scaler.control.protection.crews import crew_of, marks_of
from scaler.control.protection.custodian import Claim, Custodian, overdue
from scaler.control.protection.roll import RehearsedRoll, Roll
from scaler.control.protection.witnesses import NO_TRACE, PATIENCE, Witnesses
from scaler.credentials import resolver
from scaler.decide.decision import Decision, Stage, Step
from scaler.decide.protection import Plan, hold, plan, protect
from scaler.kube.errors import ApiError, KubeError
from scaler.kube.events import Event, Subject
from scaler.kube.interest import Listener, PendingError
from scaler.targets.pods import NO_MARKS, Pod, WorkloadKey
from scaler.targets.protocol import Observed, Roster

_DEFAULTS = Protection()
#: After a restart these begin again, and put off a scale-in that was due.
_RESTARTED_WAITS = (Stage.UNKNOWN, Stage.COOLDOWN, Stage.WINDOW, Stage.PACE)
_RETRY_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Protections:
    """What the protectors of all objects share."""

    policies: Policies
    custodian: Custodian
    tasks: asyncio.TaskGroup


@dataclass(frozen=True, slots=True)
class Case:
    """A decision, with what it is about."""

    decision: Decision
    workload: WorkloadKey
    seen: Observed
    triggers: Sequence[Trigger]
    template: resolver.Pod
    #: False if the triggers are known to have none that can tell who holds its messages.
    traceable: bool


@dataclass(frozen=True, slots=True)
class Ruling:
    decision: Decision
    #: For the Ready condition.
    fault: str | None = None
    #: Seconds after which to look again without any news.
    again: float | None = None
    #: The pods changed while they were being marked, so there is nothing to write or report yet.
    unsettled: bool = False


class Protector:
    def __init__(self, context: Context, shared: Protections, subject: Subject, wake: Listener) -> None:
        self._context, self._shared, self._subject, self._wake = context, shared, subject, wake
        self._key = subject.namespace, subject.name
        self._witnesses = Witnesses(context.sources, wake)
        self._roll: Roll | None = None
        #: Whether one of its pods has been seen with the label, so that an idle one may get it any time.
        self._labels_itself = False
        self._just_started = True
        self._holding = False
        self._overdue: set[str] = set()
        shared.policies.listeners.add(self._key, wake)

    def abandon(self) -> None:
        """The custodian takes back the marks."""
        self._shared.custodian.disclaim(self._subject, self._wake)
        self.disengage()

    def disengage(self) -> None:
        """Stops watching the pods, and leaves them as they are."""
        if self._roll:
            self._roll.close()
            self._witnesses.release()
            self._roll, self._overdue = None, set()

    def close(self) -> None:
        self._shared.custodian.forget(self._subject, self._wake)
        self._shared.policies.listeners.remove(self._key, self._wake)

    async def review(self, case: Case) -> Ruling:
        """What can't be known holds a scale-in, and nothing else."""
        decision, current = case.decision, case.seen.replicas
        self._just_started = self._just_started and (
            decision.replicas < current or decision.stage in _RESTARTED_WAITS
        )
        try:
            ruling = await self._review(case)
        except PendingError:
            if decision.replicas < current:
                raise
            return Ruling(decision)
        except (KubeError, ManifestError) as error:
            fault = f"busy pods cannot be protected: {error}"
            if decision.replicas < current:
                decision = hold(decision, Step(Stage.PROTECTION, current, f"held, since {fault}"))
            return Ruling(decision, fault, again=PATIENCE)
        if not ruling.unsettled:
            held = bool(ruling.decision.steps[-1].pods)
            if held and not self._holding:
                self._record(Event("ScaleInHeld", ruling.decision.sentence))
            self._holding = held
        return ruling

    async def _review(self, case: Case) -> Ruling:
        custodian, decision, roster = self._shared.custodian, case.decision, case.seen.roster
        policy = self._shared.policies.get(self._key)
        settings = policy.protection if policy else _DEFAULTS
        asking = settings.enabled and bool(settings.probe or settings.unacknowledged)
        if roster is None or not settings.enabled:
            self.abandon()
            unfit = f"protection covers Deployments, StatefulSets and DaemonSets, not a {case.workload[1]}"
            return Ruling(decision, fault=unfit if asking else None)

        custodian.claim(Claim(self._subject, case.workload, settings.max_hold), self._wake)
        self._labels_itself = self._labels_itself or custodian.has_busy(case.workload)
        due = decision.replicas < case.seen.replicas
        needed = (
            custodian.has_marked(case.workload)
            or (self._labels_itself and (due or roster.rolling or roster.surplus))
            or (due and (asking or self._cannot_rule_out_labels(lenient=policy is None)))
        )
        ruling = await self._engage(case, roster, settings) if needed else Ruling(decision)
        if not needed:
            self.disengage()
        return replace(ruling, fault=NO_TRACE) if settings.unacknowledged and not case.traceable else ruling

    def _cannot_rule_out_labels(self, *, lenient: bool) -> bool:
        """An installation from before protection has no rights to pods, and must go on scaling in."""
        busy, namespace = self._shared.custodian.busy, self._subject.namespace
        try:
            busy.check(namespace)
        except KubeError as error:
            if not (lenient and isinstance(error, ApiError) and error.status == 403) or busy.synced(
                namespace
            ):
                return True
            message = f"Scaling in without regard to the label {BUSY}: {error}"
            self._record(Event("ProtectionUnavailable", message, warning=True))
        return False

    async def _engage(self, case: Case, roster: Roster, settings: Protection) -> Ruling:
        """Looks and marks; and if pods may go, looks again to see that they are still idle."""
        decision, current = case.decision, case.seen.replicas
        if not self._roll or self._roll.identity != (case.workload, roster.selector):
            self.disengage()
            given = self._context.client, self._shared.tasks, case.workload, roster.selector, self._wake
            self._roll = (
                RehearsedRoll(*given, self._subject) if self._context.mandate.dry_run else Roll(*given)
            )
        roll = self._roll
        for final in (False, True):
            causes: Mapping[str, str] = {}
            if decision.replicas < current:
                causes = await self._witnesses.ask(
                    settings, roll.pods(), case.triggers, case.template, final=final
                )
            found, unmarked = await self._mark(roll, case, roster, settings, causes)
            if found.replicas >= current or (final and not unmarked):
                again = PATIENCE if causes or unmarked else None
                return Ruling(protect(decision, found), again=again)
        return Ruling(decision, again=_RETRY_SECONDS, unsettled=True)

    async def _mark(
        self, roll: Roll, case: Case, roster: Roster, settings: Protection, causes: Mapping[str, str]
    ) -> tuple[Plan, bool]:
        """The plan for the pods as they are now, and whether any that has to go was not yet marked so."""
        pods, now = [pod for pod in roll.pods() if not pod.gone], time.time()
        hung = [pod for pod in pods if pod.subject.uid in causes and now >= _limit(pod, settings)]
        for pod in hung:
            if pod.subject.uid not in self._overdue:
                self._record(overdue(pod, settings.max_hold))
        self._overdue = {pod.subject.uid for pod in hung}
        counted = {uid: cause for uid, cause in causes.items() if uid not in self._overdue}
        crew = crew_of(case.workload[1], roster, pods, roll.quotas(), counted, settings.max_hold)
        found = plan(crew, case.seen.replicas, case.decision.replicas)

        changes = {}
        for pod, member in zip(pods, crew.members, strict=True):
            since = pod.marks.held_since
            if pod.subject.uid in causes and (member.name in found.leaving or since):
                since = since or math.ceil(now)
            elif not (self._just_started and case.decision.replicas == case.seen.replicas):
                since = None
            marks = marks_of(member, found, since)
            if (marks, None if marks == NO_MARKS else self._subject.uid) != (pod.marks, pod.marked_by):
                changes[pod] = marks
        if changes:
            await roll.mark(changes, self._subject.uid)
        return found, any(pod.subject.name in found.leaving for pod in changes)

    def _record(self, event: Event) -> None:
        self._context.events.record(self._subject, event)


def _limit(pod: Pod, settings: Protection) -> float:
    return math.inf if pod.marks.held_since is None else pod.marks.held_since + settings.max_hold
