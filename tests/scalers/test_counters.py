"""Which counts may be subtracted from which."""

import gc
from itertools import pairwise

import pytest

from scalers.contract import Scaler
from scalers.counters import Counters, with_arrivals
from tests.scalers.reading import rabbitmq


@pytest.mark.parametrize(
    ("totals", "rises"),
    [
        pytest.param([{"a": 5}, {"a": 5}, {"a": 9}], [0, 4], id="growth"),
        pytest.param([{"a": 5, "b": 5}, {"a": 1, "b": 50}, {"a": 2, "b": 51}], [None, 2], id="a hidden fall"),
        pytest.param([{"a": 5}, {"a": 6, "b": 900}, {"a": 7, "b": 901}], [None, 2], id="a part comes"),
        pytest.param([{"a": 5, "b": 1}, {"a": 9}, {"a": 10}], [None, 1], id="a part goes"),
        pytest.param([{"a": 5}, {"b": 900}], [None], id="a part is replaced"),
        pytest.param(
            [{"a": each} for each in (900, 500, 501, 300, 903, 904)],
            [None, 1, None, None, 1],
            id="a share is away and comes back",
        ),
        pytest.param(
            [{"a": each} for each in (90_000, 0, 900, 500, 903, 904)],
            [None, 900, None, None, 1],
            id="the same after a true reset",
        ),
    ],
)
def test_a_reset_begins_a_new_series(totals, rises):
    counters, trigger = Counters(), rabbitmq()
    seen = [counters.arrivals(trigger, "orders", each) for each in totals]
    assert [b.total - a.total if a.series == b.series else None for a, b in pairwise(seen)] == rises


def test_completions_that_fall_and_leap_back_are_resets_and_missing_ones_are_not():
    counters, trigger = Counters(), rabbitmq()
    completions = None, 900, 500, 501, None, 903, 904
    seen = [counters.arrivals(trigger, "orders", {"a": 1000}, each).series for each in completions]
    assert [a == b for a, b in pairwise(seen)] == [True, False, True, True, False, True]


def test_triggers_on_the_same_work_share_a_series_which_ends_with_the_last_of_them():
    counters, one, other = Counters(), rabbitmq(activationValue="1"), rabbitmq(activationValue="2")
    series = counters.arrivals(one, "orders", {"a": 1}).series
    assert counters.arrivals(other, "orders", {"a": 1}).series == series
    assert counters.arrivals(rabbitmq(), "mail", {"a": 1}).series != series
    del one, other
    gc.collect()
    assert counters.arrivals(rabbitmq(), "orders", {"a": 1}).series != series


def test_a_scaler_of_ones_own_may_have_a_parameter_named_counting():
    class Own(Scaler):
        counting: str

        def signal(self): ...

        def endpoint(self): ...

    assert Own.model_fields["counting"].is_required()
    assert "no count of arrivals" in with_arrivals(Own(counting="rows"))
