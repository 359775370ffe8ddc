"""One step of all that a policy's `drain` and `forecast` add to a decision."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scaler.api.policy import UTILIZATION, Drain
from scaler.decide.decision import Stage, State, Step
from scaler.decide.demand import fit
from scaler.decide.flow import floor, throughput
from scaler.decide.flow.gauges import Gauges, backlog, update
from scaler.decide.flow.learned import Learned
from scaler.decide.flow.meter import Source
from scaler.decide.flow.report import Arrived, Flow
from scaler.decide.flow.sizing import Load, Pods, size
from scaler.decide.flow.sources import Sources, choose
from scaler.decide.inputs import Observation, Rules, Workload
from scaler.decide.needs import Sized

#: Seconds that a pod is taken to need until one has been timed.
_STARTUP = 30
#: While a pod rate is on trial, the pods are given more than it says they can take.
_TRIAL_UTILIZATION = 1.25
#: Fewer pods than this are not worth a trial, and one less would be too large a step.
_TRIAL_PODS = 3
_THRESHOLDS = "By the triggers' thresholds"


class Advice(NamedTuple):
    flow: Flow
    gauges: Gauges
    learned: Learned
    #: By the observation's key, what takes the place of a trigger's threshold.
    sized: Mapping[int, Sized]
    #: The keys of the triggers in the flow.
    keys: Sequence[int]
    #: Whether messages have just come to a workload that is awake.
    busy: bool
    floor: Step | None
    ceiling: Step | None


def advise(
    rules: Rules,
    observations: Sequence[Observation],
    workload: Workload,
    state: State,
    now: float,
    wall: float | None,
) -> Advice:
    drain, settings = rules.drain, rules.forecast
    given = drain.rate_per_replica if drain else None
    sources = choose(rules, observations, state.triggers, workload, now)
    readable = sources.readable
    before = state.gauges or Gauges.starting(workload, state.learned, now)
    gauges, learned, interval = update(
        before, state.learned, readable if sources.complete else (), workload, given, now
    )
    pod_rate = given or learned.pod_rate
    startup = _STARTUP if learned.startup is None else learned.startup
    expired = gauges.expired(max([each.interval for each in observations], default=0))
    rate = gauges.arrivals.rate if gauges.arrivals.seconds and not expired else None

    arrived = foreseen = least = note = None
    if settings and wall is not None:
        if interval and interval.arrived is not None:
            end = wall - now + max([source.observation.at for source in readable])
            arrived = Arrived(end - interval.seconds, end, interval.arrived)
        learned = floor.teach(learned, settings, arrived)
        if learned.rhythm and sources.counted:
            utilization = (drain.target_utilization if drain else UTILIZATION) / 100
            foreseen = floor.foresee(learned.rhythm, pod_rate, utilization, startup, wall)
        if settings.mode == "Apply" and sources.counted and not pod_rate:
            note = (
                "Until a pod's rate is known, from saturated pods or ratePerReplica, it can only wake one pod"
            )
        if settings.mode == "Apply" and foreseen and foreseen.replicas:
            words = f"raised for the {_rate(foreseen.rate)} forecast within {foreseen.lead:.0f} s"
            least = Step(Stage.FORECAST, _fitted(foreseen.replicas, readable)[0], words)

    sized: Mapping[int, Sized] = {}
    keys = [source.observation.key for source in readable]
    if not drain:
        sizing = _THRESHOLDS
    elif obstacle := _obstacle(rules, sources, pod_rate, expired=expired):
        sizing = f"{_THRESHOLDS}, {obstacle}"
    else:
        sizing = "By throughput"
        pods = Pods(pod_rate or 0, startup, gauges.starts.batches, not gauges.throughput.ceiling)
        sized = dict.fromkeys(keys, _sized(rules, drain, readable, gauges, rate, pods, workload))

    ceiling = _ceiling(gauges) if drain and not rules.spec.advanced.scaling_modifiers.formula else None
    flow = Flow(
        sizing,
        sources.note,
        rate,
        pod_rate,
        bool(given),
        learned.startup,
        gauges.saturated,
        ceiling.replicas if ceiling else None,
        arrived,
        foreseen.rate if foreseen else None,
        foreseen.replicas if foreseen else None,
        least is not None,
        note,
        sources.counted,
        bool(sized),
    )
    busy = bool(sized) and gauges.arriving and not rules.asleep(workload.replicas)
    return Advice(flow, gauges, learned, sized, keys, busy, least, ceiling)


def _obstacle(rules: Rules, sources: Sources, pod_rate: float | None, *, expired: bool) -> str | None:
    if rules.spec.advanced.scaling_modifiers.formula:
        return "since a formula sets the count"
    if sources.lack:
        return f"since {sources.lack}"
    if expired:
        return "since arrivals have not been counted for two minutes"
    return None if pod_rate else "until the pods have been saturated long enough to show their rate"


def _sized(
    rules: Rules,
    drain: Drain,
    sources: Sequence[Source],
    gauges: Gauges,
    rate: float | None,
    pods: Pods,
    workload: Workload,
) -> Sized:
    load = Load(rate or 0, backlog(sources, gauges.finishing), sum([each.reading.taken for each in sources]))
    trial = gauges.on_trial and not drain.rate_per_replica and load.arrivals >= _TRIAL_PODS * pods.rate
    utilization = _TRIAL_UTILIZATION if trial else drain.target_utilization / 100
    replicas, lasting, expected = size(
        load, pods, workload, drain.within, utilization, rules.behavior, gauges.at
    )
    if rate is None:
        # Unknown is never zero.
        replicas, lasting = max(replicas, workload.replicas), workload.replicas
    replicas, limit = _fitted(replicas, sources)

    basis = "arrivals not yet measured" if rate is None else f"{_rate(rate)} arriving"
    if load.waiting >= 1:
        basis += f" and {load.waiting:,.0f} waiting"
    if expected >= load.waiting + 1 and replicas > lasting:
        basis += f", {expected:,.0f} once new pods are ready"
    if replicas > lasting:
        basis += f", to clear in {drain.within:g} s"
    use = (
        "more, to see whether the pods have become faster" if trial else f"{drain.target_utilization}% of it"
    )
    basis += f"; a pod does {_rate(pods.rate)}, and is given {use}{limit}"
    return Sized(replicas, _fitted(lasting, sources)[0], basis)


def _fitted(replicas: int, sources: Sequence[Source]) -> tuple[int, str]:
    """The nearest count that any of the sources can give work to."""
    return max([fit(replicas, source.reading) for source in sources], default=(replicas, ""))


def _ceiling(gauges: Gauges) -> Step | None:
    if (ceiling := gauges.throughput.ceiling) is None:
        return None
    before, after = ceiling.before, ceiling.after
    note = (
        f"held, since the last pods added no throughput: {after.pods:.0f} finish {_rate(after.throughput)}, "
        f"and {before.pods:.0f} finished {_rate(before.throughput)}"
    )
    until = ceiling.until if gauges.at < ceiling.until else None
    return Step(Stage.SATURATION, throughput.most(ceiling, gauges.at), note, until)


def _rate(rate: float) -> str:
    return f"{rate:,.0f}/s" if rate >= 100 else f"{rate:.3g}/s" if rate >= 0.001 else "0/s"
