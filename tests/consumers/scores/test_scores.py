import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import DAY, Log, scores
from lib.errors import InputError


@pytest.fixture(scope="module")
def events():
    return consumers.simulate_shop(500, days=40, seed=1)


@pytest.fixture(scope="module")
def log(events):
    return Log.from_events(events, "order")


@pytest.fixture(scope="module")
def split(log):
    return scores.snapshot_split(scores.snapshots(log, 7))


@pytest.fixture(scope="module")
def scorer(split):
    return scores.fit("logistic", split.train)


@pytest.mark.parametrize("days", [0.5, 7, 15])
def test_snapshots_hold_every_known_consumer_and_training_ends_before_the_test(events, log, days):
    examples = scores.snapshots(log, days)
    for date, snapshot in examples.frame().groupby("time"):
        known = set(events.loc[events["time"] < date, "user"])
        window = events["time"].between(date, date + pd.Timedelta(days=days), "left")
        buyers = set(events.loc[window & (events["action"] == "order"), "user"])
        assert sorted(snapshot["user"]) == sorted(known)
        assert set(snapshot.loc[snapshot["label"] == 1, "user"]) == buyers & known
    train, test = scores.snapshot_split(examples)
    assert train.log.time.max() < train.until.max() <= test.time.min()
    assert test.until.max() == log.end


def test_a_log_too_short_says_what_to_change(log):
    with pytest.raises(InputError, match="too short for score_days = 20.*Lower score_days"):
        scores.snapshots(log, 20)


def test_thinning_leaves_probabilities_calibrated(split):
    thinned = scores.fit("base_rate", split.train, max_examples=800)
    assert thinned.shift < -1
    assert thinned.predict_proba(split.test) == pytest.approx(split.train.label.mean(), rel=0.1)


def test_validation_prefers_a_model_that_reads_the_history(split):
    assert scores.validate(split.train, ["base_rate", "logistic"]).index[0] == "logistic"


def test_gains_count_buyers_from_the_top_and_share_out_ties():
    labels = np.array([1, 0, 1, 0, 0, 0, 0, 0, 1, 1])
    reached = scores.gains(labels, -np.arange(10.0)).set_index("contacted")["reached"]
    assert list(reached[[0, 0.1, 0.2, 0.3, 0.8, 1]]) == pytest.approx([0, 0.25, 0.25, 0.5, 0.5, 1])
    flat = scores.gains(labels, np.zeros(10))
    assert list(flat["reached"]) == pytest.approx(list(flat["contacted"]))


def test_scores_and_reasons_are_those_of_each_consumer_alone(events, log, scorer, monkeypatch):
    monkeypatch.setattr("lib.consumers.scores.scorer.EVENTS_PER_TASK", 5000)
    scored = scorer.score(log)
    assert sorted(scored["user"]) == sorted(set(events["user"]))
    assert scored["probability"].is_monotonic_decreasing

    def alone(rows):
        return scorer.score(replace(Log.from_events(rows, "order"), end=log.end))[
            "probability"
        ].item()

    for row in scored.iloc[:200:40].itertuples():
        own = events[events["user"] == row.user]
        assert alone(own) == pytest.approx(row.probability)
        assert row.probability - alone(own[own["action"] != row.action_1]) == pytest.approx(
            row.effect_1
        )
        assert abs(row.effect_1) >= abs(row.effect_2)


def test_a_new_log_may_have_other_consumers_actions_and_hours(events, log, scorer):
    later = events.assign(
        user="new " + events["user"].astype(str),
        time=events["time"] + pd.Timedelta(days=100, hours=7),
        action=events["action"].astype(str).str.upper().replace("ORDER", "purchase"),
    )
    same = scorer.score(Log.from_events(later, "purchase"))["probability"]
    assert list(same) == pytest.approx(list(scorer.score(log)["probability"]))

    unseen = Log.from_events(later.replace({"action": {"VIEW_ITEM": "购买"}}), "purchase")
    assert scorer.unseen_share(unseen) == pytest.approx((events["action"] == "view_item").mean())
    assert scorer.score(unseen)["probability"].between(0, 1).all()
    with pytest.raises(InputError, match="knows none"):
        scorer.score(Log.from_events(later.assign(action="other"), "purchase"))


def test_a_saved_scorer_opens_whole_and_other_files_are_refused(log, split, scorer, tmp_path):
    path, check = tmp_path / "model.npz", scores.backtest(scorer, split.test)
    scores.save(path, scorer, check, {"order_action": "order"})
    saved = scores.load(path)
    pd.testing.assert_frame_equal(saved.scorer.score(log), scorer.score(log))
    pd.testing.assert_frame_equal(saved.backtest.gains, check.gains)
    assert saved.target == {"order_action": "order"}
    assert saved.scorer.score_days * DAY == split.test.until[0] - split.test.time[0]

    with pytest.raises(InputError, match="predicts 7 days ahead, not 14"):
        scores.load(path, 14)
    whole = path.read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"user,probability\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a saved choicelab model"):
            scores.load(path)
    np.savez(path, header=np.array([{"pickled": "object"}]))
    with pytest.raises(InputError, match="not a saved choicelab model"):
        scores.load(path)
    np.savez(path, header=json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        scores.load(path)


def test_a_log_to_be_scored_finds_its_orders_under_another_usual_name_or_says_it_has_none(events):
    renamed = events.assign(action=events["action"].astype(str).replace("order", "Purchase"))
    assert consumers.load_log(renamed, order_action="order", needs_orders=False).order == "Purchase"
    other = consumers.load_log(renamed, order_action="subscribe", needs_orders=False)
    assert other.order == "subscribe"
    assert "No event is 'subscribe'" in " ".join(other.notes)
