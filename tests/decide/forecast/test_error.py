"""The forecast an hour ahead. `make bench ARGS=forecast` has the public traces."""

import math
import random

import pytest

from sandbox.bench.forecast import errors, replay
from scaler.decide.forecast import anticipate, predict, record
from tests.decide.forecast.rhythms import DAY, local

START = int(local(0))


def waves(days, slot, scale=1.0, growth=0.0):
    """A daily wave with 5% of noise, of which a perfect forecast would miss 4%."""
    chance = random.Random(3)
    for at in range(START, START + days * DAY, slot):
        day = (at - START) / DAY
        yield (
            at,
            scale * slot * (1.2 + math.sin(2 * math.pi * day)) * (1 + growth) ** day * chance.gauss(1, 0.05),
        )


@pytest.mark.parametrize(("slot", "scale", "growth"), [(300, 1e-3, 0), (900, 1, 0.05), (3600, 1e6, -0.05)])
def test_a_daily_wave_is_foreseen_at_any_scale_and_slot_length_through_gaps_and_trends(slot, scale, growth):
    rows = [row for row in waves(7, slot, scale, growth) if (row[0] - START) // 3600 % 41 > 2]
    found = errors(rows, warm_up=5 * DAY)
    assert found.ours < 7 < 12 < found.last_value


def test_the_record_says_whether_the_forecast_beats_the_same_as_now():
    records = [record(history) for history in replay(list(waves(5, 3600)))]
    assert (records[47].learning, records[47].trusted) == (True, False)
    assert (records[-1].learning, records[-1].trusted) == (False, True)
    assert records[-1].error < records[-1].naive_error
    *_, steady = replay([(at, 3600) for at in range(START, START + 4 * DAY, 3600)])
    assert (record(steady).learning, record(steady).trusted) == (False, False)


def test_no_forecast_sees_the_future():
    """Two traces part at one moment. Until then, all that is said of the time after it is the same."""
    rows, parting = list(waves(4, 1800))[:160], 156
    other = rows[:parting] + [(at, 10 * arrivals) for at, arrivals in rows[parting:]]

    def said(trace):
        return [
            (
                predict(each, each.until + 1800, each.until + 3600),
                anticipate(each, each.until, 3600),
                record(each),
            )
            for each in list(replay(trace))[parting - 4 :]
        ]

    first, second = said(rows), said(other)
    assert first[:4] == second[:4]
    assert first[4] != second[4]


def test_the_benchmark_gives_no_forecast_the_slot_that_it_is_judged_on():
    chance = random.Random(4)
    rows = [(at, chance.uniform(0, 200)) for at in range(START, START + 3 * DAY, 1800)]
    # Always saying 100 misses half, and nothing honest does better.
    assert errors(rows, warm_up=DAY).ours > 45
