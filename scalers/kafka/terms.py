"""What the parts of the Kafka client pass among themselves."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from scalers.contract import SourceError

_DEFAULT_PORT = 9092


class MovedError(SourceError):
    """A leader, coordinator or connection is gone. Asking again from the start may work at once."""


class MissingTopicError(MovedError):
    pass


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes host:port, also with the protocol in front as Java clients do: SASL_SSL://host:port."""
        parts = re.fullmatch(r"(?:\w+://)?(?:([\w.-]+)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?/?", text.lower())
        if not parts or not 0 < (port := int(parts[3] or _DEFAULT_PORT)) < 65536:
            raise ValueError("must be a list of host:port, separated by commas")
        return cls(parts[1] or parts[2], port)

    def __str__(self) -> str:
        return f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"partition {self.number} of `{self.topic}`"


class Span(NamedTuple):
    """The offsets that a group has yet to read in one partition."""

    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a group is in the partitions of one trigger."""

    partitions: int
    #: Only the partitions that lag.
    behind: dict[Partition, Span]
    #: Partitions that have no commit, where the consumer would start at the end.
    unanchored: int
