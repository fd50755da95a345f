import numpy as np
import pandas as pd
import pytest

from tests import notebook_code


@pytest.fixture(scope="session")
def methods():
    return notebook_code.definitions("14")


@pytest.fixture(scope="session")
def run():
    def run(purchases, until=None, **parameters):
        return notebook_code.run("14", until, figures=True, purchases=purchases, **parameters)

    return run


@pytest.fixture(scope="session")
def shop():
    """Orders that follow Pareto/NBD and Gamma-Gamma. A `rhythm` above 1 makes gaps more even."""

    def shop(n, days, seed=0, r=0.8, alpha=40, s=0.6, beta=200, rhythm=1, joining=None):
        rng = np.random.default_rng(seed)
        rate, time = rng.gamma(r, 1 / alpha, n) + 1e-12, rng.uniform(0, joining or days, n)
        end = np.minimum(time + rng.exponential(1 / rng.gamma(s, 1 / beta, n)), days)
        scale, user, parts = 1 / rng.gamma(4, 1 / 15, n), np.arange(n), []
        while len(user):
            parts.append(
                pd.DataFrame({"user": user, "day": time, "amount": rng.gamma(6, scale[user])})
            )
            time = time + rng.gamma(rhythm, 1 / rhythm / rate[user])
            user, time = user[time < end[user]], time[time < end[user]]
        rows = pd.concat(parts, ignore_index=True)
        time = pd.Timestamp("2023-01-02") + pd.to_timedelta(rows.pop("day") * 86400 // 1, "s")
        return rows.assign(user="c" + rows["user"].astype(str), time=time)

    return shop
