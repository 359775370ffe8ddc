"""Waiting lines that take turns, so that a namespace with thousands of objects keeps no other waiting."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Turns(Generic[T]):
    """One line for each namespace. Whichever was served goes to the back."""

    def __init__(self) -> None:
        self._lines: dict[str, deque[T]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def waiting(self, namespace: str) -> int:
        return len(self._lines.get(namespace, ()))

    def add(self, namespace: str, item: T) -> None:
        self._lines.setdefault(namespace, deque()).append(item)
        self._count += 1

    def next(self, eligible: Callable[[str], bool] = lambda _: True) -> str | None:
        """The namespace whose turn it is."""
        return next((namespace for namespace in self._lines if eligible(namespace)), None)

    def take(self, namespace: str) -> T:
        line = self._lines.pop(namespace)
        item = line.popleft()
        if line:
            self._lines[namespace] = line
        self._count -= 1
        return item


class FairQueue(asyncio.Queue[tuple[str, T]]):
    """Of a namespace and an item each."""

    def _init(self, maxsize: int) -> None:
        self._queue: Turns[T] = Turns()

    def _put(self, entry: tuple[str, T]) -> None:
        self._queue.add(*entry)

    def _get(self) -> tuple[str, T]:
        namespace = self._queue.next() or ""
        return namespace, self._queue.take(namespace)

    def waiting(self, namespace: str) -> int:
        return self._queue.waiting(namespace)
