"""Learns what one pod gets done, and notices when more pods get no more done.

Only saturated pods show their rate: those with time to spare finish what arrives, however fast they could be.
"""

import math
from typing import NamedTuple

#: A sample has at least this many messages and seconds, or else has been given `_LONGEST` seconds.
_MESSAGES = 12
_SECONDS = 10
_LONGEST = 600
#: Counts that move in steps must be watched for this many of them.
_STEPS = 4
#: The share of the way that the rate moves toward a sample, and toward one that shows a real change.
_DRIFT, _JUMP = 0.25, 0.75
#: Samples are compared once the pods have grown by this factor.
_GROWTH = 1.2
#: New pods that add less than this share of what the others do each have added nothing.
_USELESS = 0.15
#: Seconds until more pods are tried again. It doubles each time that they don't help.
_FIRST_HOLD, _LONGEST_HOLD = 300, 3600


class Sample(NamedTuple):
    messages: float = 0
    seconds: float = 0
    pod_seconds: float = 0

    @property
    def pods(self) -> float:
        return self.pod_seconds / self.seconds

    @property
    def throughput(self) -> float:
        return self.messages / self.seconds

    def plus(self, other: "Sample") -> "Sample":
        return Sample(self[0] + other[0], self[1] + other[1], self[2] + other[2])


class Ceiling(NamedTuple):
    replicas: int
    #: When a few more are tried.
    until: float
    seconds: float
    #: With the fewer pods, and with the more.
    before: Sample
    after: Sample


class Throughput(NamedTuple):
    #: Not yet large enough to learn from.
    partial: Sample = Sample()
    #: While saturation lasts: what more pods are compared with, and the pod rate before it began.
    base: Sample | None = None
    former_rate: float | None = None
    ceiling: Ceiling | None = None


def relieved(state: Throughput) -> Throughput:
    """The pods have caught up, so what held them back may be gone."""
    return Throughput(state.partial) if state.base else state


def follow(
    state: Throughput, rate: float | None, work: Sample, blur: float, replicas: int, now: float
) -> tuple[Throughput, float | None]:
    """Takes in `work` that saturated pods did. Returns the new state and the pod rate."""
    partial = state.partial
    if state.base and partial.seconds and work.pods >= _GROWTH * partial.pods:
        partial = Sample()
    sample = partial.plus(work)
    enough = max(sample.messages, (rate or 0) * sample.pod_seconds) >= _MESSAGES
    if sample.seconds < (max(_SECONDS, _STEPS * blur) - 1 if enough else _LONGEST):
        return state._replace(partial=sample), rate

    base, former, ceiling = state.base, state.former_rate if state.base else rate, state.ceiling
    if base is None or (sample.pods < base.pods + 0.5 and not ceiling):
        return Throughput(Sample(), sample, former), _blended(rate, sample)
    if sample.pods < _GROWTH * base.pods and not ceiling:
        return Throughput(Sample(), base, former), _blended(rate, sample)
    match _helped(base, sample):
        case True:
            rate = _blended(rate, sample)
            return Throughput(Sample(), sample, rate), rate
        case False:
            # What limits the pods is not their own speed, so these samples say nothing about it.
            return Throughput(
                Sample(), base, former, _held(ceiling, base, sample, replicas, now)
            ), former or rate
        case None:
            return Throughput(Sample() if sample.seconds >= _LONGEST else sample, base, former, ceiling), rate


def most(ceiling: Ceiling, now: float) -> int:
    return ceiling.replicas if now < ceiling.until else math.ceil(ceiling.replicas * 1.25)


def _blended(rate: float | None, sample: Sample) -> float | None:
    if not sample.messages:
        # Pods that finish nothing are stuck, not slow.
        return rate
    seen = sample.messages / sample.pod_seconds
    if rate is None:
        return seen
    changed = abs(math.log(seen / rate)) > 0.2 + 2 / math.sqrt(sample.messages)
    # No one sample, such as that of a purged queue, moves it by more than a factor of about 2.
    return rate * min(3, max(1 / 3, seen / rate)) ** (_JUMP if changed else _DRIFT)


def _helped(base: Sample, sample: Sample) -> bool | None:
    """None while chance could explain either answer."""
    expected = base.throughput * sample.pods / base.pods
    gain, promised = sample.throughput - base.throughput, max(0, expected - base.throughput)
    doubt = math.sqrt(sample.messages / sample.seconds**2 + base.messages / base.seconds**2)
    if gain > _USELESS * promised + doubt:
        return True
    shortfall = expected - sample.throughput
    error = math.sqrt(expected / sample.seconds + expected**2 / max(1, base.messages))
    return False if gain <= _USELESS * promised and shortfall >= 2 * error else None


def _held(ceiling: Ceiling | None, base: Sample, sample: Sample, replicas: int, now: float) -> Ceiling:
    if ceiling is None:
        return Ceiling(replicas, now + _FIRST_HOLD, _FIRST_HOLD, base, sample)
    if now < ceiling.until or sample.pods < ceiling.replicas + 0.5:
        return ceiling._replace(after=sample)
    # The pods that were tried go again, or a long outage would creep up to the maximum.
    seconds = min(2 * ceiling.seconds, _LONGEST_HOLD)
    return Ceiling(ceiling.replicas, now + seconds, seconds, base, sample)
