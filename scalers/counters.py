"""For scalers whose source counts what arrives: asking for the counts, and telling a reset from a rate."""

import secrets
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

from scalers.contract import Arrivals, From, Scaler

#: By partition, queue or stream, the messages that ever arrived there.
Totals = Mapping[Hashable, int]
#: How many of one part's falls are remembered.
_FALLS = 8


class Countable(Scaler):
    #: No parameter: `counting` sets it.
    counts: Annotated[bool, From()] = False

    def counting(self) -> Self | str:
        """The same trigger with `arrivals` in its readings, or why it can have none.

        It is asked for only where a policy needs arrivals, so it may cost the source more.
        """
        return self.model_copy(update={"counts": True})


def with_arrivals(scaler: Scaler) -> Scaler | str:
    """Not a method of `Scaler`, where its name could clash with a parameter of someone's own scaler."""
    if isinstance(scaler, Countable):
        return scaler.counting()
    return "this type of trigger has no count of arrivals"


@dataclass
class _Track:
    totals: Totals | None = None
    #: For each part that has fallen and not yet made up for it, where it last fell from.
    fell_from: dict[Hashable, list[int]] = field(default_factory=dict)

    def goes_on(self, totals: Totals) -> bool:
        before, self.totals = self.totals, totals
        steady = before is not None and before.keys() == totals.keys()
        for part, highs in list(self.fell_from.items()):
            # A node that is away for a while takes its share of a count along, and brings it back in a leap.
            ahead = [high for high in highs if part in totals and totals[part] < high]
            steady = steady and ahead == highs
            if ahead:
                self.fell_from[part] = ahead
            else:
                del self.fell_from[part]
        for part, total in (before or {}).items():
            if totals.get(part, total) < total:
                self.fell_from[part] = [*self.fell_from.get(part, [])[1 - _FALLS :], total]
                steady = False
        return steady


@dataclass
class _Series:
    name: str = ""
    arrived: _Track = field(default_factory=_Track)
    completed: _Track = field(default_factory=lambda: _Track({None: 0}))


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
        steady = completed is None or series.completed.goes_on({None: completed})
        if not series.arrived.goes_on(totals) or not steady:
            series.name = secrets.token_hex(8)
        return Arrivals(sum(totals.values()), series.name, completed, lag)
