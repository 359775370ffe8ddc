"""Runs one reconciler for each ScaledObject."""

import asyncio
from collections.abc import Sequence

from scaler.control.context import Context
from scaler.control.manifest import Manifest, parse_manifest
from scaler.control.reconciler import Reconciler
from scaler.control.rivals import autoscaler_claim
from scaler.kube.informer import Informer
from scaler.kube.resources import AUTOSCALERS, SCALED_OBJECTS, Key


class Fleet:
    def __init__(self, context: Context, tasks: asyncio.TaskGroup, namespaces: Sequence[str]) -> None:
        self._context, self._tasks = context, tasks
        client = context.client
        self.objects = Informer(client, SCALED_OBJECTS, parse_manifest, self._changed, namespaces=namespaces)
        self.autoscalers = Informer(
            client, AUTOSCALERS, autoscaler_claim, context.rivals.autoscaler_changed, namespaces=namespaces
        )
        self._running: dict[Key, tuple[Reconciler, asyncio.Task[None]]] = {}
        self._started = False

    def start(self) -> None:
        """Call once the caches have synced: until then, a rival might still be unknown."""
        self._started = True
        for key in self.objects.items:
            self._begin(key, inherited=True)

    def stop(self) -> None:
        self._started = False
        for _, task in self._running.values():
            task.cancel()

    def _changed(self, key: Key, old: Manifest | None, new: Manifest | None) -> None:
        if not self._started:
            return
        if old and new and old.subject.uid == new.subject.uid:
            self._running[key][0].edited()
            return
        if old:
            reconciler, task = self._running.pop(key)
            task.cancel()
            reconciler.deleted()
        if new:
            self._begin(key, inherited=False)

    def _begin(self, key: Key, *, inherited: bool) -> None:
        reconciler = Reconciler(self._context, lambda: self.objects.items[key], inherited=inherited)
        self._running[key] = reconciler, self._tasks.create_task(reconciler.run())
