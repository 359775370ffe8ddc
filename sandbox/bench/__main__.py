import argparse
import os
import platform
import sys

from sandbox.bench import burst, failover, kafka, protection
from sandbox.stack import as_program, run_stack

BENCHMARKS = {"burst": burst.run, "failover": failover.run, "kafka": kafka.run, "protection": protection.run}

parser = argparse.ArgumentParser("make bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default: all")
names = parser.parse_args().names or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
missed = []
for name in names:
    print()
    with as_program(), run_stack(print) as stack:
        if not BENCHMARKS[name](stack):
            missed.append(name)
sys.exit(f"A target was missed in: {', '.join(missed)}" if missed else 0)
