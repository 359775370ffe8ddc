"""Writes a count to a workload, tells of it, and holds off after a failure or a fight."""

import asyncio
from collections.abc import Callable

from scaler.backoff import Retry
from scaler.control.objects.overwrites import Overwrites
from scaler.decide.decision import Decision, State
from scaler.decide.inputs import Rules
from scaler.kube.client import FIELD_MANAGER
from scaler.kube.errors import ConflictError, KubeError, OutdatedError
from scaler.kube.events import Event
from scaler.kube.gate import Confirm
from scaler.targets.protocol import Observed, Target

#: Conflicts in a row that are decided again at once. More than that, and the workload is given a rest.
_EAGER_CONFLICTS = 5
#: Seconds between writes once another client is fighting us for the count.
_TRUCE = 1


class Writer:
    def __init__(self, record: Callable[[Event], None]) -> None:
        self.retry = Retry[str]()
        self._record, self._clock = record, asyncio.get_running_loop().time
        self._overwrites = Overwrites()
        self._conflicts = 0

    def agreed(self) -> None:
        """The workload has the count that is wanted."""
        self.retry.failure, self._conflicts = None, 0

    def check_overwrite(self, before: State, seen: Observed, now: float) -> None:
        overwritten = before.seen == before.asked != seen.replicas and seen.manager != FIELD_MANAGER
        if overwritten and (event := self._overwrites.record(seen.manager, now)):
            self._record(event)

    async def write(
        self, rules: Rules, target: Target, seen: Observed, decision: Decision, confirm: Confirm
    ) -> bool:
        """True if there is something new to decide on."""
        old, new = seen.replicas, decision.replicas
        change = f"{rules.spec.scale_target_ref} from {old} to {new}"
        done, failed = _reasons(rules, old, new)
        try:
            await target.apply(new, seen, confirm)
        except OutdatedError:
            return True
        except ConflictError:
            self._conflicts += 1
            if self._conflicts > _EAGER_CONFLICTS:
                self.retry.postpone(self._clock())
            return True
        except KubeError as error:
            failure = f"cannot scale {change}: {error}"
            if self.retry.failed(failure, self._clock()):
                self._record(Event(failed, failure, warning=True))
            return False
        self.retry.reset()
        self._conflicts = 0
        if self._overwrites.recurring(self._clock()):
            self.retry.not_before = self._clock() + _TRUCE
        self._record(Event(done, f"Scaled {change}. {decision.sentence}"))
        return True


def _reasons(rules: Rules, old: int, new: int) -> tuple[str, str]:
    """The Event reasons for a write that works and one that fails: KEDA's, or between its steps the HPA's."""
    if rules.asleep(old) == rules.asleep(new):
        return "SuccessfulRescale", "FailedRescale"
    if rules.asleep(old):
        return "KEDAScaleTargetActivated", "KEDAScaleTargetActivationFailed"
    return "KEDAScaleTargetDeactivated", "KEDAScaleTargetDeactivationFailed"
