"""All ScaledJobs. A cluster may lack their CRD, or deny us the rights to it, and gain either later."""

import asyncio
from collections.abc import Sequence

from scaler.control.context import Context
from scaler.control.fleet import Fleet
from scaler.control.jobs.manifest import ScaledJob, parse_scaled_job
from scaler.control.jobs.reconciler import JobReconciler
from scaler.control.optional import Absence
from scaler.control.warmth import Warmth
from scaler.kube.resources import SCALED_JOBS, Key
from scaler.targets.jobs.watches import Watches


class JobFleet(Fleet[ScaledJob]):
    def __init__(self, context: Context, tasks: asyncio.TaskGroup, namespaces: Sequence[str]) -> None:
        super().__init__(
            context, tasks, namespaces, SCALED_JOBS, parse_scaled_job, lambda: self._absence.note()
        )
        self._watches = Watches(context.client, tasks)
        self._absence: Absence = Absence(self.objects, "ScaledJobs")
        self._warmth = Warmth(tasks, self._watches.keep_warm)

    def _changed(self, key: Key, old: ScaledJob | None, new: ScaledJob | None) -> None:
        super()._changed(key, old, new)
        if self._context.mandate.election:
            self._warmth.changed(*(key[0] if each and each.selected else None for each in (old, new)))

    def start(self) -> None:
        self._absence.start()
        super().start()

    def _reconciler(self, key: Key, *, inherited: bool) -> JobReconciler:
        return JobReconciler(self._context, self._watches, lambda: self.objects.items[key])
