"""Figures of the bandit study. Each takes DataFrames and returns a chart."""

from lib.bandits.plots.learning import explore_exploit, propensities, regret_curves
from lib.bandits.plots.practice import estimates, scenario_map
from lib.bandits.plots.ranking import gains, ranking
from lib.bandits.plots.readout import daily_leads, offer_lifts, offer_rates, verdict_map
