import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from lib import consumers
from lib.consumers.evaluation import resample
from lib.errors import InputError

METRICS = ("nll", "auc", "average_precision")


def clustered(seed, n_consumers=150, each=6):
    """Every consumer repeats one outcome, so resampling examples would be far too confident."""
    rng = np.random.default_rng(seed)
    truth = expit(rng.normal(size=n_consumers))
    user = np.repeat(np.arange(n_consumers), each)
    return (rng.random(n_consumers) < truth)[user], truth[user], user


def test_every_resample_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    user, scores = np.repeat(np.arange(60), 5), rng.integers(1, 10, 300) / 10
    labels = rng.random(300) < scores
    found = consumers.evaluate(labels, {"m": scores}, user, metrics=METRICS, n_resamples=20)
    weights = resample(60, 20, seed=0)[0]
    assert set(weights[:, 0]) == {1}
    for row, draw in found.draws["m"].iterrows():
        functions = log_loss, roc_auc_score, average_precision_score
        expected = [f(labels, scores, sample_weight=weights[user, row]) for f in functions]
        np.testing.assert_allclose(draw, expected)


def test_intervals_cover_the_true_auc():
    labels, scores, _ = clustered(99, 200_000, 1)
    truth, covered = roc_auc_score(labels, scores), 0
    for seed in range(100):
        labels, scores, user = clustered(seed)
        row = consumers.evaluate(labels, {"m": scores}, user, n_resamples=250).table().iloc[0]
        covered += row["auc_low"] <= truth <= row["auc_high"]
    assert covered >= 88


def test_verdicts_follow_the_paired_intervals():
    labels, scores, user = clustered(0, 600)
    predictions = {"true": scores, "copy": scores, "backwards": 1 - scores}
    result = consumers.evaluate(labels, predictions, user)
    for metric in ("nll", "auc"):
        assert result.verdict("copy", "true", metric) == "no clear difference"
        assert result.verdict("backwards", "true", metric) == "worse"
        assert result.verdict("true", "backwards", metric) == "better"
        assert result.best(metric, ["backwards", "true"]) == "true"


def test_errors_and_means_match_weighted_averages_on_the_same_resamples():
    rng = np.random.default_rng(0)
    user, actual, guess = np.repeat(np.arange(40), 3), rng.poisson(2, 120), rng.random(120) * 4
    predictions = {"guess": guess, "close": actual + 0.1}
    found = consumers.evaluate(actual, predictions, user, metrics=["rmse", "mae"], n_resamples=200)
    means = consumers.resampled_means(pd.DataFrame({"mae": abs(guess - actual)}), user, 200)
    weights = np.hstack(resample(40, 200, seed=0))[user, :201]
    expected = np.sqrt((guess - actual) ** 2 @ weights / weights.sum(axis=0))
    np.testing.assert_allclose(found.draws["guess"]["rmse"], expected)
    np.testing.assert_allclose(means["mae"], found.draws["guess"]["mae"])
    assert found.verdict("close", "guess", "rmse") == "better"


def test_a_gain_that_one_training_loses_is_not_clear():
    labels, truth, user = clustered(0, 20_000, 1)
    noise = np.random.default_rng(1).normal(size=len(truth))
    fair, poor = truth + 0.15 * noise, truth + 0.17 * noise
    runs = {"rival": fair, "steady": [truth, truth, truth], "lucky": [truth, truth, poor]}
    result = consumers.evaluate(labels, runs, user, metrics=["auc"], n_resamples=200)
    assert result.against("rival").loc["lucky", "auc"] > 0.02
    assert result.verdict("steady", "rival", "auc") == "better"
    assert result.verdict("lucky", "rival", "auc") == "no clear difference"


def test_a_sure_but_tiny_gain_does_not_count():
    draws = pd.DataFrame({"auc": np.linspace(0.7, 0.71, 100)})
    result = consumers.Evaluation({"old": draws, "tiny": draws + 0.0004, "real": draws + 0.006})
    assert result.verdict("real", "old", "auc") == "better"
    assert result.verdict("tiny", "old", "auc") == "no clear difference"
    unsure = {"old": draws, "new": draws + np.linspace(0.03, 0.001, 100)[:, None]}
    assert consumers.Evaluation(unsure).verdict("new", "old", "auc") == "no clear difference"
    words = result.describe_auc("old", "tiny", {"tiny": "the other"})
    assert words.startswith("differs too little to matter from the other in AUC (+0.000;")


def test_splits_and_seeds_are_scored_apart():
    labels, scores, user = clustered(0)
    split = scores > 0.5
    predictions = {"rate": np.where(split, 0.7, 0.3), "seeds": np.stack([scores, 1 - scores])}
    table = consumers.evaluate(labels, predictions, user, split).table()
    np.testing.assert_allclose(table["auc"], 0.5)


def test_true_probabilities_lie_on_the_diagonal():
    labels, scores, _ = clustered(0, 50_000, 1)
    table = consumers.calibration(labels, {"m": scores})
    np.testing.assert_allclose(table["observed"], table["predicted"], atol=0.025)
    assert list(table["examples"]) == [5000] * 10


def test_missing_predictions_are_refused():
    with pytest.raises(InputError, match="finite probability"):
        consumers.evaluate([0, 1], {"m": [0.5, np.nan]}, [0, 1])
