"""Which namespaces may use which of the daemon's identities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from scalers.contract import ParameterError


@dataclass(frozen=True, slots=True)
class Grants:
    #: Patterns of a namespace and an identity, in lower case. Without any, there is no limit.
    entries: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, entries: Sequence[str]) -> Self:
        """Reads --identity-grants."""
        pairs = []
        for entry in entries:
            if not (parts := re.fullmatch(r"([a-z0-9*?!\[\]-]+)=(.+)", entry.lower())):
                raise ValueError(f'"{entry}" is not NAMESPACE=IDENTITY, such as team-*=vault:reader')
            pairs.append((parts[1], parts[2]))
        return cls(tuple(pairs))

    def check(self, namespace: str, identity: str) -> None:
        """`namespace` is that of the scaled object, whichever kind of authentication it names."""
        if self.entries and not any(
            fnmatchcase(namespace, who) and fnmatchcase(identity.lower(), what) for who, what in self.entries
        ):
            raise ParameterError(
                f"namespace `{namespace}` may not use the identity `{identity[:200]}`: "
                "an administrator can allow that with --identity-grants"
            )
