import asyncio
import math
from dataclasses import dataclass

from scalers.identity.renewal import Issued


@dataclass(eq=False)
class Counter:
    """A grant whose credential is the number of the request, unless it has a `value`."""

    seconds: float = 3600
    recheck: float = math.inf
    takes: float = 0
    error: Exception | None = None
    value: object = None
    asked: int = 0

    async def fetch(self):
        self.asked += 1
        await asyncio.sleep(self.takes)
        if self.error:
            raise self.error
        return Issued(self.value or self.asked, self.seconds, self.recheck)
