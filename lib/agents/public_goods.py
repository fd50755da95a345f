"""Herrmann, Thöni and Gächter's (2008) game without punishment, and people's decisions in it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lib.agents.world import World
from lib.errors import InputError, require_between, require_whole
from lib.tables import Column, Source, read_table

GROUP, TOKENS, RETURN, PERIODS = 4, 20, 0.4, 10
MOTIVES = ("altruism", "fairness", "conformity", "example")
Weight = float | tuple[float, float]


class Board(NamedTuple):
    """The `period`, as an array of one number, and each group's tokens in the `pots`."""

    period: np.ndarray
    pots: np.ndarray


@dataclass(frozen=True)
class PublicGoods(World):
    """Each period, four players at once put 0 to 20 tokens into a pot. Each pays all four 0.4.

    A motive's weight is one number for all, or a range (low, high) that each agent draws from.

    Attributes:
        n_groups: How many groups play side by side.
        altruism: The weight of what the others gain from me.
        fairness: The weight of giving more than the others did.
        conformity: The weight of standing out from what the others gave.
        example: The weight of giving while there are periods left.
        expectation: The contribution that players expect at first, on average.
    """

    n_groups: int = 100
    altruism: Weight = 0.0
    fairness: Weight = 0.0
    conformity: Weight = 0.0
    example: Weight = 0.0
    expectation: float = 10.0

    simultaneous = True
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

    def start(self, rng: np.random.Generator) -> tuple[Board, dict[str, np.ndarray]]:
        """Return empty pots, and players with expectations and weights dealt out by `rng`."""
        n = GROUP * self.n_groups

        def evenly() -> np.ndarray:
            return (rng.permutation(n) + rng.random(n)) / n

        # Evenly spread over 0 to 20 at a mean of 10; a power skews that to any other mean.
        share = self.expectation / TOKENS
        expected = np.rint(TOKENS * evenly() ** (1 / share - 1 if share else np.inf))
        players = {"group": np.arange(n) // GROUP, "expected": expected}
        players |= {"contribution": expected, "others_last": expected}
        for name in MOTIVES:
            low, high = np.broadcast_to(getattr(self, name), 2)
            players[name] = low + (high - low) * evenly()
        return Board(np.zeros(1, np.int64), np.zeros(self.n_groups)), players

    @staticmethod
    def prepare(board: Board, agents: Any, rng: np.random.Generator) -> None:
        """Move the `board` on a period, and tell the `agents` what others gave. `rng` is unused."""
        board.period[0] = board.period[0] % PERIODS + 1
        if board.period[0] == 1:  # a new game
            board.pots[:] = 0
        for me in agents:
            me.others_last = (board.pots[me.group] - me.contribution) / (GROUP - 1)
            if board.period[0] == 1:
                me.contribution = me.others_last = me.expected
                board.pots[me.group] += me.contribution

    @staticmethod
    def sense(board: Board, me: Any) -> tuple[float, ...]:
        """Return the period on the `board`, the last contributions and the motives of `me`."""
        motives = me.altruism, me.fairness, me.conformity, me.example
        return (board.period[0], me.contribution, me.others_last) + motives

    @staticmethod
    def act(board: Board, me: Any, action: int) -> None:
        """Let `me` repeat its contribution, or give `action` − 1. The `board` plays no part."""
        if action > 0:
            me.contribution = action - 1

    @staticmethod
    def score(board: Board, me: Any) -> float:
        """Return what `me` is paid from the pot on the `board`, plus its social terms."""
        own, others = me.contribution, board.pots[me.group]
        excess = own - me.others_last  # over what the others were last seen to give
        periods_left = (PERIODS - board.period[0]) / PERIODS
        payoff = TOKENS - own + RETURN * (own + others)
        return (
            payoff
            + me.altruism * RETURN * (GROUP - 1) * own  # I value what the others gain from me
            - me.fairness * max(excess, 0.0)  # I dislike earning less than they do
            - me.conformity * excess**2 / TOKENS  # I dislike standing out
            + me.example * own * periods_left  # giving now may keep the others giving
        )

    @staticmethod
    def leave(board: Board, me: Any) -> None:
        """Take the contribution of `me` out of its pot on the `board`."""
        board.pots[me.group] -= me.contribution

    @staticmethod
    def arrive(board: Board, me: Any) -> None:
        """Put the contribution of `me` into its pot on the `board`."""
        board.pots[me.group] += me.contribution


_COLUMNS = {
    "city": Column("label"),
    "group": Column("id", aliases=("groupid",), required=False),
    "subject": Column("id", aliases=("subjectid", "player")),
    "treatment": Column("label", aliases=("p",), required=False),
    "order_of_play": Column("count", aliases=("secseq", "played_second"), required=False),
    "period": Column("count"),
    "contribution": Column("number"),
    "others_sum": Column("number"),
}


def read_contributions(source: Source) -> pd.DataFrame:
    """Read the games without punishment that were played first, and deal the cities into halves.

    Cities are ranked by mean contribution and go to halves A and B in turn, the highest to A.

    Args:
        source: A file or DataFrame with a row per person and period.

    Returns:
        `city`, `player`, `period`, `contribution`, `half`, `own_last` and `others_last`.
    """
    rows = read = read_table(source, _COLUMNS, identified_by=["subject"])
    if "treatment" in rows:
        rows = rows[rows["treatment"].str.casefold() == "n-experiment"]
    if "order_of_play" in rows:
        rows = rows[rows["order_of_play"] == 0]
    if rows["city"].nunique() < 2:
        raise InputError("Two cities or more need rows where p is N-experiment and secseq is 0.")
    most = {"contribution": TOKENS, "others_sum": (GROUP - 1) * TOKENS}
    for name, limit in most.items():
        if not rows[name].isin(range(limit + 1)).all():
            raise InputError(f"{name} must be a whole number of tokens from 0 to {limit}.")
    who = [name for name in ("city", "group", "subject") if name in rows]
    if rows[who].isna().any(axis=None):
        raise InputError(f"Every row needs its {', '.join(who)}, and some are blank.")
    rows = rows.assign(player=rows.groupby(who).ngroup()).sort_values(["player", "period"])
    whole_games = np.tile(np.arange(1, PERIODS + 1), rows["player"].nunique())
    if not np.array_equal(rows["period"], whole_games):
        raise InputError(f"Every subject needs one row for each period from 1 to {PERIODS}.")

    ranks = rows.groupby("city")["contribution"].mean().rank(method="first", ascending=False)
    in_a = rows["city"].isin(ranks.index[ranks % 2 == 1])
    earlier = rows.groupby("player")[["contribution", "others_sum"]].shift()
    decisions = rows[["city", "player", "period", "contribution"]].assign(
        half=np.where(in_a, "A", "B"),
        own_last=earlier["contribution"],
        others_last=earlier["others_sum"] / (GROUP - 1),
    )
    other_games = {"punishment or a game played second": len(read) - len(rows)}
    decisions.attrs = read.attrs | {"set_aside": read.attrs["set_aside"] | other_games}
    return decisions.reset_index(drop=True)
