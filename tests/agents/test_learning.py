from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from lib import agents
from lib.errors import InputError

WORLD = agents.Sugarscape(60, size=25, rating="signs")


@pytest.fixture(scope="module")
def experience():
    return agents.explore(WORLD, 300, seed=100)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("results", [("decreased", "same", "increased"), ("same", "decreased")])
@pytest.mark.parametrize(
    "model", ["network", "forest", MLPClassifier((8,), max_iter=5), ExtraTreesClassifier(3)]
)
def test_compiled_models_decide_as_scikit_learn_does(model, results):
    world = replace(WORLD, look_ahead=2, memory=1, tie_margin=0.123456)
    table = agents.explore(world, 60)
    policy = agents.train(table[table["result"].isin(results)], model, updates=200)
    uncompiled = replace(policy, model=Disguised(policy.model))
    fast, slow = (agents.apply(world, each, 6, paths=True) for each in (policy, uncompiled))
    pd.testing.assert_frame_equal(fast.paths, slow.paths)


@pytest.mark.parametrize("model", ["network", "forest"])
def test_compiled_models_of_amounts_decide_as_they_do_in_python(model):
    world = replace(WORLD, rating="amounts", discount=0)
    policy = agents.train(agents.explore(world, 60), model, updates=200)
    uncompiled = replace(policy, model=Disguised(policy.model))
    fast, slow = (agents.apply(world, each, 4, paths=True) for each in (policy, uncompiled))
    pd.testing.assert_frame_equal(fast.paths, slow.paths)


class Disguised:
    def __init__(self, model):
        self.model = model

    def __getattr__(self, name):
        return getattr(self.model, name)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(), make_pipeline(ExtraTreesClassifier(5))]
)
def test_any_classifier_runs_through_the_same_loop(experience, model):
    learned = agents.apply(WORLD, agents.train(experience, model), 15)
    assert learned.score > 1.1 * agents.apply(WORLD, "random", 15).score


@pytest.mark.parametrize("model", ["network", LogisticRegression(C=1e6)])
def test_merging_rows_keeps_each_situation_s_odds(experience, model):
    counts = np.array([[100, 300, 600], [30, 10, 10]])
    table = experience.iloc[[0] * counts.sum()].reset_index(drop=True)
    table["sugar_here"] = np.repeat([0.0, 1.0], counts.sum(axis=1))
    table["result"] = pd.Categorical.from_codes(
        np.tile([0, 1, 2], 2).repeat(counts.ravel()), dtype=table["result"].dtype
    )
    chances = agents.train(table, model).predict_proba(table.iloc[[0, -1]])
    np.testing.assert_allclose(chances, counts / counts.sum(axis=1, keepdims=True), atol=0.01)


@pytest.mark.parametrize("model", ["network", "forest", LogisticRegression()])
@pytest.mark.parametrize("rating", ["signs", "amounts"])
def test_a_world_where_nothing_matters_leaves_agents_wandering(model, rating):
    flat = agents.Sugarscape(20, 0, np.ones((9, 9)), rating=rating)
    policy = agents.train(agents.explore(flat, 20), model, updates=500)
    assert agents.explore(flat, 5, guide=policy).query("performed")["action"].nunique() == 5


@pytest.mark.parametrize("competition", [1, 0])
def test_learners_close_the_gap_to_the_rule(competition):
    runs = agents.compare(agents.Sugarscape(competition=competition, rating="signs"), seeds=[100])
    score = runs.groupby("agents")["score"].mean()
    closed = (score - score["random"]) / (score["rule"] - score["random"])
    assert closed[["network", "forest"]].min() > 0.85


def test_iterating_repairs_the_failure_of_the_paper_s_own_method():
    cone = agents.Sugarscape(landscape="one_peak").sugar
    peak = np.rint(cone + 64 * 0.85 ** (36 - cone))
    world = agents.Sugarscape(100, 0.02, peak, rating="signs", tie_margin=0)
    plain = {"clip": False, "balance": False, "whiten": False, "max_iterations": 4}
    runs = agents.over_seeds(lambda seed: agents.iterate(world, seed=seed, **plain).history, [1, 2])
    before, after = runs.groupby("seed").first().mean(), runs.groupby("seed").last().mean()
    rule = agents.apply(world, "rule").score
    assert before["score"] < 0.95 * rule
    assert after["score"] == pytest.approx(rule, rel=0.03)


def test_looking_ahead_crosses_a_trough_that_stops_the_rule():
    sugar = np.array([[1, 2, 3, 0, 7, 8, 9, 0]]).T.repeat(3, axis=1)
    world = agents.Sugarscape(100, 0, sugar, rating="signs")
    planner = replace(world, look_ahead=2)
    run = agents.apply(planner, agents.train(agents.explore(planner, 500)))
    assert set(agents.apply(world, "rule").agents["x"]) == {2, 6}
    assert set(run.agents["x"]) == {6}


def test_parallel_seeds_give_what_serial_ones_do():
    together = agents.compare(WORLD, ["network"], [5, 6], 50)
    apart = pd.concat([agents.compare(WORLD, ["network"], [seed], 50) for seed in (5, 6)])
    pd.testing.assert_frame_equal(together, apart.reset_index(drop=True), check_exact=True)


def test_quality_matches_scikit_learn(experience):
    policy = agents.train(experience, updates=100)
    predicted = policy.predict_proba(experience).to_numpy().argmax(axis=1)
    expected = precision_recall_fscore_support(experience["result"].cat.codes, predicted)
    np.testing.assert_allclose(agents.quality(policy, experience).T[1:], expected[:2])


def test_agreement_is_one_with_itself_and_low_with_its_opposite(experience):
    policy = agents.train(experience, updates=500)
    codes = 2 - experience["result"].cat.codes
    flipped = pd.Categorical.from_codes(codes, dtype=experience["result"].dtype)
    opposite = agents.train(experience.assign(result=flipped), updates=500)
    assert agents.agreement(WORLD, policy, policy, experience) == 1
    assert agents.agreement(WORLD, policy, opposite, experience) < 0.05


def test_a_rule_that_compares_senses_is_described_by_their_difference():
    slope = agents.Sugarscape(60, 0, np.random.default_rng(0).random((40, 1)), rating="signs")
    lines = agents.train(agents.explore(slope, 200), updates=2000).describe(lines=2)
    assert lines["when"].str.match(r"sugar_\w+ − sugar_\w+ ").all()


def test_gini_is_half_the_relative_mean_difference():
    wealth = np.random.default_rng(0).exponential(size=50)
    expected = np.abs(wealth[:, None] - wealth).mean() / (2 * wealth.mean())
    assert agents.gini(wealth) == pytest.approx(expected)
    assert agents.gini([0, 0]) == 0


def test_gains_are_paired_by_seed_with_t_intervals():
    scores = [10, 20, 40, 12, 26, 44]
    runs = pd.DataFrame({"agents": list("aaabbb"), "seed": [0, 1, 2] * 2, "score": scores})
    gain = agents.gains(runs, over="a").loc["b"]
    expected = stats.ttest_1samp([0.2, 0.3, 0.1], 0).confidence_interval()
    assert (gain["gain_low"], gain["gain_high"]) == pytest.approx(tuple(expected))
    single = agents.gains(runs.query("seed == 0"), over="a").loc["b"]
    assert agents.with_interval(single, "gain", ".0%") == "20%"


def test_bad_training_input_is_refused(experience):
    with pytest.raises(InputError, match="forest"):
        agents.train(experience, "forrest")
    with pytest.raises(InputError, match="predict_proba"):
        agents.train(experience, LinearSVC())
    with pytest.raises(InputError, match="explore"):
        agents.train(experience.head(0))
    with pytest.raises(InputError, match="NaN"):
        agents.train(experience.assign(sugar_here=np.nan))
    with pytest.raises(InputError, match="look_ahead"):
        agents.apply(replace(WORLD, look_ahead=2), agents.train(experience, updates=1))


def test_saved_experience_trains_the_same_policy_given_its_world(tmp_path):
    world = agents.Sugarscape(n_agents=20)
    experience = agents.explore(world, 100)
    experience.to_parquet(tmp_path / "experience.parquet")
    saved = pd.read_parquet(tmp_path / "experience.parquet")
    with pytest.raises(InputError, match="world=world"):
        agents.train(saved)
    before, after = (
        agents.train(experience, updates=200),
        agents.train(saved, updates=200, world=world),
    )
    assert np.array_equal(before.rate(experience), after.rate(experience))
