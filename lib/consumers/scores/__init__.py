"""Whom to contact: the chance that each known consumer orders soon, visit or no visit."""

from lib.consumers._engine.absent_days import close_holes, hidden_buyers
from lib.consumers.models import Vocabulary
from lib.consumers.scores.backtesting import RULES, ListCheck, backtest, gains, rolling_backtests
from lib.consumers.scores.calendar_snapshots import snapshot_split, snapshots
from lib.consumers.scores.saving import Rechecked, Saved, load, recheck, save
from lib.consumers.scores.scorecard import Profile, Scorecard, profile, profile_features
from lib.consumers.scores.scorer import MODEL_NAMES, Scorer, fit, validate
