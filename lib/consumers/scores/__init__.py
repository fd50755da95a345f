"""Whom to contact: the chance that each known consumer orders soon, visit or no visit."""

from lib.consumers.scores.backtesting import Backtest, backtest, gains
from lib.consumers.scores.saving import load, save
from lib.consumers.scores.scorer import Scorer, fit, validate
from lib.consumers.scores.calendar import snapshot_split, snapshot_table, snapshots

__all__ = [
    "Backtest",
    "Scorer",
    "backtest",
    "fit",
    "gains",
    "load",
    "save",
    "snapshot_split",
    "snapshot_table",
    "snapshots",
    "validate",
]
