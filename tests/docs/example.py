"""The example in "Writing a scaler", built from the page."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from sandbox import CHECKOUT
from scalers import registry

BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", (CHECKOUT / "docs/writing-a-scaler.md").read_text(), re.S))


def build(folder, module=BLOCKS["python"]):
    """Returns a wheel, which Python takes for installed once it is on the path."""
    (folder / "helpdesk_scaler.py").write_text(module)
    (folder / "pyproject.toml").write_text(BLOCKS["toml"])
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=folder, check=True)
    return next(folder.glob("dist/*.whl"))


@cache
def helpdesk():
    """Its class, as the registry finds it. Other tests never see it among the types."""
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(build(Path(folder)))
        patch.setattr(registry, "_known", registry._known.__wrapped__)
        return registry.find("helpdesk")
