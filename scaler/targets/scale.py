"""Workloads with a /scale subresource: Deployments, StatefulSets and custom resources."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from scaler.api.scaledobject import ScaleTargetRef
from scaler.kube.client import FIELD_MANAGER, Client
from scaler.kube.discovery import Discovery
from scaler.kube.errors import ConflictError, KubeError, NotFoundError
from scaler.kube.informer import Informer
from scaler.kube.interest import Listener, Listeners, OnDemand
from scaler.kube.resources import Json, Key, Resource
from scaler.targets.protocol import MissingTargetError, Observed, Target, TargetError
from scaler.targets.templates import dig, environments, service_account

#: In these API groups the counts are where we expect them. For any other, only /scale knows.
_BUILT_IN = ("apps", "")
#: Stands for a ready count that a custom resource's status doesn't give.
_UNSTATED = -1


class Targets:
    """One watch for each kind that some ScaledObject names."""

    def __init__(self, client: Client, tasks: asyncio.TaskGroup, namespaces: Sequence[str]) -> None:
        self.client = client
        self.kinds: OnDemand[Resource, Informer[Observed]] = OnDemand(tasks, self._watch, Informer.run)
        self.objects: Listeners[tuple[Resource, Key]] = Listeners()
        #: Kinds known to have status.readyReplicas. Controllers leave the field out when it is 0.
        self.stating_ready: set[Resource] = set()
        self._namespaces = namespaces
        self._discovery = Discovery(client)

    async def find(self, namespace: str, reference: ScaleTargetRef, listener: Listener) -> Target:
        resource = await self._discovery.scalable(reference.api_version, reference.kind)
        return _ScaleTarget(self, resource, (namespace, reference.name), listener)

    def _watch(self, resource: Resource) -> Informer[Observed]:
        def changed(key: Key, _old: Observed | None, new: Observed | None) -> None:
            if new and new.ready != _UNSTATED:
                self.stating_ready.add(resource)
            self.objects.notify((resource, key))

        return Informer(
            self.client,
            resource,
            _slim,
            changed,
            lambda: self.kinds.listeners.notify(resource),
            namespaces=self._namespaces,
        )


class _ScaleTarget:
    def __init__(self, targets: Targets, resource: Resource, key: Key, listener: Listener) -> None:
        self.resource = resource
        self._targets, self._key, self._listener = targets, key, listener
        self._informer = targets.kinds.acquire(resource, listener)
        targets.objects.add((resource, key), listener)
        #: What a request has told us that the watch may not have yet.
        self._latest: Observed | None = None

    async def observe(self) -> Observed:
        try:
            watched = self._informer.get(self._key)
        except KubeError as error:
            raise TargetError(f"cannot watch {self.resource.plural}: {error}") from None
        if watched is None:
            self._latest = None
            raise self._missing()
        if self._latest and not _is_newer(watched.version, self._latest.version):
            return self._latest
        self._latest = await self._completed(watched)
        return self._latest

    async def apply(self, replicas: int, seen: Observed) -> None:
        client, path = self._targets.client, self.resource.path(*self._key)
        changes = {"metadata": {"resourceVersion": seen.version}, "spec": {"replicas": replicas}}
        try:
            scale = await client.patch(f"{path}/scale", changes)
        except ConflictError:
            self._latest = await self._completed(_slim(await client.get(path)))
            raise
        version, stored = scale["metadata"]["resourceVersion"], _count(scale, "spec", "replicas") or 0
        self._latest = replace(seen, version=version, replicas=stored, manager=FIELD_MANAGER)
        if stored != replicas:
            raise KubeError(f"an admission controller changed the count to {stored}")

    def release(self) -> None:
        self._targets.objects.remove((self.resource, self._key), self._listener)
        self._targets.kinds.release([self.resource], self._listener)

    async def _completed(self, seen: Observed) -> Observed:
        built_in = self.resource.group in _BUILT_IN
        if built_in or self.resource in self._targets.stating_ready:
            seen = replace(seen, ready=max(0, seen.ready))
        if built_in:
            return seen
        try:
            scale = await self._targets.client.get(self.resource.path(*self._key, "scale"))
        except NotFoundError:
            raise self._missing() from None
        replicas = _count(scale, "spec", "replicas") or 0
        ready = (_count(scale, "status", "replicas") or 0) if seen.ready == _UNSTATED else seen.ready
        # /scale may be newer than `seen`. Keeping the older version makes a write on that mix a conflict.
        return replace(seen, replicas=replicas, ready=ready)

    def _missing(self) -> MissingTargetError:
        return MissingTargetError(f"{self.resource.kind} `{self._key[1]}` does not exist in this namespace")


def _is_newer(version: str, than: str) -> bool:
    return int(version) > int(than) if version.isdecimal() and than.isdecimal() else version != than


def _slim(document: Json) -> Observed:
    ready = _count(document, "status", "readyReplicas")
    return Observed(
        version=document["metadata"]["resourceVersion"],
        replicas=_count(document, "spec", "replicas") or 0,
        ready=_UNSTATED if ready is None else ready,
        manager=_replicas_manager(document["metadata"].get("managedFields") or []),
        containers=environments(document.get("spec")),
        service_account=service_account(document.get("spec")),
    )


def _replicas_manager(entries: list[Json]) -> str | None:
    owners = [entry for entry in entries if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None]
    return max(owners, key=lambda entry: entry.get("time") or "").get("manager") if owners else None


def _count(document: Json, *path: str) -> int | None:
    value = dig(document, *path)
    return value if isinstance(value, int) else None
