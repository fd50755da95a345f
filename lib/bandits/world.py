"""The offers and the conditions under which a policy must learn about them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lib.errors import InputError, as_whole, require_between

MAX_OFFERS = 2_000
MAX_SEGMENTS = 20
MAX_EPISODES = 10**11


@dataclass(frozen=True, eq=False)
class World:
    """Offers with click rates. Every other argument adds one complication, and they combine.

    All times are in episodes, and 0 turns a complication off.

    Args:
        rates: One per offer, or a row of them per experiment.
        values: What a click on each offer is worth.
        shuffle: List the offers in a new order in each experiment.
        drift: Standard deviation of each offer's walk in log odds per 1,000 episodes.
        switch_every: Mean time between moments when the offers swap their rates.
        season: Length of a cycle, in which each offer peaks at its own time.
        season_size: Amplitude of that cycle in log odds.
        replace_every: Mean time until one offer retires and an unknown one arrives.
        arrivals: Beta(a, b) of new rates; None matches `rates`.
        rivalry: Share of its clicks that an offer loses if others get all the traffic.
        segments: Groups of customers, each with its own ranking of the offers.
        mix_drift: The first segment starts this many times the last; it ends reversed.
        delay: Time until an outcome is known.
        batch: Known outcomes reach the policy this often.
        overrun: The campaign runs this many times as long as the policies are told.
    """

    rates: ArrayLike
    values: ArrayLike | None = None
    shuffle: bool = False
    drift: float = 0.0
    switch_every: float = 0
    season: float = 0
    season_size: float = 1.0
    replace_every: float = 0
    arrivals: tuple[float, float] | None = None
    rivalry: float = 0.0
    segments: int = 1
    mix_drift: float = 4.0
    delay: int = 0
    batch: int = 1
    overrun: float = 1.0

    def __post_init__(self) -> None:
        rates = self.rate_rows
        if rates.ndim != 2 or not rates.size or not ((rates >= 0) & (rates <= 1)).all():
            raise InputError("rates must be click rates between 0 and 1, such as [0.02, 0.03].")
        require_between("The number of offers", self.n_offers, 2, MAX_OFFERS)
        worth = self.click_values
        if worth.shape != (self.n_offers,) or not (np.isfinite(worth) & (worth > 0)).all():
            raise InputError(f"values must be {self.n_offers} positive numbers, one per offer.")
        for name in ("switch_every", "season", "replace_every"):
            require_between(name, getattr(self, name), 0, MAX_EPISODES)
        for name, low, high in (("drift", 0, 10), ("season_size", 0, 10), ("rivalry", 0, 1)):
            require_between(name, getattr(self, name), low, high)
        for name in ("mix_drift", "overrun"):
            require_between(name, getattr(self, name), 1, 1_000)
        as_whole("segments", self.segments, 1, MAX_SEGMENTS)
        as_whole("delay", self.delay, 0, MAX_EPISODES)
        as_whole("batch", self.batch, 1, MAX_EPISODES)
        if self.arrivals is not None:
            beta_rows("arrivals", self.arrivals)

    @property
    def rate_rows(self) -> np.ndarray:
        """The rates as a table, with one row or a row per experiment."""
        return np.atleast_2d(_numbers("rates", self.rates))

    @property
    def n_offers(self) -> int:
        """How many offers there are."""
        return self.rate_rows.shape[1]

    @property
    def click_values(self) -> np.ndarray:
        """What a click on each offer is worth: 1 unless `values` are given."""
        return np.ones(self.n_offers) if self.values is None else _numbers("values", self.values)


def beta_rows(name: str, parameters: ArrayLike) -> np.ndarray:
    """Check the (a, b) of one or more Beta distributions."""
    rows = np.atleast_2d(_numbers(name, parameters))
    if rows.shape[1:] != (2,) or not (np.isfinite(rows) & (rows > 0)).all():
        raise InputError(f"{name} must be the two positive parameters of a Beta distribution.")
    return rows


def fit_beta(rates: np.ndarray) -> tuple[float, float]:
    """The Beta distribution with the mean and variance of these rates."""
    mean = float(np.clip(rates.mean(), 1e-9, 1 - 1e-9))
    weight = max(mean * (1 - mean) / max(float(rates.var()), (mean / 1000) ** 2) - 1, 1.0)
    return mean * weight, (1 - mean) * weight


def _numbers(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list of numbers, not {values!r:.60}.") from None
