"""Figures of the bandit study. Each takes DataFrames and returns a chart.

seaborn takes a second to import, so the figures that need it import it themselves.
"""

from lib.bandits.plots.learning import explore_exploit, propensities, regret_curves
from lib.bandits.plots.readout import daily_leads, offer_lifts, offer_rates, verdict_map
from lib.bandits.plots.results import estimates, gains, ranking
