"""Real consumers under steady arrivals. They sleep for each message, so their need is known beforehand."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sandbox import CHECKOUT, manifests
from scaler.api.policy import UTILIZATION
from scaler.kube.resources import Json


@dataclass(frozen=True)
class Load:
    per_second: float
    seconds_each: float

    @property
    def need(self) -> int:
        """Pods, at the default utilization."""
        return math.ceil(self.per_second * self.seconds_each * 100 / UTILIZATION)

    def workers(self, name: str, **variables: str) -> Json:
        """A Deployment of `sandbox.sleeper`."""
        variables |= {"PYTHONPATH": str(CHECKOUT), "SECONDS_PER_MESSAGE": str(self.seconds_each)}
        env = [{"name": key, "value": value} for key, value in variables.items()]
        return manifests.deployment(name, command=["python", "-m", "sandbox.sleeper"], env=env)

    @contextmanager
    def arriving(self, send: Callable[[], object], dice: random.Random | None = None) -> Iterator[None]:
        """Calls `send` from a thread: evenly, or with `dice` at random. It catches up after a stall."""
        ended = threading.Event()

        def feed() -> None:
            due = time.monotonic()
            while not ended.wait(due - time.monotonic()):
                send()
                due += dice.expovariate(self.per_second) if dice else 1 / self.per_second

        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            yield
        finally:
            ended.set()
            feeder.join()
