"""Decision trees as plain arrays, for compiled code to walk and files to hold without pickle."""

import numpy as np

from lib.compiling import cached_jit

LEAF = -1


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
