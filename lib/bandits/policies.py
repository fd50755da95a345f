"""The built-in policies, and their names.

A policy is a function that scores one offer. Its arguments name what it needs to know, and
docs/bandits.md lists them.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from lib.bandits._engine.compiled import inline
from lib.bandits._engine.scoring import settings_of
from lib.bandits.vectormath import exp, log, log_single, single
from lib.bandits.world import MAX_EPISODES
from lib.errors import InputError, as_whole, require_between, suggest

TIE = 1e-12  # times noise, it breaks ties at random and changes no other ranking


@inline
def smoothed(clicks: float, impressions: float) -> float:
    """The observed rate, with half a click added so that a new offer has one."""
    return (0.5 + clicks) / (1 + impressions)


def random(noise: float) -> float:
    """An even split."""
    return noise


def greedy(clicks: float, impressions: float, value: float) -> float:
    """The best rate so far. Ties go to the first offer listed."""
    return value * smoothed(clicks, impressions)


def greedy_tie_breaker(clicks: float, impressions: float, value: float, noise: float) -> float:
    """The best rate so far, with ties drawn by lot."""
    return value * (smoothed(clicks, impressions) + TIE * noise)


def epsilon_greedy(
    clicks: float, impressions: float, value: float, noise: float, coin: float, epsilon: float = 0.1
) -> float:
    """Greedy, but at random in a share `epsilon` of the episodes."""
    return noise if coin <= epsilon else value * (smoothed(clicks, impressions) + TIE * noise)


def decayed_epsilon_greedy(
    clicks: float,
    impressions: float,
    value: float,
    noise: float,
    coin: float,
    episode: float,
    n_episodes: float,
    epsilon: float = 0.1,
) -> float:
    """Greedy, but at random in a share that falls from `epsilon` to 0."""
    explore = coin * n_episodes <= epsilon * (n_episodes - episode)
    return noise if explore else value * (smoothed(clicks, impressions) + TIE * noise)


def roulette_wheel(clicks: float, impressions: float, value: float, noise: float) -> float:
    """Each offer in proportion to its rate."""
    # The first of several exponential clocks rings in proportion to its rate.
    return log_single(noise) * single(1 + impressions) / single(value * (0.5 + clicks))


def ucb1(clicks: float, impressions: float, value: float, episode: float) -> float:
    """The rate, plus a bonus that shrinks as the offer is shown."""
    bonus = np.sqrt(single(2 * log(episode + 1)) / single(impressions + 1e-10))
    return value * (smoothed(clicks, impressions) + bonus)


def propensity_smoothing(
    clicks: float, impressions: float, value: float, n_episodes: float, rate: float = 0.5
) -> float:
    """The rate, pulled towards `rate` until the offer has had much of the campaign."""
    weight = math.floor(0.2 * n_episodes)
    trust = impressions / max(weight + impressions, 1.0)
    return value * (rate + trust * (smoothed(clicks, impressions) - rate))


def thompson_sampling(sample: float, value: float) -> float:
    """A draw from the offer's posterior."""
    return value * sample


def epsilon_first(
    mean: float, value: float, noise: float, episode: float, n_episodes: float, epsilon: float = 0.1
) -> float:
    """An even split for the first share `epsilon` of the campaign, then greedy."""
    return noise if episode <= epsilon * n_episodes else value * (mean + TIE * noise)


def ab_win(
    mean: float,
    sd: float,
    value: float,
    rival_mean: float,
    rival_sd: float,
    noise: float,
    episode: float,
    previous: float,
    z: float = 1.96,
) -> float:
    """An even split until one offer beats the runner-up in a z test, then that offer for good."""
    wins = value * mean - rival_mean > z * math.sqrt((value * sd) ** 2 + rival_sd**2)
    # A winner's score is above all noise, and above that of any later winner.
    return previous if previous > 1 else 1 + 1 / episode if wins else noise


def softmax(
    mean: float, value: float, rival_mean: float, noise: float, temperature: float = 0.1
) -> float:
    """Choose in proportion to exp(propensity × value / T), T being a share of the best product."""
    worth = value * mean
    return worth / (temperature * max(worth, rival_mean)) - log_single(-log(noise))


def kl_ucb(clicks: float, impressions: float, value: float, age: float, noise: float) -> float:
    """The highest rate q with impressions × KL(observed rate, q) ≤ ln t."""
    p = min(max(clicks / max(impressions, 1e-9), 1e-12), 1 - 1e-9)
    budget = log(age + 1) / max(impressions, 1e-9)
    level = budget - p * log(p) - (1 - p) * log(1 - p)
    # Newton's method on y = -ln(1 - q), where KL is convex, from two bounds above the root.
    variance = p * (1 - p) if p > 0.5 else 0.25  # the most that any rate above p has
    bound = p + min(math.sqrt(2 * budget * variance), budget + math.sqrt(budget * (budget + 2 * p)))
    y = min(-log(1 - bound) if bound < 1 else 30.0, level / (1 - p), 30.0)
    y = newton_step(newton_step(newton_step(y, p, level), p, level), p, level)
    return value * (1 - exp(-y) + TIE * noise)


@inline
def newton_step(y: float, p: float, level: float) -> float:
    """A better `y` for `kl_ucb`'s equation, at the observed rate `p` and this `level`."""
    q = 1 - exp(-y)
    return min(y - ((1 - p) * y - p * log(q) - level) * q / (q - p), 30.0)


def optimist(mean: float, sd: float, value: float, width: float = 2.0) -> float:
    """The posterior mean, plus `width` standard deviations."""
    return value * (mean + width * sd)


def finite_horizon(
    clicks: float,
    impressions: float,
    pending: float,
    typical: float,
    value: float,
    noise: float,
    n_offers: float,
    episode: float,
    n_episodes: float,
    width: float = 1.5,
) -> float:
    """An upper bound that closes as the campaign ends. A larger `width` explores more."""
    # Offers resemble each other, so each is lent one click, or one miss, at their typical rate.
    lent = 1 / min(typical, 1 - typical)
    rate = (clicks + lent * typical) / (impressions + lent)
    # Outcomes that are on their way count as evidence, which spreads a batch over the offers.
    evidence = impressions + lent + pending
    # A campaign that outlives its plan is taken to be halfway.
    left = n_episodes - episode if episode <= n_episodes else episode
    z_squared = width * log(1 + left / (n_offers * evidence))
    return value * (upper_bound(rate, z_squared / evidence) + TIE * noise)


@inline
def upper_bound(rate: float, room: float) -> float:
    """The rate plus Bernstein's margin for room = z² / evidence, bent so as never to pass 1."""
    margin = math.sqrt(room * rate * (1 - rate)) + room * (1 / 3)
    return 1 - (1 - rate) * exp(-min(margin / (1 - rate), 20.0))


@dataclass(frozen=True)
class Policy:
    """A scoring function and a way of remembering. A bare function serves for the defaults.

    Args:
        score: Scores one offer, and the highest score is shown. Its arguments name what it needs.
        batch: Learn only this often, in episodes.
        half_life: The share of the campaign after which evidence counts half; 0 is never.
        window: The share of the campaign that is remembered; 0 is all of it.
        per_segment: Keep separate counts for each segment of customers.
    """

    score: Callable[..., float]
    batch: int = 1
    half_life: float = 0.0
    window: float = 0.0
    per_segment: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.function, FunctionType):
            raise InputError(f"A policy is a name or a plain function, not {self.score!r:.60}.")
        settings_of(self.score)
        as_whole("batch", self.batch, 1, MAX_EPISODES)
        require_between("half_life", self.half_life, 0, 1)
        require_between("window", self.window, 0, 1)
        if self.half_life and self.window:
            raise InputError("A policy forgets by half_life or by window: give only one.")

    @property
    def function(self) -> Any:
        """The scoring function itself, without settings given through `functools.partial`."""
        return getattr(self.score, "func", self.score)


PolicyLike = str | Policy | Callable[..., float]
Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]

POLICIES = {
    "random": Policy(random),
    "greedy": Policy(greedy),
    "greedy_tie_breaker": Policy(greedy_tie_breaker),
    "epsilon_greedy": Policy(epsilon_greedy),
    "decayed_epsilon_greedy": Policy(decayed_epsilon_greedy),
    "roulette_wheel": Policy(roulette_wheel),
    "ucb1": Policy(ucb1),
    "propensity_smoothing": Policy(propensity_smoothing),
    "thompson_sampling": Policy(thompson_sampling),
    "epsilon_first": Policy(epsilon_first),
    "ab_win": Policy(ab_win, batch=100),
    # Sampling from a frozen posterior splits traffic by each offer's probability of being best.
    "probability_matching": Policy(thompson_sampling, batch=100),
    "kl_ucb": Policy(kl_ucb),
    "optimist": Policy(optimist),
    # docs/bandits.md says on which problems the constants from here on were chosen.
    "finite_horizon": Policy(finite_horizon),
    "finite_horizon_cautious": Policy(partial(finite_horizon, width=2.5)),
}
STANDARD = tuple(POLICIES)  # those meant for offers that stay as they are
POLICIES |= {
    "softmax": Policy(softmax),
    "discounted_thompson": Policy(thompson_sampling, half_life=0.3),
    "sliding_window_thompson": Policy(thompson_sampling, window=0.25),
    "segment_thompson": Policy(thompson_sampling, per_segment=True),
    "discounted_finite_horizon": Policy(finite_horizon, half_life=0.3),
    "segment_finite_horizon": Policy(finite_horizon, per_segment=True),
}
RECOMMENDED = "finite_horizon"
_LABELS = {
    "random": "even split",
    "greedy_tie_breaker": "greedy with random ties",
    "ab_win": "A/B test, then the winner",
    "finite_horizon_cautious": "cautious finite horizon",
}
_SPELLINGS = {"epsilon ": "ε-", "thompson": "Thompson", "kl ucb": "KL-UCB", "ucb": "UCB"}


def label(name: str) -> str:
    """The policy called `name`, as it is written in sentences and figures."""
    text = _LABELS.get(name, name).replace("_", " ")
    for word, spelling in _SPELLINGS.items():
        text = text.replace(word, spelling)
    return text


def resolve(policies: Policies) -> dict[str, Policy]:
    """Turn `policies` (names, functions or `Policy` objects) into a dict of name to `Policy`.

    Each is named by its key in a mapping, else by its own name or its function's.
    """
    if isinstance(policies, Mapping):
        chosen = {str(name): _policy(policy) for name, policy in policies.items()}
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        items: Any = policies if several else [policies]
        chosen = {}
        for item in items:
            policy = _policy(item)
            name = item if isinstance(item, str) else policy.function.__name__
            if chosen.setdefault(name, policy) != policy:
                raise InputError(f"Two policies are called {name!r}: pass a dict of names instead.")
    if not chosen:
        raise InputError("policies is empty: name at least one, such as 'thompson_sampling'.")
    return chosen


def _policy(item: PolicyLike) -> Policy:
    if not isinstance(item, str):
        return item if isinstance(item, Policy) else Policy(item)
    if item not in POLICIES:
        raise InputError(f"There is no policy {item!r}. {suggest(item, POLICIES, most=30)}")
    return POLICIES[item]
