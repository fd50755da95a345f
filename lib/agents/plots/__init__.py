"""The agent study's figures."""

from lib.agents.plots.games import contributions, player_means
from lib.agents.plots.maps import animation, landscape, rating_maps, snapshots
from lib.agents.plots.results import crowds, side_by_side, trends, wealth
