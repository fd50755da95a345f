from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from lib import consumers
from lib.consumers import Log, scores
from lib.consumers.scores.scorecard import stacked
from lib.errors import InputError


class Busy:
    """A reader's model: no base class, no vocabulary, and a level that is far off."""

    def fit(self, train):
        self.latest = train.log.time.max(), train.until.max()
        return self

    def predict_proba(self, examples):
        return expit(np.log1p(examples.stop - examples.first))


def test_a_profile_is_what_pandas_counts(split, scorer):
    test, vocabulary = split.test[:40], scorer.model.vocabulary
    past = scores.profile(test, vocabulary)
    for i in range(len(test)):
        rows = test.log.frame(np.arange(test.first[i], test.stop[i]))
        visit = (rows["time"].diff() > pd.Timedelta("30min")).cumsum()
        ended = rows.groupby(visit)["time"].transform("max")
        age = (test.log.local(test.time)[i] - ended) / pd.Timedelta(days=7)
        for token, action in [*enumerate(vocabulary.actions), (-1, None)]:
            ages = np.unique(age[rows["action"] == action] if action else age)
            assert past.visits[token, i] == len(ages)
            if len(ages):
                weights = [np.sum(0.5 ** ((ages - ages[0]) / life)) for life in (0.5, 4)]
                found = past.since[token, i], past.span[token, i], *past.weight[:, token, i]
                assert found == pytest.approx((ages[0], np.ptp(ages), *weights), abs=1e-4)


def test_the_scorecard_is_scikit_learns_logistic_regression(split):
    model = scores.Scorecard(penalty=4).fit(split.train)
    x, x_test = (stacked(scores.profile(part, model.vocabulary)).T for part in split)
    x[:, :2] *= model.weights["coefficients"][:2] > 0  # a rate may be left out
    theirs = LogisticRegression(C=1 / 4, solver="newton-cholesky", tol=1e-8)
    theirs.fit(x.astype(float), split.train.label)
    assert model.predict_proba(split.test) == pytest.approx(
        theirs.predict_proba(x_test)[:, 1], abs=1e-3
    )


@pytest.mark.parametrize("model", ["base_rate", "scorecard", Busy()])
def test_any_model_expects_as_many_buyers_as_there_were_despite_thinning(split, model, monkeypatch):
    monkeypatch.setattr("lib.consumers.scores.scorer.LEVEL_SAMPLE", 1000)
    thinned = scores.fit(model, split.train, max_examples=800)
    assert thinned.shift < -1
    expected = thinned.predict_proba(split.train).sum()
    assert expected == pytest.approx(split.train.label.sum(), rel=0.07)


def test_a_readers_model_is_validated_backtested_and_explained_without_seeing_the_future(
    log, split
):
    mine = Busy()
    tried = scores.validate(split.train, {"mine": mine, "flat": "base_rate", "card": "scorecard"})
    assert list(tried.index) == ["card", "flat", "mine"]
    examples = scores.snapshots(log, 7)
    scorer = scores.fit(mine, examples[examples.until <= split.test.time[0]])
    assert not hasattr(mine, "latest")
    assert scorer.model.latest[0] < scorer.model.latest[1] <= split.test.time[0]
    check = scores.rolling_backtests(mine, examples)
    reached = check.gains.groupby("ranking")["reached"].agg(list)
    assert reached["your model"] == reached["most events first"]
    assert scorer.score(log)["effect_1"].head(20).min() > 0
    with pytest.raises(InputError, match="Did you mean 'scorecard'"):
        scores.fit("scorcard", split.train)


def test_a_score_depends_on_that_consumer_alone(events, log, scorer, monkeypatch):
    whole = scorer.score(log)
    monkeypatch.setattr("lib.consumers.scores.reasons.CHUNK", 100)
    pd.testing.assert_frame_equal(scorer.score(log), whole, check_categorical=False, atol=1e-6)
    assert sorted(whole["user"]) == sorted(set(events["user"]))
    assert whole["probability"].is_monotonic_decreasing
    for row in whole.iloc[:200:40].itertuples():
        own = Log.from_events(events[events["user"] == row.user], "order", attributes=["member"])
        alone = scorer.score(replace(own, end=log.end, busy_from=log.busy_from))
        assert alone["probability"].item() == pytest.approx(row.probability, rel=1e-4)


def test_reasons_tell_the_top_apart_and_their_words_are_true(events, log, scorer):
    top = scorer.score(log).head(50)
    assert top["action_1"].value_counts().max() < 35
    assert (top["effect_1"] > 0).all()
    about_actions = top[top["action_1"].isin(log.actions) & ~top["reason_1"].str.match("no ")]
    assert len(about_actions) > 25
    for row in about_actions.itertuples():
        times = events.loc[
            (events["user"] == row.user) & (events["action"] == row.action_1), "time"
        ]
        visits, days = times.dt.date.nunique(), (events["time"].max() - times.max()).days
        count = "once," if visits == 1 else f"in {visits} visits, last"
        assert row.reason_1.startswith(f"{row.action_1} {count} {days or 'under a'} day")


@pytest.mark.parametrize("model", ["scorecard", "logistic"])
def test_an_attribute_is_a_reason_against_its_commonest_value(orders, model):
    table = orders(np.repeat([[0.02], [0.06]], [3000, 1000], axis=0).repeat(30, axis=1))
    is_gold = table["customer_id"].str[1:].astype(int) >= 3000
    log = consumers.load_log(table.assign(tier=np.where(is_gold, "gold", "a")), attributes=["tier"])
    scored = scores.fit(model, scores.snapshots(log, 7)).score(log)
    gold = scored["user"].isin(table["customer_id"][is_gold])
    assert (scored["reason_1"][gold] == "tier is gold (typical: a)").mean() > 0.9
    assert not (scored[~gold].filter(like="action") == "tier").any(axis=None)
    own = scored[scored["action_1"] == "tier"]
    gained = logit(own["probability"]) - logit(own["probability"] - own["effect_1"])
    learnt = scores.snapshots(log, 7).frame()
    rates = logit(
        learnt.groupby(learnt["user"].isin(table["customer_id"][is_gold]))["label"].mean()
    )
    assert list(gained) == pytest.approx([rates[True] - rates[False]] * len(own), abs=0.1)


def test_orders_alone_give_reasons_about_orders(orders):
    log = consumers.load_log(orders(np.linspace(0, 0.2, 500)[:, None].repeat(60, axis=1)))
    top = scores.fit("scorecard", scores.snapshots(log, 7)).score(log).head(50)
    assert top["reason_1"].str.match(r"\d+ orders, about \d+ days apart|last order").all()


def test_a_new_log_may_have_other_consumers_actions_and_hours(events, log, scorer):
    def as_log(table):
        return Log.from_events(table, "purchase", attributes=["member"])

    later = events.assign(
        user="new " + events["user"].astype(str),
        time=events["time"] + pd.Timedelta(days=100, hours=7),
        action=events["action"].astype(str).str.upper().replace("ORDER", "purchase"),
    )
    same = scorer.score(as_log(later))["probability"]
    assert list(same) == pytest.approx(list(scorer.score(log)["probability"]))

    unseen = as_log(later.replace({"action": {"VIEW_ITEM": "购买"}}))
    assert scorer.unseen_share(unseen) == pytest.approx((events["action"] == "view_item").mean())
    assert scorer.score(unseen)["probability"].between(0, 1).all()
    with pytest.raises(InputError, match="knows none"):
        scorer.score(as_log(later.assign(action="other")))


def test_a_log_to_be_scored_finds_its_orders_under_another_usual_name_or_says_it_has_none(events):
    renamed = events.assign(action=events["action"].astype(str).replace("order", "Purchase"))
    assert consumers.load_log(renamed, order_action="order", needs_orders=False).order == "Purchase"
    other = consumers.load_log(renamed, order_action="subscribe", needs_orders=False)
    assert other.order == "subscribe"
    assert "No event is 'subscribe'" in " ".join(other.notes)


def test_reasons_count_calendar_days_across_a_hole():
    rng = np.random.default_rng(0)
    users = rng.choice(1500, 6000, p=rng.dirichlet(np.full(1500, 0.6)))
    orders = pd.DataFrame({"user": users.astype(str), "day": rng.integers(120, size=6000)})
    orders = orders[~orders["day"].between(80, 104)]
    orders["time"] = pd.Timestamp("2024-01-01 12:00") + pd.to_timedelta(orders["day"], "D")
    log = consumers.load_log(orders[["user", "time"]])
    listed = scores.fit("scorecard", scores.snapshots(log, 7)).score(log).set_index("user")
    told = (
        listed.filter(like="reason_").astype("str").stack().str.extract(r"^last order (\d+) days")
    )
    told = told[0].dropna().droplevel(1).astype(int)
    truth = 119 - orders.groupby("user")["day"].max()[told.index]
    assert (truth > 40).sum() > 20 and (told - truth).abs().max() <= 1
