"""What one trigger asks for: its demand or its fallback, and how fast it may have it."""

from dataclasses import dataclass, field

from scaler.decide import spikes
from scaler.decide.demand import need
from scaler.decide.fallback import Failures, count_failures, fallback_need
from scaler.decide.inputs import Observation, Rules, Workload
from scaler.decide.pace import Pace
from scaler.decide.timing import HPA_INTERVAL, JITTER, keda_period
from scalers.contract import Signal


@dataclass(frozen=True, slots=True)
class Memory:
    """What is remembered of one trigger between decisions."""

    failures: Failures = field(default_factory=Failures)
    rise: spikes.Rise | None = None
    #: For a trigger on the HPA's pace: the time of the last reading that was acted on, and what it needed.
    paced_at: float = float("-inf")
    paced_need: int | None = None


@dataclass(frozen=True, slots=True)
class Need:
    #: None when unknown.
    replicas: int | None
    active: bool | None
    #: "500 messages in `orders` at 10 each"
    basis: str
    memory: Memory
    #: The scale-up policies don't apply.
    direct: bool = False
    #: Why a rise is not acted on yet.
    spike: str | None = None
    fallback: bool = False
    #: Between steps, what the newest reading would need.
    waiting: int | None = None

    @property
    def due(self) -> bool:
        """False between the HPA's steps, when the trigger may keep replicas but not move them."""
        return self.waiting is None

    @property
    def latest(self) -> int:
        return (self.replicas or 0) if self.waiting is None else self.waiting


def assess(observation: Observation, memory: Memory, rules: Rules, workload: Workload, now: float) -> Need:
    current, signal = workload.replicas, observation.signal
    failures = count_failures(memory.failures, observation, keda_period(rules, current))
    backlog = (signal is None or signal.backlog) and observation.metric_type == "AverageValue"
    paced = not backlog or rules.pace is Pace.KEDA
    direct = not paced and rules.behavior.scale_up is None

    reading = observation.reading(now)
    if reading is None or signal is None:
        memory = Memory(failures, paced_at=memory.paced_at)
        replicas = fallback_need(rules.spec.fallback, failures, current) if observation.failed else None
        if replicas is None:
            state = "cannot be read" if observation.failed else "has no recent reading"
            return Need(None, None, f"{observation.title} {state}", memory)
        basis = f"fallback, since {observation.title} keeps failing"
        return Need(replicas, not rules.asleep(replicas), basis, memory, direct, fallback=True)

    replicas = need(reading.value, signal.target, observation.metric_type, workload, rules)
    basis = _basis(reading.value, signal, observation, workload.ready)
    if reading.unmeasured:
        replicas, basis = max(replicas, current), f"no measure of {signal.unit}, since {reading.unmeasured}"
    if paced:
        if rules.asleep(current):
            # The first step after waking is a whole period away, so that it sees the effect of the first pod.
            return Need(replicas, reading.active, basis, Memory(paced_at=observation.at))
        if observation.at < memory.paced_at + HPA_INTERVAL - JITTER:
            # A newer reading can't add replicas before its step, but it can keep them.
            kept = current if memory.paced_need is None else max(memory.paced_need, min(replicas, current))
            memory = Memory(paced_at=memory.paced_at, paced_need=memory.paced_need)
            return Need(kept, reading.active, basis, memory, waiting=replicas)
        return Need(replicas, reading.active, basis, Memory(paced_at=observation.at, paced_need=replicas))

    rising = rules.lowest <= current < min(replicas, rules.spec.max_replica_count)
    if direct and rising and workload.ready and observation.interval <= spikes.MAX_INTERVAL:
        rise = spikes.follow(memory.rise, observation.at, reading.value)
        spike = spikes.hold(rise, capacity=signal.target * current)
        return Need(replicas, reading.active, basis, Memory(rise=rise), direct, spike=spike)
    return Need(replicas, reading.active, basis, Memory(), direct)


def _basis(value: float, signal: Signal, observation: Observation, ready: int) -> str:
    measured, target = f"{_figure(value)} {signal.unit}", _figure(signal.target)
    if observation.metric_type == "AverageValue":
        return f"{measured} at {target} each"
    return f"{measured} against a target of {target}, with {ready} ready pod{'' if ready == 1 else 's'}"


def _figure(value: float) -> str:
    return f"{value:,.3f}".rstrip("0").rstrip(".")
