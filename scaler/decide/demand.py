"""How many replicas one reading needs, by the HPA's formula."""

import math

from scaler.api.model import INT32_MAX
from scaler.api.trigger import MetricType
from scaler.decide.inputs import Rules, Workload


def need(value: float, target: float, metric_type: MetricType, workload: Workload, rules: Rules) -> int:
    current = workload.replicas
    # In thousandths, as the HPA counts, 2.1 over 0.3 is exactly 7.
    ratio = min(max(0, round(value * 1000, 6)) / (round(target * 1000, 6) or target * 1000), INT32_MAX)
    if metric_type == "AverageValue":
        if current >= rules.lowest and _tolerated(ratio / current, rules):
            return current
        # 41 messages at 10 each need 5.
        return math.ceil(ratio)
    if _tolerated(ratio, rules):
        return current
    # 3 ready pods with a value of 20 against a target of 5 need 12.
    wanted = math.ceil(ratio * workload.ready)
    # Pods that are still starting must not turn a value above its target into a scale-in.
    return max(wanted, current) if ratio > 1 else wanted


def _tolerated(ratio: float, rules: Rules) -> bool:
    up, down = rules.behavior.up, rules.behavior.down
    return 1 - down.tolerance <= ratio <= 1 + up.tolerance
