"""What `drain` asks for, in replicas and in words."""

from collections.abc import Sequence

from scaler.api.policy import Drain
from scaler.decide.decision import Stage, Step
from scaler.decide.flow import throughput
from scaler.decide.flow.gauges import Gauges, backlog
from scaler.decide.flow.meter import Source
from scaler.decide.flow.report import per_second
from scaler.decide.flow.sizing import Load, Pods, size
from scaler.decide.flow.sources import Sources, fitted
from scaler.decide.inputs import Rules, Workload
from scaler.decide.needs import Sized

#: While a pod rate is on trial, the pods are given more than it says they can take.
_TRIAL_UTILIZATION = 1.25
#: With fewer pods than this, one less would be too large a step.
_TRIAL_PODS = 4


def obstacle(rules: Rules, sources: Sources, pod_rate: float | None, *, expired: bool) -> str | None:
    """Why the thresholds still apply."""
    if rules.spec.advanced.scaling_modifiers.formula:
        return "since a formula sets the count"
    if sources.lack:
        return f"since {sources.lack}"
    if expired:
        return "since arrivals have not been counted for two minutes"
    return None if pod_rate else "until the pods have been saturated long enough to show their rate"


def need(
    rules: Rules, drain: Drain, sources: Sequence[Source], gauges: Gauges, pods: Pods, workload: Workload
) -> tuple[Sized, int]:
    """Also returns the replicas that the arrivals alone need."""
    rate = gauges.arrivals.rate
    load = Load(rate, backlog(sources, gauges.finishing), sum([each.reading.taken for each in sources]))
    trial = rate >= _TRIAL_PODS * pods.rate and gauges.on_trial and not drain.rate_per_replica
    utilization = _TRIAL_UTILIZATION if trial else drain.target_utilization / 100
    replicas, lasting, expected = size(
        load, pods, workload, drain.within, utilization, rules.behavior, gauges.at
    )
    if gauges.arrivals.seconds:
        basis = f"{per_second(rate)} arriving"
    else:
        # Unknown is never zero.
        basis, replicas = "arrivals not yet measured", max(replicas, workload.replicas)
    if load.waiting >= 1:
        later = f" ({expected:,.0f} once new pods are ready)" if expected >= load.waiting + 1 else ""
        basis += f", and {load.waiting:,.0f} waiting{later} to clear in {drain.within:g} s"
    use = "on trial, in case they have become faster" if trial else f"at {drain.target_utilization}%"
    count, limit = fitted(replicas, sources)
    sized = Sized(count, f"{basis}, for pods that do {per_second(pods.rate)}, {use}{limit}")
    return sized, count if lasting == replicas else fitted(lasting, sources)[0]


def ceiling(gauges: Gauges) -> Step | None:
    if (found := gauges.throughput.ceiling) is None:
        return None
    before, after = found.before, found.after
    note = (
        "held, since the last pods added no throughput: "
        f"{per_second(after.throughput)} with {after.pods:.0f}, "
        f"and {per_second(before.throughput)} with {before.pods:.0f}"
    )
    until = found.until if gauges.at < found.until else None
    return Step(Stage.SATURATION, throughput.most(found, gauges.at), note, until)
