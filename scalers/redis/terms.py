"""What the parts of the Redis client say to each other."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from scalers.tls import Tls

Command = tuple[str | bytes | int, ...]
#: As RESP2 has it: bytes, a number, None, a list of replies, or redis-py's ResponseError.
Reply = Any


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def of(cls, host: str, port: str | int) -> Self:
        """Raises a ValueError, since a server's word is checked like a manifest's."""
        if not re.fullmatch(r"[\w.-]{1,253}|[0-9a-fA-F:.]{2,45}", host) or not 0 < int(port) < 65536:
            raise ValueError
        return cls(host, int(port))


@dataclass(frozen=True, slots=True)
class Login:
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    tls: Tls | None

    def redact(self, text: str) -> str:
        for secret in filter(None, (self.password, self.username)):
            text = text.replace(secret, "***")
        return text
