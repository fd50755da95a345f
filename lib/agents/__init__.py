"""Agents that learn their rules from experience (Jäger 2021), in any world.

Figures are in `lib.agents.plots`, and the game with human data in `lib.agents.public_goods`.
"""

from lib.agents.comparison import compare, gains, over_seeds, summarise, with_interval
from lib.agents.iteration import Iterations, iterate
from lib.agents.measures import agreement, gini, quality
from lib.agents.policy import Policy
from lib.agents.simulation import Run, apply, explore
from lib.agents.sugarscape import Sugarscape
from lib.agents.training import train
from lib.agents.world import World
