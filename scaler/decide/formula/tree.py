"""What a parsed formula is made of, and the values that it works on."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import TypeAlias

Value: TypeAlias = "int | float | bool | tuple[Value, ...] | None"


class FormulaError(Exception):
    """Its text has no live value, so that a fault that lasts is written to status once."""

    def __init__(self, cause: str, at: int | None = None) -> None:
        super().__init__(cause)
        #: The offset in the formula.
        self.at = at

    def within(self, text: str) -> str:
        if self.at is None:
            return str(self)
        line, column = text.count("\n", 0, self.at) + 1, self.at - text.rfind("\n", 0, self.at)
        return f"line {line}, column {column}: {self}" if "\n" in text.strip() else f"column {column}: {self}"


@dataclass(frozen=True, slots=True)
class Node:
    #: Which rule of the grammar it came from.
    form: str
    at: int
    #: Of the operator, function, trigger or variable.
    name: str = ""
    parts: tuple["Node", ...] = ()
    value: Value = None
    depth: int = 1


class Kind(Flag):
    """The type of a value, or before evaluation the types that it may have."""

    INT = auto()
    FLOAT = auto()
    BOOL = auto()
    ARRAY = auto()
    NIL = auto()
    NUMBER = INT | FLOAT
    ANY = INT | FLOAT | BOOL | ARRAY | NIL

    def __str__(self) -> str:
        words = " or ".join(_WORDS[each] for each in self)
        return words.replace("an integer or a float", "a number")

    @staticmethod
    def of(value: Value) -> "Kind":
        return _KINDS[type(value)]


_KINDS = {int: Kind.INT, float: Kind.FLOAT, bool: Kind.BOOL, tuple: Kind.ARRAY, type(None): Kind.NIL}
_WORDS = {
    Kind.INT: "an integer",
    Kind.FLOAT: "a float",
    Kind.BOOL: "a boolean",
    Kind.ARRAY: "an array",
    Kind.NIL: "nil",
}
_REMEDIES = {
    (Kind.FLOAT, Kind.INT): ": convert it with int()",
    (Kind.FLOAT, Kind.BOOL): ": compare it, as in x > 0",
}


def expect(found: Kind, wanted: Kind, node: Node) -> None:
    """Of an operand of `node`."""
    if not found & wanted:
        remedy = _REMEDIES.get((found, wanted), ": give it a default with ??" if found is Kind.NIL else "")
        raise FormulaError(f'"{node.name}" needs {wanted}, not {found}{remedy}', node.at)
