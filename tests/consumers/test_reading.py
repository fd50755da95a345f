import json

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers._engine.reading import describe_reading, find_action, read_events
from lib.errors import InputError

START, DAY = 1_600_041_600, 86_400
IMPOSSIBLE = "an impossible date"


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


def set_aside(events):
    return {reason: n for reason, n in events.attrs["set_aside"].items() if n}


def test_every_row_set_aside_is_counted_once():
    frame = with_rows_at(log(), [0, 0, 4_200_000_000]).reset_index(drop=True)
    frame.loc[[0, 1], "user_id"] = [None, "(not set)"]
    frame.loc[[1, 2], "timestamp"] = None
    frame.loc[3, "event"] = " "
    events = read_events(frame)
    assert set_aside(events) == {"no id": 2, "no time": 1, "no action": 1, IMPOSSIBLE: 3}
    assert len(events) == len(frame) - 7
    assert "x" not in events["user"].cat.categories
    assert "Set aside 7 rows: 2 with no id, 1 with no time" in describe_reading(events)[2]


@pytest.mark.parametrize(
    ("times", "n_impossible"),
    [
        ([0] * 3000, 3000),
        ([int(pd.Timestamp.now().timestamp()) + 900 * DAY], 1),
        ([START - DAY // 2, START - 2 * DAY, START - 3000 * DAY], 0),
        ([START + 12 * DAY], 0),  # the shop reopens
        (START + np.linspace(200, 207, 50) * DAY, 0),  # the next season begins
    ],
)
def test_only_impossible_dates_are_set_aside(times, n_impossible):
    assert (
        read_events(with_rows_at(log(20_000), times)).attrs["set_aside"][IMPOSSIBLE] == n_impossible
    )


def test_small_numbers_are_no_dates_until_their_unit_is_given():
    frame = log().assign(timestamp=np.arange(2000) % 301)
    with pytest.raises(InputError, match="impossible dates.*time_format"):
        read_events(frame)
    assert np.ptp(read_events(frame, time_format="days")["time"]) == pd.Timedelta(days=300)


def test_first_and_last_day_are_inclusive_and_local():
    frame, zone = log(), "Asia/Tokyo"
    dates = pd.to_datetime(frame["timestamp"] + 9 * 3600, unit="s").dt.strftime("%Y-%m-%d")
    cut = consumers.load_log(frame, timezone=zone, first_day="2020-09-16", last_day="2020-09-18")
    assert len(cut) == dates.between("2020-09-16", "2020-09-18").sum()
    with pytest.raises(InputError, match="first_day must be a date from 2020-09-14 to 2020-09-22"):
        read_events(frame, first_day="2021-01-01")


@pytest.mark.parametrize(
    "shared", ["guest", "Guest User", "(anonymous)", "noemail@shop.com", "NA", "-1"]
)
def test_an_id_that_many_share_is_nobody(shared):
    frame = pd.concat([log(), log(400, seed=1).assign(user_id=shared)])
    assert len(read_events(frame)) == 2000


def test_ids_that_only_resemble_placeholders_stay():
    assert "0" in read_events(log())["user"].cat.categories
    initials = log(4).assign(user_id=["NA", "JB", "Guestavo", "jb"])
    assert read_events(initials)["user"].nunique() == 4


def test_email_addresses_ignore_letter_case():
    frame = log(3).drop(columns="user_id").assign(Email=["Ann@Shop.com", "ann@shop.com ", "b@c.de"])
    assert list(read_events(frame)["user"]) == ["ann@shop.com", "ann@shop.com", "b@c.de"]


def test_overlapping_exports_count_once_and_repeats_within_one_stay(tmp_path):
    frame = pd.concat([log(300)] * 2).sort_values("timestamp").assign(source="ads")
    day = (frame["timestamp"] - START) // DAY
    frame[day <= 5].to_csv(tmp_path / "events_1.csv", index=False)
    frame[day >= 3].to_parquet(tmp_path / "events_2.parquet")
    frame[day == 8].assign(source=None).to_csv(tmp_path / "events_intraday_2.csv", index=False)
    joined, whole = (read_events(s, attributes=["source"]) for s in (tmp_path / "events_*", frame))
    assert sorted(joined.itertuples(False)) == sorted(whole.itertuples(False))


def test_different_items_at_one_moment_are_no_copies(tmp_path):
    for sku in "ab":
        log(50).assign(sku=sku).to_csv(tmp_path / f"{sku}.csv", index=False)
    assert len(read_events(tmp_path / "*.csv")) == 100


@pytest.mark.parametrize("name", ["type", "what happened"])
def test_actions_are_found_under_any_name_so_that_views_never_count_as_orders(name):
    frame = log()
    events = read_events(frame.rename(columns={"event": name}))
    assert events["action"].value_counts().to_dict() == frame["event"].value_counts().to_dict()


@pytest.mark.parametrize("form", ["parquet", "jsonl", "frame"])
def test_ga4s_nested_items_and_parameters(tmp_path, form):
    def event(name, page, *items):
        number = {"key": "session", "value": {"string_value": None, "int_value": 7}}
        title = {"key": "page", "value": {"string_value": page, "int_value": None}}
        return {
            "user_pseudo_id": "1.10",
            "event_timestamp": START * 10**6 + len(page),
            "event_name": name,
            "event_params": [number, title] if page else [number],
            "device": {"web_info": {"browser": "Safari"}},
            "items": [{"item_id": item, "quantity": 1} for item in items],
        }

    records = [event("page_view", ""), event("view_item_list", "a", "x", "y")]
    records += [event("purchase", "bb", "x", "y"), event("purchase", "ccc", "z")]
    source = pd.DataFrame(records) if form == "frame" else tmp_path / f"events.{form}"
    pd.DataFrame(records).to_parquet(tmp_path / "events.parquet")
    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, records)))

    named = ["event_params.page", "event_params.session", "device.web_info.browser"]
    events = read_events(source, item="items.item_id", attributes=named)
    assert events["item"].tolist()[1:] == ["x", "x", "y", "z"]
    assert events["event_params.page"].tolist()[1:] == ["a", "bb", "bb", "ccc"]
    assert events.loc[0, named[1:]].tolist() == [7, "Safari"]
    marked = consumers.load_log(source, item_column="items.item_id", order_items=["y"])
    assert marked.is_one_of(marked.order).tolist() == [False, False, True, False]
    with pytest.raises(InputError, match="Did you mean 'event_params.page'"):
        read_events(source, attributes=["event_params.pag"])


def test_the_order_action_is_found_or_asked_for():
    events = read_events(log())
    assert find_action(events, None) == "purchase"
    assert find_action(events, " CART") == "cart"
    with pytest.raises(InputError, match="no orders.*order_action"):
        find_action(events[events["action"] != "purchase"], None)
