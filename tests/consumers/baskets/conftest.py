import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def random_lines():
    """Order lines with favourite items, at any hour of the day."""

    def make(seed, n=1500, users=12, items=30, days=120):
        rng = np.random.default_rng(seed)
        item = (items * rng.random(n) ** 2).astype(int)
        hours = rng.integers(days * 24, size=n)
        hours[:2] = 0, days * 24 - 1
        return pd.DataFrame(
            {
                "user": [f"u{u}" for u in rng.integers(users, size=n)],
                "item": [f"i{i}" for i in item],
                "category": [f"c{i % 5}" for i in item],
                "quantity": rng.integers(1, 4, n),
                "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            }
        )

    return make
