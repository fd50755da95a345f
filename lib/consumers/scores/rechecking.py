"""A saved model on a new log: check it on the last period, and correct its level."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from lib.consumers.data.log import Log
from lib.consumers.scores._engine.absent_days import close_holes, shown_share
from lib.consumers.scores.backtesting import ListCheck, backtest
from lib.consumers.scores.calendar_snapshots import can_be_ranked, days_of, snapshot_at, whole_days
from lib.consumers.scores.saving import Saved
from lib.consumers.scores.scorer import LEAST_HISTORY, Scorer, shift_to
from lib.errors import InputError
from lib.tables.times import DAY

LEAST_PERIODS = 1.5  # one to check on, and half of one as history


class Rechecked(NamedTuple):
    """A saved model after its check on a new log.

    Attributes:
        scorer: With its level corrected.
        check: On the new log's last period, or the saved backtest where none could be made.
        note: What was done, in words.
    """

    scorer: Scorer
    check: ListCheck
    note: str


def recheck(saved: Saved, log: Log, share: float = 0.1) -> Rechecked:
    """Backtest a saved model on a log's last period, and move its level by what it missed.

    Args:
        saved: From `load`.
        log: The new log.
        share: As in `backtest`.
    """
    scorer, log = saved.scorer, close_holes(log, saved.scorer.score_days)
    days, period = days_of(log), scorer.score_days
    if days < LEAST_PERIODS * period:
        raise InputError(
            f"The log is too short for this model: it has {days:.1f} days of history, and "
            f"{LEAST_PERIODS * period:g} are needed to check it. Use a longer log."
        )
    test = snapshot_at(log, log.end - whole_days(period), period)
    buyers, old = int(test.label.sum()), saved.backtest
    same_dates = (log.end, days) == (scorer.learnt_until, scorer.history_days)
    if same_dates and (len(test), buyers) == (old.consumers, old.buyers):
        note = "This is the log that the model learnt from, so its backtest and level stand."
        return Rechecked(scorer, old, note)
    if not can_be_ranked(test):
        note = (
            f"In this log's last period, {buyers:,} of the {len(test):,} known consumers ordered. "
            "So the model is unchecked on it, and keeps its level."
        )
        return Rechecked(scorer, old, note)

    log_odds, shown = scorer.log_odds(test), shown_share(test)
    expected = expit(log_odds) @ shown
    trusted = 1 - expected / max((buyers - expected) ** 2, expected)  # the miss beyond chance
    shift = shift_to(expected + trusted * (buyers - expected), log_odds, shown) if trusted else 0.0
    corrected = replace(scorer, shift=scorer.shift + shift, history_days=days)
    note = (
        f"In this log's last period the saved model expected {expected:,.0f} returning buyers, and "
        f"there were {buyers:,}. "
        + ("Its level is moved towards that." if trusted else "That is within chance.")
    )
    is_short = days < LEAST_HISTORY * (scorer.history_days or 0)
    if is_short or (trusted and scorer.history_days is None):
        corrected = _carried_forward(corrected, log)
    if is_short:
        note += (
            f" The log has {days:.0f} days, and the model learnt from {scorer.history_days:.0f}."
        )
    if scorer.learnt_until is None:
        note += " If its training log covered these dates, that flatters it."
    elif test.time[0] + period * DAY / 10 < scorer.learnt_until:
        note += " Its training log covered some of these dates, which may flatter it."
    check = backtest(scorer, test, share)
    levels = pd.concat([check.levels, old.levels.assign(days_ago=np.nan)])
    return Rechecked(corrected, replace(check, levels=levels.reset_index(drop=True)), note)


def _carried_forward(scorer: Scorer, log: Log) -> Scorer:
    """The check saw one period less history than the list will, which matters on a short log.

    So whoever can be scored on that much history is expected to buy as much with all of it.
    """
    period = scorer.score_days
    start = log.busy_from + whole_days(period)
    recent = replace(log.keep(np.flatnonzero(log.time >= start)), busy_from=start)
    like_check, now = (snapshot_at(past, log.end, period) for past in (recent, log))
    same_people = now[np.isin(now.user, like_check.user)]
    shift = shift_to(scorer.predict_proba(like_check).sum(), scorer.log_odds(same_people))
    return replace(scorer, shift=scorer.shift + shift)
