import argparse
import os
import platform
import sys

from sandbox.bench import burst, failover, formula, kafka, protection
from sandbox.stack import as_program, run_stack

BENCHMARKS = {"burst": burst.run, "failover": failover.run, "kafka": kafka.run, "protection": protection.run}

#: These need no servers.
ALONE = {"formula": formula.run}
KNOWN = [*BENCHMARKS, *ALONE]

parser = argparse.ArgumentParser("make bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(KNOWN)}; default: all")
names = parser.parse_args().names or KNOWN
if unknown := set(names) - set(KNOWN):
    parser.error(f"there is no benchmark {min(unknown)}; there are {', '.join(KNOWN)}")

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
missed = []
for name in names:
    print()
    if name in ALONE:
        missed += [] if ALONE[name]() else [name]
        continue
    with as_program(), run_stack(print) as stack:
        if not BENCHMARKS[name](stack):
            missed.append(name)
sys.exit(f"A target was missed in: {', '.join(missed)}" if missed else 0)
