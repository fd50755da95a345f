"""Whom to contact: the chance that each known consumer orders soon, visit or no visit."""

from lib.consumers.scores.backtesting import Backtest, backtest, gains
from lib.consumers.scores.calendar import snapshot_split, snapshot_table, snapshots
from lib.consumers.scores.saving import load, save
from lib.consumers.scores.scorer import Scorer, fit, validate
