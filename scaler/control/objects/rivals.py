"""Who may scale a workload that several autoscalers point at: any HPA, or else the oldest object."""

from dataclasses import dataclass, field
from typing import Protocol

from scaler.control.objects.manifest import ScaledObject
from scaler.kube.events import Subject
from scaler.kube.interest import Listener, Listeners
from scaler.kube.resources import SCALED_OBJECTS, Json, Key

#: Namespace, API group, kind and name. The version is left out, since it names no other workload.
Claim = tuple[str, str, str, str]
#: It ends with the object's name and kind.
Rank = tuple[float, bool, int, str, str]


def claim_on(namespace: str, api_version: str, kind: str, name: str) -> Claim:
    group = api_version.rpartition("/")[0]
    # An HPA may leave the apiVersion out, or still use the group that Deployments once had.
    return namespace, "apps" if not api_version or group == "extensions" else group, kind.lower(), name


def autoscaler_claim(document: Json) -> Claim:
    target = document["spec"]["scaleTargetRef"]
    return claim_on(
        document["metadata"]["namespace"], target.get("apiVersion", ""), target["kind"], target["name"]
    )


def foreign_claim(document: Json) -> Claim | None:
    """For a dry run, which is there to be compared with KEDA's HPA."""
    return None if made_by_keda(document) else autoscaler_claim(document)


def made_by_keda(autoscaler: Json) -> bool:
    """KEDA's label counts only without an owner, since KEDA lets the object's own labels replace it."""
    metadata = autoscaler["metadata"]
    if owners := metadata.get("ownerReferences"):
        kinds = {(owner["apiVersion"].partition("/")[0], owner["kind"]) for owner in owners}
        return (SCALED_OBJECTS.group, SCALED_OBJECTS.kind) in kinds
    return (metadata.get("labels") or {}).get("app.kubernetes.io/managed-by") == "keda-operator"


def object_claim(manifest: ScaledObject) -> Claim | None:
    target = manifest.target
    return (
        claim_on(manifest.subject.namespace, target.api_version, target.kind, target.name) if target else None
    )


class Contender(Protocol):
    @property
    def subject(self) -> Subject: ...
    @property
    def version(self) -> str: ...
    @property
    def created(self) -> float: ...
    @property
    def has_scaled(self) -> bool: ...


@dataclass(slots=True)
class _Contest:
    autoscalers: set[str] = field(default_factory=set)
    objects: dict[Listener, Rank] = field(default_factory=dict)


class Rivals:
    """An object or a pool is known by its listener, which is called when its rivals change."""

    def __init__(self, *, split: bool) -> None:
        """`split` is for a release that shares its namespaces with others."""
        self._split = split
        #: For those who only want to hear of a contest.
        self.onlookers: Listeners[Claim] = Listeners()
        self._bystanders: dict[Key, Listener] = {}
        self._contests: dict[Claim, _Contest] = {}
        self._claims: dict[Listener, Claim] = {}

    def rank(self, manifest: Contender) -> Rank:
        """Taken when an object is first seen; the lowest wins.

        Creation times are whole seconds. Within one second, the object that has scaled before comes first,
        and then the one that was stored first. Releases see those at different times, so they go by name.
        """
        title = manifest.subject.name, manifest.subject.resource.kind
        if self._split:
            return manifest.created, False, 0, *title
        stored = int(manifest.version) if manifest.version.isdecimal() else 0
        return manifest.created, not manifest.has_scaled, stored, *title

    def object_changed(self, key: Key, new: ScaledObject | None) -> None:
        """Another release's object has no reconciler here to enter it, and is a rival all the same."""
        if listener := self._bystanders.pop(key, None):
            self.leave(listener)
        if new and not new.selected and not new.abandoned:
            listener = self._bystanders[key] = lambda: None
            self.enter(listener, object_claim(new), self.rank(new))

    def autoscaler_changed(self, key: Key, old: Claim | None, new: Claim | None) -> None:
        if old:
            self._contests[old].autoscalers.discard(key[1])
            self._changed(old)
        if new:
            self._contests.setdefault(new, _Contest()).autoscalers.add(key[1])
            self._changed(new)

    def enter(self, listener: Listener, claim: Claim | None, seniority: Rank) -> None:
        if claim != self._claims.get(listener):
            self.leave(listener)
            if claim:
                self._claims[listener] = claim
                self._contests.setdefault(claim, _Contest()).objects[listener] = seniority
                self._changed(claim)

    def leave(self, listener: Listener) -> None:
        if claim := self._claims.pop(listener, None):
            del self._contests[claim].objects[listener]
            self._changed(claim)

    def rival(self, listener: Listener) -> str | None:
        """What already scales this object's target, and what to do about it."""
        if listener not in self._claims:
            return None
        contest = self._contests[self._claims[listener]]
        if contest.autoscalers:
            return (
                f"HorizontalPodAutoscaler `{min(contest.autoscalers)}`: delete that HPA to hand over, "
                "or if KEDA made it, run scaler adopt"
            )
        # Of equals, the one that entered first.
        first = min(contest.objects, key=contest.objects.__getitem__)
        *_, name, kind = contest.objects[first]
        return None if first == listener else f"the older {kind} `{name}`: keep only one"

    def holder(self, claim: Claim) -> str | None:
        """The name of the object that comes first."""
        contest = self._contests.get(claim)
        return min(contest.objects.values())[-2] if contest and contest.objects else None

    def _changed(self, claim: Claim) -> None:
        contest = self._contests[claim]
        for listener in contest.objects:
            listener()
        self.onlookers.notify(claim)
        if not contest.objects and not contest.autoscalers:
            del self._contests[claim]
