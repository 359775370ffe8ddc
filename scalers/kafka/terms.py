"""What the parts of the Kafka client pass among themselves."""

import math
import re
from dataclasses import dataclass
from typing import TypeVar

from scalers import network
from scalers.contract import SourceError
from scalers.counters import Totals

T = TypeVar("T")

_DEFAULT_PORT = 9092


class MovedError(SourceError):
    """A leader, coordinator or connection is gone. Asking again from the start may work at once."""


class ClosedError(MovedError):
    """The connection ended with a request on it."""


class SilentError(MovedError):
    """The broker has stopped answering."""


class MissingTopicError(MovedError):
    pass


def known(value: T | SourceError) -> T:
    if isinstance(value, SourceError):
        raise value.with_traceback(None)
    return value


class Address(network.Address):
    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes host:port, also with the protocol in front as Java clients do: SASL_SSL://host:port."""
        parts = re.fullmatch(r"(?:\w+://)?(?:([\w.-]+)|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?/?", text.lower())
        if not parts or not 0 < (port := int(parts[3] or _DEFAULT_PORT)) < 65536:
            raise ValueError("must be a list of host:port, separated by commas")
        return cls(parts[1] or parts[2], port)


#: A topic and a number.
Partition = tuple[str, int]
#: Some partitions of one topic.
Share = tuple[str, tuple[int, ...]]
#: By topic and the partition's number. A round has thousands, and this spares it an object for each.
Table = dict[str, dict[int, T]]
#: The offsets that a group has yet to read in one partition.
Span = range


def title(partition: Partition) -> str:
    return f"partition {partition[1]} of `{partition[0]}`"


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a group is in the partitions of one trigger."""

    partitions: int
    #: Only the partitions that lag.
    behind: Table[Span]
    #: Partitions that have no commit, where the consumer would start at the end.
    unanchored: int
    #: Only for a trigger that counts: the ends of the logs, and the sum of the commits if none is missing.
    ends: Totals | None = None
    committed: int | None = None

    def spans(self, longest: float = math.inf) -> list[tuple[Partition, Span]]:
        return [
            ((topic, number), span)
            for topic, spans in self.behind.items()
            for number, span in spans.items()
            if len(span) <= longest
        ]
