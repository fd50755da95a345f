"""A simulated shop, where the truth behind the events is known.

Each consumer has a hidden, drifting intent to buy. Intent drives both what they do and whether
they order, so most actions predict orders without causing them. Only the coupon is a cause.
"""

import numpy as np
import pandas as pd

from lib.errors import InputError, require_whole, suggest
from lib.tables.times import DAY, HOUR, MINUTE

# An action has `chances` to occur in a visit, each with log-odds base + slope × intent.
SHOP_ACTIONS = pd.DataFrame(
    [
        ("view_item", 5, -0.4, 0.25, "signal"),
        ("add_to_cart", 2, -2.0, 0.9, "signal"),
        ("size_guide", 2, -2.4, 1.5, "signal"),
        ("read_blog", 2, -1.6, -0.7, "signal"),
        ("claim_coupon", 1, -2.0, 0.4, "cause"),
        ("change_theme", 2, -1.4, 0.0, "planted"),
    ],
    columns=["action", "chances", "base", "slope", "role"],
).set_index("action")
ENTRY, ORDER, COUPON = "open_shop", "order", "claim_coupon"
COUPON_DAYS, COUPON_LIFT = 14, 1.5  # valid from the next visit; raises the log-odds of an order
INTENT_DAYS = 20  # how slowly intent drifts
OPENING = pd.Timestamp("2024-01-01", tz="UTC")


def simulate_shop(
    n_consumers: int = 3000,
    days: int = 70,
    seed: int = 0,
    *,
    force: str | None = None,
    forbid: str | None = None,
    visit: int | None = None,
    truth: bool = False,
) -> pd.DataFrame:
    """Simulate a shop's events. Two runs with one seed differ only by the intervention's effect.

    Args:
        n_consumers: How many consumers there are.
        days: How long the shop is open.
        seed: Fixes every random draw.
        force: An action that everyone is made to take.
        forbid: An action that nobody may take.
        visit: Intervene only in each consumer's visit of this number, from 0.
        truth: Whether to add each event's `visit` number and the hidden `intent`.

    Returns:
        A table like `read_events`', with the attribute `member`.
    """
    from scipy.special import expit

    require_whole("n_consumers", n_consumers, 1, 1_000_000)
    require_whole("days", days, 1, 730)
    for name in {force, forbid} - {None, *SHOP_ACTIONS.index}:
        raise InputError(f"The shop has no action {name!r}. {suggest(name, SHOP_ACTIONS.index)}")
    rng, n = np.random.default_rng(seed), n_consumers
    slots = SHOP_ACTIONS.loc[SHOP_ACTIONS.index.repeat(SHOP_ACTIONS["chances"])]
    names = pd.Index([ENTRY, *SHOP_ACTIONS.index, ORDER])
    codes = names.get_indexer([ENTRY, *slots.index, ORDER]).astype(np.int8)
    member, visits_per_day = rng.random(n) < 0.3, np.minimum(rng.gamma(4, 0.04, n), 1)
    taste, mood = rng.normal(0.3 * member, 0.6), rng.normal(size=n)
    day, coupon_until, parts = np.full(n, -1), np.full(n, -1), []
    for number in range(days):
        wait = rng.geometric(visits_per_day)
        day += wait
        if day.min() >= days:
            break
        memory = np.exp(-wait / INTENT_DAYS)
        mood = memory * mood + np.sqrt(1 - memory**2) * rng.normal(size=n)
        intent, hour = taste + mood, rng.triangular(6, 20, 23, n)
        odds = slots["base"].to_numpy() + np.outer(intent, slots["slope"])
        done = rng.random(odds.shape) < expit(odds)
        if visit in (None, number):
            done[:, slots.index == forbid] = False
            if force is not None:
                chances = np.flatnonzero(slots.index == force)
                done[:, chances[0]] |= ~done[:, chances].any(axis=1)
        lift = COUPON_LIFT * (day <= coupon_until) + 0.3 * (hour > 18)
        orders = rng.random(n) < expit(-3.4 + 1.2 * intent + lift)
        claimed = done[:, slots.index == COUPON].any(axis=1)
        coupon_until = np.where(claimed, day + COUPON_DAYS, np.where(orders, -1, coupon_until))
        minute = np.column_stack([np.zeros(n), rng.uniform(0.1, 12, odds.shape), np.full(n, 13)])
        happened = np.column_stack([np.ones(n, bool), done, orders]) & (day < days)[:, None]
        user, slot = np.nonzero(happened)
        time = (day * DAY + hour * HOUR)[user] + minute[user, slot] * MINUTE
        part = {"user": user.astype(np.int32), "time": time.astype(np.int64), "action": codes[slot]}
        hidden = {"visit": number, "intent": intent[user]} if truth else {}
        parts.append(pd.DataFrame(part | hidden))
    if not parts:
        raise InputError("Nobody visited the simulated shop. Raise n_consumers or days.")
    events = pd.concat(parts).sort_values(["user", "time"], ignore_index=True)
    ids = pd.Index([f"c{number:0{len(str(n))}}" for number in range(n)])
    return events.assign(
        member=pd.Categorical.from_codes(member[events["user"]].view(np.int8), ["no", "yes"]),
        user=pd.Categorical.from_codes(events["user"], ids),
        time=OPENING + events["time"].astype("timedelta64[us]"),
        action=pd.Categorical.from_codes(events["action"], names),
    )
