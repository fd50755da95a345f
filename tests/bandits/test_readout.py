import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from lib import bandits
from lib.bandits import plots, shrinkage, wording
from lib.bandits.verdicts import Look
from lib.errors import InputError

ODD_NAMES = ["<script>x</script>", "=1+1", "$5 off $20", "a'b", "购买", "007", "7"]
MONTH = np.arange(30)
MOVING = {
    "split": np.column_stack([np.linspace(95, 30, 30), np.linspace(5, 70, 30)]),
    "base": np.linspace(2, 0.6, 30) * (1 + 0.3 * np.sin(MONTH)),
}


def totals(impressions, clicks, offer=None, **more):
    names = offer or list("ABCDEFG"[: len(clicks)])
    table = pd.DataFrame({"offer": names, "impressions": impressions, "clicks": clicks, **more})
    return bandits.read_results(table)


def ramp():
    """B is 15% better on every day, but A had most of the good days."""
    days = [(9000, 540, 1000, 69)] * 4 + [(5000, 100, 5000, 115)] * 10
    rows = [
        (i + 1, o, *day[at : at + 2])
        for i, day in enumerate(days)
        for o, at in [("A", 0), ("B", 2)]
    ]
    return pd.DataFrame(rows, columns=["day", "offer", "visitors", "conversions"])


def chance_of_crossing(evidence, bars):
    """By numerical integration of a Brownian motion that is seen after each dose of evidence."""
    places, mass = np.zeros(1), np.ones(1)
    for dose, so_far, bar in zip(evidence, np.cumsum(evidence), bars, strict=True):
        edges = np.linspace(-1, 1, 301) * bar * np.sqrt(so_far)
        mass = mass @ np.diff(special.ndtr((edges - places[:, None]) / np.sqrt(dose)), axis=1)
        places = (edges[1:] + edges[:-1]) / 2
    return 1 - mass.sum()


def test_the_integration_gives_pococks_published_constants():
    for looks, bar in [(5, 2.413), (20, 2.672)]:
        assert chance_of_crossing(np.ones(looks), [bar] * looks) == pytest.approx(0.05, abs=3e-4)


@pytest.mark.parametrize(
    ("traffic", "dated"),
    [(np.ones(365), True), (1.1**MONTH, True), (2.0**MONTH, True), (np.ones(30), False)],
)
def test_the_bar_spends_nearly_all_of_five_percent_and_no_more(traffic, dated):
    days = np.arange(1, len(traffic) + 1)
    look = Look(days * dated, traffic.cumsum() ** -0.5, days * traffic / traffic.cumsum())
    assert 0.038 < chance_of_crossing(traffic, bandits.daily_bar(look)) < 0.05


@pytest.mark.parametrize(
    "setting",
    [
        {},
        MOVING,
        {"rates": [0.03] * 6},
        {"rates": [0.03, 0.03, 0.01]},
        {"rates": [0.002, 0.002], "split": [95, 5]},
        {"rates": [0.995, 0.995], "split": [80, 20]},
        {"order_sigma": 1.5, "visitors": 1500},
        {"order_sigma": 2, "visitors": 1500, **MOVING},
    ],
    ids=["plain", "moving", "six", "tied at the top", "rare", "nearly all", "skewed", "everything"],
)
def test_equal_offers_rarely_get_a_winner_in_thirty_looks(setting):
    days = bandits.simulate_results(**{"rates": [0.03, 0.03], "n_tests": 2000} | setting)
    history = bandits.replay(days)
    assert history["test"][history["decision"] == "winner"].nunique() <= 0.05 * 2000


def test_skewed_revenue_per_visitor_rarely_gets_a_winner():
    rng, size = np.random.default_rng(0), 600 * 30 * 200
    spent = (rng.random(size) < 0.1) * rng.pareto(1.5, size)
    visits = {"test": np.arange(size) // 6000, "day": np.arange(size) // 200 % 30}
    visits |= {"offer": rng.random(size) < 0.2, "impressions": 1, "clicks": spent > 0}
    visits = pd.DataFrame(visits | {"revenue": spent, "squares": spent**2})
    history = bandits.replay(visits.groupby(["test", "day", "offer"], as_index=False).sum())
    assert history["test"][history["decision"] == "winner"].nunique() <= 0.05 * 600


def test_a_split_that_chases_the_leader_rarely_gets_a_winner():
    rng, shown, won, days = np.random.default_rng(0), 1, np.zeros((2000, 2)), []
    for day in MONTH:
        rate = won / shown
        today = np.where(rate == rate.max(axis=1, keepdims=True), 3600, 400)
        clicks = rng.binomial(today, 0.03 * MOVING["base"][day])
        shown, won = shown + today, won + clicks
        keys = {"test": np.arange(4000) // 2, "day": day, "offer": np.arange(4000) % 2}
        days.append(pd.DataFrame(keys | {"impressions": today.ravel(), "clicks": clicks.ravel()}))
    history = bandits.replay(pd.concat(days, ignore_index=True))
    assert history["test"][history["decision"] == "winner"].nunique() <= 0.05 * 2000


def test_real_lifts_are_found_sooner_than_by_a_mixture_test_and_their_intervals_hold():
    days = bandits.simulate_results([0.03, 0.0345], 500, **MOVING)

    def mixture(look):
        evidence = np.maximum((0.15 / look.error) ** 2, 1e-12)
        return np.sqrt((1 + 1 / evidence) * np.log((1 + evidence) / 0.05**2))

    ours, theirs = bandits.replay(days), bandits.replay(days, bar=mixture)
    waits = [h.query("decision == 'winner'").groupby("test")["day"].min() for h in (ours, theirs)]
    waits = [wait.reindex(days["test"].unique()).fillna(30).mean() for wait in waits]
    assert waits[0] < 0.92 * waits[1]
    truth = np.where(ours["offer"] == "B", 0.15, 1 / 1.15 - 1)
    missed = (truth < ours["low"]) | (truth > ours["high"])
    assert missed.groupby(ours["test"]).any().mean() <= 0.05


def test_a_replayed_day_is_the_verdict_on_the_file_of_that_day():
    days = bandits.simulate_results([0.03, 0.04, 0.035], 5, 8, order_sigma=1)
    fifth = bandits.replay(days).query("day == 5").drop(columns="day").reset_index(drop=True)
    pd.testing.assert_frame_equal(fifth, bandits.decide(days[days["day"] <= 5])[fifth.columns])


def test_the_lift_interval_is_the_score_interval_for_rare_clicks():
    shown, won = np.array([3e6, 1e6]), np.array([90, 21])
    lift = bandits.lifts(totals(shown, won), bar=lambda look: 1.96).iloc[1]

    def score(ratio):
        share = ratio * shown[1] / (shown[0] + ratio * shown[1])
        return (won[1] - won.sum() * share) ** 2 / (won.sum() * share * (1 - share)) - 1.96**2

    ends = [optimize.brentq(score, *bracket) - 1 for bracket in [(0.1, 0.7), (0.7, 3)]]
    assert lift["lift"] == pytest.approx(-0.3)
    assert [lift["lift_low"], lift["lift_high"]] == pytest.approx(ends, rel=1e-3)


def test_a_ramp_is_compared_within_days():
    results = bandits.read_results(ramp())
    verdict = bandits.decide(results).iloc[0]
    assert (verdict["decision"], verdict["offer"]) == ("winner", "B")
    assert verdict["lift"] == pytest.approx(0.15)
    for source in (ramp(), results, bandits.read_offers(ramp())):
        a, b = bandits.tomorrow(source).itertuples()
        assert a.observed > b.observed and b.p_best > 0.99 and b.propensity > 0.9
        assert b.rate / a.rate == pytest.approx(1.15, abs=0.02)
    rates = bandits.world_of(bandits.read_offers(ramp())).rate_rows
    assert (rates[:, 1] > rates[:, 0]).mean() > 0.99


def test_days_on_which_an_offer_ran_alone_are_no_evidence():
    rows = [(1, "A", 10**6, 90_000), (2, "A", 1000, 30), (2, "B", 1000, 30), (3, "B", 10**6, 100)]
    table = pd.DataFrame(rows, columns=["day", "offer", "impressions", "clicks"])
    for rows in (table, table.assign(day=[1, 2, 3, 4])):
        results = bandits.read_results(rows)
        assert bandits.decide(results)["decision"][0] == "continue"
        assert bandits.tomorrow(results)["p_best"].tolist() == pytest.approx([0.5, 0.5], abs=0.03)


@pytest.mark.parametrize("split", [[1, 1], np.where(MONTH[:, None] < 8, [4, 1], [1, 1])])
def test_conversions_that_trail_the_last_visitors_make_no_winner(split):
    visitors = np.where(MONTH < 20, 20_000, 30)
    days = bandits.simulate_results([0.1, 0.1], 300, 30, visitors, split, MOVING["base"])
    days["clicks"] += np.random.default_rng(0).poisson(300 * (days["day"] > 20))
    assert (bandits.decide(days)["decision"] == "winner").mean() < 0.02
    assert abs(bandits.lifts(days)["lift"].mean()) < 0.003


def test_a_late_click_does_not_undo_the_comparison_within_days():
    table = pd.concat([ramp(), pd.DataFrame([(15, "A", 0, 1)], columns=ramp().columns)])
    assert bandits.lifts(bandits.read_results(table))["lift"][1] == pytest.approx(0.15, abs=0.002)


def test_a_test_with_one_offer_keeps_it():
    results = totals([1000] * 3, [30, 20, 5], test=list("xxy"))
    assert bandits.decide(results, "even")["decision"].tolist() == ["continue"] * 2
    assert bandits.tomorrow(results)["propensity"][2] == 1


def test_revenue_decides_where_there_is_some():
    results = totals([200_000] * 2, [6000, 7200], revenue=[600_000, 450_000])
    plan = bandits.tomorrow(results)
    assert bandits.decide(results).loc[0, ["decision", "offer"]].tolist() == ["winner", "A"]
    assert plan["rate"].tolist() == pytest.approx([3, 2.25], rel=0.01)
    assert plan["propensity"][0] > 0.9
    world = bandits.world_of(results)
    assert (world.rate_rows.mean(axis=0) * world.values) == pytest.approx([3, 2.25], rel=0.01)


def test_a_test_without_revenue_is_judged_by_clicks_beside_one_with():
    both = {"test": list("xxyy"), "revenue": [900, 400, None, None]}
    results = totals([9000] * 4, [20, 30, 200, 300], list("ABAB"), **both)
    assert bandits.decide(results)["offer"].tolist() == ["A", "B"]
    assert bandits.tomorrow(results)["observed"].tolist() == pytest.approx(
        np.array([900, 400, 200, 300]) / 9000
    )


@pytest.mark.parametrize(
    ("clicks", "decision"),
    [
        ([300_000, 300_100], "no_difference"),
        ([300_000, 300_100, 200_000], "no_difference"),
        ([3000, 3010], "continue"),
        ([3000, 3600, 3550], "continue"),
        ([3000, 3600, 3050], "winner"),
        ([0, 0], "continue"),
        ([0, 30], "winner"),
    ],
)
def test_verdicts(clicks, decision):
    assert bandits.decide(totals([10**7] * len(clicks), clicks))["decision"][0] == decision


@pytest.mark.parametrize("clicks", [[300, 330], [300, 301]])
def test_the_traffic_asked_for_settles_the_test(clicks):
    growth = 1 + bandits.decide(totals([10_000] * 2, clicks))["more_impressions"][0] / 20_000
    for slack, is_open in [(0.97, True), (1.03, False)]:
        later = totals([int(10_000 * growth * slack)] * 2, np.multiply(clicks, growth * slack))
        assert (bandits.decide(later)["decision"][0] == "continue") == is_open


@pytest.mark.parametrize(
    ("planned", "is_broken"),
    [
        *((plan, True) for plan in ["even", ["even"], "50/50", [0.5, 0.5], {"B": 20, "A": 17}]),
        *((plan, False) for plan in [None, "54:46", "54%, 46%", ["B=17", "A=20"]]),
    ],
)
def test_the_split_is_checked_against_its_plan(planned, is_broken):
    verdict = bandits.decide(totals([20_000, 17_000], [600, 600]), planned).iloc[0]
    assert (verdict["decision"] == "check_split") == is_broken == pd.isna(verdict["offer"])


def test_the_split_check_is_pearsons():
    p = bandits.decide(totals([1000, 2100, 950], [1, 2, 3]), [1, 2, 1])["split_p"][0]
    assert p == pytest.approx(stats.chisquare([1000, 2100, 950], [1012.5, 2025, 1012.5]).pvalue)


@pytest.mark.parametrize("planned", ["fair", [1, 1, 1], {"A": 1, "C": 1}, [1, 0]])
def test_a_plan_that_does_not_fit_is_refused(planned):
    with pytest.raises(InputError, match="planned_split"):
        bandits.decide(totals([100, 100], [5, 6]), planned)


def test_lifts_are_over_the_control():
    results = totals([1000] * 3, [60, 50, 40], ["new", "Control group", "old"])
    assert bandits.lifts(results)["lift"][0] == pytest.approx(0.2)
    assert bandits.lifts(results, "old")["lift"][0] == pytest.approx(0.5)
    with pytest.raises(InputError, match="No offer is called"):
        bandits.lifts(results, "older")


def test_with_plenty_of_data_the_plan_matches_the_normal_approximation():
    results = totals([10**6] * 3, [20_000, 20_150, 10_000])
    plan = bandits.tomorrow(results, 0.06, policy="probability_matching")
    gap, sd = 150e-6, np.sqrt(2 * 0.02 * 0.98 / 1e6)
    assert plan["p_best"][1] == pytest.approx(stats.norm.cdf(gap / sd), abs=0.005)
    loss = sd * stats.norm.pdf(gap / sd) - gap * stats.norm.sf(gap / sd)
    assert plan["expected_loss"][1] == pytest.approx(loss, rel=0.03)
    assert plan["propensity"].tolist() == pytest.approx([0.23, 0.75, 0.02], abs=0.01)


def test_a_lucky_small_offer_is_not_taken_at_its_word():
    plan = bandits.tomorrow(totals([9000, 9000, 9000, 9000, 3, 0], [90, 95, 85, 130, 1, 0]))
    assert plan["p_best"].idxmax() == 3
    assert plan["rate"][4] < 0.05
    assert (plan["propensity"] > 0).all()


def test_the_first_day_is_split_evenly():
    plan = bandits.tomorrow(pd.DataFrame({"offer": list("ABC"), "impressions": 0, "clicks": 0}))
    assert plan["propensity"].tolist() == pytest.approx([1 / 3] * 3, abs=0.05)


def test_a_policy_that_forgets_follows_the_recent_days():
    rows = [
        (day, o, 5000, 500 if (o == "A") == (day < 12) else 300) for day in range(20) for o in "AB"
    ]
    days = pd.DataFrame(rows, columns=["day", "offer", "impressions", "clicks"])
    forgetful = bandits.Policy(bandits.POLICIES["thompson_sampling"].score, window=0.15)
    assert bandits.tomorrow(days, policy="thompson_sampling")["propensity"][0] > 0.9
    assert bandits.tomorrow(days, policy=forgetful)["propensity"][1] > 0.9


def test_shrunk_rates_have_the_true_spread_and_honest_intervals():
    rng, test = np.random.default_rng(0), np.repeat(np.arange(800), 4)
    true = rng.lognormal(-4, 0.5, 800)[test] * rng.lognormal(0, 0.15, 3200)
    clicks = rng.binomial(3000, true)
    drawn = shrinkage.draw_rates(np.full(3200, 3000), clicks, 200, rng, test)

    def gap(rates):
        by_test = rates.reshape(-1, 4)
        return (by_test.max(axis=1) - by_test.mean(axis=1)).mean()

    assert gap(clicks / 3000) > 1.25 * gap(true)
    assert gap(drawn) == pytest.approx(gap(true), rel=0.08)
    assert abs((drawn < true).mean(axis=0) - 0.5).mean() == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize(
    ("shown", "clicks", "words"),
    [
        (
            20_000,
            [600, 720],
            "“B” wins: run it. It has had 20.0% more clicks per impression than “A”",
        ),
        (20_000, [600, 720], "about 60 more clicks per 10,000 impressions"),
        (20_000, [600, 630], "more impressions would settle it"),
        (10**7, [300_000, 300_100], "within 2% of each other"),
        (100, [0, 0], "cannot be compared"),
        (100, [0, 20], "“A” has none"),
    ],
)
def test_verdicts_in_words(shown, clicks, words):
    results = totals([shown] * 2, clicks)
    [sentence] = wording.describe_verdicts(bandits.decide(results), bandits.tomorrow(results))
    assert words in sentence


def test_names_stay_as_written_in_tables_and_figures():
    results = totals([100] * 7, range(7), ODD_NAMES)
    plan = bandits.tomorrow(results).merge(bandits.lifts(results))
    assert list(plan["offer"]) == ODD_NAMES
    for chart in (plots.offer_rates(plan), plots.offer_lifts(plan, 0.02, "Lifts")):
        assert [label.get_text() for label in chart.axes[0].get_yticklabels()] == ODD_NAMES
        assert chart.png()


def test_a_trial_of_an_offer_that_is_not_ahead_is_explained():
    table = {"offer": list("ABC"), "users": [7000, 6500, 0], "orders": [210, 340, 0]}
    results = bandits.read_results(pd.DataFrame(table))
    [sentence] = wording.describe_plan(bandits.tomorrow(results), bandits.decide(results), "ours")
    assert "“C” has not run yet" in sentence


def test_offers_that_ran_on_different_days_are_pointed_out():
    table = {"date": ["2031-05-01", "2031-05-03"], "offer": list("AB"), "sends": 900, "clicks": 9}
    assert "a better day" in wording.describe_results(bandits.read_results(pd.DataFrame(table)))


def test_offers_with_the_same_small_share_are_told_together():
    table = pd.DataFrame({"offer": list("ABCDEFGHIJ"), "users": 9000, "orders": [900] + [90] * 9})
    results = bandits.read_results(table)
    [sentence] = wording.describe_plan(bandits.tomorrow(results), bandits.decide(results), "ours")
    assert "give “A” 99.1% and each of the other 9 offers 0.1% of the traffic" in sentence


def test_a_chart_of_many_offers_shows_the_leading_ones():
    orders = 100 + 5 * np.arange(60) + 500 * (np.arange(60) == 59)
    table = pd.DataFrame({"offer": [f"ad {i}" for i in range(60)], "users": 9000, "orders": orders})
    rates, split = plots.offer_rates(bandits.tomorrow(table)).axes
    assert [label.get_text() for label in rates.get_yticklabels()] == list(table["offer"][:29:-1])
    assert split.texts[1].get_text() == "0.017%"
