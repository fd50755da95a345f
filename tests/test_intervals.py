import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lib.intervals import group_means, mean_with_margin


def test_independent_values_get_the_t_interval():
    values = np.random.default_rng(0).normal(size=12)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_with_margin(values) == pytest.approx(((low + high) / 2, (high - low) / 2))
    rows = pd.DataFrame({"kind": ["z"] * 12 + ["a"], "x": [*values, 1.0]})
    means = group_means(rows, "x", "kind")
    assert list(means.index) == ["z", "a"]
    assert tuple(means.loc["z", ["low", "high"]]) == pytest.approx((low, high))
    assert np.isnan(means.loc["a", "low"])


def test_repeating_a_cluster_s_rows_does_not_narrow_the_interval():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"a": rng.integers(2, size=40), "b": rng.integers(2, size=40)})
    rows = rows.assign(who=range(40), x=rng.normal(size=40))
    once = group_means(rows, "x", ["a", "b"])
    thrice = group_means(pd.concat([rows] * 3), "x", ["a", "b"], cluster="who")
    pd.testing.assert_frame_equal(once.drop(columns="rows"), thrice.drop(columns="rows"))
    assert once["mean"].to_dict() == pytest.approx(rows.groupby(["a", "b"])["x"].mean().to_dict())
