"""Who buys which item in the coming period: order lines → pairs → models → baskets.

Nothing here imports torch until `fit` runs. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.baskets.baselines import frequency, pair_series
from lib.consumers.baskets.choice import expected_f1
from lib.consumers.baskets.features import Inputs
from lib.consumers.baskets.history import History
from lib.consumers.baskets.models import MODELS, Models, fit
from lib.consumers.baskets.orders import load_purchases
from lib.consumers.baskets.outcomes import Backtest, backtest, next_purchases
from lib.consumers.baskets.periods import Periods, split_periods
