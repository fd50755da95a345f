"""Herrmann, Thöni and Gächter's (2008) game without punishment, as a world."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.agents.simulation import apply
from lib.agents.wiring import Decider
from lib.agents.world import World, require_whole
from lib.errors import InputError, require_between

GROUP, TOKENS, RETURN, PERIODS = 4, 20, 0.4, 10
MOTIVES = ("altruism", "fairness", "conformity", "example")
Weight = float | tuple[float, float]  # the same for all, or a range that each agent draws from


@dataclass(frozen=True)
class PublicGoods(World):
    """Each period, four players put 0 to 20 tokens into a pot. Each token pays all four 0.4."""

    n_groups: int = 100
    altruism: Weight = 0.0
    fairness: Weight = 0.0
    conformity: Weight = 0.0
    example: Weight = 0.0
    expectation: float = 10.0  # the contribution that players expect at first, on average

    senses = ("period", "own_last", "others_last", *MOTIVES)
    actions = ("repeat", *(f"give {tokens}" for tokens in range(TOKENS + 1)))

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("n_groups", self.n_groups, 1, 1_000_000)
        require_between("expectation", self.expectation, 0, TOKENS)
        for name in MOTIVES:
            ends = np.atleast_1d(getattr(self, name)).tolist()
            for end in ends:
                require_between(name, end, -100, 100)
            if len(ends) not in (1, 2) or ends[0] > ends[-1]:
                raise InputError(f"{name} must be one weight or a range (low, high).")

    def start(self, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        def evenly() -> np.ndarray:
            n = GROUP * self.n_groups
            return (rng.permutation(n) + rng.random(n)) / n

        # Evenly spread over 0 to 20 at a mean of 10; a power skews that to any other mean.
        share = self.expectation / TOKENS
        expected = np.rint(TOKENS * evenly() ** (1 / share - 1 if share else np.inf))
        weights = {}
        for name in MOTIVES:
            low, high = np.broadcast_to(getattr(self, name), 2)
            weights[name] = low + (high - low) * evenly()
        players = {"expected": expected, "contribution": expected, "others_last": expected}
        return np.zeros(1, np.int64), players | weights  # the board holds the period

    @staticmethod
    def prepare(board: np.ndarray, agents: Any, rng: np.random.Generator) -> None:
        board[0] = board[0] % PERIODS + 1
        for first in range(0, len(agents), GROUP):
            pot = 0.0
            for k in range(first, first + GROUP):
                pot += agents[k].contribution
            for k in range(first, first + GROUP):
                me = agents[k]
                me.others_last = (pot - me.contribution) / (GROUP - 1)
                if board[0] == 1:  # a new game
                    me.contribution = me.others_last = me.expected

    @staticmethod
    def sense(board: np.ndarray, me: Any) -> tuple[float, ...]:
        motives = me.altruism, me.fairness, me.conformity, me.example
        return (board[0], me.contribution, me.others_last) + motives

    @staticmethod
    def act(board: np.ndarray, me: Any, action: int) -> None:
        if action > 0:
            me.contribution = action - 1

    @staticmethod
    def score(board: np.ndarray, me: Any) -> float:
        """Payoff and social terms, if the others give what they gave last time."""
        own, excess = me.contribution, me.contribution - me.others_last
        payoff = TOKENS - own + RETURN * (own + (GROUP - 1) * me.others_last)
        return (
            payoff
            + me.altruism * RETURN * (GROUP - 1) * own  # what the others gain from me
            - me.fairness * max(excess, 0.0)  # how much less I earn than they do
            - me.conformity * excess**2 / TOKENS
            + me.example * own * (PERIODS - board[0]) / PERIODS  # worth less as time runs out
        )


def play(world: PublicGoods, players: Decider, seed: int = 0) -> pd.DataFrame:
    """One whole game in every group, as rows of player, period and contribution."""
    paths = apply(world, players, PERIODS, seed, paths=True).paths
    assert paths is not None
    decisions = paths.loc[paths["step"] > 0, ["agent", "step", "contribution"]]
    return decisions.set_axis(["player", "period", "contribution"], axis=1)


def period_means(decisions: pd.DataFrame) -> pd.Series:
    return decisions.groupby("period")["contribution"].mean()
