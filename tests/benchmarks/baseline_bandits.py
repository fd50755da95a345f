"""What a user would write or install instead: NumPy, a numba loop, rovingbandit and MABWiser.

As a script, it is an analyst's whole job on a table of offers: `baseline_bandits.py CSV FOLDER`.
"""

import sys

import numpy as np


def smoothed(shown, clicks):
    return (0.5 + clicks) / (1 + shown)


def random(shown, clicks, episode, n_episodes, rng):
    return rng.integers(shown.shape[1], size=len(shown))


def greedy(shown, clicks, episode, n_episodes, rng):
    return smoothed(shown, clicks).argmax(axis=1)


def epsilon_greedy(shown, clicks, episode, n_episodes, rng):
    leaders = (smoothed(shown, clicks) + 1e-12 * rng.random(shown.shape)).argmax(axis=1)
    anything = rng.integers(shown.shape[1], size=len(shown))
    return np.where(rng.random(len(shown)) <= 0.1, anything, leaders)


def propensity_smoothing(shown, clicks, episode, n_episodes, rng):
    weight = n_episodes // 5
    return ((0.5 * weight + smoothed(shown, clicks) * shown) / (weight + shown)).argmax(axis=1)


def roulette_wheel(shown, clicks, episode, n_episodes, rng):
    edges = smoothed(shown, clicks).cumsum(axis=1)
    return (edges > rng.random((len(shown), 1)) * edges[:, -1:]).argmax(axis=1)


def thompson_sampling(shown, clicks, episode, n_episodes, rng):
    return rng.beta(1 + clicks, 1 + shown - clicks).argmax(axis=1)


def ucb1(shown, clicks, episode, n_episodes, rng):
    bonus = np.sqrt(2 * np.log(episode + 1) / (shown + 1e-10))
    return (smoothed(shown, clicks) + bonus).argmax(axis=1)


SEVEN = [
    thompson_sampling,
    roulette_wheel,
    epsilon_greedy,
    ucb1,
    propensity_smoothing,
    greedy,
    random,
]


def vectorised(policy, rates, n_experiments, n_episodes, recorded, seed):
    """Each experiment's regret, and the curves at the same episodes that choicelab records."""
    rng, rows = np.random.default_rng(seed), np.arange(n_experiments)
    shown, clicks = np.zeros((2, n_experiments, len(rates)))
    gaps, curves = rates.max() - rates, []
    for episode in range(1, n_episodes + 1):
        offers = policy(shown, clicks, episode, n_episodes, rng)
        shown[rows, offers] += 1
        clicks[rows, offers] += rng.random(n_experiments) < rates[offers]
        if episode in recorded:
            regret, tried = shown @ gaps, np.maximum((shown > 0).sum(axis=0), 1)
            estimates = (clicks / np.maximum(shown, 1)).sum(axis=0) / tried
            curves.append(
                (regret.mean(), regret.std(), clicks.sum(), estimates, shown.mean(axis=0))
            )
    return shown @ gaps, curves


def one_campaign(kind, rates, n_episodes, recorded, sums, rng):
    """A plain loop for numba that updates only the shown offer. `kind` is a place in SEVEN."""
    n = len(rates)
    shown, clicks, rate, score = np.zeros(n), np.zeros(n), np.full(n, 0.5), np.zeros(n)
    inverse_root, weight, regret, reached = np.full(n, 1e5), n_episodes // 5, 0.0, 0
    pulled, best = rate.copy(), rates.max()
    if kind == 2:  # ties are broken at random
        rate += 1e-12 * rng.random(n)
    for episode in range(1, n_episodes + 1):
        if kind == 0:
            for i in range(n):
                score[i] = rng.beta(1 + clicks[i], 1 + shown[i] - clicks[i])
            offer = score.argmax()
        elif kind == 1:
            offer, left = 0, rng.random() * rate.sum() - rate[0]
            while left > 0 and offer < n - 1:
                offer += 1
                left -= rate[offer]
        elif kind == 6 or (kind == 2 and rng.random() <= 0.1):
            offer = int(rng.random() * n)
        elif kind == 3:
            width = np.sqrt(2 * np.log(episode + 1))
            for i in range(n):
                score[i] = rate[i] + width * inverse_root[i]
            offer = score.argmax()
        else:
            offer = (pulled if kind == 4 else rate).argmax()
        shown[offer] += 1
        clicks[offer] += rng.random() < rates[offer]
        rate[offer] = (0.5 + clicks[offer]) / (1 + shown[offer])
        if kind == 3:
            inverse_root[offer] = shown[offer] ** -0.5
        elif kind == 4:
            pulled[offer] = (0.5 * weight + rate[offer] * shown[offer]) / (weight + shown[offer])
        regret += best - rates[offer]
        if episode == recorded[reached]:
            for i in range(n):
                sums[reached, i, 0] += shown[i]
                sums[reached, i, 1] += clicks[i] / max(shown[i], 1)
            reached += 1
    return regret


def compiled(campaign, kind, rates, n_experiments, n_episodes, recorded, seed):
    """Each experiment's regret under `campaign`, which is `one_campaign` compiled."""
    rng, sums = np.random.default_rng(seed), np.zeros((len(recorded), len(rates), 2))
    return [campaign(kind, rates, n_episodes, recorded, sums, rng) for _ in range(n_experiments)]


def with_rovingbandit(name, rates, n_episodes, seed):
    import rovingbandit

    kind = {
        "thompson_sampling": rovingbandit.ThompsonSampling,
        "ucb1": rovingbandit.UCB1,
        "epsilon_greedy": rovingbandit.EpsilonGreedy,
    }[name]
    policy = kind(len(rates), seed=seed)
    world = rovingbandit.BanditEnvironment(len(rates), rates, seed=10_000 + seed)
    rovingbandit.OnlineRunner().run(policy, world, n_episodes)
    return policy.counts @ (rates.max() - rates)


def with_mabwiser(name, rates, n_episodes, seed):
    from mabwiser.mab import MAB, LearningPolicy

    policy = {
        "thompson_sampling": LearningPolicy.ThompsonSampling(),
        "ucb1": LearningPolicy.UCB1(alpha=1),
        "epsilon_greedy": LearningPolicy.EpsilonGreedy(0.1),
    }[name]
    rng, offers = np.random.default_rng(10_000 + seed), list(range(len(rates)))
    bandit = MAB(offers, policy, seed=seed)
    bandit.fit(offers, (rng.random(len(rates)) < rates).astype(int))  # it never tries unseen offers
    regret = (rates.max() - rates).sum()
    for _ in range(n_episodes - len(rates)):
        offer = bandit.predict()
        bandit.partial_fit([offer], [int(rng.random() < rates[offer])])
        regret += rates.max() - rates[offer]
    return regret


PEERS = {"rovingbandit": with_rovingbandit, "MABWiser": with_mabwiser}


def whole_job(path, folder, n_experiments=1000):
    """The best offer's chance, and five policies raced with notebook 01's number of decisions."""
    import pandas as pd
    from matplotlib.figure import Figure

    offers, rng = pd.read_csv(path), np.random.default_rng(0)
    a, b = 1 + offers["clicks"], 1 + offers["impressions"] - offers["clicks"]
    draws = rng.beta(a, b, (50_000, len(offers)))
    offers["p_best"] = np.bincount(draws.argmax(axis=1), minlength=len(offers)) / len(draws)
    offers.to_csv(f"{folder}/tomorrow.csv", index=False)
    rates, rows, steps = draws[:n_experiments], np.arange(n_experiments), 250 * len(offers)
    stride, regrets = -(-offers["impressions"].sum() // steps), {}
    for policy in (random, greedy, epsilon_greedy, ucb1, thompson_sampling):
        shown, clicks = np.zeros((2, *rates.shape))
        for step in range(steps):
            chosen = policy(shown, clicks, step * stride + 1, steps * stride, rng)
            shown[rows, chosen] += stride
            clicks[rows, chosen] += rng.binomial(stride, rates[rows, chosen])
        regrets[policy.__name__] = (shown * (rates.max(axis=1)[:, None] - rates)).sum(axis=1).mean()
    pd.Series(regrets).to_csv(f"{folder}/summary.csv")
    chart = Figure()
    chart.subplots().barh(list(regrets), list(regrets.values()))
    chart.savefig(f"{folder}/regret.png")


if __name__ == "__main__":
    whole_job(*sys.argv[1:])
