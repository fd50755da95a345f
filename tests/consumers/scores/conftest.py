import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import Log, scores


@pytest.fixture(scope="session")
def events():
    return consumers.simulate_shop(500, days=40, seed=1)


@pytest.fixture(scope="session")
def log(events):
    return Log.from_events(events, "order", attributes=["member"])


@pytest.fixture(scope="session")
def split(log):
    return scores.snapshot_split(scores.snapshots(log, 7))


@pytest.fixture(scope="session")
def scorer(split):
    return scores.fit("scorecard", split.train)


@pytest.fixture(scope="session")
def orders():
    """Makes a file of orders alone, from each consumer's chance of ordering on each day."""

    def make(chance, seed=0, start="2024-03-04"):
        random = np.random.default_rng(seed)
        user, day = np.nonzero(random.random(chance.shape) < chance)
        time = pd.Timestamp(start) + pd.to_timedelta(day + random.random(len(day)), "D").round("s")
        return pd.DataFrame({"customer_id": [f"c{u}" for u in user], "order_date": time})

    return make
