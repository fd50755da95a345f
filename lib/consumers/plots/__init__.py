"""The consumer study's figures. Each takes DataFrames and returns a Chart."""

from lib.consumers.plots.attribution import action_contributions as action_contributions
from lib.consumers.plots.attribution import deletion as deletion
from lib.consumers.plots.attribution import event_contributions as event_contributions
from lib.consumers.plots.attribution import sequence_effects as sequence_effects
from lib.consumers.plots.attribution import session_contributions as session_contributions
from lib.consumers.plots.baskets import BASKET_COLOURS as BASKET_COLOURS
from lib.consumers.plots.baskets import basket as basket
from lib.consumers.plots.baskets import half_lives as half_lives
from lib.consumers.plots.models import calibration as calibration
from lib.consumers.plots.models import comparison as comparison
from lib.consumers.plots.models import learning_curve as learning_curve
from lib.consumers.plots.scores import gains as gains
from lib.consumers.plots.scores import score_spread as score_spread
from lib.consumers.plots.steps import average_steps as average_steps
from lib.consumers.plots.steps import history as history
