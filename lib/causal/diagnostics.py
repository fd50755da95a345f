"""Grounds for trusting an estimate: overlap, balance, and the room left for hidden causes."""

import numpy as np
import pandas as pd

from lib.causal.cohort import Cohort

# VanderWeele and Ding's conversion from a standardised difference to a log risk ratio.
LOG_RATIO_PER_DEVIATION = 0.91


def level_sizes(cohort: Cohort) -> pd.DataFrame:
    """Rows per level, and how many equally weighted rows their weights are worth."""
    received = cohort.treatment.received
    weights = received * cohort.treatment.weights[:, None]
    return pd.DataFrame(
        {
            "level": cohort.levels,
            "rows": received.sum(axis=0),
            "effective_rows": weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0),
            "mean_outcome": cohort.y @ received / received.sum(axis=0),
        }
    )


def propensities(cohort: Cohort) -> pd.DataFrame:
    """Each row's chance of each level, indexed by the level that it received."""
    received = pd.Categorical.from_codes(cohort.treatment.arm, cohort.levels)
    index = pd.CategoricalIndex(received, name="received")
    return pd.DataFrame(cohort.treatment.chances, index=index, columns=cohort.levels)


def balance(cohort: Cohort) -> pd.DataFrame:
    """Each term's widest gap between levels, in standard deviations, before and after weighting."""
    received = cohort.treatment.received
    weightings = (received / 1, received * cohort.treatment.weights[:, None])
    shares = [weights / weights.sum(axis=0) for weights in weightings]
    rows = []
    for block in cohort.terms.values():
        for name, column in block.items():
            values = column.to_numpy(float)
            within = np.sqrt(np.mean([values[has].var() for has in received.T])) or values.std()
            rows.append((name, *(np.ptp(values @ share) / within for share in shares)))
    return pd.DataFrame(rows, columns=["term", "before", "after"])


def e_values(effect: float, margin: float, control: float, y: np.ndarray) -> tuple[float, float]:
    """The E-values of an effect and of its interval's end nearer to zero.

    A hidden confounder needs a risk ratio this large with both the treatment and the outcome to
    explain the effect away.
    """
    nearer = np.sign(effect) * max(abs(effect) - margin, 0)
    ends = np.array([effect, nearer])
    if np.isin(y, (y.min(), y.max())).all():
        risks = np.clip((control + np.append(ends, 0) - y.min()) / np.ptp(y), 0.5 / len(y), 1)
        log_ratios = np.log(risks[:2] / risks[2])
    else:
        log_ratios = LOG_RATIO_PER_DEVIATION * ends / y.std()
    ratios = np.exp(np.abs(log_ratios))
    point, bound = ratios + np.sqrt(ratios * (ratios - 1))
    return point, bound
