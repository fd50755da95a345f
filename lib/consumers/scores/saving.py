"""A saved scorer: write it, open it, and check its level on a new log.

The file is one .npz of plain arrays and JSON, with no pickle.
"""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from lib.consumers._engine.absent_days import close_holes, shown_share
from lib.consumers.examples import examples_at
from lib.consumers.log import Log
from lib.consumers.models import Vocabulary, Weights, restore_model
from lib.consumers.models.base import is_built_in
from lib.consumers.scores.backtesting import ListCheck, backtest
from lib.consumers.scores.calendar_snapshots import can_be_ranked, snapshot_at, whole_days
from lib.consumers.scores.scorecard import Scorecard
from lib.consumers.scores.scorer import LEAST_HISTORY, Scorer, shift_to
from lib.errors import InputError
from lib.tables.times import DAY

FORMAT_VERSION = 2
MOST_BYTES = 500_000_000  # unpacked; the largest built-in model has under a hundredth of that
TABLES = ("gains", "levels")
LEAST_PERIODS = 1.5  # one to check on, and half of one as history


class Saved(NamedTuple):
    """What a model file holds.

    Attributes:
        scorer: The model, fitted on all snapshots.
        backtest: Its check on the log that it learnt from.
        target: The arguments of `load_log` that a new log must share.
    """

    scorer: Scorer
    backtest: ListCheck
    target: dict[str, Any]


def save(
    path: str | Path, scorer: Scorer, backtest: ListCheck, target: dict[str, Any] | None = None
) -> None:
    """Write the `scorer`, `backtest` and `target` to the file at `path`, as in `Saved`."""
    if not is_built_in(scorer.model):
        raise InputError("Only built-in models can be saved: a saved model holds no code.")
    description, weights = scorer.model.state()
    tables = {name: getattr(backtest, name).to_dict("list") for name in TABLES}
    header = vars(scorer) | {
        "format_version": FORMAT_VERSION,
        "model": description,
        "target": target or {},
        "backtest": vars(backtest) | tables,
    }
    arrays: dict[str, Any] = {f"weights/{name}": array for name, array in weights.items()}
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.part")
    with unfinished.open("wb") as file:
        np.savez_compressed(file, header=json.dumps(header), allow_pickle=False, **arrays)
    unfinished.replace(path)


def load(path: str | Path, score_days: float | None = None) -> Saved:
    """Open the model file at `path`. A `score_days` other than the model's own is refused."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no saved model at {path}. Name the model.npz of a run of 09.")
    try:
        header, weights = _read(path)
        version = header["format_version"]
        saved = None if version > FORMAT_VERSION else _restore(header, weights)
    except (ImportError, PermissionError):
        raise
    except Exception:  # damage can show in zipfile, zlib, NumPy, JSON or the model itself
        raise InputError(
            f"{path.name} is not a saved choicelab model, or it is damaged. "
            "Copy it again, or train a new one."
        ) from None
    if saved is None:
        raise InputError(
            f"{path.name} has format version {version}, and this choicelab reads up to "
            f"{FORMAT_VERSION}. Upgrade choicelab."
        )
    if score_days not in (None, saved.scorer.score_days):
        raise InputError(
            f"{path.name} predicts {saved.scorer.score_days:g} days ahead, not {score_days}. "
            "Leave score_days unset, or train a new model."
        )
    return saved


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

    Returns:
        The corrected `scorer`, its `check`, and a `note` on what was done.
    """
    scorer, log = saved.scorer, close_holes(log, saved.scorer.score_days)
    days, period = log.days, scorer.score_days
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
    wanted = expected + trusted * (buyers - expected)
    shift = shift_to(wanted, log_odds, shown) if trusted else 0.0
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


def _read(path: Path) -> tuple[dict[str, Any], Weights]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES or archive.testzip():
            raise zipfile.BadZipFile
    with np.load(path, allow_pickle=False) as file:
        weights = {name.removeprefix("weights/"): file[name] for name in file}
    return json.loads(str(weights.pop("header"))), weights


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held one backtest against one rule, and nothing on the log's length or end."""
    old = header["backtest"]
    level = {"expected": [old["expected_buyers"]], "buyers": [old["buyers"]]}
    levels = {"days_ago": [header["score_days"]]} | level
    backtest = old | {"rule": "most recent first", "new_buyers": None, "levels": levels}
    return header | {"backtest": backtest, "history_days": None, "learnt_until": None}


def _restore(header: dict[str, Any], weights: Weights) -> Saved:
    if header["format_version"] == 1:
        header = _from_version_1(header)
    description, record = header["model"], header["backtest"]
    model: Any
    if description["name"] == Scorecard.name:
        model = Scorecard(description["seed"], **description["settings"])
        model.vocabulary, model.weights = Vocabulary(**description["vocabulary"]), weights
    else:
        model = restore_model(description, weights)
    fields = ("shift", "score_days", "history_days", "learnt_until")
    scorer = Scorer(model, *(header[name] for name in fields))
    _try_out(scorer)
    check = ListCheck(**record | {name: pd.DataFrame(record[name]) for name in TABLES})
    return Saved(scorer, check, dict(header["target"]))


def _try_out(scorer: Scorer) -> None:
    """Score a log of one event, which fails if an array is missing or has the wrong shape."""
    order, attributes = scorer.model.vocabulary.actions[0], list(scorer.model.vocabulary.attributes)
    event = {"user": "", "time": pd.Timestamp("2024"), "action": order}
    event |= dict.fromkeys(attributes, "")
    log = Log.from_events(pd.DataFrame([event]), order, attributes=attributes)
    if not np.isfinite(scorer.log_odds(examples_at(log, [0], log.end, 1))).all():
        raise ValueError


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
