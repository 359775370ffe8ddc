"""Runs one reconciler for each object of a kind."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic

from scaler.control.context import Context
from scaler.control.reconciler import M, Reconciler
from scaler.kube.informer import Informer
from scaler.kube.resources import Json, Key, Resource


class Fleet(ABC, Generic[M]):
    def __init__(
        self,
        context: Context,
        tasks: asyncio.TaskGroup,
        namespaces: Sequence[str],
        resource: Resource,
        parse: Callable[[Json], M],
        on_health: Callable[[], None] = lambda: None,
    ) -> None:
        self._context, self._tasks = context, tasks
        self.objects = Informer(
            context.client, resource, parse, self._changed, on_health, namespaces=namespaces
        )
        self._running: dict[Key, tuple[Reconciler[M], asyncio.Task[None]]] = {}
        self._started = False

    def start(self) -> None:
        """Call once the caches have synced: until then, a rival or an authentication might be unknown."""
        self._started = True
        for key in self.objects.items:
            self._begin(key, inherited=True)

    def stop(self) -> None:
        self._started = False
        for _, task in self._running.values():
            task.cancel()

    @abstractmethod
    def _reconciler(self, key: Key, *, inherited: bool) -> Reconciler[M]:
        """`inherited` is for an object that was there before this process."""

    def _changed(self, key: Key, old: M | None, new: M | None) -> None:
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
        reconciler = self._reconciler(key, inherited=inherited)
        self._running[key] = reconciler, self._tasks.create_task(reconciler.run())
