"""What the daemon uses, by the kernel's count and the API server's, and how its polls keep time."""

import math
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sandbox.process import wait_for
from sandbox.stack import Stack

_DELAYS = re.compile(r'\neventscaler_poll_delay_seconds_bucket\{le="(.+)",scaler="(.+)"\} (\S+)')
_QUIET_SECONDS = 5


@dataclass(frozen=True)
class Stretch:
    seconds: float
    #: In seconds.
    cpu: float
    #: To the API server, the Lease aside.
    writes: int
    #: For each bound in seconds, the polls whose result was in that soon after they were due.
    delays: Counter[float]

    @property
    def polls(self) -> int:
        return self.delays[math.inf]

    @property
    def cpu_per_minute(self) -> float:
        return self.cpu * 60 / self.seconds

    def delay(self, quantile: float) -> float:
        """The bucket's upper bound, so never less than the truth."""
        within = (bound for bound, polls in self.delays.items() if polls >= quantile * self.polls)
        return min(within, default=math.inf)


def measure(
    stack: Stack, activity: Callable[[], object] = lambda: time.sleep(60), *, without: str = ""
) -> Stretch:
    """The scrapes at either end are outside the CPU time. The trigger type `without` is left out."""
    writes, delays = _writes(stack), _delays(stack, without)
    started, cpu = time.monotonic(), cpu_seconds(stack.daemon.pid)
    activity()
    seconds, cpu = time.monotonic() - started, cpu_seconds(stack.daemon.pid) - cpu
    return Stretch(seconds, cpu, _writes(stack) - writes, _delays(stack, without) - delays)


def memory(stack: Stack, field: str = "VmRSS") -> float:
    return resident(stack.daemon.pid, field)


def resident(pid: int, field: str = "VmRSS") -> float:
    """In MiB. VmHWM is the most that it has ever been."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def wait_until_quiet(stack: Stack) -> None:
    """Until the backlog of status and Events is written."""

    def quiet() -> bool:
        before = _writes(stack)
        time.sleep(_QUIET_SECONDS)
        return _writes(stack) == before

    wait_for(quiet, "the daemon to stop writing", 600)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _writes(stack: Stack) -> int:
    return sum(
        each["verb"] not in ("get", "list", "watch") and "/leases" not in each["requestURI"]
        for each in stack.cluster.daemon_requests()
    )


def _delays(stack: Stack, without: str) -> Counter[float]:
    found: Counter[float] = Counter()
    for bound, kind, polls in _DELAYS.findall(stack.daemon.get("/metrics").text):
        found[float(bound)] += int(float(polls)) if kind != without else 0
    return found
