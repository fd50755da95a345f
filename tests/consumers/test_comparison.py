"""A reader's own model is compared, and explained, as a built-in one is."""

from itertools import combinations

import joblib
import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lib import consumers
from lib.consumers import plots
from lib.consumers.models.base import looks_ahead
from lib.consumers.training import Network
from lib.errors import InputError
from tests.notebook_code import definitions


class LongHistories:
    def fit(self, train):
        self.typical = np.median(train.stop - train.first)

    def predict_proba(self, examples):
        return np.where(examples.stop - examples.first > self.typical, 0.3, 0.2)


class GRU(Network):
    def __init__(self, n_inputs, n_context, width, **optimizer):
        super().__init__(**optimizer)
        self.gru, self.logistic = torch.nn.GRU(n_inputs, width), torch.nn.Linear(width, 1)

    def forward(self, steps, position, owner, context):
        return self.logistic(self.gru(steps)[0][position - 1, owner] * (position > 0)[:, None])[
            :, 0
        ]


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.fixture(scope="module")
def splits():
    return consumers.time_splits(consumers.visit_examples(consumers.load_log(n_consumers=300)), 2)


@pytest.fixture(scope="module")
def models():
    return {
        "mine": LongHistories(),
        "pipeline": make_pipeline(StandardScaler(), LogisticRegression(C=0.001)),
        "gru": consumers.make_model("session_rnn", network=GRU, width=4, max_epochs=4),
        "named": "logistic_decayed",
    }


@pytest.fixture(scope="module")
def result(splits, models):
    return consumers.compare(splits, models, n_seeds=2)


def test_objects_pipelines_and_names_are_compared_alike(result, models):
    runs = {name: len(rows) for name, rows in result.predictions.items()}
    assert (runs["mine"], runs["gru"], runs["named"]) == (1, 2, 1)
    assert result.evaluation.table().loc[["pipeline", "gru", "named"], "auc"].min() > 0.65
    assert hasattr(result.models["mine"], "typical")
    assert not hasattr(models["mine"], "typical")


def test_seeds_and_splits_are_kept_apart(result, splits):
    second = consumers.make_model("session_rnn", 1, network=GRU, width=4, max_epochs=4)
    expected = second.fit(splits[1].train).predict_proba(splits[1].test)
    np.testing.assert_allclose(result.predictions["gru"][1, -len(expected) :], expected)


def test_own_models_join_the_learning_curve(result, splits):
    curve = consumers.learning_curve(splits, result, ["mine", "pipeline"])
    assert curve["examples"].is_monotonic_increasing
    assert curve["examples"].nunique() > 2
    train, test = splits[-1]
    expected = roc_auc_score(test.label, result.models["pipeline"].predict_proba(test))
    assert curve.iloc[-1][["examples", "auc"]].tolist() == pytest.approx([len(train), expected])
    colours = plots.model_colours(curve["model"])
    assert definitions("07").draw_curve(curve, "Curve", colours, {}).png()


@pytest.mark.parametrize("name", ["gru", "pipeline"])
def test_own_models_are_explained(name, result, splits):
    found = consumers.attribute(result.models[name], splits[-1].test[::10], 4)
    totals, actions = found.totals, found.by_action().set_index("action")["contribution"]
    np.testing.assert_allclose(totals["baseline"] + totals["contribution"], totals["prediction"])
    assert actions["size_guide"] > actions["read_blog"]


def test_a_model_that_holds_code_is_not_saved(result):
    with pytest.raises(InputError, match="holds no code"):
        result.models["gru"].state()


def test_slips_in_a_model_are_named(splits):
    class Scores(LongHistories):
        def predict_proba(self, examples):
            return examples.stop - examples.first

    for model, message in [(LongHistories, "not a class"), (Scores(), "from 0 to 1")]:
        with pytest.raises(InputError, match=message):
            consumers.compare(splits, {"mine": model})
    with pytest.raises(InputError, match="n_seeds"):
        consumers.compare(splits, n_seeds=10**9)


def test_calibration_labels_do_not_collide(result):
    predictions = dict.fromkeys(list(consumers.MODELS)[1:], result.predictions["named"] / 3)
    chart = plots.calibration(consumers.calibration(result.labels, predictions), "Calibration")
    chart.png()
    texts = [axes._left_title for axes in chart.axes]
    for axes in chart.axes:
        ticks = zip(axes.get_xticks(), axes.get_xticklabels(), strict=True)
        texts += [label for at, label in ticks if at <= axes.get_xlim()[1]]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


class ReadsLabels(LongHistories):
    def predict_proba(self, examples):
        return np.where(examples.label == 1, 0.3, 0.2)


class CountsAllEvents(LongHistories):
    def predict_proba(self, examples):
        return 1 / (2 + np.diff(examples.log.starts)[examples.user])


class ReadsTheVisit(LongHistories):
    def predict_proba(self, examples):
        return np.where(examples.log.locate(examples.user, examples.time + 1) > examples.stop, 1, 0)


@pytest.mark.parametrize("kind", [ReadsLabels, CountsAllEvents, ReadsTheVisit])
def test_a_model_that_sees_the_future_is_refused(kind, splits):
    with pytest.raises(InputError, match=f"{kind.__name__} sees the future"):
        consumers.compare(splits, {"mine": kind()})


def test_a_network_that_reads_later_steps_is_refused(splits):
    class BothWays(GRU):
        def __init__(self, n_inputs, n_context, width, **optimizer):
            super().__init__(n_inputs, n_context, width, **optimizer)
            self.gru = torch.nn.GRU(n_inputs, width // 2, bidirectional=True)

    with pytest.raises(InputError, match="sees the future"):
        consumers.make_model("session_rnn", network=BothWays, max_epochs=1).fit(splits[0].train)


@pytest.mark.parametrize("seed", [0, None])
def test_guessing_is_not_taken_for_foresight(seed, splits):
    class Guesses(LongHistories):
        def predict_proba(self, examples):
            return np.random.default_rng(seed).random(len(examples))

    assert "guesses" in consumers.compare(splits, {"guesses": Guesses()}).predictions


@pytest.mark.parametrize("name", consumers.MODELS)
def test_built_in_models_pass_the_same_check(name, splits):
    model = consumers.make_model(name).fit(splits[0].train.sample(300))
    assert not looks_ahead(model, splits[0].test)


def test_attribution_takes_and_refuses_what_compare_does(result, splits, models):
    mine, examples = result.models["mine"], splits[-1].test[::20]

    class TwoColumns:
        def predict_proba(self, examples):
            return np.column_stack([1 - mine.predict_proba(examples), mine.predict_proba(examples)])

    class LogOdds:
        def predict_proba(self, examples):
            return np.log(mine.predict_proba(examples))

    found = consumers.attribute(TwoColumns(), examples, 4)
    assert found.events.equals(consumers.attribute(mine, examples, 4).events)
    for model, message in [(LogOdds(), "from 0 to 1"), (models["pipeline"], "ScikitModel")]:
        with pytest.raises(InputError, match=message):
            consumers.attribute(model, examples, 4)


def test_a_comparison_shows_as_its_table_and_needs_names(result, splits):
    assert len(repr(result).splitlines()) == 2 + len(result.models)
    with pytest.raises(InputError, match="a name for each"):
        consumers.compare(splits, [LongHistories()])


def test_what_a_model_knows_by_id_is_not_credited_to_an_event(splits):
    class ById:
        def predict_proba(self, examples):
            return 0.1 + 0.5 * (examples.user % 2)

    with pytest.raises(InputError, match="cannot be explained by events"):
        consumers.attribute(ById(), splits[0].test[::20], 4)
