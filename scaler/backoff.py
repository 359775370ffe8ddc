"""How long to wait after a failure."""

import random
from dataclasses import dataclass


@dataclass(slots=True)
class Backoff:
    """Doubles from `first` to `longest` seconds. Jitter keeps those that failed together apart."""

    first: float = 0.5
    longest: float = 10
    _delay: float = 0

    def next(self) -> float:
        self._delay = min(self._delay * 2 or self.first, self.longest)
        return self._delay * random.uniform(0.8, 1)

    def reset(self) -> None:
        self._delay = 0
