"""Predicting orders from consumers' histories: log → examples → splits → models → metrics.

Nothing here imports torch until a network is made. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.attribution import Attribution as Attribution
from lib.consumers.attribution import attribute as attribute
from lib.consumers.attribution import hold_out as hold_out
from lib.consumers.attribution import next_visit as next_visit
from lib.consumers.attribution_checks import DECOY as DECOY
from lib.consumers.attribution_checks import deletion_test as deletion_test
from lib.consumers.attribution_checks import sequence_effects as sequence_effects
from lib.consumers.attribution_checks import with_decoy as with_decoy
from lib.consumers.attribution_shop import shop_trial as shop_trial
from lib.consumers.comparison import Comparison as Comparison
from lib.consumers.comparison import compare as compare
from lib.consumers.comparison import learning_curve as learning_curve
from lib.consumers.examples import Examples as Examples
from lib.consumers.examples import examples_at as examples_at
from lib.consumers.examples import visit_examples as visit_examples
from lib.consumers.loading import default_horizon as default_horizon
from lib.consumers.loading import load_log as load_log
from lib.consumers.log import DAY as DAY
from lib.consumers.log import Log as Log
from lib.consumers.metrics import Evaluation as Evaluation
from lib.consumers.metrics import calibration as calibration
from lib.consumers.metrics import evaluate as evaluate
from lib.consumers.models import MODELS as MODELS
from lib.consumers.models import Model as Model
from lib.consumers.models import make_model as make_model
from lib.consumers.reading import read_events as read_events
from lib.consumers.shop import SHOP_ACTIONS as SHOP_ACTIONS
from lib.consumers.shop import simulate_shop as simulate_shop
from lib.consumers.splits import Split as Split
from lib.consumers.splits import describe_splits as describe_splits
from lib.consumers.splits import time_splits as time_splits
from lib.consumers.steps import average_steps as average_steps
from lib.consumers.steps import follow as follow
from lib.consumers.steps import liveliest as liveliest
