"""Compare offers within days, so that none is credited with having run on the good ones."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from lib.bandits.readout._engine.cells import Cells, estimate_squares, fit_days, ratio

STEADY_UNLESS = 0.05  # the p-value below which days are not added up for a policy


class Contrast(NamedTuple):
    """Each offer against its test's reference offer, on the days when both ran."""

    own: np.ndarray  # outcome per impression, summed over days with weights
    other: np.ndarray  # the same for the reference
    variance: np.ndarray  # of their difference, if the two are equal
    newest: np.ndarray  # the part of own + other that the last day brought


def compare_within_days(cells: Cells, reference: np.ndarray) -> Contrast:
    """Mantel and Haenszel's comparison of each offer in `cells` with its test's `reference`."""
    is_reference = cells.offer == reference[cells.test]
    sums = cells.shown, cells.outcome, cells.squares
    shown, *own_sums = (cells.in_slot(values) for values in sums)
    shown_other, *other_sums = (cells.in_period(values * is_reference) for values in sums)
    # Each side's mean and mean square, per impression.
    own, other = ratio(np.array(own_sums), shown), ratio(np.array(other_sums), shown_other)
    share = ratio(shown, shown + shown_other)
    weight = cells.shown * (1 - share)  # a day counts for as much as its smaller side allows

    def variance(mix: np.ndarray) -> np.ndarray:
        mean, square = (cells.by_offer(weight * moment) for moment in mix * own + (1 - mix) * other)
        return square - ratio(mean**2, cells.by_offer(weight))

    # With an uneven split, either side's spread alone can make a lucky streak look certain.
    safer = np.maximum(variance(share), variance(1 - share)).clip(min=0)
    newest = cells.by_offer(weight * (own[0] + other[0]) * (cells.look == cells.days[cells.test]))
    return Contrast(
        cells.by_offer(weight * own[0]), cells.by_offer(weight * other[0]), safer, newest
    )


def lift_interval(contrast: Contrast, bar: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lifts within `bar` standard errors of a `contrast`. Offers that never met get all.

    The ends are the ratios r with (own − r × other)² = bar² × r × variance, as in Wilson's
    interval, so zero lies outside exactly when the difference clears the bar.
    """
    own, other = contrast.own.clip(min=0), contrast.other.clip(min=0)
    slack = bar**2 * contrast.variance
    root = own * other + slack / 2 + np.sqrt(slack * (own * other + slack / 4))
    root = np.where(contrast.variance > 0, root, 0)
    high = np.where(root * other > 0, ratio(root, other**2), np.inf)
    return ratio(own**2, root) - 1, high - 1


def day_effects(cells: Cells) -> dict[str, np.ndarray]:
    """For each offer in `cells`: how good its days were, and how much of its evidence is usable."""
    par, strength = fit_days(cells, cells.shown, cells.outcome)
    usual = ratio(cells.by_test(par), cells.by_test(cells.shown))[cells.test_of]
    expected = par * strength[cells.offer]
    within = cells.by_offer(
        expected * (1 - ratio(cells.in_slot(expected), cells.in_period(expected)))
    )
    total = cells.by_offer(expected)
    pooled = total * (1 - ratio(total, cells.by_test(expected)[cells.test_of]))
    factor = ratio(cells.by_offer(par), cells.by_offer(cells.shown) * usual)
    return {
        "day_factor": np.where(factor > 0, factor, 1),
        "overlap": ratio(within, pooled).clip(0, 1),
    }


def is_steady(cells: Cells) -> np.ndarray:
    """For each offer in `cells`, whether one rate per offer explains all the days of its test.

    That fails if the days differ by more than chance, or if the offers compare otherwise within
    days than in total (Hausman's test), or if some offer ran but never beside another.
    """
    shown = cells.by_offer(cells.shown)
    expected = cells.shown * ratio(cells.by_offer(cells.outcome), shown)[cells.offer]
    squares = cells.known_squares
    squares = np.where(np.isnan(squares), estimate_squares(cells, cautious=False), squares)
    total = cells.by_test(cells.outcome)
    unit = ratio(cells.by_test(squares), total) - ratio(total, cells.by_test(cells.shown))
    surprise = cells.in_period(cells.outcome - expected)
    share = ratio(expected, cells.in_period(expected))  # adds up to 1 in each period
    between_days = cells.by_test(share * ratio(surprise**2, cells.in_period(expected)))
    # What each offer owes to good or bad days, against how far chance would move that.
    luck = cells.by_offer(share * surprise)
    own = cells.by_offer(expected)
    chance = cells.by_offer(share * cells.in_slot(expected)) - ratio(own**2, total[cells.test_of])
    against_totals = np.bincount(cells.test_of, ratio(luck**2, chance.clip(min=1e-6 * abs(own))))
    # Each offer's luck is the others' ill luck, so the last offer tells nothing new.
    n_offers = np.bincount(cells.test_of, own > 0).clip(min=2)
    against_totals *= (n_offers - 1) / n_offers
    p_days = chdtrc((cells.by_test(share).round() - 1).clip(min=1), ratio(between_days, unit))
    p_offers = chdtrc(n_offers - 1, ratio(against_totals, unit))
    met = cells.by_offer(cells.shown * (cells.in_period(cells.shown) > cells.in_slot(cells.shown)))
    all_met = np.bincount(cells.test_of, (shown > 0) & (met == 0)) == 0
    return (all_met & (np.minimum(p_days, p_offers) > STEADY_UNLESS))[cells.test_of]
