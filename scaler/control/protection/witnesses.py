"""The signs of a busy pod that have to be asked for: its probe, and the messages that it holds."""

import math
import time
from collections.abc import Sequence
from ipaddress import ip_address

from scaler.api.policy import Protection
from scaler.api.trigger import Trigger
from scaler.control.protection.probes import probe
from scaler.credentials import resolver
from scaler.kube.interest import Listener, PendingError
from scaler.targets.pods import Pod
from scalers.contract import ScalerError
from scalers.tracing import Holdings, Traceable

#: Seconds for which an answer is good enough to go on waiting, and to remove a pod.
PATIENCE, _FRESH = 3, 0.25

NO_TRACE = "protection.unacknowledged needs a rabbitmq trigger with an http:// or https:// host"


class Witnesses:
    def __init__(self, sources: resolver.Sources, wake: Listener) -> None:
        # Its own, since the object's triggers are not resolved while it is paused.
        self._resolver = resolver.Resolver(sources, wake)
        self._answers: dict[str, tuple[float, str | None]] = {}
        self._holdings: tuple[float, list[Holdings] | str] = -math.inf, []

    def release(self) -> None:
        self._resolver.release()
        self._answers, self._holdings = {}, (-math.inf, [])

    async def ask(
        self,
        settings: Protection,
        pods: Sequence[Pod],
        triggers: Sequence[Trigger],
        template: resolver.Pod,
        *,
        final: bool,
    ) -> dict[str, str]:
        """By uid, why each pod is busy. A `final` answer is one that pods will be removed on."""
        causes = {}
        if settings.probe:
            asked = [pod for pod in pods if pod.alive and not pod.gone and pod.labelled_at is None]
            known = {pod.subject.uid: self._answers.get(pod.subject.uid, (-math.inf, None)) for pod in asked}
            stale = [pod for pod in asked if _is_stale(*known[pod.subject.uid], final=final)]
            self._answers = known | (await probe(settings.probe, stale) if stale else {})
            causes = {uid: cause for uid, (_, cause) in self._answers.items() if cause}
        if settings.unacknowledged:
            if _is_stale(self._holdings[0], None, final=final):
                found = await self._trace(triggers, template)
                self._holdings = time.monotonic(), found
            causes = _attribute(self._holdings[1], pods) | causes
        return causes

    async def _trace(self, triggers: Sequence[Trigger], template: resolver.Pod) -> list[Holdings] | str:
        """Text says why it can't be known who holds what."""
        holdings = []
        for outcome in self._resolver.resolve(
            [each for each in triggers if each.type == "rabbitmq"], template
        ):
            if outcome is None:
                raise PendingError
            try:
                if isinstance(outcome, ScalerError):
                    raise outcome.with_traceback(None)
                if isinstance(endpoint := outcome.endpoint(), Traceable):
                    holdings.append(await endpoint.holdings(outcome))
            except ScalerError as error:
                return f"its messages cannot be looked up: {error}"
        return holdings or NO_TRACE


def _is_stale(at: float, cause: str | None, *, final: bool) -> bool:
    return time.monotonic() - at >= (_FRESH if final and not cause else PATIENCE)


def _attribute(holdings: list[Holdings] | str, pods: Sequence[Pod]) -> dict[str, str]:
    everyone = [pod.subject.uid for pod in pods]
    if isinstance(holdings, str):
        return dict.fromkeys(everyone, holdings)
    addresses = {pod.subject.uid: {ip_address(each) for each in pod.addresses} for pod in pods}
    ours = {address for each in addresses.values() for address in each}
    causes: dict[str, str] = {}
    for each in holdings:
        if sum(count for address, count in each.by_address.items() if address in ours) < each.total:
            return dict.fromkeys(everyone, "unacknowledged messages cannot be traced to a pod")
        holders = (uid for uid, own in addresses.items() if own & each.by_address.keys())
        causes |= dict.fromkeys(holders, "it holds unacknowledged messages")
    return causes
