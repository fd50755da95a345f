"""The consumer study's figures. Each takes DataFrames and returns a Chart."""

from lib.consumers.plots.attribution import (
    action_contributions,
    deletion,
    event_contributions,
    sequence_effects,
    session_contributions,
)
from lib.consumers.plots.baskets import BASKET_COLOURS, basket
from lib.consumers.plots.models import (
    calibration,
    comparison,
    learning_curve,
    model_colours,
    model_labels,
)
from lib.consumers.plots.scores import buyer_levels, gains
from lib.consumers.plots.steps import history
