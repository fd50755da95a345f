"""How far to trust an estimate: overlap, balance, and the strength of hidden causes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lib.causal._engine import coding
from lib.causal._engine.cohort import Cohort
from lib.causal._engine.regressions import standardised

# VanderWeele and Ding's conversion from a standardised difference to a log risk ratio.
LOG_RATIO_PER_DEVIATION = 0.91
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
PRODUCTS_SHOWN = 5


def level_sizes(cohort: Cohort) -> pd.DataFrame:
    """The `cohort`'s rows per level, and how many equally weighted rows their weights are worth."""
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
    """Each row's chance of each level in the `cohort`, indexed by the level that it received."""
    received = pd.Categorical.from_codes(cohort.treatment.arm, cohort.levels)
    index = pd.CategoricalIndex(received, name="received")
    return pd.DataFrame(cohort.treatment.chances, index=index, columns=cohort.levels)


def balance(cohort: Cohort) -> pd.DataFrame:
    """The widest gaps between the `cohort`'s levels, in deviations, before and after weighting.

    Equal means can hide unequal shapes, so the `kind` of gap is in a covariate's mean, in the
    share above one of its quantiles, or in the product of two covariates.
    """
    received = cohort.treatment.received
    weighted = received * cohort.treatment.weights[:, None]
    # Each row's share in each level's mean.
    before, after = received / received.sum(axis=0), weighted / weighted.sum(axis=0)

    def gaps(values: np.ndarray) -> tuple[float, float]:
        variances = values**2 @ before - (values @ before) ** 2
        within = np.sqrt(max(variances.mean(), 1e-12))
        return np.ptp(values @ before) / within, np.ptp(values @ after) / within

    rows = []
    for block in cohort.blocks.values():
        for name, column in block.items():
            values = column.to_numpy(float)
            rows.append((name, *gaps(standardised(values)), "mean"))
            if coding.is_smooth(block):
                tails = {cut: gaps(1.0 * (values > cut)) for cut in np.quantile(values, CUTS)}
                cut = max(tails, key=lambda cut: tails[cut][1])
                rows.append((f"{name} above {coding.number_text(cut)}", *tails[cut], "tail"))
    for name, values in _least_even_products(cohort, after):
        rows.append((name, *gaps(values), "product"))
    return pd.DataFrame(rows, columns=["term", "before", "after", "kind"])


def _least_even_products(cohort: Cohort, shares: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The products of two numeric or yes/no covariates that weighting leaves furthest apart."""
    single = {
        name: block.iloc[:, 0] for name, block in cohort.blocks.items() if block.shape[1] == 1
    }
    if len(single) < 2:
        return
    names, ranks = list(single), standardised(np.column_stack([c.rank() for c in single.values()]))
    means = [(ranks * share[:, None]).T @ ranks for share in shares.T]
    first, second = np.triu_indices(len(names), 1)
    for pair in np.argsort(-np.ptp(means, axis=0)[first, second])[:PRODUCTS_SHOWN]:
        i, j = first[pair], second[pair]
        yield f"{names[i]} × {names[j]}", ranks[:, i] * ranks[:, j]


def e_values(effect: float, margin: float, control: float, y: np.ndarray) -> tuple[float, float]:
    """The E-values of an `effect` ± `margin`, and of the interval's end nearer to zero.

    A hidden confounder needs a risk ratio this large with both the treatment and the outcome to
    explain the effect away. `control` is the mean of the outcomes `y` under the reference.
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
