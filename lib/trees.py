"""Decision trees as plain arrays: for compiled code, for files without pickle, and as rules."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from lib.compiling import cached_jit

LEAF = -1
# For a feature, and whether it lies above the threshold: the node that says so.
Tests = dict[tuple[int, bool], int]
NODE_FIELDS = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")


@cached_jit(nogil=True, boundscheck=True)  # the arrays may come from a file
def sum_of_leaves(
    inputs: np.ndarray, roots: np.ndarray, branches: np.ndarray, numbers: np.ndarray
) -> float:
    """The sum over all trees of the leaf that one row reaches.

    Args:
        inputs: The row's features.
        roots: The first node of each tree.
        branches: For each node, the feature that it tests (`LEAF` if none), then its left and
            right child. Values above the threshold go right.
        numbers: For each node, its threshold, or the value of a leaf.
    """
    total = 0.0
    for root in roots:
        node = np.int64(root)
        while branches[node, 0] != LEAF:
            side = 2 if inputs[branches[node, 0]] > numbers[node] else 1
            node = np.int64(branches[node, side])
        total += numbers[node]
    return total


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


def leaf_tests(tree: Any, final: Container[int] = ()) -> Iterator[tuple[int, Tests]]:
    """Each leaf of a scikit-learn `tree` with its tightest tests. `final` nodes count as leaves."""

    def below(node: int, tests: Tests) -> Iterator[tuple[int, Tests]]:
        if tree.children_left[node] < 0 or node in final:
            yield node, tests
            return
        for is_above, children in enumerate([tree.children_left, tree.children_right]):
            yield from below(children[node], tests | {(tree.feature[node], bool(is_above)): node})

    return below(0, {})
