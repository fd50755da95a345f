"""Read an experiment's results, whether a row is an offer, an offer's day or a visitor."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import chdtrc

from lib.bandits._engine import names, periods
from lib.bandits._engine.names import is_among
from lib.bandits.world import MAX_EPISODES, MAX_OFFERS
from lib.errors import InputError, require_between
from lib.tables import ColumnName, Source, column_names, describe_set_aside, read_table
from lib.tables.reading import TOTALS, keep_rows
from lib.tables.totals import PIVOT_ADVICE
from lib.tables.values import emails_in_lower_case, fold, numbers

MAX_ROWS = 20_000_000
MAX_TESTS = 50_000
UNEVEN_SEGMENTS = 0.001
AMOUNTS = ["impressions", "clicks", "revenue", "squares"]
_RATE = re.compile(r"%|\b(rate|ctr|cvr)\b", re.IGNORECASE)


def read_results(
    source: Source,
    offer: ColumnName = None,
    impressions: ColumnName = None,
    clicks: ColumnName = None,
    revenue: ColumnName = None,
    time: ColumnName = None,
    test: ColumnName = None,
    running_totals: bool | None = None,
) -> pd.DataFrame:
    """Read the results of one test or many. A column that is not named is found by usual names.

    Args:
        source: A path, a glob or a DataFrame, with a row per offer, offer and day, or visitor.
        offer: The column that names the offer.
        impressions: The column of impressions, visitors or recipients. Without one, a row is a
            visitor.
        clicks: The column of clicks, conversions or orders.
        revenue: The column of revenue; False judges by `clicks` even if there is one.
        time: The column of dates or day numbers; False adds the days up.
        test: The column that names the test; False reads all rows as one test.
        running_totals: Whether counts add up from day to day. None tells from the counts, and
            refuses where they leave it open.

    Returns:
        A row per `test` ("all" if none is named), `day` (if there are days) and `offer`, with that
        day's `impressions`, `clicks` and any `revenue`. Visitors' revenue also gives `squares`,
        the sum of its squares. Rows are also kept apart by `segment`, such as a device, if the
        split differs between those. `attrs["columns"]` and `attrs["notes"]` say how the
        file was read.
    """
    given = {"offer": offer, "impressions": impressions, "clicks": clicks}
    given |= {"revenue": revenue, "time": time, "test": test}
    columns = names.choose_columns(column_names(source, names.wanted_names(given)), given)
    rows = read_table(
        source, columns, max_rows=MAX_ROWS, identified_by=("time", "visitor"), origins=True
    )
    taken, notes = dict(rows.attrs["columns"]), [describe_set_aside(rows)]
    has_subtotals = rows.attrs["set_aside"][TOTALS] > 1
    rows.attrs = {}
    rows = _tidy_amounts(_without_notes(rows, notes), taken, notes)
    _fill_down(rows, has_subtotals)
    if test is None and is_among(taken.get("test"), names.GROUPS) and not _hold_rivals(rows):
        rows = rows.drop(columns="test")
    _require_names(rows, taken)
    if {"time", "end"} <= set(rows):
        periods.require_no_overlap(rows, taken["end"])
    if "segment" in rows:
        rows["segment"] = rows["segment"].astype("str").fillna("")
    per_visitor = _is_per_visitor(rows, impressions is not None)
    rows, kind = _with_days(rows, taken, per_visitor, time is not None)
    rows["offer"] = _one_spelling(rows, per_visitor)
    rows = _visitors(rows, notes) if per_visitor else _latest_export(rows, notes)
    results = add_up(_with_segments(rows, taken, notes), ["test", "day", "segment", "offer"])
    if "day" in results and not per_visitor:
        if running_totals is None and "cumulative" in taken["impressions"].lower():
            running_totals = True
        results = _each_days_own(results, kind, running_totals, notes)
    elif running_totals and (per_visitor or len(results) < len(rows)):
        raise InputError("Running totals need a row per offer and day. Set time_column.")
    if kind == "" and "time" in rows and not per_visitor and rows["time"].nunique() > 1:
        notes.append("Each offer has one date, so a better day would pass for a better offer.")
    results = _checked(results, notes)
    used = {"time": "day" in results and kind != "files", "visitor": per_visitor}
    kept = {key: name for key, name in taken.items() if used.get(key, key in results)}
    if "test" not in results:
        results.insert(0, "test", "all")
    results.attrs = {"columns": kept, "notes": list(filter(None, notes))}
    return results


def add_up(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Sum the amounts of `rows` by those of the `keys` that it has, in order of appearance."""
    keys = [key for key in keys if key in rows]
    sums = rows.groupby(keys, sort=False)[[name for name in AMOUNTS if name in rows]].sum()
    return sums.reset_index().astype({key: str for key in keys if key != "day"})


def _without_notes(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A name with no count beside it, such as a footer, must not get traffic as a new offer."""
    if not {"impressions", "clicks"} <= set(rows):
        return rows
    is_blank = rows["clicks"].isna() & (rows["impressions"] == 0)
    is_note = is_blank.groupby(rows["offer"], dropna=False).transform("all") & rows["offer"].notna()
    if is_note.all() or not is_note.any():
        return rows
    listed = ", ".join(f"“{name:.40}”" for name in rows["offer"][is_note].unique()[:5])
    notes.append(f"Left out for having no counts: {listed}. For a new offer, write 0 in both.")
    return keep_rows(rows, ~is_note.to_numpy())


def _fill_down(rows: pd.DataFrame, has_subtotals: bool) -> None:
    """Pivot tables name a group on its first row alone. Then no two rows have the same names."""
    labels = rows.filter(["test", "time", "offer", "segment"])
    named = labels.dropna(axis=1, how="all")
    if has_subtotals and named.shape != labels.shape and named.duplicated().any():
        raise InputError(PIVOT_ADVICE)  # the names stood on the rows of subtotals
    filled = named.groupby(rows["source_file"]).ffill()
    has_inner_level = named.notna().all().any() and filled.notna().all(axis=None)
    if has_inner_level and "impressions" in rows and not filled.duplicated().any():
        outer = filled.columns.drop("segment", errors="ignore")
        rows[outer] = filled[outer]


def _tidy_amounts(rows: pd.DataFrame, taken: dict[str, str], notes: list[str]) -> pd.DataFrame:
    if "clicks" not in rows:
        rows["clicks"] = (rows["revenue"] > 0).astype(float)
    if rows["clicks"].dtype == "category":
        rows["clicks"], rows["impressions"] = _both_counts(rows["clicks"], taken["clicks"])
        taken["impressions"] = taken["clicks"]
    if (negative := rows["clicks"] < 0).any():
        raise InputError(f"Column {taken['clicks']!r} is below 0 in {_place(rows, negative)}.")
    if blanks := (rows["clicks"].isna() & (rows.get("impressions", 1) > 0)).sum():
        notes.append(f"Blank cells in “{taken['clicks']}” count as 0: {blanks:,}.")
    rows["clicks"] = rows["clicks"].fillna(0)
    is_named_rate = _RATE.search(taken.get("clicks", "").replace("_", " "))
    if (rows["clicks"] % 1).any() and (is_named_rate or rows["clicks"].max() < 1):
        raise InputError(
            f"Column {taken['clicks']!r} holds rates. Set clicks_column to a column of counts, or "
            "add one: the rate times the impressions."
        )
    if "revenue" not in rows or not (rows["revenue"] > 0).any():
        return rows.drop(columns="revenue", errors="ignore")
    known = rows["revenue"].notna()
    in_test = known.groupby(rows["test"]).transform("any") if "test" in rows else True
    untracked = (rows["clicks"] > 0) & in_test & ~known
    if untracked.any() and not is_among(taken.get("clicks"), names.CLICKS):
        raise InputError(
            f"{_place(rows, untracked, 'Data')} has conversions, but no revenue. Fill it in, or "
            "set revenue_column to False."
        )
    rows["revenue"] = rows["revenue"].fillna(0)
    for averages, count in ((names.PER_IMPRESSION, "impressions"), (names.PER_CLICK, "clicks")):
        if is_among(taken["revenue"], averages):
            rows["revenue"] *= rows.get(count, 1)
    return rows


def _both_counts(fractions: pd.Series, name: str) -> list[np.ndarray]:
    halves = fractions.astype("str").str.extract(r"^(.+?)\s*(?:/|\bof\b)\s*(.+)$")
    if (other := halves[0].isna() & fractions.astype("str").str.contains(r"\d")).any():
        raise InputError(
            f"Column {name!r} holds {fractions[other].iloc[0]!r}, not two counts such as "
            "'600 / 20,000'. Set impressions_column and clicks_column."
        )
    both = numbers(pa.chunked_array([pa.array(halves[0]), pa.array(halves[1])]), whole=True)
    return np.split(np.nan_to_num(both), 2)


def _hold_rivals(rows: pd.DataFrame) -> bool:
    """Campaigns are separate tests, unless most of them hold just one of the offers."""
    sizes = rows.groupby("test")["offer"].nunique()
    return bool((sizes > 1).sum() >= max(len(sizes) / 2, 2))


def _require_names(rows: pd.DataFrame, taken: dict[str, str]) -> None:
    counted = (rows["clicks"] > 0) | (rows.get("impressions", 1) > 0)
    for key in (key for key in ("test", "offer", "time") if key in rows):
        if key != "offer" and rows[key].isna().all():
            del rows[key]
        elif (unnamed := rows[key].isna() & counted).any():
            other = "" if key == "offer" else f", or set {key}_column to False"
            raise InputError(f"{_place(rows, unnamed, 'Data')} has no {key}: name it{other}.")
    rows.dropna(subset=rows.columns.intersection(["test", "offer", "time"]), inplace=True)
    if "metric" in rows and (metrics := rows["metric"].dropna().unique()).size > 1:
        raise InputError(
            f"The rows count different things, such as {metrics[0]!r} and {metrics[1]!r}. Keep "
            f"one, or set test_column to {taken['metric']!r} to read each on its own."
        )


def _is_per_visitor(rows: pd.DataFrame, impressions_given: bool) -> bool:
    n_offers = rows["offer"].nunique()
    if "visitor" in rows and rows["visitor"].nunique() <= n_offers:
        del rows["visitor"]  # the account's owner, perhaps
    if "impressions" in rows:
        return ("visitor" in rows and not impressions_given) or rows["impressions"].eq(1).all()
    if "visitor" in rows or (rows["clicks"].isin([0, 1]).all() and len(rows) > n_offers):
        return True
    raise InputError(
        "No column gives the impressions or visitors, and the rows are not single visitors with "
        "an outcome of 0 or 1. Set impressions_column."
    )


def _with_days(
    rows: pd.DataFrame, taken: dict[str, str], per_visitor: bool, time_given: bool
) -> tuple[pd.DataFrame, str]:
    """Add `day`, and say what it came from. Without times, each file of a glob is a day."""
    if "time" in rows:
        day, kind = periods.day_numbers(rows["time"])
    elif rows["source_file"].nunique() > 1:
        day, kind = periods.file_numbers(rows["source_file"]), "files"
    else:
        return rows, ""
    if per_visitor and not time_given and kind == "numbers" and taken["time"].lower() == "time":
        return rows, ""  # seconds on the page, not a day
    dated = rows.assign(day=day, test=rows.get("test", 0))
    if per_visitor or (kind == "dates" and not _share_periods(dated)):
        dated["day"] = np.floor(day)
    one_each = dated.groupby(["test", "offer"])["day"].nunique().max() == 1
    if kind == "files":
        are_totals = one_each or not _share_periods(dated)
    else:
        # One date per offer marks a table of totals, unless this is the first day of a test.
        is_day_column = time_given or is_among(taken.get("time"), names.DAYS)
        is_first_day = is_day_column and dated.groupby("test")["day"].nunique().max() == 1
        are_totals = one_each and not per_visitor and not is_first_day
    return (rows, "") if are_totals else (rows.assign(day=dated["day"]), kind)


def _share_periods(rows: pd.DataFrame) -> bool:
    return bool((rows.groupby(["test", "day"])["offer"].nunique() > 1).mean() >= 0.5)


def _one_spelling(rows: pd.DataFrame, per_visitor: bool) -> pd.Series:
    """Names that differ in case or spacing are one offer, unless they have rows side by side."""
    folded = rows["offer"].map(fold, na_action="ignore")
    if folded.nunique() == rows["offer"].nunique():
        return rows["offer"]
    test = [rows["test"]] if "test" in rows else []
    day = [rows["day"]] if "day" in rows else []
    side_by_side = rows["offer"].groupby([*test, *day, folded]).transform("nunique") > 1
    are_rivals = side_by_side.groupby([*test, folded]).transform("any") & (not per_visitor)
    first_spelling = rows["offer"].groupby([*test, folded]).transform("first")
    return rows["offer"].where(are_rivals, first_spelling)


def _visitors(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A row per visitor and offer, on the day of the first visit: repeat visits are no news."""
    notes.append("Each row is a visitor.")
    rows = rows[rows["impressions"] > 0] if "impressions" in rows else rows
    if "visitor" in rows:
        codes = emails_in_lower_case(rows["visitor"].array).codes
        rows = rows.assign(visitor=np.where(codes < 0, -1 - np.arange(len(rows)), codes))
        keys = [key for key in ("test", "offer", "visitor") if key in rows]
        if repeats := rows.duplicated(keys).sum():
            merged = {"day": "min", "segment": "first", "clicks": "max", "revenue": "sum"}
            merged = {name: how for name, how in merged.items() if name in rows}
            rows = rows.groupby(keys, sort=False).agg(merged).reset_index()
            notes.append(f"{repeats:,} repeat visits count with the visitor's first.")
        if crossed := rows.duplicated([key for key in keys if key != "offer"]).sum():
            notes.append(f"{crossed:,} visitors met a further offer, and count for each.")
    rows = rows.assign(impressions=1, clicks=rows["clicks"].clip(upper=1))
    if "revenue" in rows:
        rows["squares"] = rows["revenue"] ** 2
    return rows.sort_values("offer", kind="stable")  # the file's order is that of chance


def _latest_export(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Where exports overlap, the later figures hold. Files of separate audiences add up."""
    if "time" not in rows or rows["source_file"].nunique() == 1:
        return rows
    moment = pd.Series(periods.day_numbers(rows["time"])[0], rows.index)  # however it is spelt
    keys = [moment, *(rows[key] for key in ("test", "segment", "offer") if key in rows)]
    file = pd.Series(periods.file_numbers(rows["source_file"]), rows.index)
    day = rows.get("day", file * 0)
    last_day = day.groupby(file).transform("max")
    recency = last_day.rank(method="dense") * (file.max() + 1) + file  # by last day, then by name
    earlier = recency < recency.groupby(keys).transform("max")
    if not earlier.any():
        return rows
    own = rows["impressions"].groupby([*keys, file]).transform("sum")
    latest = own.mask(earlier).groupby(keys).transform("max")
    was_cut_short = (day == last_day) & (last_day < last_day.groupby(keys).transform("max"))
    if (np.isclose(own, latest, rtol=0.02) | (was_cut_short & (own <= latest)))[earlier].all():
        notes.append(f"A later export replaces {earlier.sum():,} rows.")
        return rows[~earlier]
    notes.append("Several files have other figures for the same days, which are added up.")
    return rows


def _with_segments(rows: pd.DataFrame, taken: dict[str, str], notes: list[str]) -> pd.DataFrame:
    """Keep `segment` only where adding up would mislead: the offers meet there, in other shares."""
    if "segment" not in rows:
        return rows
    sums = add_up(rows, ["test", "day", "segment", "offer"]).query("impressions > 0")
    keys = [key for key in ("test", "day") if key in sums]
    sums = sums.assign(period=sums.groupby(keys).ngroup() if keys else 0)
    shown = sums["impressions"].astype(float)
    in_period = shown.groupby(sums["period"]).transform("sum")
    in_segment = shown.groupby([sums["period"], sums["segment"]]).transform("sum")
    of_offer = shown.groupby([sums["period"], sums["offer"]]).transform("sum")
    # Pearson's test of offer against segment within each period, empty cells included.
    distance = (shown**2 * in_period / (in_segment * of_offer) - shown).sum()
    freedom = (sums.groupby("period")[["segment", "offer"]].nunique() - 1).prod(axis=1).sum()
    meet = shown[shown < in_segment].sum() >= shown.sum() / 2
    if not (meet and freedom and chdtrc(freedom, max(distance, 0)) < UNEVEN_SEGMENTS):
        return rows.drop(columns="segment")
    notes.append(f"The split differs by “{taken['segment']}”, so offers are compared within each.")
    return rows


def _each_days_own(
    results: pd.DataFrame, kind: str, running_totals: bool | None, notes: list[str]
) -> pd.DataFrame:
    if kind == "files":
        notes.append("Each file counts as a day.")
    if kind == "labels" and running_totals is not False and periods.is_newest_first(results):
        results["day"] = results["day"].max() + 1 - results["day"]
    if running_totals is None:
        running_totals = periods.are_running_totals(results)
    if not running_totals:
        return results
    notes.append("The counts are running totals.")
    reported = results[results["impressions"] > 0].reset_index(drop=True)
    return periods.daily_counts(reported, [name for name in AMOUNTS if name in results])


def _checked(results: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    keys = [key for key in ("test", "offer") if key in results]
    totals = results.groupby(keys)[["impressions", "clicks"]].transform("sum")
    traffic = results["impressions"].astype(float).sum()
    require_between("The sum of impressions", traffic, 1, MAX_EPISODES)
    if (unseen := (totals["impressions"] == 0) & (results["clicks"] > 0)).any():
        results.loc[unseen, results.columns.intersection(AMOUNTS)] = 0
        notes.append("Clicks on offers that have no impressions are left out.")
    if (wrong := (totals["clicks"] > totals["impressions"]) & (totals["impressions"] > 0)).any():
        shown, won = totals[wrong].iloc[0]
        raise InputError(
            f"Offer {results['offer'][wrong].iloc[0]!r} has more clicks ({won:,.12g}) than "
            f"impressions ({shown:,.12g}). Check that the columns are not swapped, and count at "
            "most one click per impression."
        )
    sizes = results["offer"].groupby(results.get("test", results.index * 0)).nunique()
    require_between("The number of tests", len(sizes), 1, MAX_TESTS)
    if sizes.max() < 2 and len(sizes) > 1:
        raise InputError("No test has two offers. Check offer_column, or set test_column to False.")
    require_between("The number of offers in a test", int(sizes.max()), 2, MAX_OFFERS)
    whole = ["impressions"] if (results["clicks"] % 1).any() else ["impressions", "clicks"]
    return results.astype(dict.fromkeys(whole, np.int64))


def _place(rows: pd.DataFrame, marked: pd.Series, opening: str = "data") -> str:
    first = rows[marked].iloc[0]
    file = f" of {first['source_file']}" if rows["source_file"].nunique() > 1 else ""
    return f"{opening} row {first['source_row'] + 1:,}{file}"
