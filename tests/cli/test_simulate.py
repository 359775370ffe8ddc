import importlib.util
import json
from pathlib import Path

import pytest

from tests.cli.commands import scaler

EXAMPLE = Path(__file__).parents[2] / "examples/time-cards.yaml"


@pytest.fixture
def simulate(tmp_path):
    rows = (f"2026-07-03 17:{minute:02},{600 if 2 <= minute < 6 else 0}\n" for minute in range(20))
    (tmp_path / "trace.csv").write_text("timestamp,arrivals\n" + "".join(rows))

    def simulate(*options, status=0):
        given = "--trace", tmp_path / "trace.csv", "--rate", 1, "--startup", "90s"
        return scaler("simulate", EXAMPLE, *given, *options, status=status)

    return simulate


def test_json_is_alone_on_standard_output(simulate):
    done = simulate("-o", "json")
    result = json.loads(done.stdout)
    assert list(result) == ["ours", "keda"]
    assert 80 < result["ours"]["p95_wait_seconds"] < result["keda"]["p95_wait_seconds"]
    # 2,400 messages are 40 minutes of work.
    assert all(side["pod_hours"] > 2 / 3 and side["messages"] == 2400 for side in result.values())
    assert "100%" in done.stderr


def test_the_table_has_both_sides(simulate):
    lines = simulate().stdout.splitlines()
    assert lines[0].startswith("Simulated: ScaledObject time-cards")
    for title in ("p50 wait", "p95 wait", "Longest wait", "Pod-hours", "Scale events", "Forecast error"):
        assert sum(line.startswith(title) for line in lines) == 1


@pytest.mark.parametrize(
    ("options", "messages"),
    [
        (("--since", "2026-07-03 17:05"), 600),
        (("--since", "2026-07-03T15:05Z"), 600),
        (("--since", "2026-07-03T17:05Z", "--time-zone", "UTC"), 600),
        (("--since", "2026-01-01", "--until", "2026-07-03 17:04"), 1200),
    ],
)
def test_times_without_an_offset_are_in_the_zone_of_the_policy(simulate, options, messages):
    assert json.loads(simulate("-o", "json", *options).stdout)["keda"]["messages"] == messages


@pytest.mark.parametrize(
    ("option", "value", "status", "message"),
    [
        ("--rate", "0", 2, "messages a second"),
        ("--rate", "nan", 2, "messages a second"),
        ("--startup", "soon", 2, "such as 90s"),
        ("--since", "Friday", 2, "is not a time"),
        ("--since", "2027-01-01", 2, "from 2026-07-03 17:00 to 2026-07-03 17:20"),
        ("--time-zone", "Europe/Berln", 2, "Europe/Berlin"),
        ("--plot", "plot.txt", 2, ".png"),
        ("--plot", "absent/plot.png", 1, "there is no folder"),
        ("--trace", "absent.csv", 1, "absent.csv: it cannot be read"),
    ],
)
def test_a_bad_option_is_refused_before_the_replay(simulate, option, value, status, message):
    done = simulate(option, value, status=status)
    assert message in done.stderr
    assert "Replaying" not in done.stderr


def test_it_draws_a_plot(simulate, tmp_path):
    simulate("--plot", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_it_says_what_to_install(simulate, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    done = simulate("--plot", tmp_path / "plot.png", status=1)
    assert "event-scaler[plot]" in done.stderr
    assert "Replaying" not in done.stderr
