"""All ScaledJobs. A cluster may lack their CRD, or deny us the rights to it, and gain either later."""

import asyncio
from collections.abc import Sequence

import structlog

from scaler.control.context import Context
from scaler.control.fleet import Fleet
from scaler.control.jobs.manifest import ScaledJob, parse_scaled_job
from scaler.control.jobs.reconciler import JobReconciler
from scaler.kube.errors import ApiError
from scaler.kube.resources import SCALED_JOBS, Key
from scaler.targets.jobs.watches import Watches

_REMEDIES = {
    403: "grant the rights in docs/rbac.yaml",
    404: "install the CRDs with: scaler crds | kubectl apply --server-side -f -",
}

log = structlog.get_logger()


class JobFleet(Fleet[ScaledJob]):
    def __init__(self, context: Context, tasks: asyncio.TaskGroup, namespaces: Sequence[str]) -> None:
        super().__init__(context, tasks, namespaces, SCALED_JOBS, parse_scaled_job, self._health_changed)
        self._watches = Watches(context.client, tasks)
        self._missed = False

    def _reconciler(self, key: Key, *, inherited: bool) -> JobReconciler:
        return JobReconciler(self._context, self._watches, lambda: self.objects.items[key])

    def _health_changed(self) -> None:
        error = self.objects.error()
        if self.objects.synced():
            if self._missed:
                log.info("ScaledJobs are now watched")
            self._missed = False
        elif isinstance(error, ApiError) and error.status in _REMEDIES and not self._missed:
            self._missed = True
            log.warning(
                "ScaledJobs are ignored until they can be listed",
                cause=str(error),
                remedy=_REMEDIES[error.status],
            )
