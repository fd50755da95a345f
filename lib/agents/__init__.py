"""Agents that learn their rules from experience (Jäger 2021), in any world.

Figures are in `lib.agents.plots`, and the game with human data in `lib.agents.public_goods`.
"""

from lib.agents.measures import (
    agreement,
    compare,
    gains,
    gini,
    over_seeds,
    quality,
    summarise,
    with_interval,
)
from lib.agents.phases import Iterations, Run, apply, explore, iterate, train
from lib.agents.policy import Policy
from lib.agents.sugarscape import Sugarscape
from lib.agents.world import World
