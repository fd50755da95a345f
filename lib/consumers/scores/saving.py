"""A scorer on disk: one .npz file of plain arrays and JSON, with no pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lib.consumers.data.examples import examples_at
from lib.consumers.data.log import Log
from lib.consumers.models import Model, Vocabulary, Weights, restore_model
from lib.consumers.scores.backtesting import ListCheck
from lib.consumers.scores.scorecard import Scorecard
from lib.consumers.scores.scorer import Scorer
from lib.errors import InputError

FORMAT_VERSION = 2
MOST_BYTES = 500_000_000  # unpacked; the largest built-in model has under a hundredth of that
TABLES = ("gains", "levels")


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
    kind = type(scorer.model)
    if not (issubclass(kind, Model) and kind.__module__.startswith("lib.")):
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
