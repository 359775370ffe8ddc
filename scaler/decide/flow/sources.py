"""Chooses the triggers whose messages make up an object's flow, and says what becomes of the others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scaler.decide import stalls
from scaler.decide.flow.meter import Source
from scaler.decide.inputs import Observation, Rules, Workload
from scaler.decide.needs import Memory

_NO_BACKLOG = "no trigger measures a backlog"


class Sources(NamedTuple):
    #: Those that can be read now.
    readable: Sequence[Source]
    #: Whether that is all of them, each with its counter if it has one.
    complete: bool
    #: Whether arrivals are counted, and not estimated.
    counted: bool
    #: Why there are none at all.
    lack: str | None = None
    #: What is done for want of a counter.
    note: str | None = None


def choose(
    rules: Rules,
    observations: Sequence[Observation],
    memories: Mapping[int, Memory],
    workload: Workload,
    now: float,
) -> Sources:
    # A trigger that could not be set up may be a queue.
    queues = [
        each
        for each in observations
        if not each.resource and (each.signal is None or (each.signal.backlog and not each.signal.exact))
    ]
    if not queues:
        return Sources((), False, False, _NO_BACKLOG, f"No arrivals are known, since {_NO_BACKLOG}")
    chosen, note = [each for each in queues if not each.uncounted], None
    counted = bool(chosen)
    if len(chosen) < len(queues):
        first = next(each for each in queues if each.uncounted)
        lack = f"{first.title} has no counter ({first.uncounted})"
        if counted:
            note = f"Only the other triggers' arrivals are known: {lack}, and follows its threshold"
        elif rules.drain and rules.drain.rate_per_replica:
            chosen = queues
            note = (
                f"Arrivals are estimated from the backlog's growth and ratePerReplica, since {lack}. "
                "That works only while messages wait, so nothing can be forecast"
            )
        else:
            remedy = (
                ". With drain.ratePerReplica, they would be estimated from the backlog" if rules.drain else ""
            )
            note = f"Arrivals can be neither measured nor forecast, since {lack}{remedy}"
            return Sources((), False, False, lack, note)

    readable, complete = [], True
    for each in chosen:
        reading = each.reading(now)
        if reading is None or each.signal is None or reading.unmeasured:
            complete = False
            continue
        if reading.parts and (memory := memories.get(each.key)):
            stalled = stalls.follow(memory.stalled, reading, each.at, served=workload.ready > 0)
            reading = stalls.discount(reading, each.signal, stalled, each.at)
        complete = complete and (reading.arrivals is not None) == counted
        readable.append(Source(each, reading))
    return Sources(readable, complete, counted, None, note)
