"""Three ways to model people, each fitted to some cities: a world, and who plays in it."""

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.ensemble import RandomForestClassifier

from lib.agents.policy import Policy
from lib.agents.public_goods.game import GROUP, PERIODS, TOKENS, PublicGoods, period_means, play
from lib.agents.wiring import Decider

Model = tuple[PublicGoods, Decider]
# Agents sense their own weights. A network trained in this world can therefore play any mix of
# motives within these ranges, and the search for weights needs no retraining.
ALL_MOTIVES = PublicGoods(altruism=(0, 1), fairness=(0, 1), conformity=(0, 3), example=(0, 1))
PULL = 1.0  # ten means cannot pin down six numbers, so each is pulled gently to mid-range


def rmse(first: pd.Series, second: pd.Series) -> float:
    return float(np.sqrt(((first - second) ** 2).mean()))


def social(network: Policy, means: pd.Series, seed: int = 0, with_example: bool = True) -> Model:
    """Search for the weights at which this network's games follow these period means."""

    def world(guess: np.ndarray, n_groups: int) -> PublicGoods:
        """Each guess runs from 1 to 2, so that the search's relative steps are all alike."""
        altruism, variety, fairness, conformity, example, expectation = (guess - 1).tolist()
        reach = variety * min(altruism, 1 - altruism)
        weights = (altruism - reach, altruism + reach), fairness, 3 * conformity
        return PublicGoods(n_groups, *weights, example * with_example, TOKENS * expectation)

    def misses(guess: np.ndarray) -> np.ndarray:
        gaps = period_means(play(world(guess, 250), network, seed)) - means
        return np.append(gaps, PULL * (guess - start))

    start = 1 + np.array([0.5, 0.5, 0.5, 0.5, 0.5, means.iloc[0] / TOKENS])
    best = optimize.least_squares(misses, start, bounds=(1, 2), diff_step=0.04, max_nfev=12)
    return world(best.x, 1000), network


def conditional_cooperator(means: pd.Series) -> Model:
    """Opens with what it expects, then gives a fixed share of what the others gave last."""

    def misses(guess: np.ndarray) -> np.ndarray:
        return guess[0] * guess[1] ** np.arange(PERIODS) - means.to_numpy()

    opening, share = optimize.least_squares(misses, [10, 1], bounds=([0, 0], [TOKENS, 2])).x

    def decide(period: float, own_last: float, others_last: float, *motives: float) -> np.ndarray:
        target = min(others_last * (1 if period == 1 else share), TOKENS)
        nearest_two = (1 - np.abs(np.arange(TOKENS + 1) - target)).clip(0)
        return np.append(0, nearest_two)

    return PublicGoods(1000, expectation=opening), decide


def supervised(people: pd.DataFrame, seed: int = 0) -> Model:
    """Draws each contribution as a forest says people do in that period, after that history."""
    history = people[["period", "own_last", "others_last"]].fillna(0).to_numpy()
    forest = RandomForestClassifier(min_samples_leaf=10, random_state=seed)
    forest.fit(history, people["contribution"].astype(int))
    shape = PERIODS + 1, TOKENS + 1, (GROUP - 1) * TOKENS + 1
    situations = np.indices(shape).reshape(3, -1).T / [1, 1, GROUP - 1]
    chances = np.zeros((*shape, len(PublicGoods.actions)))
    chances[..., forest.classes_ + 1] = forest.predict_proba(situations).reshape(*shape, -1)

    def decide(period: float, own_last: float, others_last: float, *motives: float) -> np.ndarray:
        if period == 1:
            return chances[1, 0, 0]
        return chances[round(period), round(own_last), round(others_last * (GROUP - 1))]

    return PublicGoods(1000), decide


def habits(decisions: pd.DataFrame) -> pd.Series:
    """What period means hide: the last period, the spread between players, and the extremes."""
    means, given = period_means(decisions), decisions["contribution"]
    return pd.Series(
        {
            "last_drop": means.iloc[-2] - means.iloc[-1],
            "spread": given.groupby(decisions["player"]).mean().std(),
            "gives_nothing": (given == 0).mean(),
            "gives_all": (given == TOKENS).mean(),
        }
    )
