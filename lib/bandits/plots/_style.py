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
    "ucb1": plots.PALETTE[9],
    "probability_matching": plots.SKY,
    "epsilon_greedy": plots.PINK,
    "decayed_epsilon_greedy": plots.PINK,
    "epsilon_first": plots.PALETTE[8],
    "ab_win": plots.PALETTE[8],
    "greedy": plots.PALETTE[7],
    "greedy_tie_breaker": plots.PALETTE[7],
    "propensity_smoothing": plots.PALETTE[6],
    "roulette_wheel": plots.PALETTE[6],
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
