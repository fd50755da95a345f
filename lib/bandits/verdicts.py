"""A verdict on each test that is safe to ask for every day.

Offers are compared within days, so that none is credited with having run on the good ones.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lib.bandits._engine.cells import ORDER_SPREAD, Cells, as_cells, fit_days, ratio
from lib.bandits.split_check import PlannedSplit, planned_shares, split_p_values
from lib.errors import InputError, require_between, suggest
from lib.progress import progress

MIN_LIFT = 0.02
SPLIT_ALARM = 0.001
MAX_REPLAYED = 200_000_000  # rows × days
_CONTROL = re.compile(r"\b(control|ctrl|original|baseline|default|holdout)(\b|_)", re.IGNORECASE)


class Contrast(NamedTuple):
    """Each offer against its test's reference offer, on the days when both ran."""

    own: np.ndarray  # outcome per impression, summed over days with weights
    other: np.ndarray  # the same for the reference
    variance: np.ndarray  # of their difference, if the two are equal
    newest: np.ndarray  # the part of own + other that the last day brought


class Look(NamedTuple):
    """What a bar may depend on, with an entry for each comparison.

    Attributes:
        days: How many days the test has run; 0 for a table of totals, which does not tell.
        error: The standard error of the lift.
        surge: How many average days' worth of evidence the last day brought.
    """

    days: np.ndarray
    error: np.ndarray
    surge: np.ndarray


Bar = Callable[[Look], Any]


def daily_bar(look: Look) -> np.ndarray:
    """How many standard errors a lead must reach at this `look`."""
    # Equal offers ever reach this curve in 4.8% of tests, however long they run.
    steady = 2.73 + 0.12 * np.log(look.days.clip(min=1) / 12) ** 2
    # A day of unusual traffic is more of a fresh chance to be lucky.
    by_day = np.sqrt(steady**2 + np.log(look.surge.clip(min=1)))
    return np.where(look.days > 0, by_day, 2.83)  # a level bar is safe for 30 looks


def decide(
    results: pd.DataFrame,
    planned_split: PlannedSplit = None,
    min_lift: float = MIN_LIFT,
    bar: Bar = daily_bar,
    order_spread: float = ORDER_SPREAD,
) -> pd.DataFrame:
    """Give each test its verdict on all the data so far.

    Args:
        results: A table from `read_results`.
        planned_split: `"even"`, shares in the offers' order, or shares by name. With None, the
            split is not checked.
        min_lift: The smallest relative difference that matters.
        bar: A function of a `Look`, which gives how many standard errors a lead must reach.
        order_spread: An order's standard deviation over its mean, where the table cannot show it.

    Returns:
        A row per test. `decision` is `winner`, `no_difference`, `continue` or `check_split`.
        `offer` leads its closest `rival` by `lift`, from `low` to `high`. `more_impressions` would
        about settle a test that continues. `impressions` and `days` are its size so far, and
        `split_p` is the split check's p-value.
    """
    cells, offers = _prepare(results, order_spread, min_lift)
    verdicts = _named(_judge(cells, min_lift, bar), offers)
    verdicts["impressions"] = cells.by_test(cells.shown).astype(np.int64)
    verdicts["days"] = np.nan
    if "day" in results:
        days = np.floor(results["day"]).groupby(cells.test)
        span = days.max() - days.min()
        last_period = ratio(span, cells.days - 1).clip(1)  # a row may stand for a week
        verdicts["days"] = (span + last_period).round().astype(np.int64)
    verdicts["split_p"] = np.nan
    if planned_split is not None:
        verdicts["split_p"] = split_p_values(offers, planned_shares(offers, planned_split))
        broken = verdicts["split_p"] < SPLIT_ALARM
        verdicts.loc[broken, ["offer", "rival", "lift", "low", "high", "more_impressions"]] = np.nan
        verdicts.loc[broken, "decision"] = "check_split"
    return verdicts


def replay(
    results: pd.DataFrame,
    min_lift: float = MIN_LIFT,
    bar: Bar = daily_bar,
    order_spread: float = ORDER_SPREAD,
) -> pd.DataFrame:
    """The verdict that each test would have had on each of its days.

    Args:
        results: A table from `read_results`, with days.
        min_lift: As in `decide`.
        bar: As in `decide`.
        order_spread: As in `decide`.

    Returns:
        A row per test and `day`, with the columns of `decide` up to `more_impressions`.
    """
    if "day" not in results:
        raise InputError("A replay needs results by day. Set time_column to the day's column.")
    cells, offers = _prepare(results, order_spread, min_lift)
    length, looks = cells.days[cells.test], []
    if (length - cells.look + 1).sum() > MAX_REPLAYED:
        raise InputError("There are too many rows × days to replay. Export fewer tests or days.")
    for look in progress(range(1, length.max() + 1), "Replaying days"):
        verdicts = _judge(cells.where((cells.look <= look) & (length >= look)), min_lift, bar)
        today = cells.look == look
        day = results["day"][today].groupby(cells.test[today]).max()
        looks.append(verdicts.loc[day.index].assign(day=np.floor(day)))
    history = pd.concat(looks).sort_index(kind="stable")
    return _named(history, offers).astype({"day": np.int64})


def lifts(
    results: pd.DataFrame,
    control: str | None = None,
    bar: Bar = daily_bar,
    order_spread: float = ORDER_SPREAD,
) -> pd.DataFrame:
    """Each offer's lift over its test's control, with a 95% interval that is safe to see daily.

    Args:
        results: A table from `read_results`.
        control: The offer to compare with. With None, or in a test without it, one with a name
            such as "control" or "original", or else the first.
        bar: As in `decide`.
        order_spread: As in `decide`.

    Returns:
        A row per offer: `test`, `offer`, `control`, `lift`, `lift_low` and `lift_high`.
    """
    cells, offers = _prepare(results, order_spread)
    names = offers["offer"].astype(str)
    is_named = names == str(control)
    if control is not None and not is_named.any():
        raise InputError(f"No offer is called {control!r}. {suggest(control, names.unique())}")
    sounds_like_one = names.map(lambda name: bool(_CONTROL.search(name)))
    reference = _highest((2 * is_named + sounds_like_one).to_numpy(), cells.test_of)
    contrast = compare_within_days(cells, reference)
    low, high = lift_interval(contrast, bar(_look(cells, contrast)))
    measured = pd.DataFrame({"lift": _lift(contrast), "lift_low": low, "lift_high": high})
    measured.loc[reference] = np.nan
    measured.loc[contrast.variance == 0] = np.nan
    named = offers[["test", "offer"]].assign(control=names.to_numpy()[reference][cells.test_of])
    return named.join(measured)


def compare_within_days(cells: Cells, reference: np.ndarray) -> Contrast:
    """Mantel and Haenszel's comparison of each offer in `cells` with its test's `reference`."""
    is_reference = cells.offer == reference[cells.test]
    shown, shown_other = cells.in_slot(cells.shown), cells.in_period(cells.shown * is_reference)
    # Each side's mean and mean square, per impression.
    sums = cells.outcome, cells.squares
    own = np.array([ratio(cells.in_slot(each), shown) for each in sums])
    other = np.array([ratio(cells.in_period(each * is_reference), shown_other) for each in sums])
    share = ratio(shown, shown + shown_other)
    weight = cells.shown * (1 - share)  # a day counts for as much as its smaller side allows

    def variance(mix: np.ndarray) -> np.ndarray:
        mean, square = (cells.by_offer(weight * moment) for moment in mix * own + (1 - mix) * other)
        return square - ratio(mean**2, cells.by_offer(weight))

    # With an uneven split, either side's spread alone can make a lucky streak look certain.
    safer = np.maximum(variance(share), variance(1 - share)).clip(min=0)
    is_last_day = cells.look == cells.days[cells.test]
    return Contrast(
        own=cells.by_offer(weight * own[0]),
        other=cells.by_offer(weight * other[0]),
        variance=safer,
        newest=cells.by_offer(weight * (own[0] + other[0]) * is_last_day),
    )


def lift_interval(contrast: Contrast, bar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lifts within `bar` standard errors of a `contrast`. Offers that never met get all.

    The ends are the ratios r with (own − r × other)² = bar² × r × variance, as in Wilson's
    interval, so zero lies outside exactly when the difference clears the bar.
    """
    own, other = contrast.own.clip(min=0), contrast.other.clip(min=0)
    slack = bar**2 * contrast.variance
    root = own * other + slack / 2 + np.sqrt(slack * (own * other + slack / 4))
    root = np.where(contrast.variance > 0, root, 0)
    high = np.where(root * other > 0, ratio(root, other**2), np.inf)
    return ratio(own**2, root) - 1, high - 1


def _judge(cells: Cells, min_lift: float, bar: Bar) -> pd.DataFrame:
    """The leader wins once it has beaten every rival, so more offers need no higher bar."""
    test, ran = cells.test_of, cells.by_offer(cells.shown) > 0
    _, strength = fit_days(cells, cells.shown, cells.outcome)
    leader = _highest(strength * ran, test)
    behind = compare_within_days(cells, leader)
    lead = behind._replace(own=behind.other, other=behind.own)
    height = bar(_look(cells, lead))
    low, high = lift_interval(lead, height)
    is_rival = ran & (np.arange(len(test)) != leader[test])
    unbeaten = is_rival & (low <= 0)
    alike = (high < min_lift) & (low > 1 / (1 + min_lift) - 1)
    is_open = unbeaten & ~alike
    # The rival to name is an open one, else an unbeaten one, and among those the closest.
    closeness = ratio(lead.other, lead.own + lead.other).clip(0, 0.9)
    rival = _highest(np.where(is_rival, closeness + unbeaten + is_open, -1), test)
    undecided = (np.bincount(test, is_open) > 0) | (rival == leader)
    tied = np.bincount(test, unbeaten) > 0
    growth = np.where(is_open, _growth_needed(lead, height, min_lift), 1)
    more = (growth[_highest(growth, test)] - 1) * cells.by_test(cells.shown)
    columns = {
        "decision": np.select([undecided, tied], ["continue", "no_difference"], "winner"),
        "offer": leader,
        "rival": rival,
        "lift": _lift(lead)[rival],
        "low": low[rival],
        "high": high[rival],
        "more_impressions": np.where(np.isfinite(more) & (rival != leader), np.ceil(more), np.nan),
    }
    return pd.DataFrame(columns)


def _growth_needed(lead: Contrast, bar: np.ndarray, min_lift: float) -> np.ndarray:
    """How many times the traffic so far would settle each lead, if it stayed as it is."""
    gap = ratio(2 * abs(lead.own - lead.other), lead.own + lead.other)
    room = np.maximum(gap, np.log1p(min_lift) - gap)  # to zero, or to a lift that matters
    with np.errstate(divide="ignore"):
        return np.maximum((bar * _error(lead) / room) ** 2, 1.01)


def _look(cells: Cells, contrast: Contrast) -> Look:
    days = cells.days[cells.test_of]
    surge = days * ratio(contrast.newest, contrast.own + contrast.other)
    return Look(days, _error(contrast), surge)


def _error(contrast: Contrast) -> np.ndarray:
    """The standard error of the relative difference; infinite where there is no evidence."""
    error = ratio(2 * np.sqrt(contrast.variance), contrast.own + contrast.other)
    return np.where(error > 0, error, np.inf)


def _lift(contrast: Contrast) -> np.ndarray:
    return np.where(contrast.other > 0, ratio(contrast.own, contrast.other) - 1, np.nan)


def _highest(values: np.ndarray, test: np.ndarray) -> np.ndarray:
    """In each test, the first offer with the highest value."""
    order = np.lexsort((-values.astype(float), test))
    return order[np.diff(test[order], prepend=-1) > 0]


def _prepare(
    results: pd.DataFrame, order_spread: float, min_lift: float = 0
) -> tuple[Cells, pd.DataFrame]:
    require_between("order_spread", order_spread, 0, 100)
    require_between("min_lift (0.02 is 2%)", min_lift, 0, 0.99)
    return as_cells(results, order_spread)


def _named(verdicts: pd.DataFrame, offers: pd.DataFrame) -> pd.DataFrame:
    names = offers["offer"].to_numpy()
    named = verdicts.assign(offer=names[verdicts["offer"]], rival=names[verdicts["rival"]])
    named["rival"] = named["rival"].mask(verdicts["rival"] == verdicts["offer"])
    named.insert(0, "test", offers["test"].to_numpy()[verdicts["offer"]])
    return named.reset_index(drop=True)
