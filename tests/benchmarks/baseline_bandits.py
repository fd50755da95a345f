"""What a user would write or install instead: NumPy over experiments, rovingbandit and MABWiser."""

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
