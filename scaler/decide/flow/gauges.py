"""Keeps the measurements of one object up to date from one decision to the next."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from scaler.decide.flow import arrivals, meter, starts, throughput
from scaler.decide.flow.arrivals import Estimate
from scaler.decide.flow.learned import Learned
from scaler.decide.flow.meter import Interval, Marks, Source
from scaler.decide.flow.starts import Starts
from scaler.decide.flow.throughput import Sample, Throughput
from scaler.decide.inputs import Workload

#: Without a counter, arrivals that the pods keep up with can't be seen. They are taken to halve this often.
_HALF_LIFE = 300
#: A rate that is too low leaves pods idle, and so is never put right. After this many seconds without
#: saturation it is put to the test, for `_TRIAL` seconds unless the pods turn out to be faster.
_TRIAL_EVERY, _TRIAL = 12 * 3600, 900
#: Seconds without a measure, on top of two polls, after which the arrival rate is unknown.
_EXPIRY = 120
_NO_MARKS: Marks = {}


class Shift(NamedTuple):
    """The pods since the present interval began."""

    #: The working pods at the last decision, and the fewest and most.
    pods: int
    fewest: int
    most: int
    pod_seconds: float
    seconds: float
    #: The smallest backlog.
    waiting: float


class Gauges(NamedTuple):
    at: float
    starts: Starts
    #: When the last interval ended, and when the pods were last saturated. At first, when measuring began.
    measured_at: float
    saturated_at: float
    marks: Marks = _NO_MARKS
    shift: Shift = Shift(0, 0, 0, 0, 0, 0)
    arrivals: Estimate = Estimate()
    throughput: Throughput = Throughput()
    #: In the last interval: whether the pods were saturated, and the messages a second that they finished.
    saturated: bool = False
    finishing: float = 0
    #: Whether it counted any arrivals.
    arriving: bool = False

    @staticmethod
    def starting(workload: Workload, learned: Learned, now: float) -> "Gauges":
        took = () if learned.startup is None else (learned.startup,)
        return Gauges(now, Starts(workload.replicas, took=took), now, now)

    def expired(self, interval: float) -> bool:
        return self.at - self.measured_at > _EXPIRY + 2 * interval

    @property
    def on_trial(self) -> bool:
        rounds, seconds = divmod(self.at - self.saturated_at, _TRIAL_EVERY)
        return rounds > 0 and seconds < _TRIAL


class Update(NamedTuple):
    gauges: Gauges
    learned: Learned
    #: If one has just ended.
    interval: Interval | None = None


def update(
    gauges: Gauges,
    learned: Learned,
    sources: Sequence[Source],
    workload: Workload,
    given_rate: float | None,
    now: float,
) -> Update:
    """`sources` is empty unless all can be read."""
    begun = starts.follow(gauges.starts, workload, gauges.at, now)
    if workload.startup is not None or begun.took is not gauges.starts.took:
        startup = begun.typical if workload.startup is None else workload.startup
        learned = learned if startup == learned.startup else replace(learned, startup=startup)
    if not sources:
        # Nobody knows when the messages of an outage came.
        return Update(
            gauges._replace(at=now, starts=begun, marks=_NO_MARKS, saturated=False, arriving=False), learned
        )

    pods, waiting = _working(workload, sources), backlog(sources, gauges.finishing)
    shift, elapsed = gauges.shift, now - gauges.at
    shift = Shift(
        pods,
        min(shift.fewest, pods),
        max(shift.most, pods),
        shift.pod_seconds + shift.pods * elapsed,
        shift.seconds + elapsed,
        min(shift.waiting, waiting),
    )
    marks, interval = meter.measure(gauges.marks, sources)
    if interval is None and marks is not gauges.marks:
        shift = Shift(pods, pods, pods, 0, 0, waiting)
    gauges = gauges._replace(at=now, starts=begun, marks=marks, shift=shift)
    if interval is None:
        return Update(gauges, learned)
    gauges, pod_rate = _closed(gauges, interval, sources, given_rate or learned.pod_rate, waiting)
    if pod_rate != learned.pod_rate and not given_rate:
        learned = replace(learned, pod_rate=pod_rate)
    return Update(gauges, learned, interval)


def _closed(
    gauges: Gauges, interval: Interval, sources: Sequence[Source], rate: float | None, waiting: float
) -> tuple[Gauges, float | None]:
    """Learns from an interval that has ended. `rate` is a pod's, and is returned as it now appears."""
    now, begun, _, saturated_at, marks, shift, estimate, state, *_ = gauges
    seconds, pods = interval.seconds, shift.pods
    worked = seconds * (shift.pod_seconds / shift.seconds if shift.seconds else pods)
    finished = (rate or 0) * worked if interval.finished is None else interval.finished
    # By chance alone, a queue wanders by about the root of the messages that pass through it.
    saturated = shift.most > 0 and shift.waiting >= shift.most + 2 * math.sqrt(finished)
    if gauges.expired(seconds):
        estimate = Estimate()
    if interval.arrived is None:
        estimate = _inferred(estimate, interval, finished, exact=saturated or not shift.most)
    else:
        estimate = arrivals.follow(estimate, interval.arrived, seconds)
        if saturated:
            saturated_at = now
            # It is not known just when in the interval the pods changed.
            if shift.most <= 1.25 * shift.fewest:
                work, blur = Sample(finished, seconds, worked), max(source.blur for source in sources)
                state, rate = throughput.follow(state, rate, work, blur, begun.replicas, now)
        elif waiting <= pods:
            state = throughput.relieved(state)
            if rate and estimate.rate > 1.05 * rate * shift.most > 0 and gauges.on_trial:
                # They keep up with more than they were thought to manage.
                rate, saturated_at = estimate.rate / shift.most, now - _TRIAL_EVERY
    shift, last = Shift(pods, pods, pods, 0, 0, waiting), (finished / seconds, bool(interval.arrived))
    return Gauges(now, begun, now, saturated_at, marks, shift, estimate, state, saturated, *last), rate


def backlog(sources: Sequence[Source], finishing: float) -> float:
    """The messages that wait, less those that are done and not yet reported."""
    waiting = unreported = 0.0
    for source in sources:
        waiting += source.waiting
        unreported = max(unreported, source.unreported)
    return max(0, waiting - unreported * finishing)


def _working(workload: Workload, sources: Sequence[Source]) -> int:
    """The ready pods that the sources can give work to."""
    return min(
        workload.ready, max(s.reading.useful[0][-1] if s.reading.useful else workload.ready for s in sources)
    )


def _inferred(estimate: Estimate, interval: Interval, capacity: float, *, exact: bool) -> Estimate:
    """Without a counter. `exact` says that the pods have finished just what they can."""
    if exact:
        return arrivals.follow(estimate, max(0, interval.growth + capacity), interval.seconds)
    rate = estimate.rate * 0.5 ** (interval.seconds / _HALF_LIFE)
    return Estimate(rate, interval.seconds, estimate.noise)
