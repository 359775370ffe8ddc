"""Which polls a long replay decides on. Eight weeks have five million seconds: too many decisions."""

#: Seconds of the trace that earn one decision, and how many are there to begin with and can be saved.
_EARNED_EVERY = 20
_ADVANCE = 100_000
_SAVED = 2_000
#: The longest strides, while the backlog moves and while it doesn't. They are KEDA's own periods.
_MOVING, _STILL = 15, 30


class Strides:
    """Spends a budget of decisions, which a still queue saves up for the times when it moves.

    A stride is what a longer polling interval would be, so it delays us and never lets us see ahead.
    """

    def __init__(self, start: float, end: float) -> None:
        """Before `start` nothing is measured, so strides are at their longest."""
        self._start = self._at = start
        #: A short trace can afford every poll.
        self.unlimited = end - start <= _ADVANCE
        self._earning = 1 / _EARNED_EVERY + _ADVANCE / max(1, end - start)
        self._saved = float(_SAVED)

    def after(self, now: float) -> tuple[float, float]:
        """Seconds from a decision at `now` to the next: if the backlog moves, and if it doesn't."""
        if now < self._start:
            return _MOVING, _STILL
        if self.unlimited:
            return 0, 0
        self._saved = max(0, min(_SAVED, self._saved + (now - self._at) * self._earning) - 1)
        self._at = now
        # Half of the savings go before any stride grows.
        moving = max(1, round(_MOVING * (1 - 2 * self._saved / _SAVED)))
        return moving, min(_STILL, 2 / self._earning)
