"""The life of one ScaledObject: checks that it may scale, lets it, and cleans up after it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from scaler.api.model import ManifestError
from scaler.api.scaledobject import ScaleTargetRef
from scaler.backoff import Backoff
from scaler.control.context import Context
from scaler.control.manifest import Manifest
from scaler.control.reporter import Reporter
from scaler.control.restore import FINALIZER, Original
from scaler.control.rivals import rank
from scaler.control.scaling import Scaling
from scaler.decide.timing import KEDA_INTERVAL
from scaler.defects import log_defect
from scaler.kube.discovery import NotScalableError
from scaler.kube.errors import ConflictError, KubeError, UnreachableError
from scaler.kube.events import Event
from scaler.kube.interest import PendingError
from scaler.targets.protocol import MissingTargetError, Target, TargetError


class Reconciler:
    """Woken by a reading or a change in the cluster. Nothing that fails here reaches another object."""

    def __init__(self, context: Context, latest: Callable[[], Manifest], *, inherited: bool) -> None:
        manifest = latest()
        self._context, self._latest = context, latest
        self._news = asyncio.Event()
        self._rank = rank(manifest)
        self._original = Original(context.client, manifest)
        self._reporter = Reporter(context, manifest, self._original)
        self._scaling = Scaling(context, manifest, self._reporter, self._wake, inherited=inherited)
        self._target: Target | None = None
        self._reference: ScaleTargetRef | None = None
        self._backoff = Backoff(longest=5)
        self.edited()

    def edited(self) -> None:
        manifest = self._latest()
        if manifest.deleting and FINALIZER not in manifest.finalizers:
            # Another controller's finalizer may keep it here for long, and its successor need not wait.
            self._context.rivals.leave(self._wake)
        else:
            self._context.rivals.enter(self._wake, manifest, self._rank)
        self._wake()

    def deleted(self) -> None:
        self._reporter.event(
            Event("ScaledObjectDeleted", "The object is deleted, and scales nothing any more")
        )
        self._context.rivals.leave(self._wake)
        self._reporter.close()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while True:
                self._news.clear()
                delay = await self._attempt(self._latest())
                timer = None if delay is None else loop.call_later(delay, self._wake)
                await self._news.wait()
                if timer:
                    timer.cancel()
        finally:
            self._let_go()

    def _wake(self) -> None:
        self._news.set()

    async def _attempt(self, manifest: Manifest) -> float | None:
        """Returns the seconds after which to try again if there is no news."""
        try:
            delay = await (self._finalize(manifest) if manifest.deleting else self._reconcile(manifest))
        except PendingError:
            return None
        except (ManifestError, TargetError) as error:
            self._scaling.stop()
            self._reporter.blocked(manifest, str(error))
            # The cure will wake us. This keeps the error counter rising meanwhile, for alerts on its rate.
            return KEDA_INTERVAL
        except (ConflictError, UnreachableError):
            return self._backoff.next()
        except KubeError as error:
            self._reporter.blocked(manifest, str(error))
            return self._backoff.next()
        except Exception as error:
            subject = manifest.subject
            self._reporter.blocked(
                manifest, log_defect(error, namespace=subject.namespace, name=subject.name)
            )
            return self._backoff.next()
        self._backoff.reset()
        return delay

    async def _reconcile(self, manifest: Manifest) -> float | None:
        rules = self._scaling.rules(manifest)
        if rules is None:
            raise ManifestError(manifest.fault)
        reference = rules.spec.scale_target_ref
        if rival := self._context.rivals.rival(self._wake):
            raise TargetError(f"{reference} is already scaled by {rival}")
        target = await self._find(manifest, reference)
        seen = await target.observe()
        self._original.note(reference, seen.replicas)
        await self._original.secure(manifest)
        if self._latest() != manifest or self._context.rivals.rival(self._wake):
            # Something changed while we waited for the API server, and has already woken us.
            return None
        delay = await self._scaling.step(manifest, rules, target, seen)
        await self._original.tidy(manifest)
        return delay

    async def _finalize(self, manifest: Manifest) -> None:
        self._scaling.stop()
        if FINALIZER not in manifest.finalizers:
            raise ManifestError("the object is being deleted, and waits for another controller's finalizer")
        reference = (
            manifest.target if manifest.restores and not self._context.rivals.rival(self._wake) else None
        )
        if reference and (replicas := self._original.of(reference)) is not None:
            with suppress(MissingTargetError, NotScalableError):
                target = await self._find(manifest, reference)
                seen = await target.observe()
                if seen.replicas != replicas:
                    await target.apply(replicas, seen)
                    message = f"Restored {reference} from {seen.replicas} to {replicas}"
                    self._reporter.event(Event("SuccessfulRescale", message))
        await self._original.release(manifest)

    async def _find(self, manifest: Manifest, reference: ScaleTargetRef) -> Target:
        if self._target is None or reference != self._reference:
            self._let_go()
            self._target = await self._context.targets.find(manifest.subject.namespace, reference, self._wake)
            self._reference = reference
        return self._target

    def _let_go(self) -> None:
        self._scaling.stop()
        if self._target:
            self._target.release()
            self._target = None
