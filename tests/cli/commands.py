"""Runs the command: in this process where that will do, which saves a second each time."""

import os
import pty
import subprocess
import termios
from contextlib import suppress

from typer.testing import CliRunner

from sandbox import daemon
from scaler.cli import app


def scaler(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def on_terminal(*arguments, **variables):
    """What it writes to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    inherited = {key: text for key, text in os.environ.items() if key not in ("COLUMNS", "NO_COLOR")}
    env = inherited | {"TERM": "xterm"} | variables
    with (
        subprocess.Popen([*daemon.SCALER, *arguments], stdout=theirs, env=env),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        written = b""
        with suppress(OSError):
            while chunk := screen.read(4096):
                written += chunk
    return written.decode().replace("\r\n", "\n")
