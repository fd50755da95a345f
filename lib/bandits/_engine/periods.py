"""Time in a table of results: each row's day, running totals, and stretches of days."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from lib.errors import InputError
from lib.tables.times import times

_DRIFT = 2.2  # Kolmogorov's distance, which a steady split passes about once in 10,000 tests
_LAST_DAY_NUMBER = 20_000  # larger numbers are dates, as spreadsheets and clocks count them
MIN_RUNNING_PERIODS = 10
_RESTLESS = 2.5  # running totals have about 1, and rising daily counts about their number of days


def day_numbers(written: pd.Series) -> tuple[np.ndarray, str]:
    """A number for each `written` time, and whether they were "numbers", "dates" or "labels".

    Dates count from 1, with the time of day as a fraction. Labels that are neither, and dates
    that leave day and month open, count in the order in which they first appear.
    """
    names, codes = written.cat.categories.to_series(), written.cat.codes.to_numpy()
    counted = names.str.replace(r"(?i)^(day|week|period|d|w)[ _]*", "", regex=True)
    numbers = pd.to_numeric(counted, errors="coerce").to_numpy(float)
    if (abs(numbers) < _LAST_DAY_NUMBER).all():
        return numbers[codes], "numbers"
    try:
        moments = times(
            pa.chunked_array([pa.array(names)]), "UTC", None, np.zeros(len(names), int), ""
        )
        if not moments.hasnans:
            elapsed = (moments - moments.min().normalize()) / pd.Timedelta(days=1)
            return 1 + elapsed.to_numpy()[codes], "dates"
    except InputError:
        pass
    without_clock = names.str.replace(r"[ T,]*\d+:\d\d.*$", "", regex=True)
    return 1.0 + pd.factorize(pd.factorize(without_clock)[0][codes])[0], "labels"


def require_no_overlap(rows: pd.DataFrame, end_column: str) -> None:
    """Refuse `rows` of one offer whose spans, from `time` to `end`, overlap in part."""
    spans = rows.filter(["test", "offer", "time", "end"]).dropna()
    days, kind = day_numbers(pd.concat([spans["time"], spans["end"]]).astype("category"))
    spans["time"], spans["end"] = np.split(days, 2)
    spans = spans.drop_duplicates().sort_values(["time", "end"])
    before = spans.groupby(list(spans.columns[:-2]))["end"].shift()
    if kind == "dates" and (spans["time"] <= before).any():
        raise InputError(
            "The reporting periods overlap, so some days would count twice. Keep only the longest "
            f"export or, if all start on the same day, set time_column to {end_column!r} and "
            "running_totals to True."
        )


def file_numbers(files: pd.Series) -> np.ndarray:
    """Number the rows' `files` from 1, with day2 before day10."""
    names = files.cat.categories
    padded = names.map(lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return 1.0 + padded.argsort().argsort()[files.cat.codes]


def stretches(results: pd.DataFrame, tests: pd.Series) -> np.ndarray:
    """The first day of the stretch that each row of `results` is in. `tests` names its test.

    Conversions that are reported days after the visit must not be set against that day's visitors.
    A day with more conversions than visitors gives such a test away. Its days are then joined into
    stretches with a steady split, where it does not matter on which day a conversion was counted.
    """
    days = results["day"].to_numpy(float, copy=True)
    shown, offers = results["impressions"].to_numpy(float), results["offer"].factorize()[0]
    is_late = (results["clicks"] > results["impressions"]).to_numpy()
    if not is_late.any():
        return days
    for rows in tests.groupby(tests).indices.values():
        if is_late[rows].any():
            distinct, day = np.unique(days[rows], return_inverse=True)
            _, offer = np.unique(offers[rows], return_inverse=True)
            traffic = np.zeros((len(distinct), offer.max() + 1))
            np.add.at(traffic, (day, offer), shown[rows])
            starts = _changes(traffic)
            days[rows] = distinct[starts[np.searchsorted(starts, day, "right") - 1]]
    return days


def is_newest_first(results: pd.DataFrame) -> bool:
    """Whether the impressions in `results` shrink from nearly every day to the next."""
    steps = _series(results)["impressions"].diff()
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(falls > 4 * rises and falls > steps.count() / 2)


def are_running_totals(results: pd.DataFrame) -> bool:
    """Whether `results` hold running totals. If they could be either, the user is asked."""
    series = _series(results)
    steps = series[["impressions", "clicks"]].diff().dropna()
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    if not rises["impressions"] or (4 * falls > rises).any():
        return False
    # A total grows by a smaller and smaller part of itself. Rising daily traffic need not.
    size = series["impressions"].agg(["first", "median", "last", "size"])
    size = size[size["size"] >= MIN_RUNNING_PERIODS]
    early = (size["median"] + 1) / (size["first"] + 1)
    late = (size["last"] + 1) / (size["median"] + 1)
    steady = rises["impressions"] > len(steps) / 2 and (20 * falls <= rises).all()
    if steady and (early >= late**2).mean() > 0.5 and not _restlessness(results) > _RESTLESS:
        return True
    raise InputError(
        "The counts only rise, or only fall, from row to row, so they could be running totals or "
        "each day's own. Set running_totals to True or False."
    )


def daily_counts(results: pd.DataFrame, amounts: list[str]) -> pd.DataFrame:
    """Turn the running totals in the `amounts` columns of `results` into each day's own."""
    keys = [results[key] for key in ("test", "segment", "offer") if key in results]
    totals = results.sort_values("day", kind="stable")[amounts]
    # A count that falls was corrected, and the later figure holds. Revenue may fall by refunds.
    counts = [name for name in amounts if name != "revenue"]
    totals[counts] = totals[::-1].groupby(keys)[counts].cummin()
    return results.assign(**(totals - totals.groupby(keys).shift(fill_value=0)))


def _changes(traffic: np.ndarray) -> np.ndarray:
    """The days on which a new split starts: cut where the shares have drifted most, and repeat."""
    starts, pieces = [0], [(0, len(traffic))]
    while pieces:
        start, end = pieces.pop()
        so_far = traffic[start:end].cumsum(axis=0)
        share = so_far[-1] / max(so_far[-1].sum(), 1)
        ahead = so_far - so_far.sum(axis=1, keepdims=True) * share
        drift = (abs(ahead) / np.sqrt(so_far[-1] * (1 - share) + 1)).max(axis=1)
        # In a long stretch, an export that is behind for a day or two is no new split.
        lasting = sliding_window_view(drift, 3 if end - start > 14 else 1).min(axis=1)
        if lasting.max() > _DRIFT:
            cut = start + int(drift.argmax()) + 1
            starts.append(cut)
            pieces += [(start, cut), (cut, end)]
    return np.sort(starts)


def _restlessness(results: pd.DataFrame) -> float:
    """The variance of an offer's lead from row to row, over what its new conversions allow.

    A total keeps yesterday's luck. In a test that is rolled out in equal steps, each day's own
    counts rise just like totals, but all their luck is new.
    """
    amounts = ["impressions", "clicks"]
    days = [key for key in ("test", "segment", "day") if key in results]
    is_corrected = _series(results)[amounts].diff(-1).gt(0).any(axis=1)
    marked = results.assign(corrected=is_corrected.reindex(results.index, fill_value=False))
    together = marked.groupby(days)[[*amounts, "corrected"]].transform("sum")
    share = results["impressions"] / together["impressions"]
    rows = results.assign(lead=results["clicks"] - share * together["clicks"])
    series = _series(rows[together["corrected"] == 0])
    steps, offer = series[["clicks", "lead"]].diff().dropna(), series.ngroup()
    overall = steps.groupby(offer).transform("sum")
    luck = steps["lead"] - steps["clicks"] * overall["lead"] / overall["clicks"]
    allowed = steps["clicks"].abs() * (1 - share)
    return ((luck**2).groupby(offer).sum() / allowed.groupby(offer).sum()).median()


def _series(results: pd.DataFrame) -> "pd.api.typing.DataFrameGroupBy":
    """Each offer's reported days, in order."""
    keys = [key for key in ("test", "segment", "offer") if key in results]
    reported = results[results["impressions"] > 0]
    return reported.sort_values("day", kind="stable").groupby(keys)
