"""Sessions, labels, features and splits against slow, obvious versions, and with no leaks."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import DAY, Log
from lib.consumers.examples import with_all_visits
from lib.consumers.models.features import (
    HALF_LIVES,
    NEVER,
    decayed_features,
    decayed_names,
    history_features,
)
from lib.consumers.models.vocabulary import Vocabulary
from lib.consumers.splits import consumer_folds
from lib.errors import InputError
from lib.tables.times import HOUR, MINUTE
from tests.notebook_code import definitions

GAPS = [0, 1, MINUTE, 30 * MINUTE, 30 * MINUTE + 1, 5 * HOUR, DAY, 2 * DAY, 7 * DAY]


def random_log(seed, n_consumers=12, **options):
    """Gaps sit on every boundary that matters: ties, 30 minutes, a day, a week."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(n_consumers), rng.integers(1, 60, n_consumers))
    time = pd.Series(rng.choice(GAPS, len(user))).groupby(user).cumsum()
    events = {
        "user": user,
        "time": pd.to_datetime(time + 19_000 * DAY, unit="us", utc=True),
        "action": rng.choice(["view", "cart", "order", "mail"], len(user), p=[0.6, 0.2, 0.1, 0.1]),
    }
    log = Log.from_events(pd.DataFrame(events), "order", **options)
    return replace(log, absent=np.empty((0, 2), int), busy_from=log.time.min())


def events_of(log, user):
    rows = range(log.starts[user], log.starts[user + 1])
    return [(log.time[row], log.actions[log.action[row]]) for row in rows]


def sessions_of(events):
    sessions = []
    for event in events:
        if not sessions or event[0] - sessions[-1][-1][0] > 30 * MINUTE:
            sessions.append([])
        sessions[-1].append(event)
    return sessions


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("horizon", "contacts"), [(0, ()), (2, ()), (7, ("mail",))])
def test_visit_examples_match_the_definition(seed, horizon, contacts):
    log, expected = random_log(seed, contacts=contacts), []
    for user in range(len(log.users)):
        events = events_of(log, user)
        for session in sessions_of([event for event in events if event[1] not in contacts]):
            start, last = session[0][0], session[-1][0]
            history = sum(time < start for time, _ in events)
            soon = [action for time, action in events if start <= time < start + horizon * DAY]
            label = "order" in soon + [action for _, action in session]
            known = last + 30 * MINUTE < log.end and start + horizon * DAY <= log.end
            if known and history >= 3:
                expected.append((user, start, history, label))
    found = consumers.visit_examples(log, horizon, min_history=3)
    columns = found.user, found.time, found.stop - found.first, found.label
    assert list(zip(*columns, strict=True)) == expected


def test_snapshots_past_the_end_have_no_label_and_cannot_be_trained_on():
    log = random_log(0)
    late = consumers.examples_at(log, np.arange(12), log.end - DAY + 1, horizon_days=1)
    assert set(late.label) == {-1}
    with pytest.raises(InputError, match="past the log's end"):
        consumers.make_model("base_rate").fit(late)


@pytest.mark.parametrize("seed", range(3))
def test_history_features_match_counting_by_hand(seed):
    log, rng = random_log(seed), np.random.default_rng(seed)
    times = rng.choice(log.time, 80) + rng.choice(GAPS, 80)
    examples = consumers.examples_at(log, rng.integers(12, size=80), times, 1)
    vocabulary = Vocabulary.learn(examples)
    features = history_features(examples, vocabulary)
    for found, user, now in zip(features, examples.user, times, strict=True):
        past = [event for event in events_of(log, user) if event[0] < now]
        sessions = sessions_of(past)
        kinds = [[time for time, action in past if action == name] for name in vocabulary.actions]
        kinds += [[], [time for time, _ in past], [session[0][0] for session in sessions]]
        since = [0, sessions[-1][0][0] if past else 0, now - DAY, now - 7 * DAY, now - 30 * DAY]
        counts = [[sum(time >= start for time in kind) for kind in kinds] for start in since]
        hours = [(now - kind[-1]) / HOUR if kind else NEVER for kind in kinds]
        np.testing.assert_allclose(found, [*counts, hours], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_decayed_features_match_their_definition(seed):
    log, rng = random_log(seed), np.random.default_rng(seed)
    times = rng.choice(log.time, 60) + rng.choice(GAPS, 60)
    examples = consumers.examples_at(log, rng.integers(12, size=60), times, 1)
    vocabulary = Vocabulary.learn(examples)
    table = pd.DataFrame(decayed_features(examples, vocabulary), columns=decayed_names(vocabulary))
    for (_, found), user, now in zip(table.iterrows(), examples.user, times, strict=True):
        sessions = sessions_of([event for event in events_of(log, user) if event[0] < now])
        for days in HALF_LIVES:
            weights = np.array([0.5 ** ((now - s[0][0]) / DAY / days) for s in sessions])
            held = weights @ [any(action == "cart" for _, action in s) for s in sessions]
            names = [f"cart: {what}, half-life {days} d" for what in ("sessions", "share")]
            expected = [np.log1p(held), 2 * held / (weights.sum() + 0.5)]
            np.testing.assert_allclose(found[names], expected, atol=1e-5)


@pytest.mark.parametrize(
    "time",
    [
        np.datetime64("2024-02-10"),
        np.array(["2024-02-10"], "datetime64[ns]"),
        pd.Timestamp("2024-02-10"),
        pd.Timestamp("2024-02-09 23:00", tz="UTC"),
        pd.Series(pd.to_datetime(["2024-02-10"]).tz_localize("Europe/Berlin")),
        datetime.date(2024, 2, 10),
        datetime.datetime(2024, 2, 10),
        "2024-02-10",
        ["2024-02-10T08:00+09:00"],
        1_707_519_600_000_000,
    ],
)
def test_a_time_means_the_same_in_every_form(time):
    log = replace(random_log(0), timezone="Europe/Berlin")
    assert list(consumers.examples_at(log, [0, 1], time, 7).time) == [1_707_519_600_000_000] * 2


@pytest.mark.parametrize(
    ("user", "time", "message"),
    [
        ([0], "03/04/2024", "Cannot read times"),
        ([0], pd.NaT, "missing"),
        ([0, 1, 2], [0, 1], "one for each"),
        ([12], 0, "position in log.users"),
        (["c1"], 0, "position in log.users"),
    ],
)
def test_doubtful_times_and_users_are_refused(user, time, message):
    with pytest.raises(InputError, match=message):
        consumers.examples_at(random_log(0), user, time, 7)


def shop_without(days):
    events = consumers.simulate_shop(1500)
    day = (events["time"] - pd.Timestamp("2024-01-01", tz="UTC")).dt.days
    return Log.from_events(events, "order"), Log.from_events(events[~day.isin(days)], "order")


def test_no_label_is_taken_from_absent_days():
    full, holed = shop_without(range(30, 36))
    visits = consumers.visit_examples(holed, 7, 0)
    assert np.array_equal(
        visits.label, consumers.examples_at(full, visits.user, visits.time, 7).label
    )
    wide = with_all_visits(visits)
    assert len(wide) > len(visits)
    assert not holed.absent_share(wide.time, wide.until).any()
    assert set(consumers.examples_at(holed, range(99), "2024-01-28", 7).label) == {-1}
    assert set(consumers.examples_at(holed, range(99), "2024-01-28", 7, partial=True).label) == {
        0,
        1,
    }


def test_scattered_absent_days_leave_the_order_rate_as_it_was():
    full, holed = (consumers.visit_examples(log, 7, 0) for log in shop_without(range(3, 68, 5)))
    assert len(holed) > 0.7 * len(full)
    assert holed.label.mean() == pytest.approx(full.label.mean(), rel=0.04)


def test_a_trickle_of_old_rows_is_history_and_moves_no_split():
    events = consumers.simulate_shop(600, days=12)
    old = events.sample(20, random_state=0)
    old["time"] -= pd.to_timedelta(np.arange(20) * 30 + 40, "D")
    logs = [Log.from_events(table, "order") for table in (events, pd.concat([events, old]))]
    clean, trickled = (
        consumers.time_splits(consumers.visit_examples(log, 0, 0))[0] for log in logs
    )
    assert np.array_equal(clean.train.time, trickled.train.time)
    assert np.array_equal(clean.test.time, trickled.test.time)
    assert len(trickled.train.log) == len(clean.train.log) + 20
    with pytest.raises(InputError, match="too short"):
        consumers.time_splits(consumers.visit_examples(logs[1], 7, 0))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("horizon", [0, 3])
def test_training_knows_nothing_of_its_test_period(seed, horizon):
    log = random_log(seed, 150)
    examples = consumers.visit_examples(log, horizon, 2)
    splits = consumers.time_splits(examples, 3)
    assert examples.until.max() <= log.end
    for train, test in splits:
        latest = max(
            train.until.max(), with_all_visits(train).until.max(), train.log.time.max() + 1
        )
        assert latest <= test.time.min()
    tested = np.concatenate([test.time for _, test in splits])
    assert np.array_equal(np.sort(tested), np.sort(examples.time[examples.time >= tested.min()]))


def test_samples_and_folds_keep_consumers_whole():
    examples = consumers.visit_examples(random_log(0, 150), 1, 2)
    sample = examples.sample(500, seed=1)
    assert 500 <= len(sample) < 560
    assert sample.frame().equals(examples[np.isin(examples.user, sample.user)].frame())
    assert pd.Series(consumer_folds(examples, 0)).groupby(examples.user).nunique().max() == 1


@pytest.mark.parametrize(
    ("order", "horizon", "min_history", "message"),
    [
        ("refund", 7, 15, "no orders.*order_action"),
        ("order", 40, 15, "too short.*horizon_days"),
        ("order", 90, 15, "too short.*horizon_days"),
        ("order", 7, 500, "Too few examples.*min_history"),
        ("open_shop", 0, 15, "Nearly every example.*order_action"),
        ("order", -1, 15, "horizon_days must be"),
    ],
)
def test_unusable_logs_say_what_to_change(order, horizon, min_history, message):
    log = Log.from_events(consumers.simulate_shop(200), order)
    with pytest.raises(InputError, match=message):
        consumers.time_splits(consumers.visit_examples(log, horizon, min_history))


def test_a_log_with_few_buyers_says_so():
    events = consumers.simulate_shop(200)
    events = events[(events["action"] != "order") | (events["user"].cat.codes < 3)]
    with pytest.raises(InputError, match="Too few orders"):
        consumers.time_splits(consumers.visit_examples(Log.from_events(events, "order")))


def test_session_ids_in_place_of_consumers_are_noticed():
    events = consumers.simulate_shop(200)
    log = Log.from_events(events.assign(user=(events["action"] == "open_shop").cumsum()), "order")
    with pytest.raises(InputError, match="user_column"):
        consumers.time_splits(consumers.visit_examples(log, 0, min_history=0))


def test_orders_alone_are_labelled_by_the_next_order():
    user, day = np.nonzero(np.random.default_rng(0).random((200, 120)) < 0.1)
    orders = pd.DataFrame({"user": user, "time": pd.to_datetime(day, unit="D", origin="2024")})
    lines = pd.concat([orders, orders]).assign(action="order")
    log = Log.from_events(lines, "order")
    examples = consumers.visit_examples(log, 7)
    days, start = set(zip(user, day, strict=True)), log.time.min()

    def followed(visits):
        today, last = (visits.time - start) // DAY, (visits.until - start - 1) // DAY
        windows = zip(visits.user, today, last, strict=True)
        return [any((u, d) in days for d in range(a + 1, b + 1)) for u, a, b in windows]

    assert ((examples.until - examples.time) // DAY == 7).all()
    assert (examples.stop - examples.first).min() == 2
    wide = with_all_visits(
        definitions("08").with_decoy(consumers.time_splits(examples)[0].train, 0)
    )
    for visits in (examples, wide):
        assert visits.label.tolist() == followed(visits)
        assert 0.4 < visits.label.mean() < 0.6
    with pytest.raises(InputError, match="horizon_days above 0"):
        consumers.visit_examples(log, 0)
