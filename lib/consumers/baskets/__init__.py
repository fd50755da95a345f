"""Who buys which item in the coming period: order lines → pairs → models → baskets.

Nothing here imports torch until a network is made. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.baskets.baselines import frequency, pair_series
from lib.consumers.baskets.choice import expected_f1
from lib.consumers.baskets.features import Inputs
from lib.consumers.baskets.history import History, Periods, split_periods
from lib.consumers.baskets.learners import Learner, Pairs, make_learners
from lib.consumers.baskets.loading import load_purchases
from lib.consumers.baskets.outcomes import BasketTest, backtest, next_purchases
from lib.consumers.baskets.stack import NAMES, Stack, fit
