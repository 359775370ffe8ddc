import argparse
import os
import platform
import sys

from sandbox.bench import burst, failover, kafka, protection
from sandbox.bench.fleet import large, thousand, waking
from sandbox.stack import as_program, run_stack

BENCHMARKS = {
    "burst": burst.run,
    "failover": failover.run,
    "fleet": thousand.run,
    "kafka": kafka.run,
    "large": large.run,
    "protection": protection.run,
    "wake": waking.run,
}
#: Making ReplicaSets and pods for so many workloads would keep a small machine busy for minutes.
_WITHOUT_CONTROLLERS = ("large",)

parser = argparse.ArgumentParser("make bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
names = parser.parse_args().names or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
missed = []
for name in names:
    print()
    with as_program(), run_stack(print, controllers=name not in _WITHOUT_CONTROLLERS) as stack:
        if not BENCHMARKS[name](stack):
            missed.append(name)
sys.exit(f"A target was missed in: {', '.join(missed)}" if missed else 0)
