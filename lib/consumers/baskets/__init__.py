"""Who buys which item in the coming period: order lines → pairs → models → baskets.

Nothing here imports torch until `fit` runs. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.baskets.baselines import frequency as frequency
from lib.consumers.baskets.baselines import pair_series as pair_series
from lib.consumers.baskets.choice import expected_f1 as expected_f1
from lib.consumers.baskets.features import Inputs as Inputs
from lib.consumers.baskets.history import History as History
from lib.consumers.baskets.models import MODELS as MODELS
from lib.consumers.baskets.models import Models as Models
from lib.consumers.baskets.models import fit as fit
from lib.consumers.baskets.orders import load_purchases as load_purchases
from lib.consumers.baskets.outcomes import Backtest as Backtest
from lib.consumers.baskets.outcomes import backtest as backtest
from lib.consumers.baskets.outcomes import next_purchases as next_purchases
from lib.consumers.baskets.periods import Periods as Periods
from lib.consumers.baskets.periods import split_periods as split_periods
