"""One step of all that a policy's `drain` and `forecast` add to a decision."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scaler.decide.decision import Stage, State, Step, Trail
from scaler.decide.flow import drain, floor, lulls
from scaler.decide.flow.gauges import Gauges, update
from scaler.decide.flow.learned import Learned
from scaler.decide.flow.lulls import Lulls
from scaler.decide.flow.report import Arrived, Flow
from scaler.decide.flow.sizing import Pods
from scaler.decide.flow.sources import choose
from scaler.decide.inputs import Observation, Rules, Workload
from scaler.decide.needs import Memory, Need, Sized
from scaler.decide.pace import Pace

#: Seconds that a pod is taken to need until one has been timed.
_STARTUP = 30
#: Messages a second from which arrivals are activity. A stray one that a pod takes at once is none.
_TRICKLE = 1 / 60
_THRESHOLDS = "By the triggers' thresholds"
_LEARNING = f"{_THRESHOLDS}, until the pods have been saturated long enough to show their rate"
_THROUGHPUT = "By throughput"
_LULL = "held for the need of the last few minutes"
_NO_LULLS = Lulls()


class Advice(NamedTuple):
    flow: Flow
    gauges: Gauges
    learned: Learned
    lulls: Lulls
    #: By the observation's key, for each trigger in the flow: what takes the place of its threshold.
    sized: Mapping[int, Sized | None]
    #: Whether messages keep coming to a workload that is awake.
    busy: bool
    floor: Step | None
    #: What keeps replicas that are there.
    hold: Step | None
    ceiling: Step | None


def advise(
    rules: Rules,
    observations: Sequence[Observation],
    workload: Workload,
    state: State,
    now: float,
    wall: float | None,
) -> Advice:
    current = workload.replicas
    given = rules.drain.rate_per_replica if rules.drain else None
    sources = choose(rules, observations, state.triggers, workload, now)
    readable, before = sources.readable, state.gauges or Gauges.starting(workload, state.learned, now)
    gauges, learned, interval = update(
        before, state.learned, readable if sources.complete else (), workload, given, now
    )
    pod_rate, startup = given or learned.pod_rate, _STARTUP if learned.startup is None else learned.startup
    found = gauges.findings
    pods = Pods(pod_rate or 0, startup, gauges.starts.batches, not (found.throughput.ceiling or found.idling))
    expired = found.expired(max([each.interval for each in observations], default=0), now)
    rate = found.arrivals.rate if found.arrivals.seconds and not expired else None

    arrived = foreseen = None
    if rules.forecast and wall is not None:
        if interval and interval.arrived is not None:
            end = wall - now + max([source.observation.at for source in readable])
            arrived = Arrived(end - interval.seconds, end, interval.arrived)
        learned = floor.teach(learned, rules.forecast, arrived)
        foreseen = floor.foresee(rules, learned, readable, pods, wall)
    applying = rules.forecast is not None and rules.forecast.mode == "Apply"
    least = foreseen.floor if applying and foreseen and foreseen.floor.replicas else None

    sizing, sized, kept, hold = _THRESHOLDS, None, _NO_LULLS, None
    if rules.drain and (obstacle := drain.obstacle(rules, sources, expired=expired)):
        sizing = f"{_THRESHOLDS}, {obstacle}"
    elif rules.drain and not pod_rate:
        sizing, sized, hold = _LEARNING, drain.uncommitted(readable, found), drain.descent(found, current)
    elif rules.drain:
        sizing = _THROUGHPUT
        sized, lasting = drain.need(rules, rules.drain, readable, gauges, pods, workload)
        if rules.behavior.down.stabilization_window_seconds is None and not drain.on_trial(
            rules.drain, gauges
        ):
            # Time without a measure is not quiet time.
            lasting = lasting if sources.complete and rate is not None else current
            total = lasting if found.throughput.ceiling else sized.replicas
            kept = lulls.follow(state.lulls, lasting, total, current, startup, now)
            hold = Step(Stage.WINDOW, min(kept.peaks[0].replicas, current), _LULL, kept.peaks[0].until)

    draining = rules.drain is not None and not rules.spec.advanced.scaling_modifiers.formula
    ceiling = drain.ceiling(gauges) if draining else None
    flow = Flow(
        sizing=sizing,
        source=sources.note,
        arrival_rate=rate,
        pod_rate=pod_rate,
        pod_rate_given=bool(given),
        startup=learned.startup,
        saturated=found.saturated,
        ceiling=ceiling.replicas if ceiling else None,
        arrived=arrived,
        forecast_rate=foreseen.rate if foreseen else None,
        forecast_replicas=foreseen.floor.replicas if foreseen else None,
        forecast_applied=least is not None,
        forecast_note=floor.NO_POD_RATE if applying and sources.counted and not pod_rate else None,
        counted=sources.counted,
        sized=sizing is _THROUGHPUT,
    )
    busy = (
        draining
        and found.arriving
        and ((rate or 0) >= _TRICKLE or found.arrivals.run is not None)
        and not rules.asleep(current)
    )
    return Advice(flow, gauges, learned, kept, dict.fromkeys(sources.keys, sized), busy, least, hold, ceiling)


def heed(
    trail: Trail,
    rules: Rules,
    advice: Advice,
    observations: Sequence[Observation],
    needs: tuple[Need, ...],
) -> tuple[Need, ...]:
    """Applies the floors and the ceiling to the demand. Returns the needs, the forecast's among them."""
    least, ceiling, own = advice.floor, advice.ceiling, needs
    if least:
        trail.at_least(least.replicas, least.stage, least.note)
        direct = rules.behavior.scale_up is None and rules.pace is Pace.FAST
        needs = (*needs, Need(least.replicas, False, least.note, Memory(), direct, windowed=False))
    if hold := advice.hold:
        trail.at_least(hold.replicas, hold.stage, hold.note, hold.until)
    if ceiling:
        pairs = zip(own, observations, strict=True)
        others = [need.replicas or 0 for need, seen in pairs if need.fallback or seen.key not in advice.sized]
        trail.at_most(max([ceiling.replicas, *others]), ceiling.stage, ceiling.note, ceiling.until)
    return needs
