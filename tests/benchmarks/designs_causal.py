"""Simulated studies whose true effects are known, and notebook 13 as a function to run on them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.notebook_code import definitions, run

notebook_13, SHOP = partial(run, "13"), definitions("13")
SHOP_COVARIATES = list(SHOP.simulate_campaign(1000, 0)[0].columns.drop(["group", "ordered"]))

# How the normal scores z of the covariates confound. Each is scaled to deviation 1.
SHAPES = {
    "skew": lambda z: z.sum(axis=1),
    "raw": lambda z: np.minimum(np.exp(0.8 * z), 8).sum(axis=1),
    "thresholds": lambda z: (z > np.linspace(-0.8, 1, z.shape[1]))[:, :6].sum(axis=1),
    "many thresholds": lambda z: (z > np.linspace(-0.8, 1, z.shape[1])).sum(axis=1),
    "products": lambda z: z[:, 0] * z[:, 1] + 0.7 * z[:, 1] * z[:, 2] + 0.5 * z[:, 2],
    "many products": lambda z: (z * np.roll(z, 1, axis=1))[:, :10].sum(axis=1),
    "corners": lambda z: 1.0 * ((z[:, 0] > 0) ^ (z[:, 1] > 0.3)) + (z[:, 1:3] > 0).all(axis=1),
    "waves": lambda z: np.sin(2 * z[:, 0]) + np.abs(z[:, 1]) + z[:, :3].max(axis=1),
    "slanted step": lambda z: 1.0 * (z.sum(axis=1) > 0.5),
    "step in a total": lambda z: 1.0 * (np.exp(1.2 * z[:, :3]).sum(axis=1) > 5),
    "band": lambda z: 1.0 * (np.abs(z[:, 0] - z[:, 1]) < 0.5),
    "triple product": lambda z: z[:, :3].prod(axis=1),
    "triple steps": lambda z: np.sign(z[:, :3].prod(axis=1)),
}


def confounded(shape, n, width, seed, *, binary=True, category=False, effect=0.0, odds=0.0):
    """A study with `width` log-normal covariates, the names to adjust for, and its true effect."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(n, width))
    data = pd.DataFrame(np.exp(1.2 * z + 3)).add_prefix("x")
    pull = SHAPES[shape](z)
    pull = (pull - pull.mean()) / pull.std()
    if category:
        region = random.integers(50, size=n)
        data["region"] = pd.Categorical(region).rename_categories(lambda i: f"r{i}")
        pull = pull + 0.3 * np.sin(region)
    a = random.random(n) < expit(0.9 * pull + odds)
    if binary:
        y = random.random(n) < expit(0.9 * pull - 2 + effect * a)
        truth = np.mean(expit(0.9 * pull - 2 + effect) - expit(0.9 * pull - 2))
    else:
        y, truth = pull + effect * a * (1 + 0.5 * pull) + random.normal(size=n), effect
    return data.assign(a=a * 1, y=y * 1), list(data), truth


# The effect of contact on the chance of an order, from scores z and the chance when left alone.
RESPONSES = {
    "smooth": lambda z, chance: 0.04 + 0.05 * np.tanh((z[:, 0] - z[:, 1] + z[:, 3]) / 2),
    "corner": lambda z, chance: 0.14 * ((z[:, 0] > 0) & (z[:, 2] > -0.3)) - 0.01,
    "crossed": lambda z, chance: 0.04 + 0.08 * np.tanh(z[:, 0] * z[:, 3]),
    "proportional": lambda z, chance: 0.25 * chance * (1 - chance) + 0.005,
    "niche": lambda z, chance: 0.3 * (z[:, 4] > 1.5),
}


def campaign(response, n, seed, width=10):
    """A randomised campaign, its covariates, and each customer's true effect."""
    if response == "shop":
        records, truth = SHOP.simulate_campaign(n, seed)
        return records, SHOP_COVARIATES, truth["effect"].to_numpy()
    random = np.random.default_rng(seed)
    z = random.normal(size=(n, width))
    data = pd.DataFrame(np.where(np.arange(width) % 2, z, np.exp(z))).add_prefix("x")
    chance = 0.05 + 0.6 * expit(z[:, 1] + 0.7 * z[:, 2] + 0.5 * z[:, 5] - 1.3)
    effect, contacted = RESPONSES[response](z, chance), random.random(n) < 0.5
    ordered = random.random(n) < chance + contacted * effect
    trial = data.assign(group=np.where(contacted, "coupon", "holdout"), ordered=ordered * 1)
    return trial, list(data), effect


def equal_effects(n, seed, effect):
    """The records of the shop's customers, if the coupon moved them all alike."""
    return SHOP.simulate_campaign(
        n, seed, lambda known: SHOP.true_responses(known).assign(effect=effect)
    )[0]
