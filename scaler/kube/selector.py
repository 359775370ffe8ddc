"""Label selectors as kubectl takes them, matched here so that what they leave out is still seen."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[a-z0-9.-]{{0,251}}[a-z0-9])?/)?{_NAME}"
_VALUE = rf"\s*(?:{_NAME}\s*)?"
_TERM = re.compile(
    rf"(?P<absent>!\s*)?(?P<key>{_KEY})(?(absent)|(?:"
    rf"\s*(?P<sign>==?|!=)(?P<value>{_VALUE})|\s+(?P<word>in|notin)\s*\((?P<values>{_VALUE}(?:,{_VALUE})*)\)"
    r")?)"
)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


@dataclass(frozen=True, slots=True, order=True)
class _Term:
    key: str
    #: Without any, every value will do.
    values: tuple[str, ...]
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (not self.values or labels[self.key] in self.values)
        return found != self.negated


@dataclass(frozen=True, slots=True)
class Selector:
    terms: tuple[_Term, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Raises ValueError."""
        parts = _COMMA_OUTSIDE_BRACKETS.split(text) if text.strip() else ()
        return cls(tuple(sorted({_term(part.strip()) for part in parts})))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(term.matches(labels) for term in self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __str__(self) -> str:
        """The same for every spelling of one selector."""
        return ",".join(
            f"{term.key} {'notin' if term.negated else 'in'} ({','.join(term.values)})"
            if term.values
            else "!" * term.negated + term.key
            for term in self.terms
        )


def _term(text: str) -> _Term:
    found = _TERM.fullmatch(text)
    if not found:
        raise ValueError(f'"{text}" is not a term such as team=a, team!=a, team in (a,b), team or !team')
    listed = found["value"] if found["sign"] else found["values"]
    values = () if listed is None else tuple(sorted({value.strip() for value in listed.split(",")}))
    return _Term(
        found["key"], values, bool(found["absent"] or found["sign"] == "!=" or found["word"] == "notin")
    )
