"""The built-in policies. Each scores one offer, and its arguments name what it needs to know."""

import math

import numpy as np

from lib.bandits._engine.compiled import inline
from lib.bandits.vectormath import exp, log, log_single, single

TIE = 1e-12  # times noise, it breaks ties at random and changes no other ranking


@inline
def smoothed(clicks: float, impressions: float) -> float:
    return (0.5 + clicks) / (1 + impressions)


def random(noise: float) -> float:
    return noise


def greedy(clicks: float, impressions: float, value: float) -> float:
    return value * smoothed(clicks, impressions)


def greedy_tie_breaker(clicks: float, impressions: float, value: float, noise: float) -> float:
    return value * (smoothed(clicks, impressions) + TIE * noise)


def epsilon_greedy(
    clicks: float, impressions: float, value: float, noise: float, coin: float, epsilon: float = 0.1
) -> float:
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
    explore = coin * n_episodes <= epsilon * (n_episodes - episode)
    return noise if explore else value * (smoothed(clicks, impressions) + TIE * noise)


def roulette_wheel(clicks: float, impressions: float, value: float, noise: float) -> float:
    # The first of several exponential clocks rings in proportion to its rate.
    return log_single(noise) * single(1 + impressions) / single(value * (0.5 + clicks))


def ucb1(clicks: float, impressions: float, value: float, episode: float) -> float:
    bonus = np.sqrt(single(2 * log(episode + 1)) / single(impressions + 1e-10))
    return value * (smoothed(clicks, impressions) + bonus)


def propensity_smoothing(
    clicks: float, impressions: float, value: float, n_episodes: float, rate: float = 0.5
) -> float:
    weight = math.floor(0.2 * n_episodes)
    trust = impressions / max(weight + impressions, 1.0)
    return value * (rate + trust * (smoothed(clicks, impressions) - rate))


def thompson_sampling(sample: float, value: float) -> float:
    return value * sample


def epsilon_first(
    mean: float, value: float, noise: float, episode: float, n_episodes: float, epsilon: float = 0.1
) -> float:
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
    y = _newton(_newton(_newton(y, p, level), p, level), p, level)
    return value * (1 - exp(-y) + TIE * noise)


@inline
def _newton(y: float, p: float, level: float) -> float:
    q = 1 - exp(-y)
    return min(y - ((1 - p) * y - p * log(q) - level) * q / (q - p), 30.0)


def optimist(mean: float, sd: float, value: float, width: float = 2.0) -> float:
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
