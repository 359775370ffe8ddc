"""Adds and removes one object's finalizer."""

from collections.abc import Sequence
from contextlib import suppress

import structlog

from scaler.control.manifest import Manifest
from scaler.kube.client import Client
from scaler.kube.errors import ConflictError, KubeError, NotFoundError, UnreachableError

#: KEDA's own, so that whichever system runs when an object is deleted can finish the job.
FINALIZER = "finalizer.keda.sh"

log = structlog.get_logger()


class Finalizer:
    def __init__(self, client: Client) -> None:
        self._client = client
        #: The version of the object before our last change to its finalizers, until the watch catches up.
        self._superseded: set[str] = set()
        self._refused_generation: int | None = None

    async def add(self, manifest: Manifest, version: str, present: Sequence[str]) -> None:
        """`version` and `present` may be newer than the manifest."""
        if FINALIZER not in present:
            await self._set(manifest, version, [*present, FINALIZER])

    async def tidy(self, manifest: Manifest) -> None:
        """Removes a finalizer that has nothing to restore. A refusal costs nothing until deletion."""
        if manifest.generation == self._refused_generation:
            return
        try:
            await self.remove(manifest)
        except (ConflictError, UnreachableError):
            pass  # the next decision tries again
        except KubeError as error:
            self._refused_generation = manifest.generation
            subject = manifest.subject
            log.warning(
                "cannot remove the finalizer",
                namespace=subject.namespace,
                name=subject.name,
                cause=str(error),
            )

    async def remove(self, manifest: Manifest) -> None:
        if FINALIZER in manifest.finalizers:
            others = [name for name in manifest.finalizers if name != FINALIZER]
            with suppress(NotFoundError):
                await self._set(manifest, manifest.version, others)

    async def _set(self, manifest: Manifest, version: str, finalizers: list[str]) -> None:
        if manifest.version not in self._superseded:
            await self._client.patch(
                manifest.subject.path(), {"metadata": {"resourceVersion": version, "finalizers": finalizers}}
            )
            self._superseded = {manifest.version, version}
