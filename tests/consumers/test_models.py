"""What holds for every model: no leaks, no dependence on the batch, no pickle, no false signal."""

import json
import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from lib import consumers
from lib.consumers import DAY, MODELS, Log
from lib.consumers.models import restore_model
from lib.consumers.models.paper_rnn import PaperLSTM
from lib.errors import InputError
from lib.tables.times import MINUTE
from lib.trees import as_arrays, boosted_logits


@pytest.fixture(scope="module")
def events():
    return consumers.simulate_shop(300)


@pytest.fixture(scope="module")
def split(events):
    log = Log.from_events(events, "order", attributes=["member"])
    return consumers.time_splits(consumers.visit_examples(log))[0]


@pytest.fixture(scope="module", params=MODELS)
def model(request, split):
    return consumers.make_model(request.param).fit(split.train)


def compare_here(*arguments, **options):
    with joblib.parallel_config(backend="sequential"):
        return consumers.compare(*arguments, **options)


def test_history_models_find_the_hidden_intent(model, split):
    test = split.test
    scores = consumers.evaluate(test.label, {"m": model.predict_proba(test)}, test.user).table()
    assert (scores.loc["m", "auc"] > 0.65) == (model.name not in ("base_rate", "logistic_context"))


@pytest.mark.parametrize("seed", range(3))
def test_the_future_changes_no_score(model, events, seed):
    rng = np.random.default_rng(seed)
    # Each consumer is scored at the very time of one of their events, often in mid-session.
    moments = events.groupby("user", observed=True)["time"].sample(1, random_state=seed)
    users, times = events["user"].cat.codes[moments.index], moments.array.asi8
    cutoff = events["user"].cat.codes.map(pd.Series(times, users))
    future = events["time"].array.asi8 >= cutoff
    changed = events[future].sample(frac=2, replace=True, random_state=seed)
    changed["time"] += pd.to_timedelta(rng.choice([0, MINUTE, DAY], len(changed)), "us")
    for name in ("action", "member"):
        changed[name] = changed[name].array[rng.permutation(len(changed))]

    def scores(table):
        log = Log.from_events(table, "order", attributes=["member"])
        return model.predict_proba(consumers.examples_at(log, users, times, 7))

    for other in (pd.concat([events[~future], changed]), events[~future]):
        np.testing.assert_allclose(scores(other), scores(events), atol=1e-6)  # float32 rounding


def test_a_score_is_the_same_alone_and_in_a_batch(model, split):
    # Give one consumer a history beyond every window, so that passes are cut and shared.
    frame = split.test.log.frame()
    regular = frame[:9000].assign(user="c000", time=frame["time"].min())
    regular["time"] += pd.to_timedelta(np.cumsum(np.tile([60] * 9 + [6000], 900)), "s")
    log = Log.from_events(pd.concat([frame, regular]), "order", attributes=["member"])
    rows = np.random.default_rng(0).integers(len(log), size=400)
    user = np.searchsorted(log.starts, rows, "right") - 1
    examples = consumers.examples_at(log, user, log.time[rows], 7)
    together = model.predict_proba(examples)
    for i in range(15):
        alone = examples[i].of(np.arange(len(log.users)) == user[i])
        assert model.predict_proba(alone)[0] == pytest.approx(together[i], abs=1e-5)


def test_a_restored_model_scores_new_consumers_and_actions(model):
    settings, arrays = model.state()
    assert all(array.dtype.kind in "fiu" for array in arrays.values())
    restored = restore_model(json.loads(json.dumps(settings)), arrays)
    events = consumers.simulate_shop(20, seed=5)
    renamed = events["action"].cat.rename_categories({"read_blog": "new", "order": " ORDER"})
    old, new = (
        Log.from_events(events.assign(action=action), "order", attributes=["member"])
        for action in (events["action"].cat.rename_categories({"read_blog": "other"}), renamed)
    )
    scores = [
        scorer.predict_proba(consumers.examples_at(log, np.arange(20), log.end, 7))
        for scorer, log in ((model, old), (restored, new))
    ]
    assert np.array_equal(*scores)
    assert np.all((scores[0] > 0) & (scores[0] < 1))


@pytest.mark.parametrize("name", ["boosting", "event_rnn", "best_rnn"])
def test_the_seed_decides_the_model(name, split):
    first, again, other = (
        consumers.make_model(name, seed).fit(split.train.sample(400)).predict_proba(split.test)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", ["session_rnn", "best_rnn"])
def test_settings_are_saved_with_the_model(name, split):
    model = consumers.make_model(name, 3, width=5).fit(split.train.sample(400))
    description, arrays = model.state()
    restored = restore_model(json.loads(json.dumps(description)), arrays)
    assert (restored.seed, restored.width) == (3, 5)
    assert np.array_equal(restored.predict_proba(split.test), model.predict_proba(split.test))


def test_patience_says_how_long_a_stalled_network_trains(split):
    epochs = []

    class Stalled(PaperLSTM):
        def losses(self, batch):
            return 0 * super().losses(batch)

        def on_train_epoch_start(self):
            epochs.append(self.current_epoch)

    consumers.make_model("session_rnn", network=Stalled, patience=6).fit(split.train.sample(200))
    assert epochs == list(range(7))


def visits_with(actions, seed):
    """Daily visits of the given actions, as consumer × day × position."""
    user, day, position = np.indices(actions.shape).reshape(3, -1)
    start = np.random.default_rng(seed).integers(600, size=actions.shape[:2])[user, day]
    time = pd.to_datetime(day * DAY + (start + position) * MINUTE, unit="us", utc=True)
    events = pd.DataFrame({"user": user, "time": time, "action": actions.ravel()})
    return consumers.visit_examples(Log.from_events(events, "order"), 0, 3)


def test_no_model_finds_signal_where_there_is_none():
    rng = np.random.default_rng(0)
    actions = rng.choice(["view", "cart", "order"], (200, 20, 3), p=[0.6, 0.3, 0.1])
    splits = consumers.time_splits(visits_with(actions, 0))
    scores = compare_here(splits).evaluation.table(level=0.999)
    assert np.all((scores["auc_low"] <= 0.5) & (scores["auc_high"] >= 0.5))
    assert np.all(scores["nll"] < 1.02 * scores.loc["base_rate", "nll"])


def test_event_order_is_seen_by_the_networks_that_read_it():
    rng = np.random.default_rng(0)
    swapped = rng.random((200, 20)) < 0.5
    orders = rng.random(swapped.shape) < np.where(np.roll(swapped, 1, axis=1), 0.8, 0.1)
    columns = [(orders, "order", "leave"), (swapped, "a", "b"), (swapped, "b", "a")]
    actions = np.stack([np.where(*column) for column in columns], axis=2)
    splits = consumers.time_splits(visits_with(actions, 0))
    result = compare_here(splits, ["logistic", "event_rnn", "best_rnn"]).evaluation
    assert result.verdict("event_rnn", "logistic", "auc") == "better"
    assert result.table().loc["best_rnn", "auc"] > 0.8  # the best possible is 0.85


def test_a_bot_and_ten_thousand_action_names_are_taken_in_stride(events):
    rng, n = np.random.default_rng(0), 1_000_000
    gaps = np.where(np.arange(n) % 1000, 3, 2000)  # a thousand sessions
    bot = {
        "user": "bot",
        "time": events["time"].min() + pd.to_timedelta(np.cumsum(gaps), "s"),
        "action": pd.Categorical.from_codes(
            rng.integers(10_000, size=n), [*map(str, range(10_000))]
        ),
    }
    log = Log.from_events(pd.concat([events, pd.DataFrame(bot)]), "order")
    models = ["logistic", "logistic_decayed", "event_rnn", "best_rnn"]
    result = compare_here(consumers.time_splits(consumers.visit_examples(log)), models)
    assert result.evaluation.table().loc[["logistic", "best_rnn"], "auc"].min() > 0.65
    assert {"order", "size_guide"} <= set(result.models["best_rnn"].vocabulary.actions)


def test_numeric_attributes_are_banded(split):
    log = split.train.log
    age = pd.Categorical(np.random.default_rng(0).uniform(18, 80, len(log)))
    train = replace(split.train, log=replace(log, attributes={"age": age}))
    vocabulary = consumers.make_model("base_rate").fit(train).vocabulary
    np.testing.assert_allclose(vocabulary.context(train)[:, -10:].mean(axis=0), 0.1, atol=0.03)


def test_nothing_that_points_to_one_consumer_is_saved(events):
    number = events["user"].cat.codes.astype(int)
    phone = np.random.default_rng(0).integers(10**9, 10**10, 300)
    personal = {
        "email": (number % 15).map("family{}@example.com".format),
        "name": number.map("Person {}".format),
        "phone": phone[number],
        "card": np.where(number < 15, phone[number], 0),
    }
    action = events["action"].astype(str).mask(events.index < 30, "/account/c000")
    table = events.assign(action=action, **personal)
    log = Log.from_events(table, "order", attributes=[*personal, "member"])
    model = consumers.make_model("logistic_context").fit(consumers.visit_examples(log))
    saved = json.dumps(model.state()[0])
    assert not any(text in saved for text in ["@", "Person", "c000", *map(str, phone)])
    assert model.vocabulary.attributes["member"] == ["no", "yes"]
    assert len(model.vocabulary.attributes["phone"]) == 10


def test_trees_as_arrays_predict_like_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.poisson(3, (500, 4)).astype(np.float32)
    y = rng.random(500) < x[:, 0] * x[:, 1] / 30
    boosters = [HistGradientBoostingClassifier(max_iter=9).fit(x[:n], y[:n]) for n in (300, 500)]
    expected = np.mean([booster.decision_function(x) for booster in boosters], axis=0)
    np.testing.assert_allclose(boosted_logits(as_arrays(*boosters), x), expected)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("bestrnn", {}, "Did you mean 'best_rnn'"),
        ("event_rnn", {"widht": 3}, "Did you mean 'width'"),
        ("event_rnn", {"width": 0}, "width must be"),
        ("event_rnn", {"patience": 0}, "patience must be"),
        ("best_rnn", {"accelerator": "tpu"}, "Unknown accelerator"),
    ],
)
def test_a_wrong_name_or_setting_is_explained(name, settings, message, split):
    with pytest.raises(InputError, match=message):
        consumers.make_model(name, **settings).fit(split.train)


def test_loading_a_log_does_not_import_torch():
    code = (
        "import sys, lib.consumers as c; c.load_log(n_consumers=9); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
