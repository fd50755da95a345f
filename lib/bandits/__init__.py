"""Which offer should a customer see? Bandit policies, compared in simulation and on real data."""

from lib.bandits.archive import backtest, simulate_tests
from lib.bandits.catalogue import POLICIES, RECOMMENDED, STANDARD, Policy, label, resolve
from lib.bandits.comparison import Comparison, compare, stride_for
from lib.bandits.deployment import next_split
from lib.bandits.logs import read_log, read_split, simulate_log
from lib.bandits.offers import comparable_counts, read_offers, read_tests, weak_prior, world_of
from lib.bandits.offpolicy import evaluate_log
from lib.bandits.readout._engine.reading import read_results
from lib.bandits.readout.plan import tomorrow
from lib.bandits.readout.simulation import simulate_results
from lib.bandits.readout.split_check import planned_shares
from lib.bandits.readout.verdicts import Look, daily_bar, decide, lifts, replay
from lib.bandits.world import World
