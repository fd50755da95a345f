"""A simulated shop's coupon campaign, in which each customer's true response is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from lib.errors import require_whole

# Each kind's chance of ordering when left alone, and what the coupon adds to it.
KINDS = pd.DataFrame(
    {"chance": [0.55, 0.28, 0.08, 0.03], "effect": [0.0, -0.12, 0.17, 0.01]},
    index=pd.Index(["sure buyer", "put off", "persuadable", "lost cause"], name="kind"),
)


@dataclass(frozen=True)
class Campaign:
    """A simulated campaign.

    Attributes:
        data: One row per customer: the covariates, `group` (coupon or holdout) and `ordered`.
        truth: For the same rows, the likeliest `kind`, the `chance` of ordering when left
            alone, and the coupon's `effect` on that chance.
        covariates: The columns known before the campaign.
        cost: The cost of one contact.
        margin: The margin on one order.
    """

    data: pd.DataFrame
    truth: pd.DataFrame
    covariates: list[str]
    cost: float = 1.0
    margin: float = 25.0


def simulate_campaign(n: int = 40_000, seed: int = 0, effect: float | None = None) -> Campaign:
    """Send a coupon to a random half of a made-up shop's customers.

    Args:
        n: The number of customers.
        seed: Seed of all draws.
        effect: One effect on the chance of ordering for everybody, in place of each kind's own.

    Returns:
        What the shop records, and the truth that it cannot see.
    """
    require_whole("n_customers", n, 1000, 2_000_000)
    random = np.random.default_rng(seed)
    loyalty = random.normal(size=n)
    known = pd.DataFrame(
        {
            "past_orders": 1 + random.poisson(np.exp(0.9 + 0.7 * loyalty)),
            "days_since_order": np.ceil(random.lognormal(4.2 - 0.4 * loyalty, 0.8)),
            "discount_share": random.beta(1.2, 2.2, n).round(2),
            "subscriber": pd.Categorical(random.choice(["no", "yes"], n, p=[0.75, 0.25])),
            "age": random.integers(18, 80, n),
            "channel": pd.Categorical(random.choice(["app", "shop", "web"], n)),
        }
    )
    kinds = _chance_of_each_kind(known)
    truth = (kinds @ KINDS).assign(kind=KINDS.index[kinds.to_numpy().argmax(axis=1)])
    if effect is not None:
        truth["effect"] = effect
    contacted = random.random(n) < 0.5
    ordered = random.random(n) < truth["chance"] + contacted * truth["effect"]
    data = known.assign(group=np.where(contacted, "coupon", "holdout"), ordered=ordered.astype(int))
    return Campaign(data, truth, list(known))


def _chance_of_each_kind(known: pd.DataFrame) -> pd.DataFrame:
    """Regulars buy anyway, idle subscribers are reminded to cancel, and bargain hunters bite."""
    sure = expit(1.5 * (known["past_orders"] - 6.5))
    idle = (known["subscriber"] == "yes") * expit(5 * np.log(known["days_since_order"] / 60))
    put_off = (1 - sure) * idle
    persuadable = (1 - sure - put_off) * expit(20 * (known["discount_share"] - 0.4))
    kinds = [sure, put_off, persuadable, 1 - sure - put_off - persuadable]
    return pd.concat(kinds, axis=1, keys=KINDS.index)
