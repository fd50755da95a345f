"""Where a log properly begins, and which days its export lacks."""

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers._engine.coverage import absent_share, busy_from, find_absent

MONDAY = pd.Timestamp("2024-03-04", tz="Europe/Berlin")


def arrivals(per_day, days=70, seed=0, hours=(0, 24)):
    rng = np.random.default_rng(seed)
    n = rng.poisson(per_day * days)
    offsets = pd.to_timedelta(24 * rng.integers(days, size=n) + rng.uniform(*hours, n), "h")
    return (MONDAY.tz_localize(None) + offsets).tz_localize(MONDAY.tz, nonexistent="shift_forward")


def days_of(spans):
    local = pd.to_datetime(spans.ravel(), unit="us", utc=True).tz_convert(MONDAY.tz)
    days = (local.tz_localize(None) - MONDAY.tz_localize(None)) / pd.Timedelta(days=1)
    return [day for start, end in np.reshape(days, (-1, 2)) for day in np.arange(start, end)]


def without(times, days):
    return times[~(times.tz_localize(None) - MONDAY.tz_localize(None)).days.isin(days)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("dates_only", [False, True])
def test_absent_days_are_found_and_sundays_are_not(seed, dates_only):
    sundays = range(6, 70, 7)
    others = np.setdiff1d(range(1, 68), sundays)
    lost = sorted(np.random.default_rng(seed).choice(others, 12, replace=False))
    times = without(arrivals(40, seed=seed, hours=(9, 18)), [*sundays, *lost])
    inside = [day for day in sundays if {day - 1, day + 1} <= set(lost)]
    assert days_of(find_absent(times.normalize() if dates_only else times)) == sorted(lost + inside)


def test_a_long_hole_is_one_span_with_its_weekends():
    weekends = [day for day in range(140) if day % 7 > 4]
    times = without(arrivals(40, 140, hours=(9, 18)), [*weekends, *range(86, 115)])
    assert days_of(find_absent(times)) == list(range(86, 115))


@pytest.mark.parametrize("per_day", [0.3, 2, 5, 500])
def test_a_whole_log_lacks_nothing_however_sparse(per_day):
    times = arrivals(per_day, days=200).repeat(30)
    assert len(find_absent(times, np.arange(len(times)) // 30)) == 0


def test_in_a_quiet_shop_only_a_long_hole_is_absent():
    found = days_of(find_absent(without(arrivals(6), [10, *range(30, 44)])))
    assert found == list(range(30, 44))


def test_a_day_of_another_time_zone_is_absent_by_the_hour():
    times = arrivals(2000, days=14)
    start, end = MONDAY + pd.to_timedelta([5 * 24 + 9, 6 * 24 + 9], "h")
    found = find_absent(times[(times < start) | (times >= end)])
    assert found.tolist() == [[start.value // 1000, end.value // 1000]]


def test_christmas_is_a_closing_day():
    times = arrivals(50, days=21) + pd.Timedelta(days=283)
    assert len(find_absent(times[times.strftime("%m-%d") != "12-25"])) == 0


def test_the_absent_share_of_windows_is_that_of_their_instants():
    spans, rng = np.array([[10, 20], [35, 40], [70, 90]]), np.random.default_rng(0)
    start = rng.integers(0, 100, 200)
    end = start + rng.integers(1, 50, 200)
    lacking = np.isin(np.arange(150), np.r_[10:20, 35:40, 70:90])
    expected = [lacking[a:b].mean() for a, b in zip(start, end, strict=True)]
    assert absent_share(spans, start, end) == pytest.approx(expected)


@pytest.mark.parametrize("n_old", [1, 40, 400])
def test_a_trickle_of_old_rows_is_history_before_the_log_begins(n_old):
    times = arrivals(1000, days=9)
    old = MONDAY - pd.to_timedelta(np.geomspace(1, 900, n_old), "D")
    events = pd.DataFrame({"time": times.append(old), "action": "order"})
    log = consumers.load_log(events.assign(user=events.index % 2000), timezone=str(MONDAY.tz))
    assert len(log) == len(events)
    assert log.busy_from == times.as_unit("us").asi8.min() == busy_from(times)
    assert len(log.absent) == 0
    assert "properly begins on 2024-03-04" in log.notes[-1]


def test_steady_growth_is_no_trickle():
    days = np.arange(120).repeat(np.geomspace(1, 400, 120).astype(int))
    times = MONDAY + pd.to_timedelta(days, "D")
    assert busy_from(times) == times.as_unit("us").asi8.min()


@pytest.mark.parametrize("step", ["14D", "MS"])
def test_the_days_between_regular_bills_are_not_absent(step):
    assert len(find_absent(pd.date_range("2023-01-01", periods=18, freq=step).repeat(200))) == 0


@pytest.mark.parametrize("n_days", [2, 14])
def test_stragglers_do_not_fill_a_hole(n_days):
    lost = list(range(30, 30 + n_days))
    stragglers = MONDAY + pd.to_timedelta(lost, "D") + pd.Timedelta(hours=12)
    assert days_of(find_absent(without(arrivals(500), lost).append(stragglers))) == lost
