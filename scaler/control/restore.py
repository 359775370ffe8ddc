"""restoreToOriginalReplicaCount: the finalizer, and the count that it waits to give back."""

from contextlib import suppress

import structlog

from scaler.api.scaledobject import ScaleTargetRef
from scaler.control.manifest import Manifest
from scaler.kube.client import Client
from scaler.kube.errors import ConflictError, KubeError, NotFoundError, UnreachableError
from scaler.kube.resources import SCALED_OBJECTS

#: KEDA's own, so that whichever system runs when an object is deleted can finish the job.
FINALIZER = "finalizer.keda.sh"

log = structlog.get_logger()


class Original:
    """The replica count that an object found its workload with."""

    def __init__(self, client: Client, manifest: Manifest) -> None:
        status = manifest.stored_status()
        self._client = client
        self._path = SCALED_OBJECTS.path(manifest.subject.namespace, manifest.subject.name)
        self.replicas = status.original_replica_count
        # KEDA's CRD has no place for it, so a count without one is taken to be that of the present target.
        self.target = status.original_target or (_identity(manifest.target) if manifest.target else None)
        self._stored = self.replicas is not None
        #: The version of the object before our last change to its finalizers, until the watch catches up.
        self._superseded: set[str] = set()
        self._refused_generation: int | None = None

    def note(self, target: ScaleTargetRef, replicas: int) -> None:
        if self.of(target) is None:
            self.replicas, self.target, self._stored = replicas, _identity(target), False

    def of(self, target: ScaleTargetRef) -> int | None:
        return self.replicas if _identity(target) == self.target else None

    async def secure(self, manifest: Manifest) -> None:
        """Called before every decision: whatever must be restored is stored before the count can change."""
        if not manifest.restores:
            return
        metadata = {"resourceVersion": manifest.version, "finalizers": list(manifest.finalizers)}
        if not self._stored:
            status = {"originalReplicaCount": self.replicas, "originalTarget": self.target}
            changes = {"metadata": {"uid": manifest.subject.uid}, "status": status}
            metadata = (await self._client.patch(f"{self._path}/status", changes))["metadata"]
            self._stored = True
        finalizers = metadata.get("finalizers") or []
        if FINALIZER not in finalizers:
            await self._set_finalizers(manifest, str(metadata["resourceVersion"]), [*finalizers, FINALIZER])

    async def tidy(self, manifest: Manifest) -> None:
        """Removes a finalizer that has nothing to restore. A refusal costs nothing until deletion."""
        if manifest.restores or manifest.generation == self._refused_generation:
            return
        try:
            await self.release(manifest)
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

    async def release(self, manifest: Manifest) -> None:
        if FINALIZER in manifest.finalizers:
            others = [name for name in manifest.finalizers if name != FINALIZER]
            with suppress(NotFoundError):
                await self._set_finalizers(manifest, manifest.version, others)

    async def _set_finalizers(self, manifest: Manifest, version: str, finalizers: list[str]) -> None:
        if manifest.version not in self._superseded:
            await self._client.patch(
                self._path, {"metadata": {"resourceVersion": version, "finalizers": finalizers}}
            )
            self._superseded = {manifest.version, version}


def _identity(target: ScaleTargetRef) -> str:
    return f"{target.kind.lower()}/{target.name}"
