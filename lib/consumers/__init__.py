"""Predicting orders from consumers' histories: log → examples → splits → models → metrics.

Nothing here imports torch until a network is made. Figures are in `lib.consumers.plots`.
"""

from lib.consumers._engine.orders import read_orders
from lib.consumers._engine.reading import read_events
from lib.consumers.comparison import Comparison, compare, learning_curve, untrained
from lib.consumers.evaluation import Evaluation, calibration, evaluate, resampled_means
from lib.consumers.examples import Examples, examples_at, visit_examples
from lib.consumers.explain import (
    Attribution,
    attribute,
    deletion_effects,
    deletion_test,
    hold_out,
    next_visit,
)
from lib.consumers.loading import default_horizon, load_log
from lib.consumers.log import Log
from lib.consumers.models import MODEL_NAMES, MODELS, Model, ScikitModel, make_model
from lib.consumers.models.base import probabilities
from lib.consumers.models.steps import follow
from lib.consumers.shop import SHOP_ACTIONS, simulate_shop
from lib.consumers.splits import Split, consumer_folds, time_splits
from lib.tables.times import DAY
