"""What a trigger asks of a namespace."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from scalers.contract import Reading

Operation = Literal["sum", "max", "avg"]


@dataclass(frozen=True, slots=True)
class Query:
    #: Empty for a queue.
    topic: str
    name: str
    #: Set when `name` is a pattern.
    operation: Operation | None = None

    @property
    def group(self) -> str:
        """One list has all the queues, or all of a topic's subscriptions."""
        return self.topic

    @property
    def kind(self) -> str:
        return "subscription" if self.topic else "queue"

    def __str__(self) -> str:
        topic = f" of topic `{self.topic}`" if self.topic else ""
        if self.operation:
            return f"the {self.kind}s{topic} that match `{self.name}`"
        return f"{self.kind} `{self.name}`{topic}"

    def measure(self, counts: Sequence[int]) -> Reading:
        """Whether the value is active depends on the trigger, and is settled later."""
        if not counts:
            capitals = not self.topic and re.search(r"(?<!\\)[A-Z]", self.name)
            hint = ", which minds case: Service Bus lists queues in lower case" if capitals else ""
            return Reading(0, False, note=f"no {self.kind} matches the pattern{hint}")
        if self.operation == "avg":
            return Reading(fmean(counts), False)
        return Reading(max(counts) if self.operation == "max" else sum(counts), False)
