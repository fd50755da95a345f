import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from lib import bandits
from lib.bandits import World, compare, next_split
from lib.bandits.deployment import remembered
from lib.bandits.offers import offer_totals
from lib.errors import InputError

SHOWN, CLICKS = np.array([400, 500, 300]), np.array([40, 56, 27])
RATES, DAYS, DAILY = np.array([0.02, 0.025, 0.03, 0.04]), 10, 2000


def test_thompsons_split_is_each_offers_chance_of_being_best():
    grid, beliefs = np.linspace(0, 0.3, 3000), stats.beta(1 + CLICKS, 1 + SHOWN - CLICKS)
    density, below = beliefs.pdf(grid[:, None]), beliefs.cdf(grid[:, None]).clip(1e-300)
    exact = integrate.trapezoid(density * below.prod(axis=1, keepdims=True) / below, grid, axis=0)
    split = next_split("thompson_sampling", SHOWN, CLICKS, prior=(1, 1), batch=1000)
    assert split == pytest.approx(exact, abs=0.012)


def test_splits_that_can_be_worked_out_by_hand():
    assert next_split("greedy", SHOWN, CLICKS).tolist() == [0, 1, 0]
    assert next_split("greedy", SHOWN, CLICKS, values=[1, 1, 2]).tolist() == [0, 0, 1]
    split = next_split("epsilon_greedy", SHOWN, CLICKS, batch=1000)
    assert split == pytest.approx([0.1 / 3, 0.9 + 0.1 / 3, 0.1 / 3], abs=0.006)
    # 1,200 of 14,000 are gone, so ε-first explores for 200 more: half of this batch.
    split = next_split("epsilon_first", SHOWN, CLICKS, remaining=12_800, batch=400)
    assert split == pytest.approx([1 / 6, 2 / 3, 1 / 6], abs=0.012)

    def least_shown(impressions, pending):
        return -(impressions + pending)

    assert next_split(least_shown, SHOWN, CLICKS, batch=300) * 300 == pytest.approx([100, 0, 200])


@pytest.mark.parametrize("name", bandits.POLICIES)
def test_every_policy_starts_evenly_and_ignores_the_order_of_the_offers(name):
    assert next_split(name, [0, 0, 0], [0, 0, 0], batch=999) == pytest.approx([1 / 3] * 3, abs=0.02)
    both = next_split(name, [SHOWN, SHOWN[::-1]], [CLICKS, CLICKS[::-1]], batch=999)
    assert both[0] == pytest.approx(both[1, ::-1], abs=0.025)


def test_forgetting_weighs_past_periods():
    days = [100, 100, 100]
    assert remembered("thompson_sampling", days, 300).tolist() == [1, 1, 1]
    assert remembered("sliding_window_thompson", days, 300).tolist() == [0, 0.5, 1]
    halved = remembered("discounted_thompson", days, 700)
    assert halved == pytest.approx(0.5 ** (np.array([250, 150, 50]) / 300))


def campaign(policy, seed):
    """Run the days through the public calls. Returns the regret and the log of decisions."""
    rng, days = np.random.default_rng(seed), []
    offers = pd.DataFrame({"offer": list("abcd"), "impressions": 0, "clicks": 0})
    for day in range(DAYS):
        left = (DAYS - day) * DAILY
        plan = bandits.tomorrow(offers, policy=policy, remaining_impressions=left, batch=DAILY)
        shown = rng.choice(4, DAILY, p=plan["propensity"])
        won = rng.random(DAILY) < RATES[shown]
        days.append(plan.iloc[shown][["offer", "propensity"]].assign(reward=1.0 * won))
        offers["impressions"] += np.bincount(shown, minlength=4)
        offers["clicks"] += np.bincount(shown[won], minlength=4)
    return offers["impressions"] @ (RATES.max() - RATES), pd.concat(days), plan


def test_a_campaign_run_day_by_day_has_the_simulators_regret():
    regrets, logs, plans = zip(
        *(campaign("finite_horizon", seed) for seed in range(12)), strict=True
    )
    world, prior = World(RATES, batch=DAILY), bandits.weak_prior(1000, 30)
    both = ["finite_horizon", "probability_matching"]
    simulated = compare(world, both, 1000, DAYS * DAILY, prior=prior, stride=20).regrets
    reserve = 0.01 * DAYS * DAILY * (RATES.max() - RATES.mean())
    error = simulated["finite_horizon"].std() / np.sqrt(len(regrets))
    assert abs(np.mean(regrets) - simulated["finite_horizon"].mean()) < 3 * error + reserve
    assert simulated["finite_horizon"].mean() < 0.82 * simulated["probability_matching"].mean()
    rows = bandits.evaluate_log(bandits.read_log(logs[0]), {"last": plans[0]})
    assert {"last", "greedy"} <= set(rows["policy"])
    assert rows["value"].between(0, 0.1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clicks": [1, 2, 900]}, "clicks between 0"),
        ({"clicks": [1, 2]}, "clicks between 0"),
        ({"batch": 0}, "batch"),
        ({"remaining": -5}, "remaining"),
        ({"values": [1, 2]}, "one per offer"),
        ({"policy": "optimst"}, "Did you mean 'optimist'"),
    ],
)
def test_bad_counts_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        next_split(**{"policy": "greedy", "impressions": SHOWN, "clicks": CLICKS} | options)


def test_an_even_split_is_exactly_even():
    assert next_split("random", SHOWN, CLICKS).tolist() == [1 / 3] * 3


def steady_share(**options):
    days = bandits.simulate_results([0.03, 0.036, 0.03], 400, 14, **options)
    return offer_totals(days)["steady"].mean()


def test_days_are_steady_unless_their_level_moves():
    ramp = np.column_stack([np.linspace(9, 1, 14), np.linspace(1, 9, 14), np.ones(14)])
    assert steady_share(split=ramp) == pytest.approx(0.95**2, abs=0.05)
    assert steady_share(split=ramp, order_sigma=0.5) > 0.8
    assert steady_share(split=ramp, base=np.linspace(1.5, 0.7, 14)) < 0.01


def test_a_policy_learns_from_steady_days_on_which_one_offer_ran_alone():
    days = pd.DataFrame(
        [(1, "a", 300, 10), (1, "b", 300, 9), (2, "a", 20_000, 600), (3, "b", 20_000, 760)],
        columns=["day", "offer", "impressions", "clicks"],
    )
    for read in (bandits.read_results, bandits.read_offers):
        plan = bandits.tomorrow(read(days, running_totals=False), policy="thompson_sampling")
        assert plan["propensity"][1] > 0.99
        assert plan["p_best"][1] < 0.6  # still within days
    apart = pd.concat([days[2:], days[2:].assign(day=[1, 4])], ignore_index=True)
    never_met = bandits.tomorrow(apart, policy="thompson_sampling")
    assert never_met["propensity"].tolist() == pytest.approx([0.5, 0.5], abs=0.02)


def test_counts_may_be_written_as_whole_floats():
    def run(kind):
        world = World(RATES, delay=kind(100), batch=kind(10), segments=kind(2))
        policy = bandits.Policy(bandits.policies.greedy, batch=kind(20))
        offers = bandits.read_offers(
            bandits.simulate_results(RATES, kind(1), kind(3), seed=kind(1))
        )
        tests = bandits.simulate_tests(kind(3), kind(1))
        return [
            compare(world, [policy], kind(20), kind(1000), kind(1), stride=kind(2)).regrets.sum(),
            bandits.world_of(offers, kind(5), kind(1)).rate_rows,
            bandits.tomorrow(offers, seed=kind(1), batch=kind(500))["propensity"],
            bandits.backtest(tests, "greedy", kind(10), kind(1))["regret"],
            bandits.simulate_log(RATES, RATES, kind(100), kind(1))["reward"],
            bandits.stride_for(kind(10**6), 2),
        ]

    for written, expected in zip(run(float), run(int), strict=True):
        np.testing.assert_array_equal(written, expected)
