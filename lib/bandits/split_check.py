"""Did the traffic divide as planned? If not, something other than chance sorted the visitors."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from lib.errors import InputError, suggest

PlannedSplit = str | Sequence[float | str] | Mapping[str, float] | None
_FORMS = "Write 'even', shares in the offers' order such as '90/10', or names such as 'A=90, B=10'."


def planned_shares(offers: pd.DataFrame, planned_split: PlannedSplit) -> pd.Series:
    """The share of its test's traffic that `planned_split` gives each row of `offers`."""
    plan, tests = _parse(planned_split), offers.groupby("test", sort=False)
    if plan is None:
        return 1 / tests["offer"].transform("size")
    if isinstance(plan, dict):
        weights = offers["offer"].map(plan)
        if weights.isna().any():
            name = offers["offer"][weights.isna()].iloc[0]
            raise InputError(f"planned_split has no share for {name!r}. {suggest(name, plan)}")
    else:
        sizes = tests.size()
        if (sizes != len(plan)).any():
            raise InputError(
                f"planned_split has {len(plan)} shares, but a test has "
                f"{sizes[sizes != len(plan)].iloc[0]} offers. {_FORMS}"
            )
        weights = tests.cumcount().map(dict(enumerate(plan)))
    return weights / weights.groupby(offers["test"]).transform("sum")


def split_p_values(offers: pd.DataFrame, shares: pd.Series) -> np.ndarray:
    """For each test in `offers`, the chance of impressions this far from the planned `shares`."""
    tests = offers.groupby("test", sort=False)["impressions"]
    expected = shares * tests.transform("sum")
    distance = ((offers["impressions"] - expected) ** 2 / expected).groupby(tests.ngroup()).sum()
    return chdtrc(tests.size().to_numpy() - 1, distance.to_numpy())


def _parse(planned: PlannedSplit) -> dict[str, float] | list[float] | None:
    """Weights by name or in order; None for an even split."""
    if isinstance(planned, Mapping | pd.Series):
        return {str(name): _weight(share) for name, share in planned.items()}
    listed = planned.strip("[]").split(",") if isinstance(planned, str) else planned
    words = [str(part).strip() for part in np.ravel(np.array(listed, object))]
    if len(words) == 1 and words[0].casefold() in ("even", "equal", "uniform"):
        return None
    if all("=" in word for word in words):
        pairs = (word.rpartition("=") for word in words)
        return {name.strip(): _weight(share) for name, _, share in pairs}
    return [_weight(word) for word in (re.split("[/:]", words[0]) if len(words) == 1 else words)]


def _weight(share: object) -> float:
    weight = pd.to_numeric(str(share).strip(" %"), errors="coerce")
    if not 0 < weight < np.inf:
        raise InputError(f"planned_split holds {share!r}, which is not a share above 0. {_FORMS}")
    return float(weight)
