"""A driver's report and the claim that caused it change at different moments.

In between, a volume is counted twice or not at all. So a count must stay higher, or lower, for a while before
replicas move for it.
"""

from dataclasses import dataclass, field

from scaler.decide.storage.fit import Fit

SETTLING_SECONDS = 3


@dataclass(frozen=True, slots=True)
class Settled:
    fit: Fit = field(default_factory=Fit)
    #: 1 or -1 while the latest count is above or below that of `fit`.
    drift: int = 0
    since: float = 0


def settle(before: Settled, found: Fit, now: float) -> Settled:
    old, new = before.fit.replicas, found.replicas
    if old is None or new is None or old == new:
        return Settled(found)
    drift = 1 if new > old else -1
    since = before.since if drift == before.drift else now
    return Settled(found) if now - since >= SETTLING_SECONDS else Settled(before.fit, drift, since)
