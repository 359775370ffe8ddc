import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from sandbox import CHECKOUT
from sandbox.process import wait_for


def processes_that_mention(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (process / "environ").read_bytes() + (process / "cmdline").read_bytes():
                found.append(process.name)
    return found


def demonstrate(tmp_path, *arguments):
    """Returns the most replicas that the demo showed."""
    env = {**os.environ, "TMPDIR": str(tmp_path), "NO_COLOR": "1"}
    command = [sys.executable, "-m", "sandbox.demo", *arguments]
    output = subprocess.run(
        command, cwd=CHECKOUT, env=env, check=True, stdout=subprocess.PIPE, text=True
    ).stdout

    rows = [tuple(map(int, row)) for row in re.findall(r"^ *[\d.]+s +(\d+)[ █]+(\d+)", output, re.MULTILINE)]
    assert rows[0][0] == 500
    assert rows[-1] == (0, 0)
    assert not list(tmp_path.iterdir())
    wait_for(lambda: not processes_that_mention(str(tmp_path)), "its processes to end", 5)
    return max(replicas for _, replicas in rows)


def test_the_demo_goes_from_zero_to_twenty_and_back_and_leaves_nothing_behind(tmp_path):
    assert demonstrate(tmp_path) == 20


def test_the_kafka_demo_goes_to_one_replica_per_partition_and_back(kafka_jars, tmp_path):
    assert demonstrate(tmp_path, "kafka") == 10
