"""Turns one object's triggers into scalers, and keeps track of everything that they were made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from scaler.api.authentication import AuthenticationSpec
from scaler.api.trigger import Trigger
from scaler.credentials.budget import Budget
from scaler.credentials.documents import Reference, Values
from scaler.credentials.provided import Pod, Provided
from scaler.credentials.scope import Scope, Sources
from scaler.kube.interest import Listener, PendingError
from scaler.kube.resources import Key
from scalers import registry
from scalers.contract import ParameterError, Scaler, ScalerError
from scalers.identity.renewal import Grant
from scalers.limits import size_of
from scalers.parameters import bind
from scalers.surroundings import NOWHERE, Surroundings, Workload

__all__ = ["Pod", "Resolver", "Sources"]

T = TypeVar("T")

_NO_AUTHENTICATION = AuthenticationSpec()


@dataclass(frozen=True, slots=True)
class _Held:
    authentications: set[Key] = field(default_factory=set)
    documents: set[Reference] = field(default_factory=set)
    grants: set[Grant[Any]] = field(default_factory=set)
    budget: Budget = field(default_factory=Budget)


class Resolver:
    """Calls `listener` when the last `resolve` would now give something else."""

    def __init__(self, sources: Sources, listener: Listener) -> None:
        #: By a trigger's index, the identities that it was given and made no use of.
        self.unused: dict[int, list[str]] = {}
        self._sources, self._listener = sources, listener
        self._held = _Held()

    def resolve(
        self, triggers: Sequence[Trigger], pod: Pod, surroundings: Surroundings = NOWHERE
    ) -> list[Scaler | ScalerError | None]:
        """None stands for a trigger whose credentials are still being fetched."""
        before, self._held, self.unused = self._held, _Held(), {}
        try:
            return [
                self._attempt(index, trigger, pod, surroundings) for index, trigger in enumerate(triggers)
            ]
        finally:
            self._let_go(before)

    def release(self) -> None:
        before, self._held = self._held, _Held()
        self._let_go(before)

    def _let_go(self, before: _Held) -> None:
        self._sources.documents.release(before.documents - self._held.documents, self._listener)
        self._sources.leases.release(before.grants - self._held.grants, self._listener)
        for key in before.authentications - self._held.authentications:
            self._sources.authentications.listeners.remove(key, self._listener)

    def _attempt(
        self, index: int, trigger: Trigger, pod: Pod, surroundings: Surroundings
    ) -> Scaler | ScalerError | None:
        try:
            kind = registry.find(trigger.type)
            if misfit := trigger.misfit():
                raise ParameterError(misfit[1])
            provided = self._provided(trigger, pod)
            own = replace(
                surroundings, workload=Workload(pod.selector), metric_type=trigger.stated_metric_type
            )
            scaler = bind(kind, trigger.metadata, provided, own)
        except PendingError:
            return None
        except ScalerError as error:
            return error.with_traceback(None)
        if unused := provided.unused():
            self.unused[index] = unused
        return scaler

    def _provided(self, trigger: Trigger, pod: Pod) -> Provided:
        spec, home = _NO_AUTHENTICATION, pod.namespace
        if reference := trigger.authentication_ref:
            cluster_wide = reference.kind == "ClusterTriggerAuthentication"
            key = "" if cluster_wide else pod.namespace, reference.name
            self._held.authentications.add(key)
            self._sources.authentications.listeners.add(key, self._listener)
            spec = self._sources.authentications.get(key)
            home = self._sources.cluster_namespace if cluster_wide else home
        scope = Scope(self._sources, pod.namespace, home, self._lookup, self._lease)
        return Provided(spec, pod, scope, self._held.budget)

    def _lookup(self, reference: Reference) -> Values | None:
        if first := reference not in self._held.documents:
            self._admit()
        self._held.documents.add(reference)
        values = self._sources.documents.get(reference, self._listener)
        if first:
            self._held.budget.spend(size_of(str(reference), values))
        return values

    def _lease(self, grant: Grant[T]) -> T:
        if first := grant not in self._held.grants:
            self._admit()
        self._held.grants.add(grant)
        value = self._sources.leases.get(grant, self._listener)
        if first:
            self._held.budget.spend(size_of("a secret", value))
        return value

    def _admit(self) -> None:
        self._held.budget.admit(len(self._held.documents) + len(self._held.grants) + 1)
