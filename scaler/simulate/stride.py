"""Which polls a long replay decides on. Eight weeks have five million seconds: too many decisions."""

import math
from bisect import bisect_right

from scaler.simulate.scenario import Scenario

#: A replay may make this many decisions, which is all of a day's, and one more for so many of its seconds.
_ADVANCE, _EARNED_EVERY = 90_000, 40
#: The most decisions that quiet times save up.
_SAVED = 2_000
#: The longest strides in seconds: while the backlog moves, which is the HPA's period, and while it doesn't.
_MOVING, _STILL = 15, 60
#: Seconds before the measured stretch from which strides are as in it, so that it starts undisturbed.
_RUN_UP = 3600
#: Seconds into a slot at which a new rate of arrivals is looked at, and the pods' worth that makes it new.
_LOOKS, _NEWS = (0, 8, 16), 0.5


def usual_spacing(seconds: float) -> float:
    """The mean seconds between decisions that a replay of this length can afford."""
    return 1 / (1 / _EARNED_EVERY + _ADVANCE / seconds)


class Strides:
    """Spends a budget of decisions, which a still queue saves up for the times when it moves."""

    def __init__(self, scenario: Scenario, spacing: float | None) -> None:
        """A `spacing` of 0 leaves out no poll."""
        trace = scenario.trace
        self._start = self._at = 0 if spacing == 0 else max(0, scenario.measured_from - _RUN_UP)
        self._spacing = usual_spacing(trace.duration - self._start) if spacing is None else spacing
        self._saved = float(_SAVED)
        self._news = [
            trace.edges[slot]
            for slot in range(1, len(trace.starts))
            if abs(trace.rate(slot) - trace.rate(slot - 1)) >= _NEWS * scenario.rate
        ]
        #: The seconds that may pass after a decision: if the backlog moves, and if it doesn't.
        self.moving = self.still = 0.0

    def spend(self, now: float) -> None:
        """For each decision."""
        if now < self._start:
            self.moving, self.still = _MOVING, _STILL
        elif self._spacing <= 1:
            self.moving = self.still = 0
        else:
            self._saved = max(0, min(_SAVED, self._saved + (now - self._at) / self._spacing) - 1)
            self._at = now
            # Half of the savings go before the stride grows.
            self.moving = max(1, round(_MOVING * (1 - 2 * self._saved / _SAVED)))
            self.still = min(_STILL, 3 * self._spacing)

    def next_look(self, now: float) -> float:
        """Pods that keep up hide a change in arrivals from the backlog, but not from a counter."""
        if now < self._start:
            return math.inf
        index = bisect_right(self._news, now)
        looks = (edge + look for edge in self._news[max(0, index - 1) : index + 1] for look in _LOOKS)
        return min((look for look in looks if look > now), default=math.inf)
