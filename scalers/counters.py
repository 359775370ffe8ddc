"""For scalers whose source counts what arrives: asking for the counts, and telling a reset from a rate."""

import secrets
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

from scalers.contract import Arrivals, From, Scaler

#: By partition, queue or stream, the messages that ever arrived there.
Totals = Mapping[Hashable, int]


class Countable(Scaler):
    #: No parameter: `counting` sets it.
    counts: Annotated[bool, From()] = False

    def counting(self) -> Self | str:
        return self.model_copy(update={"counts": True})


@dataclass
class _Series:
    name: str = ""
    totals: Totals | None = None
    #: For each part that has fallen and not yet made up for it, where it fell from.
    fell_from: dict[Hashable, int] = field(default_factory=dict)

    def goes_on(self, totals: Totals) -> bool:
        before, self.totals = self.totals, totals
        if before is None or before.keys() != totals.keys():
            self.fell_from = {part: high for part, high in self.fell_from.items() if part in totals}
            return False
        # A node that is away for a while takes its share of a count along, and brings it back in one leap.
        back = [part for part, high in self.fell_from.items() if totals[part] >= high]
        fallen = {part: total for part, total in before.items() if totals[part] < total}
        self.fell_from = fallen | {part: high for part, high in self.fell_from.items() if part not in back}
        return not back and not fallen


class Counters:
    """One connection's series. In a sum, one part's reset could hide behind the growth of the others."""

    def __init__(self) -> None:
        self._series: WeakValueDictionary[Hashable, _Series] = WeakValueDictionary()
        #: Keeps a series for as long as some trigger reads it.
        self._readers: WeakKeyDictionary[object, _Series] = WeakKeyDictionary()

    def arrivals(
        self, trigger: object, subject: Hashable, totals: Totals, completed: int | None = None, lag: float = 0
    ) -> Arrivals:
        """`subject` is equal for triggers that count the same work, and they share a series."""
        series = self._readers[trigger] = self._series.setdefault(subject, _Series())
        if not series.goes_on(totals):
            series.name = secrets.token_hex(8)
        return Arrivals(sum(totals.values()), series.name, completed, lag)
