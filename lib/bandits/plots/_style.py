"""A policy looks the same in every figure."""

from collections.abc import Iterable

from lib import plots
from lib.bandits.catalogue import label

_COLOURS = {
    "random": plots.GREY,
    "thompson_sampling": plots.BLUE,
    "finite_horizon": plots.RED,
    "finite_horizon_cautious": plots.RED,
    "optimist": plots.ORANGE,
    "kl_ucb": plots.GREEN,
    "ucb1": plots.TEAL,
    "probability_matching": plots.SKY,
    "epsilon_greedy": plots.PINK,
    "decayed_epsilon_greedy": plots.PINK,
    "epsilon_first": plots.WINE,
    "ab_win": plots.WINE,
    "greedy": plots.OLIVE,
    "greedy_tie_breaker": plots.OLIVE,
    "propensity_smoothing": plots.INDIGO,
    "roulette_wheel": plots.INDIGO,
}
# The second of two policies that share a colour.
DASHED = {
    "finite_horizon_cautious",
    "decayed_epsilon_greedy",
    "ab_win",
    "greedy_tie_breaker",
    "roulette_wheel",
}


def colour(policy: str) -> str:
    return _COLOURS.get(policy, "black")


def labels(policies: Iterable[str]) -> list[str]:
    return [plots.shorten(label(name)) for name in policies]
