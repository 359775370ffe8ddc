import subprocess
import sys

from scaler.cli import app

SCRIPT = """
import sys, typer
before = set(sys.modules)
from scaler.cli import app
for command in sys.argv[1:]:
    app([*command.split(), "--help"], standalone_mode=False)
print(*set(sys.modules) - before, file=sys.stderr)
"""


def test_help_imports_nothing_that_takes_time():
    commands = [each.name or each.callback.__name__ for each in app.registered_commands]
    done = subprocess.run([sys.executable, "-c", SCRIPT, "", *commands], capture_output=True, text=True)
    assert done.stdout.count("Usage:") == len(commands) + 1
    packages = {name.partition(".")[0] for name in done.stderr.split()}
    assert packages - sys.stdlib_module_names <= {"scaler", "typer"}
    assert not packages & {"asyncio", "ssl"}
