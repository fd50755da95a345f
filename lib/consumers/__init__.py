"""Predicting orders from consumers' histories: log → examples → splits → models → metrics.

Nothing here imports torch until a network is made. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.comparison import Comparison, compare, learning_curve, untrained
from lib.consumers.data._engine.orders import read_orders
from lib.consumers.data._engine.reading import read_events
from lib.consumers.data.examples import Examples, examples_at, visit_examples
from lib.consumers.data.loading import default_horizon, load_log
from lib.consumers.data.log import Log
from lib.consumers.data.shop import SHOP_ACTIONS, simulate_shop
from lib.consumers.data.splits import Split, consumer_folds, time_splits
from lib.consumers.evaluation import Evaluation, calibration, evaluate, resampled_means
from lib.consumers.explain.checks import deletion_effects, deletion_test
from lib.consumers.explain.shapley import Attribution, attribute, hold_out, next_visit
from lib.consumers.explain.steps import follow
from lib.consumers.models import MODEL_NAMES, MODELS, Model, ScikitModel, make_model
from lib.consumers.models.predictions import probabilities
from lib.tables.times import DAY
