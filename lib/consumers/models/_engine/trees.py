"""scikit-learn's boosted trees as plain arrays, which can be saved without pickle."""

from typing import Any

import numpy as np

from lib.compiling import cached_jit
from lib.trees import LEAF, sum_of_leaves

NODE_FIELDS = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")


def as_arrays(*boosters: Any) -> dict[str, np.ndarray]:
    """The mean of fitted HistGradientBoosting `boosters`, as one set of trees and an intercept."""
    # scikit-learn has no public view of these trees; a test compares the two predictions.
    trees = [tree.nodes for booster in boosters for (tree,) in booster._predictors]
    intercept = np.mean([booster._baseline_prediction.ravel() for booster in boosters], axis=0)
    nodes = np.concatenate(trees)
    nodes["value"] /= len(boosters)
    arrays = {name: np.ascontiguousarray(nodes[name]) for name in NODE_FIELDS}
    return arrays | {"roots": np.cumsum([0, *map(len, trees[:-1])]), "intercept": intercept}


def boosted_logits(arrays: dict[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    """The log-odds that the trees in `arrays` give to each row of `x`."""
    roots, is_leaf = arrays["roots"], arrays["is_leaf"].astype(bool)
    root = np.repeat(roots, np.diff(roots, append=len(is_leaf)))
    feature = np.where(is_leaf, LEAF, arrays["feature_idx"].astype(np.int64))
    branches = np.column_stack([feature, root + arrays["left"], root + arrays["right"]])
    numbers = np.where(is_leaf, arrays["value"], arrays["num_threshold"])
    return arrays["intercept"] + _each_row(x, roots, branches, numbers)


@cached_jit(nogil=True)
def _each_row(
    x: np.ndarray, roots: np.ndarray, branches: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    return np.array([sum_of_leaves(row, roots, branches, numbers) for row in x])
