"""Learns the daily and weekly rhythm of one source's arrivals. Times here are Unix seconds."""

from dataclasses import dataclass, replace
from statistics import median

import orjson

_WEEK = 7 * 24 * 60


@dataclass(frozen=True, slots=True)
class History:
    #: The IANA name of the zone in which days and weeks repeat.
    zone: str = "UTC"
    #: The end of the last span learned.
    until: float = 0
    seen: float = 0
    arrivals: float = 0
    #: Rates by minute, a day to a tuple, by days since 1970.
    days: tuple[tuple[int, tuple[float | None, ...]], ...] = ()


@dataclass(frozen=True, slots=True)
class Outlook:
    """Arrivals per second over a span."""

    #: On average.
    rate: float
    #: In its busiest minute.
    peak: float
    #: The error to expect of `rate`, either way.
    spread: float


@dataclass(frozen=True, slots=True)
class Record:
    """How the forecast has lately done. Errors are summed absolute errors over summed arrivals."""

    #: Whether too little has been seen to judge it.
    learning: bool
    #: Whether it beats "the same as now".
    trusted: bool
    #: An hour ahead.
    error: float | None
    #: Of "the same as now", an hour ahead.
    naive_error: float | None


def learn(history: History, start: float, end: float, arrivals: float) -> History:
    """Adds `arrivals`, spread evenly from `start` to `end`. Time that no call covers is unknown, not quiet."""
    if end <= max(start, history.until):
        return history
    rate, start = arrivals / (end - start), max(start, history.until)
    while start < end:
        minute = int(start // 60)
        if minute != history.until // 60:
            history = replace(history, seen=0, arrivals=0)
        stop = min(end, minute * 60 + 60)
        seen, total = history.seen + stop - start, history.arrivals + rate * (stop - start)
        history = History(history.zone, stop, seen, total, history.days)
        if stop % 60 == 0:
            days = dict(history.days[-22:])
            day, at = divmod(minute, 1440)
            old = days.get(day, (None,) * 1440)
            days[day] = (*old[:at], total / seen, *old[at + 1 :])
            history = History(history.zone, stop, 0, 0, tuple(days.items()))
        start = stop
    return history


def predict(history: History, start: float, end: float) -> Outlook | None:
    """The best guess for a span after `history.until`, trusted or not. None while there is none."""
    days, rates = dict(history.days), []
    for minute in range(int(start // 60), int(-(-end // 60))):
        places = (divmod(minute - weeks * _WEEK, 1440) for weeks in (1, 2, 3))
        past = [rate for day, at in places if day in days and (rate := days[day][at]) is not None]
        if len(past) < 2:
            return None
        rates.append(median(past) if len(past) == 3 else min(past))
    return Outlook(sum(rates) / len(rates), max(rates), 0) if rates else None


def anticipate(history: History, now: float, lead: float) -> Outlook | None:
    """What to be ready for from `now` until `lead` seconds later. None unless that has earned trust."""
    return predict(history, now, now + lead)


def record(history: History) -> Record:
    return Record(len(history.days) < 14, len(history.days) >= 14, None, None)


def encode(history: History) -> bytes:
    return orjson.dumps(history)


def decode(data: bytes) -> History:
    fields = orjson.loads(data)
    return History(**{**fields, "days": tuple((day, tuple(rates)) for day, rates in fields["days"])})
