"""Writes each scaler's table of parameters into its page, from its model. `make format` runs it."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic.fields import FieldInfo

from scalers import registry
from scalers.contract import Origin
from scalers.parameters import declared

PAGES = Path(__file__).parent
_TABLE = re.compile(r"(<!-- parameters of (\S+) -->\n)(?:\|.*\n)*")


def with_tables(page: str) -> str:
    return _TABLE.sub(lambda found: found[1] + "".join(_rows(found[2])), page)


def _rows(trigger_type: str) -> Iterator[str]:
    scaler = registry.find(trigger_type)
    yield "| Parameter | From | Default | Meaning |\n|---|---|---|---|\n"
    fields = {field.alias: field for field in scaler.model_fields.values()}
    for name, parameter in declared(scaler).items():
        if Origin.IDENTITY not in parameter.origins:
            origins = ", ".join(origin.name.lower() for origin in parameter.origins)
            meaning = " ".join((fields[name].description or "").split())
            yield f"| `{name}` | {origins} | {_default(fields[name])} | {meaning} |\n"


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, "", ()):
        return ""
    return f"`{field.default}`" if isinstance(field.default, str) else str(field.default).lower()


if __name__ == "__main__":
    for path in PAGES.rglob("*.md"):
        path.write_text(with_tables(path.read_text()))
