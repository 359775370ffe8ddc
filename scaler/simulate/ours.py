"""Polls the simulated queue at the daemon's cadence, and has the daemon's own function decide."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import replace

from scaler.api.annotations import Overrides
from scaler.decide import forecast
from scaler.decide.decision import Decision, State
from scaler.decide.inputs import Observation, Rules, Workload
from scaler.decide.replicas import decide
from scaler.decide.timing import cadence
from scaler.simulate.accuracy import Accuracy
from scaler.simulate.queue import Queue
from scaler.simulate.scenario import Scenario
from scaler.simulate.schedules import Schedules
from scaler.simulate.stride import Strides
from scalers.contract import Arrivals, Reading

#: Is told of each decision, with its Unix time and the messages that were waiting.
Witness = Callable[[float, int, Decision], None]

#: Seconds before the measured stretch from which polls are made as in it, so that it starts undisturbed.
_RUN_UP = 3600
_REPORT_EVERY = 2048


class Ours:
    def __init__(self, scenario: Scenario, queue: Queue, restarts: Iterable[float] = ()) -> None:
        """`restarts` are the Unix times at which the daemon loses all but what it has stored."""
        subject, self._trace = scenario.subject, scenario.trace
        self._scenario, self._source, self._queue = scenario, subject.source, queue
        self._rules = Rules(subject.spec, Overrides(), 0, drain=subject.drain, forecast=subject.forecast)
        self._state = State.starting(queue.replicas, 0, has_past=False)
        self._restarts = sorted(map(self._trace.time, restarts), reverse=True)
        self._schedules = Schedules(subject.schedules, self._trace)
        self._signals = [schedule.signal() for schedule in subject.schedules]
        self._counted = bool(subject.drain or subject.forecast) and not self._source.uncounted
        cheap, cached = self._source.cheap, self._source.trigger.use_cached_metrics
        #: Seconds between polls, at zero replicas and at any other count.
        self._intervals = [cadence(self._rules, n, cheap=cheap, cached=cached).shortest for n in (0, 1)]
        self.accuracy = Accuracy(self._trace, scenario.measured_from)
        self.decisions = 0
        #: The seconds within the measured stretch in which the backlog moved, and the decisions in them.
        self._moving_seconds, self._moving_decisions = 0.0, 0

    @property
    def stride(self) -> float:
        """The mean seconds between decisions while the backlog moved."""
        return self._moving_seconds / self._moving_decisions if self._moving_decisions else self.interval

    @property
    def interval(self) -> float:
        return self._intervals[1]

    def run(self, progress: Callable[[float], None], witness: Witness | None, *, exact: bool) -> None:
        queue, end, measured = self._queue, self._trace.duration, self._scenario.measured_from
        strides = Strides(max(0, measured - _RUN_UP), end)
        interval = self._intervals[queue.replicas > 0]
        now = interval / 2
        while now < end:
            queue.advance(now)
            decision = self._decide(now, interval)
            if witness:
                witness(self._trace.wall(now), queue.waiting, decision)
            queue.scale(decision.replicas)
            polls = self._intervals[queue.replicas > 0]
            moving, still = (0, 0) if exact else strides.after(now)
            interval, due = max(polls, moving), now
            if still > polls:
                release = decision.steps[-1].until or math.inf
                queue.advance_while_still(min(now + still, release, self._schedules.until, end))
                due = queue.now
            # As in the daemon, polls keep to a grid, and a schedule is read when it changes.
            after = min(_on_grid(max(due, now + max(moving, 0.01)), polls), max(due, self._schedules.until))
            after = max(after, now + 0.01)
            if now >= measured and queue.waiting and due <= now + interval:
                self._moving_seconds += after - now
                self._moving_decisions += 1
            now = after
            if not self.decisions % _REPORT_EVERY:
                progress(now)

    def _decide(self, now: float, interval: float) -> Decision:
        queue, state = self._queue, self._state
        while self._restarts and self._restarts[-1] <= now:
            self._restarts.pop()
            state = _restarted(state, queue.replicas, now)
        workload = Workload(queue.replicas, queue.ready, startup=self._scenario.startup)
        decision = decide(
            self._rules, self._observe(now, interval), workload, state, now, self._trace.wall(now)
        )
        self._state = decision.state
        self.decisions += 1
        if now >= self.accuracy.due:
            self.accuracy.check(decision.state.learned.rhythm, now)
        return decision

    def _observe(self, now: float, interval: float) -> list[Observation]:
        source, waiting, arrivals = self._source, self._queue.waiting, None
        if self._counted:
            # The count starts anew after a gap, so that nothing is learned of the time within it.
            gaps = self._trace.gaps
            arrivals = Arrivals(self._queue.arrived, str(gaps and bisect_right(gaps, self._trace.index(now))))
        reading = Reading(waiting, waiting > source.activation, arrivals=arrivals)
        kind, title = source.trigger.metric_type, f"the {source.trigger.type} trigger"
        seen = [
            Observation(0, title, source.signal, reading, now, interval, kind, uncounted=source.uncounted)
        ]
        if self._signals:
            schedules = enumerate(zip(self._signals, self._schedules.read(now), strict=True), 1)
            seen += (Observation(key, "a cron trigger", *each, now, interval) for key, each in schedules)
        return seen


def _on_grid(earliest: float, interval: float) -> float:
    """The next poll. Like KEDA's, they fall halfway through each interval."""
    return (math.ceil(earliest / interval - 0.5 - 1e-9) + 0.5) * interval


def _restarted(state: State, replicas: int, now: float) -> State:
    learned = state.learned
    if learned.rhythm:
        learned = replace(learned, rhythm=forecast.decode(forecast.encode(learned.rhythm)))
    return replace(State.starting(replicas, now, has_past=True), learned=learned)
