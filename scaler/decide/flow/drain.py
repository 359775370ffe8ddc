"""What `drain` asks for, in replicas and in words."""

import math
from collections.abc import Sequence

from scaler.api.policy import Drain
from scaler.decide.decision import Stage, Step
from scaler.decide.demand import shares
from scaler.decide.flow.findings import Findings
from scaler.decide.flow.gauges import Gauges, backlog
from scaler.decide.flow.meter import Source
from scaler.decide.flow.report import per_second
from scaler.decide.flow.sizing import Load, Pods, size
from scaler.decide.flow.sources import Sources, fitted
from scaler.decide.inputs import Rules, Workload
from scaler.decide.needs import Sized

#: Until the rate is known, each step of a scale-in gives a pod this much more than it has kept up with.
_STEP = 1.4


def obstacle(rules: Rules, sources: Sources, *, expired: bool) -> str | None:
    """Why the thresholds still apply."""
    if rules.spec.advanced.scaling_modifiers.formula:
        return "since a formula sets the count"
    if sources.lack:
        return f"since {sources.lack}"
    return "since arrivals have not been counted for two minutes" if expired else None


def on_trial(drain: Drain, gauges: Gauges) -> bool:
    found = gauges.findings
    return gauges.at >= found.trials.at and found.arrivals.rate > 0 and not drain.rate_per_replica


def need(
    rules: Rules, drain: Drain, sources: Sequence[Source], gauges: Gauges, pods: Pods, workload: Workload
) -> tuple[Sized, int]:
    """Also returns the replicas that the arrivals alone need."""
    found = gauges.findings
    rate = found.arrivals.rate
    load = Load(rate, backlog(sources, found), sum([each.reading.taken for each in sources]))
    utilization, trial = drain.target_utilization / 100, on_trial(drain, gauges)
    if trial:
        utilization = rate / pods.rate / max(1, int(rate / pods.rate / found.trials.overload))
    replicas, lasting, expected = size(
        load, pods, workload, drain.within, utilization, rules.behavior, gauges.at
    )
    if found.arrivals.seconds:
        basis = f"{per_second(rate)} arriving"
    else:
        # Unknown is never zero.
        basis, replicas = "arrivals not yet measured", max(replicas, workload.replicas)
    if load.waiting >= 1:
        later = f" ({expected:,.0f} once new pods are ready)" if expected >= load.waiting + 1 else ""
        basis += f", and {load.waiting:,.0f} waiting{later} to clear in {drain.within:g} s"
    use = "on trial, in case they have become faster" if trial else f"at {drain.target_utilization}%"
    count, limit = fitted(replicas, sources)
    sized = Sized(count, f"{basis}, for pods that do {per_second(pods.rate)}, {use}{limit}", windowed=False)
    return sized, count if lasting == replicas else fitted(lasting, sources)[0]


def uncommitted(sources: Sequence[Source], found: Findings) -> Sized | None:
    """The threshold's count, less work that is done and not committed. That would keep pods idle for ever."""
    if not (found.proven and found.arrivals.rate and all(source.unreported for source in sources)):
        return None
    waiting = backlog(sources, found)
    targets = [each.observation.signal.target for each in sources if each.observation.signal]
    if not targets:
        return None
    count, limit = fitted(math.ceil(shares(waiting, min(targets))), sources)
    return Sized(
        count, f"{waiting:,.0f} waiting since before the last commit, at {min(targets):g} each{limit}"
    )


def descent(found: Findings, current: int) -> Step | None:
    """A threshold would remove all pods once they keep up, and bring too many back to learn from."""
    if not (found.proven and found.arrivals.rate > found.proven):
        return None
    replicas = math.ceil(found.arrivals.rate / (_STEP * found.proven))
    spell = found.spell
    if spell.seconds and not found.saturated and found.proven * spell.pods >= 0.9 * found.arrivals.rate:
        # 2 become 1, and 3 become 2, although that is a larger step.
        replicas = min(replicas, round(spell.pods) - 1)
    return Step(
        Stage.PACE, min(max(1, replicas), current), "going down in steps, until the pods show their rate"
    )


def ceiling(gauges: Gauges) -> Step | None:
    if (found := gauges.findings.throughput.ceiling) is None:
        return None
    before, after = found.before, found.after
    note = (
        "held, since the last pods added no throughput: "
        f"{per_second(after.throughput)} with {after.pods:.0f}, "
        f"and {per_second(before.throughput)} with {before.pods:.0f}"
    )
    until = found.until if gauges.at < found.until else None
    return Step(Stage.SATURATION, found.most(gauges.at), note, until)
