from itertools import pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lib import consumers
from lib.consumers import explain, plots
from lib.errors import InputError
from tests.notebook_code import definitions

NOTEBOOK = definitions("08")
WORTH = {"view": 0.002, "cart": 0.03, "$5 off $20": -0.01, "order": 0.0}


class Rule:
    """A model that applies a function to the list of actions in each history."""

    def __init__(self, function):
        self.function = function

    def predict_proba(self, examples):
        names = np.array(examples.log.actions)[examples.log.action].tolist()
        spans = zip(examples.first, examples.stop, strict=True)
        return np.array([self.function(names[first:stop]) for first, stop in spans])


def additive(actions):
    return 0.2 + sum(map(WORTH.get, actions))


def with_bonus(actions):
    return expit(10 * additive(actions) - 3 + 2 * (("view", "cart") in pairwise(actions)))


def make_log(histories, per_session=4):
    rows = [
        (user, pd.Timestamp(0, tz="UTC") + pd.Timedelta(days=i // per_session, seconds=i), action)
        for user, actions in histories.items()
        for i, action in enumerate(actions)
    ]
    return consumers.Log.from_events(
        pd.DataFrame(rows, columns=["user", "time", "action"]), "order"
    )


def at_the_end(histories):
    log = make_log(histories)
    return consumers.examples_at(log, np.arange(len(histories)), log.end, 7)


def random_histories(n, length):
    random = np.random.default_rng(0)
    return {
        f"u{i:03}": random.choice(list(WORTH), length, p=[0.7, 0.1, 0.1, 0.1]) for i in range(n)
    }


def test_an_additive_model_gives_each_event_its_own_worth():
    result = consumers.attribute(Rule(additive), at_the_end(random_histories(8, 12)), 4)
    worth = result.events["action"].astype(str).map(WORTH)
    assert result.events["contribution"].to_numpy() == pytest.approx(worth.to_numpy())
    actions = result.by_action()
    assert actions["action"].tolist() == ["cart", "$5 off $20", "view", "order"]
    assert actions["high"].to_numpy() == pytest.approx(actions["low"].to_numpy())
    sessions = result.by_session()
    assert sessions["session"].tolist() == [1, 2, 3] * 8
    assert sessions["contribution"].to_numpy() == pytest.approx(worth.values.reshape(-1, 4).sum(1))


def test_sampled_values_match_the_mean_over_all_orders():
    history = ["view", "$5 off $20", "cart", "view", "cart"]
    exact = np.zeros(5)
    for order in permutations(range(5)):
        path = [with_bonus([history[i] for i in sorted(order[:k])]) for k in range(6)]
        exact[list(order)] += np.diff(path) / 120
    events = consumers.attribute(Rule(with_bonus), at_the_end({"a": history}), 4000).events
    assert (np.abs(events["contribution"] - exact) < 4 * events["error"]).all()
    assert events["error"].max() < 0.003


def test_contributions_add_up_for_empty_single_and_very_long_histories():
    log = make_log({"a": ["cart"], "b": ["view", "cart"] * 1300})
    examples = consumers.examples_at(log, [0, 0, 1], [0, log.end, log.end], 7)
    model = Rule(lambda actions: expit(np.log1p(len(actions)) - 4))
    result = consumers.attribute(model, examples, 4, most_separate=20)
    credited = np.bincount(result.events["example"], result.events["contribution"])
    assert model.function([]) + credited == pytest.approx(model.predict_proba(examples))
    assert result.events.query("example == 2")["contribution"].iloc[:-20].nunique() == 1


def test_events_too_far_back_to_list_are_not_credited_to_recent_ones():
    model, examples = Rule(additive), at_the_end({"a": ["cart"] * 10 + ["order"] * 2000})
    result = consumers.attribute(model, examples, 4, most_separate=20)
    assert result.events["contribution"].iloc[:-20].sum() == pytest.approx(0.3)
    assert not result.events["contribution"].iloc[-20:].any()
    assert not consumers.deletion_test(model, examples, result)["move"].any()


def test_batching_changes_nothing(monkeypatch):
    examples = at_the_end(random_histories(6, 10))
    whole = consumers.attribute(Rule(with_bonus), examples, 4).events
    monkeypatch.setattr(explain, "EVENTS_PER_TASK", 120)
    monkeypatch.setattr(explain.parallel, "map", lambda f, items, **_: map(f, items))
    pd.testing.assert_frame_equal(consumers.attribute(Rule(with_bonus), examples, 4).events, whole)


def test_deletion_matches_hand_calculation_and_fails_a_shuffled_ranking():
    history = ["cart", "$5 off $20", *["view"] * 18]
    model, examples = Rule(additive), at_the_end({f"u{i}": history for i in range(300)})
    result = consumers.attribute(model, examples, 4)
    tenth = consumers.deletion_test(model, examples, result).query("share == 0.1")
    moves = tenth.set_index("removed")["move"]
    assert moves.iloc[:3].tolist() == pytest.approx([0.02, 0.032, 0.004])
    by_chance = np.mean([abs(WORTH[a] + WORTH[b]) for a, b in permutations(history, 2)])
    assert moves["random"] == pytest.approx(by_chance, rel=0.06)

    result.events["contribution"] = np.random.default_rng(1).normal(size=len(result.events))
    largest = consumers.deletion_test(model, examples, result).query("removed == 'largest'")
    assert largest["ratio"].between(0.8, 1.2).all()


def test_sequences_show_an_interaction_and_stay_within_sessions():
    model = Rule(lambda actions: additive(actions) + 0.1 * (("view", "cart") in pairwise(actions)))
    history = ["order", "view", "cart", "order", "$5 off $20"]

    def sequence_effects(histories):
        examples = at_the_end(histories)
        events = consumers.attribute(model, examples, 4).events
        return NOTEBOOK.sequence_effects(model, examples, events)

    table = sequence_effects({f"u{i}": history for i in range(6)})
    effects = table.set_index("sequence")[["effect", "one_by_one", "consumers"]]
    assert effects.loc["view → cart"].tolist() == pytest.approx([0.132, 0.232, 6])
    assert not table["sequence"].str.contains("off").any()
    assert sequence_effects({"a": ["view"]}).empty


def test_a_consumer_is_found_by_exact_text():
    log = make_log({"007": ["view", "cart"], "7": ["order"]})
    assert consumers.next_visit(log, "007", 7).frame()[["user", "history"]].values.tolist() == [
        ["007", 2]
    ]
    with pytest.raises(InputError, match="no consumer '07'"):
        consumers.next_visit(log, "07", 7)
    assert len(consumers.next_visit(make_log({"a@b.org": ["view"]}), "A@b.org", 7)) == 1


def test_too_much_work_is_refused_at_once():
    with pytest.raises(InputError, match="Lower n_explained or n_shuffles"):
        consumers.attribute(None, at_the_end(random_histories(6, 2000)), 10_000)


@pytest.fixture(scope="module")
def held_out():
    (split,) = consumers.time_splits(consumers.visit_examples(consumers.load_log("simulated")))
    return consumers.hold_out(split, 150)


def test_explained_consumers_leave_no_trace_in_training(held_out):
    train, explained = held_out
    assert len(set(explained.user)) == len(explained) == 150
    assert not np.diff(train.log.starts)[explained.user].any()
    assert train.until.max() <= explained.time.min()


def test_a_decoy_adds_events_and_changes_nothing_else(held_out):
    plain, planted = held_out.test, NOTEBOOK.with_decoy(held_out.test, 0)
    events = planted.log.frame()
    is_decoy = events["action"] == NOTEBOOK.DECOY
    assert is_decoy.mean() == pytest.approx(0.05 / 1.05, rel=0.05)
    assert np.array_equal(events[~is_decoy].to_numpy(), plain.log.frame().to_numpy())
    assert np.array_equal(planted.stop, planted.log.locate(plain.user, plain.time))


def test_the_shops_signals_rank_first_and_its_planted_action_gets_about_nothing(held_out):
    train, explained = held_out
    model = consumers.make_model("best_rnn").fit(train)
    result = consumers.attribute(model, explained, 8)
    mean = result.by_action().set_index("action")["contribution"]
    assert set(mean.nlargest(3).index) == {"claim_coupon", "size_guide", "add_to_cart"}
    assert mean.idxmin() == "read_blog"
    assert abs(mean["change_theme"]) < 0.2 * mean["size_guide"]
    deleted = consumers.deletion_test(model, explained, result).set_index(["removed", "share"])
    assert deleted.loc[("largest", 0.1), "low"] > 2


def test_the_shop_trial_finds_the_coupon_to_be_the_only_cause():
    shop_trial = definitions("11", n_people=2000).shop_trial

    def effect(action):
        forced, forbidden = (shop_trial(**{how: action})[0] for how in ("force", "forbid"))
        assert forced[action].all() and not forbidden[action].any()
        assert forced["intent"].equals(forbidden["intent"])
        assert set(forced["orders_next"]) == {0, 1}
        return (forced["orders_next"] - forbidden["orders_next"]).mean()

    assert effect("size_guide") == 0
    assert effect("claim_coupon") > 0.1


@pytest.mark.filterwarnings("error")
def test_a_long_history_of_many_actions_is_drawn_without_overlapping_labels():
    actions = ["$5 off $20", "购买"] * 50 + [f"action {i % 60}" for i in range(600)]
    result = consumers.attribute(Rule(lambda a: len(a) / 1000), at_the_end({"a": actions}), 4, 1000)
    charts = [
        plots.event_contributions(result.events, 0, "Events"),
        plots.session_contributions(result.by_session(), "Sessions"),
    ]
    for chart in charts:
        chart.png()
        for labels in (chart.axes[-1].get_xticklabels(), chart.axes[-1].get_yticklabels()):
            boxes = [label.get_window_extent() for label in labels]
            assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    assert "$5 off $20" in [label.get_text() for label in charts[0].axes[1].get_yticklabels()]
    assert sum(len(dots.get_offsets()) for dots in charts[0].axes[1].collections[:2]) == 700
