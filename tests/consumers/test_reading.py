import numpy as np
import pandas as pd
import pytest

from lib.consumers.data.reading import describe_reading, find_action, read_events
from lib.errors import InputError

START, DAY = 1_600_041_600, 86_400
STRAY = "a stray date far outside the log"


def log(n=2000, days=9, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user_id": rng.integers(0, 40, n).astype(str),
            "timestamp": START + rng.integers(0, days * 24, n) * 3600,
            "event": rng.choice(["view", "cart", "purchase"], n),
        }
    )


def with_rows_at(frame, times):
    return pd.concat([frame, pd.DataFrame({"user_id": "x", "timestamp": times, "event": "view"})])


@pytest.mark.parametrize("seed", range(3))
def test_events_are_sorted_and_equal_times_keep_file_order(seed):
    frame = log(seed=seed)
    expected = sorted(frame.itertuples(index=False, name=None), key=lambda row: row[:2])
    events = read_events(frame)
    assert [(u, t.timestamp(), a) for u, t, a in events.itertuples(index=False)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "event_date,event_timestamp,event_name,user_id,user_pseudo_id\n20200914,1600041600000000,view,,u\n",
        "event_time,event_type,user_id,user_session\n2020-09-14 00:00:00 UTC,view,u,s\n",
        "timestamp,visitorid,event,itemid,transactionid\n1600041600000,u,view,3,\n",
        "Customer ID,Time,Action\nu,2020-09-14,view\n",
    ],
)
def test_known_exports_need_no_parameters(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    row = read_events(tmp_path / "log.csv").iloc[0]
    assert (row["user"], row["time"].timestamp(), row["action"]) == ("u", START, "view")


def test_two_candidate_columns_are_listed():
    frame = log().assign(customer_id="c")
    with pytest.raises(InputError, match="'user_id', 'customer_id'. Set user_column"):
        read_events(frame)
    assert set(read_events(frame, user="Customer ID")["user"]) == {"c"}
    with pytest.raises(InputError, match="Did you mean 'customer_id'"):
        read_events(frame, user="custmer_id")


def test_every_row_set_aside_is_counted_once():
    frame = with_rows_at(log(), [0, 0, START + 400 * DAY]).reset_index(drop=True)
    frame.loc[[0, 1], "user_id"] = [None, "(not set)"]
    frame.loc[[1, 2], "timestamp"] = None
    frame.loc[3, "event"] = " "
    events = read_events(frame)
    assert events.attrs["set_aside"] == {"no id": 2, "no time": 1, "no action": 1, STRAY: 3}
    assert len(events) == len(frame) - 7
    assert "x" not in events["user"].cat.categories
    assert "Set aside 7: 2 with no id, 1 with no time" in describe_reading(events)[1]


@pytest.mark.parametrize(
    ("times", "n_stray"),
    [
        ([0] * 3000, 3000),
        ([START - DAY // 2, START - 2 * DAY, START - 3 * DAY], 3),
        ([START + 12 * DAY], 1),
        ([START + 9 * DAY + 60], 0),  # the export was cut just after midnight
        (START + (9 + np.random.default_rng(0).exponential(1.5, 1000)) * DAY, 0),  # traffic fades
        (START + np.linspace(60, 63, 2000) * DAY, 0),  # a second export, weeks later
    ],
)
def test_only_dates_far_outside_the_log_are_stray(times, n_stray):
    assert read_events(with_rows_at(log(20_000), times)).attrs["set_aside"][STRAY] == n_stray


def test_the_order_action_is_found_or_asked_for():
    events = read_events(log())
    assert find_action(events, None) == "purchase"
    assert find_action(events, " CART") == "cart"
    with pytest.raises(InputError, match="no orders.*order_action"):
        find_action(events[events["action"] != "purchase"], None)
