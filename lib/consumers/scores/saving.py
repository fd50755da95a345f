"""A scorer on disk: one .npz file of plain arrays and JSON, with no pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lib.consumers.models import restore_model
from lib.consumers.scores.backtesting import Backtest
from lib.consumers.scores.scorer import Scorer
from lib.errors import InputError

FORMAT_VERSION = 1


class Saved(NamedTuple):
    scorer: Scorer
    backtest: Backtest
    target: dict[str, Any]  # arguments of `load_log` that a new log must share


def save(
    path: str | Path, scorer: Scorer, backtest: Backtest, target: dict[str, Any] | None = None
) -> None:
    settings, weights = scorer.model.state()
    header = {
        "format_version": FORMAT_VERSION,
        "model": settings,
        "shift": scorer.shift,
        "score_days": scorer.score_days,
        "target": target or {},
        "backtest": vars(backtest) | {"gains": backtest.gains.to_dict("list")},
    }
    arrays: dict[str, Any] = {f"weights/{name}": array for name, array in weights.items()}
    path = Path(path).expanduser()
    unfinished = path.with_name(f".{path.name}.part")
    with unfinished.open("wb") as file:
        np.savez_compressed(file, header=json.dumps(header), allow_pickle=False, **arrays)
    unfinished.replace(path)


def load(path: str | Path, score_days: float | None = None) -> Saved:
    """Open a saved scorer. A `score_days` other than the one it was trained for is refused."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no saved model at {path}. Name the model.npz of a run of 09.")
    try:
        with np.load(path, allow_pickle=False) as file:
            weights = {name.removeprefix("weights/"): file[name] for name in file}
        header = json.loads(str(weights.pop("header")))
        version = header["format_version"]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path.name} is not a saved choicelab model, or it is damaged.") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path.name} has format version {version}, and this choicelab reads up to "
            f"{FORMAT_VERSION}. Upgrade choicelab."
        )
    if score_days not in (None, header["score_days"]):
        raise InputError(
            f"{path.name} predicts {header['score_days']:g} days ahead, not {score_days:g}. "
            "Leave score_days unset, or train a new model."
        )
    scorer = Scorer(restore_model(header["model"], weights), header["shift"], header["score_days"])
    record = header["backtest"] | {"gains": pd.DataFrame(header["backtest"]["gains"])}
    return Saved(scorer, Backtest(**record), header["target"])
