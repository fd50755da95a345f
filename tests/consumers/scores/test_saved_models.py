"""Models saved by any release must score as they did then. Never regenerate the files in saved/."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lib import consumers
from lib.consumers import scores
from lib.consumers.scores.saving import FORMAT_VERSION
from lib.errors import InputError
from tests import notebook_code

SAVED = Path(__file__).with_name("saved")
RELEASED = [
    (version, name)
    for version in range(1, FORMAT_VERSION + 1)
    for name in pd.read_csv(SAVED / f"v{version}" / "scores.csv", index_col="user")
]
RATES = np.random.default_rng(5).beta(1, 12, (3000, 1))


@pytest.fixture
def path(tmp_path, split, scorer):
    file = tmp_path / "model.npz"
    scores.save(file, scorer, scores.backtest(scorer, split.test), {"order_action": "order"})
    return file


@pytest.fixture(scope="module")
def year(orders):
    """A long file of orders, and a model that learnt from it."""
    table = orders(RATES.repeat(140, axis=1))
    examples = scores.snapshots(consumers.load_log(table), 7)
    check = scores.rolling_backtests("scorecard", examples)
    return table, scores.Saved(scores.fit("scorecard", examples), check, {})


def true_buyers(users, level=1):
    return np.sum(1 - (1 - level * RATES[[int(user[1:]) for user in users]]) ** 7)


@pytest.mark.parametrize(("version", "name"), RELEASED)
def test_a_saved_model_gives_the_scores_it_gave_when_saved(version, name):
    log = consumers.load_log(SAVED / "events.csv", attributes=["member"])
    expected = pd.read_csv(SAVED / f"v{version}" / "scores.csv", index_col="user")[name]
    scored = scores.load(SAVED / f"v{version}" / f"{name}.npz").scorer.score(log).set_index("user")
    np.testing.assert_allclose(scored.loc[expected.index, "probability"], expected, rtol=1e-4)


def test_version_1_opens_whole_can_be_rechecked_and_saves_as_version_2(log, tmp_path):
    with np.load(SAVED / "v1" / "logistic.npz") as file:
        header = json.loads(str(file["header"]))
    scores.save(tmp_path / "again.npz", *scores.load(SAVED / "v1" / "logistic.npz"))
    saved = scores.load(tmp_path / "again.npz")
    assert saved.target == header["target"]
    assert saved.backtest.gains.to_dict("list") == header["backtest"].pop("gains")
    assert header["backtest"].items() <= vars(saved.backtest).items()
    assert list(saved.backtest.levels["buyers"]) == [saved.backtest.buyers]
    _, check, note = scores.recheck(saved, log)
    assert len(check.levels) == 2 and "flatters" in note


def test_a_saved_scorer_opens_whole_with_its_settings(log, split, tmp_path):
    scorer = scores.fit(scores.Scorecard(penalty=3), split.train)
    check = scores.rolling_backtests("scorecard", scores.snapshots(log, 7))
    scores.save(tmp_path / "model.npz", scorer, check, {"order_action": "order"})
    saved = scores.load(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(saved.scorer.score(log), scorer.score(log))
    assert replace(saved.scorer, model=None) == replace(scorer, model=None)
    for name, value in vars(check).items():
        assert np.all(getattr(saved.backtest, name) == value)
    assert (saved.target, saved.scorer.model.penalty) == ({"order_action": "order"}, 3)
    with pytest.raises(InputError, match="predicts 7 days ahead, not 14"):
        scores.load(tmp_path / "model.npz", 14)


def test_a_model_that_holds_code_is_not_saved(path):
    class Mine(scores.Scorecard):
        pass

    saved, before = scores.load(path), path.read_bytes()
    for model in (Mine(), object()):
        with pytest.raises(InputError, match="holds no code"):
            scores.save(path, replace(saved.scorer, model=model), saved.backtest)
    assert path.read_bytes() == before


def test_damage_anywhere_is_refused_or_changes_nothing(path, split, scorer):
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 23):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        try:
            opened = scores.load(path).scorer
        except InputError as error:
            refused += "damaged" in str(error)
        else:
            assert opened.log_odds(split.test[0]) == pytest.approx(scorer.log_odds(split.test[0]))
    assert refused > 0.8 * len(whole) / 23


def test_other_files_are_refused(path):
    with np.load(path) as file:
        whole, entries = path.read_bytes(), dict(file)
    for content in (whole[: len(whole) // 2], b"", b"user,probability\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a saved choicelab model"):
            scores.load(path)
    for arrays in (
        {"header": np.array([{"pickled": "object"}])},
        {"header": json.dumps({"format_version": 1})},
        {"header": entries["header"]},
        entries | {"weights/coefficients": np.zeros(3)},
    ):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match="not a saved choicelab model"):
            scores.load(path)
    np.savez(path, header=json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        scores.load(path)


def test_no_id_or_address_is_saved_or_given_as_a_reason(events, path):
    ids = events["user"].astype(str)
    table = events.assign(email=ids + "@example.com", card=ids)
    log = consumers.load_log(table, attributes=["email", "card", "member"])
    examples = scores.snapshots(log, 7)
    scorer = scores.fit("scorecard", examples)
    scores.save(path, scorer, scores.rolling_backtests("scorecard", examples))
    with np.load(path) as file:
        text = str(file["header"]) + scorer.score(log).drop(columns="user").to_csv()
    assert "member" in text and "@" not in text
    assert not any(user in text for user in set(ids))


@pytest.mark.parametrize("level", [0.5, 1, 1.4])
def test_a_new_log_is_checked_on_its_last_period_and_sets_the_level(orders, year, level):
    # Only the last week changes, so the histories alone cannot tell the model.
    chance = RATES * np.where(np.arange(100) < 93, 1, level)
    log = consumers.load_log(orders(chance, seed=1, start="2025-01-06"))
    scorer, check, note = scores.recheck(year[1], log)
    scored = scorer.score(log)
    assert scored["probability"].sum() == pytest.approx(true_buyers(log.users, level), rel=0.12)
    assert check.buyers == pytest.approx(true_buyers(log.users, level), rel=0.1)
    assert f"there were {check.buyers:,}" in note and "flatter" not in note


@pytest.mark.parametrize("days", [12, 21, 50])
@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_much_shorter_history_is_corrected_for_or_refused(year, days, is_recorded):
    table, saved = year
    ago = table["order_date"].max() - table["order_date"]
    log = consumers.load_log(table[ago.dt.days < days])
    with pytest.raises(InputError, match="too short for this model"):
        saved.scorer.score(log)
    if not is_recorded:  # as in version 1
        saved = saved._replace(scorer=replace(saved.scorer, history_days=None, learnt_until=None))
    expected = scores.recheck(saved, log).scorer.score(log)["probability"].sum()
    assert expected == pytest.approx(true_buyers(log.users), rel=0.1)
    with pytest.raises(InputError, match="too short for this model"):
        scores.recheck(saved, consumers.load_log(table[ago.dt.days < 9]))


def test_another_shops_export_of_the_same_dates_is_checked(orders):
    def by_date(chance, seed):
        table = orders(chance.repeat(40, axis=1), seed)
        return consumers.load_log(table.assign(order_date=table["order_date"].dt.normalize()))

    examples, other = scores.snapshots(by_date(RATES, 0), 7), by_date(RATES[:1000], 1)
    check = scores.rolling_backtests("scorecard", examples)
    rechecked = scores.recheck(scores.Saved(scores.fit("scorecard", examples), check, {}), other)
    assert other.end == examples.log.end
    assert rechecked.check.consumers <= 1000 < check.consumers


def test_the_models_own_log_and_a_log_without_orders_leave_it_as_saved(year, events, path):
    table, saved = year
    assert scores.recheck(saved, consumers.load_log(table)).scorer is saved.scorer
    for days in (8, 100):  # the export lost the last week's orders, or all
        is_recent = (events["time"].max() - events["time"]).dt.days < days
        browsing = events[(events["action"] != "order") | ~is_recent]
        log = consumers.load_log(browsing, attributes=["member"], needs_orders=False)
        scorer, _, note = scores.recheck(saved := scores.load(path), log)
        assert scorer is saved.scorer and "unchecked" in note


def test_notebook_09_draws_the_two_rankings_of_a_version_1_backtest(events):
    browsing = events[events["action"] != "order"]  # so that the saved backtest is the one shown
    model = SAVED / "v1" / "logistic.npz"
    run = notebook_code.run("09", "band", figures=True, events=browsing, model=model)
    assert run.check is run.saved.backtest
    assert len(run.axes.get_legend().get_texts()) == 3  # those two, and chance
