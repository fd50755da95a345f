"""Sugar maps by formula, on a square torus."""

from collections.abc import Callable

import numpy as np


def _distance(size: int, across: float, up: float) -> np.ndarray:
    """Each patch's distance from a point, both as shares of the map's width."""
    gaps = np.abs(np.arange(size) - np.floor(np.array([[across], [up]]) * size))
    x, y = np.minimum(gaps, size - gaps)
    return np.hypot(x[:, None], y) / size


def two_hills(size: int) -> np.ndarray:
    nearest = np.minimum(_distance(size, 0.25, 0.25), _distance(size, 0.75, 0.75))
    return np.rint(25 - 50 * nearest).clip(0)


def one_peak(size: int) -> np.ndarray:
    return np.rint(36 - 50 * _distance(size, 0.5, 0.5)).clip(0)


def troughs(size: int) -> np.ndarray:
    """The one peak, cut off from its foothills by a trough two patches wide and another of one."""
    ring = np.rint(size * _distance(size, 0.5, 0.5))
    inner, outer = round(0.2 * size), round(0.36 * size)
    return np.where(np.isin(ring, (inner, inner + 1, outer)), 0, one_peak(size))


def plateaus(size: int) -> np.ndarray:
    """A stepped pyramid. Its terraces are four patches wide, so from the middle all looks flat."""
    terrace = np.abs(np.arange(size) - size // 2) // 4
    return 1.0 + terrace.max() - np.maximum(terrace[:, None], terrace)


LANDSCAPES: dict[str, Callable[[int], np.ndarray]] = {
    shape.__name__: shape for shape in (two_hills, one_peak, troughs, plateaus)
}
