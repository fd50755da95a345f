"""The simulated shop, Complete Journey and the one loader."""

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.errors import InputError


def n_orders(**options):
    return (consumers.simulate_shop(1500, **options)["action"] == "order").sum()


def test_only_the_coupon_causes_orders():
    for action, role in consumers.SHOP_ACTIONS["role"].items():
        forced, forbidden = n_orders(force=action), n_orders(forbid=action)
        assert forced > 2 * forbidden if role == "cause" else forced == forbidden


def test_actions_track_intent_as_declared():
    events = consumers.simulate_shop(truth=True)
    visits = [events["user"], events["visit"]]
    counts = pd.get_dummies(events["action"]).groupby(visits).sum()
    intent = events["intent"].groupby(visits).first()
    correlation = counts.drop(columns="open_shop").corrwith(intent)
    assert correlation.idxmax() == "size_guide"
    assert correlation["read_blog"] < -0.2
    assert abs(correlation["change_theme"]) < 0.02
    assert len(consumers.Log.from_events(events, "order").sessions()) - 1 == len(counts)


def test_complete_journey_starts_examples_only_at_trips():
    log = consumers.load_log("complete_journey", order_action="produce", attributes=["age"])
    examples = consumers.visit_examples(log, consumers.default_horizon(log))
    assert log.order == "PRODUCE"
    assert 0.25 < examples.label.mean() < 0.4  # a third of all baskets hold produce
    trips = log.keep(np.flatnonzero(~log.is_one_of(*log.contacts)))
    assert np.array_equal(trips.time[trips.locate(examples.user, examples.time)], examples.time)
    assert set(log.local(log.time[log.is_one_of(*log.contacts)]).hour) == {0}


@pytest.fixture
def export():
    rows = [("view", "007"), ("buy", "7"), ("view", "7"), ("buy", "007"), ("view", "7")]
    times = pd.date_range("2024-03-01 23:00", periods=5, freq="D")
    return pd.DataFrame(rows, columns=["event", "sku"]).assign(user_id="a", timestamp=times)


def test_the_target_can_be_limited_to_items(export):
    def labels(**options):
        return list(consumers.visit_examples(consumers.load_log(export, **options), 0, 0).label)

    assert labels() == [0, 1, 0, 1]
    assert labels(item_column="sku", order_items=["007"]) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item_column": "code", "order_items": ["7"]}, "no column 'code'"),
        ({"item_column": "sku", "order_items": ["8"]}, "no orders of order_items"),
        ({"order_action": "bye"}, "Did you mean 'buy'"),
    ],
)
def test_a_target_that_is_not_there_is_refused(export, options, message):
    with pytest.raises(InputError, match=message):
        consumers.load_log(export, **options)


def test_a_log_to_score_needs_no_orders(export):
    assert len(consumers.load_log(export[export["event"] == "view"], needs_orders=False)) == 3


def test_a_log_can_be_given_a_readable_name():
    events = pd.DataFrame({"user": ["a"], "time": ["2024-03-01"], "action": ["order"]})
    assert consumers.load_log(events, data_name="our shop").name == "our shop"
