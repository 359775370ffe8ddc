"""The HPA's stabilization windows and rate policies."""

import math
from dataclasses import dataclass, replace

from scaler.api.behavior import Behavior, Direction, Policy
from scaler.decide.timing import JITTER

_Timed = tuple[tuple[float, int], ...]


def _policy(kind: str, value: int) -> Policy:
    return Policy.model_validate({"type": kind, "value": value, "periodSeconds": 15})


_UP_POLICIES = (_policy("Pods", 4), _policy("Percent", 100))
_DOWN_POLICIES = (_policy("Percent", 100),)
_DEFAULT = Direction()


@dataclass(frozen=True, slots=True)
class History:
    #: Past needs with their times, oldest first: those that no later one tops, and no later one undercuts.
    peaks: _Timed = ()
    troughs: _Timed = ()
    #: Our own changes to the count, as a time and a difference.
    changes: _Timed = ()

    @staticmethod
    def starting(replicas: int, now: float) -> "History":
        """Nothing is known of the past, so the current count is taken to have been needed until now."""
        return History(peaks=((now, replicas),), troughs=((now, replicas),))


def up_window(behavior: Behavior) -> int:
    return (behavior.scale_up or _DEFAULT).stabilization_window_seconds or 0


def down_window(behavior: Behavior) -> int:
    seconds = (behavior.scale_down or _DEFAULT).stabilization_window_seconds
    return 300 if seconds is None else seconds


def record_need(history: History, need: int, behavior: Behavior, now: float) -> History:
    down, up = now - down_window(behavior), now - up_window(behavior)
    return History(
        peaks=(*((at, past) for at, past in history.peaks if at > down and past > need), (now, need)),
        troughs=(*((at, past) for at, past in history.troughs if at > up and past < need), (now, need)),
        changes=history.changes,
    )


def record_change(history: History, difference: int, behavior: Behavior, at: float) -> History:
    policies = (*(behavior.scale_up or _DEFAULT).policies, *(behavior.scale_down or _DEFAULT).policies)
    longest = max(policy.period_seconds for policy in (*policies, *_UP_POLICIES))
    kept = (change for change in history.changes if change[0] > at - longest)
    return replace(history, changes=(*kept, (at, difference)))


def stabilize(history: History, current: int) -> int:
    """The count nearest to `current` that lies within what was needed throughout both windows."""
    return min(max(current, history.troughs[0][1]), history.peaks[0][1])


# The percentages are worked in floating point on purpose: 10% on top of 50 is 56 for the HPA too.


def up_limit(history: History, current: int, behavior: Behavior, now: float) -> int:
    rules = behavior.scale_up or _DEFAULT
    if rules.select_policy == "Disabled":
        return current
    limits = []
    for policy in rules.policies or _UP_POLICIES:
        start = _period_start(history, current, policy, now)
        percent = policy.type == "Percent"
        limits.append(math.ceil(start * (1 + policy.value / 100)) if percent else start + policy.value)
    return max(current, max(limits) if rules.select_policy == "Max" else min(limits))


def down_limit(history: History, current: int, behavior: Behavior, now: float) -> int:
    rules = behavior.scale_down or _DEFAULT
    if rules.select_policy == "Disabled":
        return current
    limits = []
    for policy in rules.policies or _DOWN_POLICIES:
        start = _period_start(history, current, policy, now)
        percent = policy.type == "Percent"
        limits.append(int(start * (1 - policy.value / 100)) if percent else start - policy.value)
    return min(current, min(limits) if rules.select_policy == "Max" else max(limits))


def _period_start(history: History, current: int, policy: Policy, now: float) -> int:
    cutoff = now - policy.period_seconds + JITTER
    return current - sum(difference for at, difference in history.changes if at > cutoff)
