"""Which offer should a customer see? Bandit policies, compared in simulation and on real data."""

from lib.bandits._engine.reading import read_results
from lib.bandits.archive import backtest
from lib.bandits.comparison import Comparison, compare, stride_for
from lib.bandits.deployment import next_split, tomorrow
from lib.bandits.logs import read_log, read_split
from lib.bandits.offers import comparable_counts, read_offers, read_tests
from lib.bandits.offpolicy import evaluate_log
from lib.bandits.policies import POLICIES, RECOMMENDED, STANDARD, Policy, label, resolve
from lib.bandits.shrinkage import weak_prior, world_of
from lib.bandits.simulation import simulate_log, simulate_results, simulate_tests
from lib.bandits.split_check import planned_shares
from lib.bandits.verdicts import Look, daily_bar, decide, lifts, replay
from lib.bandits.world import World
