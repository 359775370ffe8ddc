"""Writes what `scaler crds --guard` prints into the chart, one file a document. `make format` runs it."""

import re
import shutil
from pathlib import Path

import yaml
from typer.testing import CliRunner

from scaler.cli import app

FOLDER = Path(__file__).parent / "event-scaler" / "generated"
_HEADER = "# Written by `make format`, from `scaler crds --guard`.\n"


def generated() -> dict[Path, str]:
    printed = CliRunner().invoke(app, ["crds", "--guard"], catch_exceptions=False).stdout
    return {_path(text): _HEADER + text for text in re.split(r"^---\n", printed, flags=re.MULTILINE) if text}


def _path(text: str) -> Path:
    document = yaml.safe_load(text)
    if document["kind"] == "CustomResourceDefinition":
        return FOLDER / "crds" / f"{document['metadata']['name']}.yaml"
    return FOLDER / "guard" / f"{document['kind'].lower()}.yaml"


if __name__ == "__main__":
    files = generated()
    shutil.rmtree(FOLDER, ignore_errors=True)
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
