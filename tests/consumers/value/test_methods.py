"""The notebook's formulas against integration, simulation, published figures and lifetimes."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special

from lib import consumers
from lib.consumers import value

CUSTOMERS = pd.DataFrame(
    [(0, 0, 0), (0, 700, 700), (2, 300, 40), (30, 400, 200), (250, 360, 3), (250, 700, 20)],
    columns=["repeats", "age", "quiet"],
)
PARAMETERS = [(0.55, 74, 0.6, 82), (1.4, 9, 0.1, 1200), (0.3, 200, 1.0, 3), (5, 40, 2.5, 400)]


@pytest.mark.parametrize("fitted", PARAMETERS)
def test_likelihood_and_chance_of_being_there_match_adaptive_integration(methods, fitted):
    r, alpha, s, beta = fitted
    _, chance, log_likelihood = methods.fates(fitted, CUSTOMERS)
    for row, x, age, quiet in CUSTOMERS.itertuples():

        def leaving(t, x=x, age=age):
            odds = ((alpha + age) / (alpha + t)) ** (r + x) * ((beta + age) / (beta + t)) ** s
            return odds * s / (beta + t)

        odds = integrate.quad(leaving, age - quiet, age)[0]
        staying = special.gammaln(r + x) - special.gammaln(r) + r * np.log(alpha)
        staying += s * np.log(beta / (beta + age)) - (r + x) * np.log(alpha + age)
        assert chance[row, -1] == pytest.approx(1 / (1 + odds), rel=2e-3)
        assert log_likelihood[row] == pytest.approx(staying + np.log1p(odds), abs=2e-3)


@pytest.mark.parametrize("fitted", PARAMETERS)
def test_the_gradient_is_the_likelihoods(methods, fitted):
    kinds = CUSTOMERS.assign(count=[3, 1, 4, 1, 5, 2])
    slopes = optimize.approx_fprime(
        np.log(fitted), lambda logs: methods.likelihood_and_gradient(np.exp(logs), kinds)[0], 1e-6
    )
    assert methods.likelihood_and_gradient(fitted, kinds)[1] == pytest.approx(slopes, abs=0.02)


@pytest.mark.parametrize("fitted", PARAMETERS)
def test_orders_and_their_chance_match_simulated_futures(methods, fitted):
    (r, alpha, s, beta), rng = fitted, np.random.default_rng(0)
    orders = methods.pareto_nbd(fitted, CUSTOMERS, 91)["if_alive"]
    chance = methods.chance_if_alive(fitted, CUSTOMERS, 91)
    for row, x, age, _ in CUSTOMERS.itertuples():
        stay = np.minimum(rng.exponential(1, 100_000) / rng.gamma(s, 1 / (beta + age), 100_000), 91)
        mean = rng.gamma(r + x, 1 / (alpha + age), 100_000) * stay
        assert orders[row] == pytest.approx(mean.mean(), rel=0.04)
        assert chance[row] == pytest.approx(1 - np.exp(-mean).mean(), abs=0.005)


def test_known_parameters_are_recovered(methods, shop):
    rows = shop(20_000, 700, r=0.8, alpha=100, s=0.6, beta=200, joining=100)
    rows = rows.assign(time=rows["time"].dt.normalize()).drop_duplicates(["user", "time"])
    customers = value.order_history(consumers.read_orders(rows)).customers
    assert methods.fit_pareto_nbd(customers) == pytest.approx([0.8, 100, 0.6, 200], rel=0.2)
    # p = 6, q = 4 and gamma = 15 give a mean of p × gamma / (q - 1) and a weight of (q - 1) / p.
    typical, weight = methods.fit_gamma_gamma(customers)
    assert typical == pytest.approx(30, rel=0.03) and weight == pytest.approx(0.5, abs=0.09)


def test_refunds_and_free_orders_lower_their_own_customers_size(methods):
    plain = {"repeats": 19, "paid": 20, "spent": 2000, "refunded": 0}
    customers = pd.DataFrame(
        [plain | {"refunded": 1500}, plain | {"paid": 10, "spent": 1000}, *[plain] * 500]
    )
    assert methods.order_size(customers, 100, 1)[:3].tolist() == pytest.approx([35, 56, 100], abs=1)


def test_the_chance_of_an_order_follows_any_forecast_of_orders(methods):
    base = methods.pareto_nbd(PARAMETERS[0], CUSTOMERS, 91)
    base["chance"] = methods.chance_if_alive(PARAMETERS[0], CUSTOMERS, 91)
    orders = [factor * base["orders"] for factor in (0.1, 1, 5)]
    fewer, same, more = (methods.complete(own, base, 1)["p_order"] for own in orders)
    np.testing.assert_allclose(same, base["alive"] * base["chance"])
    assert (fewer <= same).all() and (same <= more).all() and (more <= 1).all()
    assert (fewer <= orders[0]).all() and (more <= orders[2]).all()


@pytest.mark.parametrize(
    ("move_size", "signal", "low", "high"),
    [(0.15, 0, 0, 0.1), (0.15, 0.075, 0.2, 0.6), (0.15, 0.15, 0.7, 1), (3, 3, 0.6, 1)],
)
def test_learners_get_the_weight_that_they_earned(methods, move_size, signal, low, high):
    move, luck = np.random.default_rng(0).normal(size=(2, 5000))
    past = pd.DataFrame({"base": 1, "move": move_size * move, "miss": signal * move + luck})
    assert low <= methods.trust([past], past) <= high
    assert methods.trust([], past) == 0


@pytest.mark.parametrize("n_customers", [50, 500, 20_000])
def test_trusted_learners_that_turn_to_noise_cost_two_percent(methods, n_customers):
    rng, ratios = np.random.default_rng(0), []
    for _ in range(60):
        base = rng.gamma(0.5, 2, n_customers)
        move, noise, luck, later_luck = rng.normal(size=(4, n_customers)) * np.sqrt(base)
        past = pd.DataFrame({"base": base, "move": 0.4 * move, "miss": 0.4 * move + luck})
        miss = np.hypot(0.4, 1) * later_luck
        weight = methods.trust([past], past.assign(move=10 * noise))
        ratios.append(methods.rms(miss - weight * 10 * noise) / methods.rms(miss))
    assert np.quantile(ratios, 0.9) < 1.021 and 1.005 < max(ratios) < 1.04


def test_proven_learners_get_their_whole_weight(methods):
    rng = np.random.default_rng(0)
    move, luck, later_luck = rng.normal(size=(3, 20_000))
    past = pd.DataFrame({"base": 1, "move": move, "miss": 0.4 * move + luck})
    weight, miss = methods.trust([past], past), 0.3 * move + later_luck
    assert weight == pytest.approx(0.4, abs=0.02)
    assert methods.rms(miss - weight * move) < methods.rms(miss)
    # The proof is for a move of that size, and not for a far larger one.
    assert 10 * methods.trust([past], past.assign(move=10 * move)) < 0.4


@pytest.mark.parametrize("season", [0.5, 1, 2])
def test_a_season_neither_rewards_nor_punishes_the_move(methods, season):
    base, factor = np.random.default_rng(0).gamma(2, 1, (2, 100))
    move = methods.move_from(base, base * factor)
    assert (season * base - base) @ move == pytest.approx(0, abs=1e-9)
    assert (base + move > 0).all() and not methods.move_from(base, base).any()


def test_cdnow_agrees_with_lifetimes_and_the_published_fit(methods):
    lifetimes = pytest.importorskip("lifetimes")
    path = files(lifetimes) / "datasets" / "CDNOW_sample.txt"
    rows = pd.read_csv(path, sep=r"\s+", names=["id", "user", "time", "discs", "amount"])
    rows = rows[["user", "amount"]].assign(time=pd.to_datetime(rows["time"].astype(str)))
    history = value.order_history(consumers.read_orders(rows, last_day="1997-09-30"))
    ours, customers = methods.fit_pareto_nbd(history.customers), history.customers
    # Fader, Hardie and Lee (2005), with times in weeks. The likelihood is flat along s and beta.
    assert ours / [1, 7, 1, 7] == pytest.approx([0.553, 10.58, 0.606, 11.67], rel=0.06)

    seen = customers["repeats"], customers["age"] - customers["quiet"], customers["age"]
    theirs = lifetimes.ParetoNBDFitter().fit(*seen, initial_params=np.ones(4))
    expected = methods.pareto_nbd(ours, customers, 273)
    assert expected["orders"].tolist() == pytest.approx(theirs.predict(273, *seen), rel=0.02)
    alive = theirs.conditional_probability_alive(*seen)
    assert expected["alive"].tolist() == pytest.approx(alive, abs=0.01)

    paying = customers[customers["paid"] > 0]
    means = paying["paid"], paying["spent"] / paying["paid"]
    sizes = lifetimes.GammaGammaFitter().fit(*means).conditional_expected_average_profit(*means)
    typical, weight = methods.fit_gamma_gamma(customers)
    own = (paying["spent"] + weight * typical) / (paying["paid"] + weight)
    assert own.tolist() == pytest.approx(sizes.tolist(), rel=0.01)
