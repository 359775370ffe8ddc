import os
import platform
import sys

from sandbox.bench import burst
from sandbox.stack import as_program, run_stack

with as_program(), run_stack(print) as stack:
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    met = burst.run(stack)
sys.exit(0 if met else "A target was missed.")
