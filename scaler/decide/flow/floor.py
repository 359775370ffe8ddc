"""Teaches the forecaster, and turns what it foresees into the fewest replicas to have."""

from dataclasses import replace
from typing import NamedTuple

from scaler.api.policy import Forecast
from scaler.decide import forecast
from scaler.decide.flow.learned import Learned
from scaler.decide.flow.report import Arrived
from scaler.decide.flow.sizing import for_arrivals

#: Seconds on top of a start-up time: for the wait until the next decision, and for pods that are a bit slow.
_MARGIN = 15


class Foreseen(NamedTuple):
    #: Messages a second, at the most, within `lead` seconds.
    rate: float
    lead: float
    replicas: int


def teach(learned: Learned, settings: Forecast, arrived: Arrived | None) -> Learned:
    rhythm = learned.rhythm
    if rhythm is None:
        rhythm = forecast.History(settings.time_zone)
    elif rhythm.zone != settings.time_zone:
        rhythm = replace(rhythm, zone=settings.time_zone)
    if arrived:
        rhythm = forecast.learn(rhythm, *arrived)
    return learned if rhythm is learned.rhythm else Learned(learned.pod_rate, learned.startup, rhythm)


def foresee(
    rhythm: forecast.History, pod_rate: float | None, utilization: float, startup: float, wall: float
) -> Foreseen | None:
    """None unless a forecast that has earned trust expects something."""
    lead = startup + _MARGIN
    outlook = forecast.anticipate(rhythm, wall, lead)
    if outlook is None:
        return None
    # A trickle that would hardly bring one message is left to wake the workload itself.
    if outlook.peak * max(60, lead) < 1:
        return Foreseen(outlook.peak, lead, 0)
    return Foreseen(outlook.peak, lead, for_arrivals(outlook.peak, pod_rate, utilization) if pod_rate else 1)
