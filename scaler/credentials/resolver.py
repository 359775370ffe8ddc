"""Turns one object's triggers into scalers, and keeps track of everything that they were made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from scaler.api.authentication import AuthenticationSpec
from scaler.api.trigger import Trigger
from scaler.credentials import environment
from scaler.credentials.authentications import Authentications
from scaler.credentials.documents import Documents, Lookup, Reference, Values, read_key
from scaler.kube.interest import Listener, PendingError
from scaler.kube.resources import CONFIG_MAPS, SECRETS, Key
from scalers import registry
from scalers.contract import Identity, ParameterError, Scaler, ScalerError
from scalers.parameters import bind

_NO_AUTHENTICATION = AuthenticationSpec()


@dataclass(frozen=True, slots=True)
class Sources:
    """What all resolvers share."""

    authentications: Authentications
    documents: Documents
    #: Where a ClusterTriggerAuthentication's Secrets and ConfigMaps are.
    cluster_namespace: str


@dataclass(frozen=True, slots=True)
class Pod:
    """The workload's pod template, as far as credentials need it."""

    namespace: str
    containers: bytes
    #: scaleTargetRef.envSourceContainerName
    source_container: str | None


class Resolver:
    """Calls `listener` when the last `resolve` would now give something else."""

    def __init__(self, sources: Sources, listener: Listener) -> None:
        self._sources, self._listener = sources, listener
        self._documents: set[Reference] = set()
        self._authentications: set[Key] = set()

    def resolve(self, triggers: Sequence[Trigger], pod: Pod) -> list[Scaler | ScalerError | None]:
        """None stands for a trigger whose Secret or ConfigMap is still being fetched."""
        documents, authentications = self._documents, self._authentications
        self._documents, self._authentications = set(), set()
        try:
            return [self._attempt(trigger, pod) for trigger in triggers]
        finally:
            self._let_go(documents - self._documents, authentications - self._authentications)

    def release(self) -> None:
        self._let_go(self._documents, self._authentications)
        self._documents, self._authentications = set(), set()

    def _let_go(self, documents: set[Reference], authentications: set[Key]) -> None:
        self._sources.documents.release(documents, self._listener)
        for key in authentications:
            self._sources.authentications.listeners.remove(key, self._listener)

    def _attempt(self, trigger: Trigger, pod: Pod) -> Scaler | ScalerError | None:
        try:
            scaler = registry.find(trigger.type)
            if trigger.metric_type == "Utilization":
                raise ParameterError("metricType must be AverageValue or Value")
            return bind(scaler, trigger.metadata, self._credentials(trigger, pod))
        except PendingError:
            return None
        except ScalerError as error:
            return error.with_traceback(None)

    def _credentials(self, trigger: Trigger, pod: Pod) -> "_Credentials":
        reference = trigger.authentication_ref
        if reference is None:
            return _Credentials(_NO_AUTHENTICATION, pod.namespace, pod, self._lookup)
        cluster_wide = reference.kind == "ClusterTriggerAuthentication"
        key = "" if cluster_wide else pod.namespace, reference.name
        self._authentications.add(key)
        self._sources.authentications.listeners.add(key, self._listener)
        home = self._sources.cluster_namespace if cluster_wide else pod.namespace
        return _Credentials(self._sources.authentications.get(key), home, pod, self._lookup)

    def _lookup(self, reference: Reference) -> Values | None:
        self._documents.add(reference)
        return self._sources.documents.get(reference, self._listener)


@dataclass(frozen=True, slots=True)
class _Credentials:
    authentication: AuthenticationSpec
    #: The namespace of the authentication's Secrets and ConfigMaps.
    home: str
    pod: Pod
    lookup: Lookup

    def parameter(self, name: str) -> str | None:
        spec = self.authentication
        for resource, entries in (
            (SECRETS, spec.secret_target_ref),
            (CONFIG_MAPS, spec.config_map_target_ref),
        ):
            for entry in reversed(entries):
                if entry.parameter == name:
                    return read_key(self.lookup, Reference(resource, self.home, entry.name), entry.key)
        for variable in reversed(spec.env):
            if variable.parameter == name:
                return self._variable(variable.name, variable.container_name)
        return None

    def identity(self, kind: type[Identity]) -> Identity | None:
        return None

    def variable(self, name: str) -> str:
        return self._variable(name, self.pod.source_container)

    def _variable(self, name: str, container: str | None) -> str:
        containers = orjson.loads(self.pod.containers)
        return environment.variable(containers, container, name, self.pod.namespace, self.lookup)
