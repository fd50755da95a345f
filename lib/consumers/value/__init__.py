"""What each customer will be worth: orders → history → rolling periods → backtest.

The models are in notebook 14. Figures are in `lib.consumers.plots`.
"""

from lib.consumers.value.backtests import Period, backtest, rolling_periods
from lib.consumers.value.history import OrderHistory, order_history
