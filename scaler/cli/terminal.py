"""Writes for people and for pipes. Text from a manifest or a server stays text on its way to a terminal."""

import json
import os
import shutil
import sys
import textwrap
from typing import NoReturn

import typer


def plain(text: str) -> str:
    """Spells out what a terminal would act on: escapes, line breaks, and changes of writing direction."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def is_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def width() -> int | None:
    """None for a pipe, where a line is never broken."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def wrapped(text: str, columns: int | None, indent: str) -> list[str]:
    if columns is None:
        return [indent + text]
    lines = textwrap.wrap(text, max(20, columns - len(indent)), break_on_hyphens=False)
    return [indent + line for line in lines or [""]]


def paint(text: str, colour: str | None) -> str:
    """`text` must be plain already."""
    return typer.style(text, colour) if colour and is_terminal() and not os.environ.get("NO_COLOR") else text


def write(text: str) -> None:
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def write_json(document: object, *, one_line: bool = False) -> None:
    write(json.dumps(document, indent=None if one_line else 2))


def warn(message: str) -> None:
    print(f"scaler: {plain(message)}", file=sys.stderr)


def fail(message: str) -> NoReturn:
    warn(message)
    raise typer.Exit(1)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
