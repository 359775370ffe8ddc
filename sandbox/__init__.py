"""Real servers on loopback, for the demo, the tests and the benchmarks."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LOOPBACK = "127.0.0.1"


class SandboxError(Exception):
    """Something could not be installed or started."""
