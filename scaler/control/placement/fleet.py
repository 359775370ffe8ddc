"""All Placements. A cluster may lack their CRD, or deny us the rights to it, and gain either later."""

import asyncio
from collections.abc import Sequence

from scaler.control.context import Context
from scaler.control.fleet import Fleet
from scaler.control.objects.fleet import ObjectFleet
from scaler.control.optional import Absence
from scaler.control.placement.manifest import Placement, parse_placement, target_claim
from scaler.control.placement.reconciler import PlacementReconciler
from scaler.control.placement.shared import Shared
from scaler.control.placement.sites import Remotes, Site
from scaler.control.placement.target import PlacementTarget
from scaler.control.warmth import Warmth
from scaler.kube.interest import Listener, Listeners
from scaler.kube.resources import PLACEMENTS, Key
from scaler.storage.inventory import Inventory


class PlacementFleet(Fleet[Placement]):
    def __init__(
        self, context: Context, tasks: asyncio.TaskGroup, namespaces: Sequence[str], objects: ObjectFleet
    ) -> None:
        super().__init__(context, tasks, namespaces, PLACEMENTS, parse_placement, self._health_changed)
        client, theirs = context.client, objects.shared
        home = Site(client, tasks, theirs.targets, Inventory(client, tasks, namespaces))
        self._shared = Shared(
            context,
            home,
            Remotes(client, tasks),
            theirs.rivals,
            theirs.protections,
            objects.objects.items.get,
        )
        self._absence = Absence(self.objects, "Placements")
        self._warmth = Warmth(tasks, theirs.targets.keep_warm)
        #: The ScaledObjects that point at each.
        self._listeners: Listeners[Key] = Listeners()
        #: The claims of those that --selector leaves to another release.
        self._bystanders: dict[Key, list[Listener]] = {}
        theirs.targets.placement = self._target

    def _target(self, key: Key, listener: Listener) -> PlacementTarget:
        def will_report(manifest: Placement) -> bool:
            return manifest.selected and not self._context.mandate.dry_run

        if self._started:
            # Whoever uses no Placement is not told that they would be ignored.
            self._absence.start()
        return PlacementTarget(
            self._shared.home.targets, self.objects, self._listeners, key, listener, will_report
        )

    def _health_changed(self) -> None:
        self._absence.note()
        self._listeners.notify_all()

    def _changed(self, key: Key, old: Placement | None, new: Placement | None) -> None:
        super()._changed(key, old, new)
        self._listeners.notify(key)
        rivals = self._shared.rivals
        for listener in self._bystanders.pop(key, ()):
            rivals.leave(listener)
        if new and not new.selected:
            for target in new.local:
                self._bystanders.setdefault(key, []).append(listener := lambda: None)
                rivals.enter(listener, target_claim(key[0], target), rivals.rank(new))
        if self._context.mandate.election:
            for kind in _kinds(new):
                self._warmth.changed(None, kind)
            for kind in _kinds(old):
                self._warmth.changed(kind, None)

    def _reconciler(self, key: Key, *, inherited: bool) -> PlacementReconciler:
        return PlacementReconciler(self._shared, lambda: self.objects.items[key])


def _kinds(manifest: Placement | None) -> set[tuple[str, str]]:
    workloads = (
        (target.scale_target_ref for target in manifest.local) if manifest and manifest.selected else ()
    )
    return {(each.api_version, each.kind) for each in workloads}
