"""The public goods game, people's decisions in it, and models of those people."""

from lib.agents.public_goods.game import PublicGoods, period_means, play
from lib.agents.public_goods.models import (
    ALL_MOTIVES,
    conditional_cooperator,
    habits,
    rmse,
    social,
    supervised,
)
from lib.agents.public_goods.people import half_means, read_contributions
