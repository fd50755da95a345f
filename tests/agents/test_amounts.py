"""Amounts, later payoffs, luck and simultaneous moves, in small worlds with known answers.

Settings live on the board, so that each world compiles once.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from lib import agents


@dataclass(frozen=True)
class Bet(agents.World):
    """Luck is drawn before the choice. The score is the step's payoff, or wealth."""

    chance: float = 0.6  # below 0, each agent is offered odds of its own at each step
    win: float = 1.0
    loss: float = -10.0
    keeps: bool = False
    senses_wealth: bool = False
    senses_luck: bool = False
    shared_luck: bool = False
    n: int = 50
    senses, actions = ("odds", "wealth", "wins"), ("pass", "bet")

    def start(self, rng):
        flags = self.keeps, self.senses_wealth, self.senses_luck, self.shared_luck
        board = np.array([self.chance, self.win, self.loss, *flags], float)
        return board, dict.fromkeys(["odds", "wins", "wealth"], np.zeros(self.n))

    @staticmethod
    def prepare(board, everyone, rng):
        shared = rng.random()
        for me in everyone:
            me.odds = board[0] if board[0] > 0 else rng.random()
            me.wins = 1.0 * ((shared if board[6] else rng.random()) < me.odds)

    @staticmethod
    def sense(board, me):
        return me.odds, me.wealth * board[4], me.wins * board[5]

    @staticmethod
    def act(board, me, action):
        me.wealth = me.wealth * board[3] + action * (board[1] if me.wins else board[2])

    @staticmethod
    def score(board, me):
        return me.wealth


@dataclass(frozen=True)
class Crop(agents.World):
    """Work pays 1 now. Planting pays `harvest` after `delay` steps."""

    harvest: float = 10.0
    delay: int = 2
    one_field: bool = True
    sensed: bool = True
    keeps: bool = False
    n: int = 20
    senses, actions = ("growing",), ("idle", "work", "plant")

    def start(self, rng):
        board = np.array([self.harvest, self.delay, self.one_field, self.sensed, self.keeps], float)
        return board, {"sown": np.zeros(self.n, int), "purse": np.zeros(self.n)}

    @staticmethod
    def prepare(board, everyone, rng):
        for me in everyone:
            me.purse = me.purse * board[4] + board[0] * (me.sown & 1)
            me.sown >>= 1

    @staticmethod
    def sense(board, me):
        return (me.sown * board[3],)

    @staticmethod
    def act(board, me, action):
        me.purse += action == 1
        if action == 2 and not (board[2] and me.sown):
            me.sown |= 1 << int(board[1] - 1)

    @staticmethod
    def score(board, me):
        return me.purse


@dataclass(frozen=True)
class Cliff(agents.World):
    """Sutton and Barto's example 6.6. A walker at the goal rests, or starts again."""

    restarts: bool = False
    n: int = 10
    senses, actions = ("x", "y"), ("left", "up", "right", "down")

    def start(self, rng):
        return np.array([1.0 * self.restarts]), dict.fromkeys(["x", "y", "pay"], [0] * self.n)

    @staticmethod
    def sense(board, me):
        return me.x, me.y

    @staticmethod
    def act(board, me, action):
        me.pay = 0
        if me.x == 11 and me.y == 0:
            me.x = 0 if board[0] else 11
            return
        me.x = min(max(me.x + (action == 2) - (action == 0), 0), 11)
        me.y = min(max(me.y + (action == 1) - (action == 3), 0), 3)
        me.pay = -1
        if me.y == 0 and 0 < me.x < 11:
            me.x, me.pay = 0, -100

    @staticmethod
    def score(board, me):
        return me.pay


@dataclass(frozen=True)
class Epidemic(agents.World):
    """Going out pays 1, and risks an illness that costs `cost` a step from the next step on."""

    cost: float = 1.0
    knows_illness: bool = True
    senses, actions = ("ill", "prevalence"), ("home", "out")

    def start(self, rng):
        board = np.array([0.0, self.cost, self.knows_illness])
        return board, {"ill": 1 * (rng.random(200) < 0.1), "out": np.zeros(200, int)}

    @staticmethod
    def prepare(board, everyone, rng):
        ill = 0
        for me in everyone:
            if me.ill:
                me.ill = rng.random() > 0.2
            else:
                me.ill = me.out and rng.random() < 0.02 + 0.4 * board[0]
            ill += me.ill
        board[0] = ill / len(everyone)

    @staticmethod
    def sense(board, me):
        return me.ill * board[2], board[0]

    @staticmethod
    def act(board, me, action):
        me.out = action

    @staticmethod
    def score(board, me):
        return me.out - board[1] * me.ill


@dataclass(frozen=True)
class Bar(agents.World):
    """El Farol. The board holds tonight's count, the seats, two earlier counts and settings."""

    n: int = 100
    seats: int = 60
    sensed: tuple = (1, 0, 0)
    pay: float = 1.0
    simultaneous = True
    senses, actions = ("last", "before_last", "went"), ("home", "go")

    def start(self, rng):
        board = np.array([0, self.seats, 0, 0, *self.sensed, self.pay], float)
        return board, {"goes": np.zeros(self.n, int)}

    @staticmethod
    def prepare(board, everyone, rng):
        board[3], board[2] = board[2], board[0]

    @staticmethod
    def sense(board, me):
        return board[2] * board[4], board[3] * board[5], me.goes * board[6]

    @staticmethod
    def act(board, me, action):
        me.goes = action

    @staticmethod
    def score(board, me):
        return me.goes * board[7] * (1 if board[0] < board[1] else -1)

    @staticmethod
    def leave(board, me):
        board[0] -= me.goes

    @staticmethod
    def arrive(board, me):
        board[0] += me.goes


def learn(world, steps=1500, model="network"):
    return agents.train(agents.explore(world, steps), model, updates=2000)


def pay(world, players):
    """The late payoff per step, whether the score is that or accumulates."""
    run = agents.apply(world, players, 180)
    return run.history["score"].diff().tail(60).mean() if world.keeps else run.score


BAD, GOOD = {"chance": 0.6, "win": 1, "loss": -10}, {"chance": 0.4, "win": 10, "loss": -1}


@pytest.mark.parametrize(
    "form", [{}, {"keeps": True}, {"keeps": True, "senses_wealth": True}, {"shared_luck": True}]
)
def test_agents_refuse_the_bad_bet_and_take_the_good_one(form):
    for terms, bets in (BAD, 0), (GOOD, 1):
        policy = learn(Bet(**terms, **form), 600)
        assert policy.chances(policy.states)[:, 1].mean() == pytest.approx(bets, abs=0.02)


@pytest.mark.parametrize(
    "model", ["forest", DecisionTreeClassifier(), LogisticRegression(), DecisionTreeRegressor()]
)
def test_any_model_learns_amounts(model):
    assert pay(Bet(**BAD), learn(Bet(**BAD), 200, model)) == 0
    assert pay(Bet(**GOOD), learn(Bet(**GOOD), 200, model)) == pytest.approx(3.4, abs=0.4)


def test_a_policy_of_amounts_still_predicts_results():
    experience = agents.explore(Bet(**BAD), 1000)
    policy, bet = agents.train(experience), experience.query("action == 'bet'").head(1)
    np.testing.assert_allclose(policy.predict_proba(bet), [[0.4, 0, 0.6]], atol=0.02)
    assert policy.rate(bet).item() == pytest.approx(-3.4, abs=0.15)
    assert list(policy.classifier.classes_) == [0, 1, 2]
    assert pay(Bet(**BAD), learn(Bet(**BAD, rating="signs"), 200)) < -3


def test_a_learned_rule_reads_in_the_names_of_senses_and_actions():
    lines = learn(Bet(-1, 1, -3)).describe(lines=2)  # betting pays at odds above 3 in 4
    sense, sign, cut = lines["when"][1].split()
    assert (sense, sign, float(cut)) == ("odds", ">", pytest.approx(0.75, abs=0.04))
    assert [then.split()[0] for then in lines["then"]] == ["pass", "bet"]


@pytest.mark.parametrize("rating", ["amounts", "signs"])
def test_the_yardsticks_do_not_foresee_luck(rating):
    world = Bet(**BAD, rating=rating)
    assert agents.apply(world, "rule").score == 0
    assert agents.apply(world, lambda *_: [1, 0]).good_share == 1
    assert agents.apply(world, lambda *_: [0, 1]).good_share == 0


def test_luck_that_is_sensed_is_known():
    run = agents.apply(Bet(**BAD, senses_luck=True), "rule")
    assert (run.score, run.good_share) == (pytest.approx(0.6, abs=0.03), 1)


@pytest.mark.parametrize(
    ("world", "best"),
    [
        (Crop(harvest=0, look_ahead=3), 1),
        (Crop(), 5.5),
        (Crop(look_ahead=3), 5.5),
        (Crop(keeps=True), 5.5),
        (Crop(4, delay=6), 1.5),
        (Crop(1.5, delay=3, keeps=True), 3.5 / 3),
        (Crop(0.5, delay=3), 1),
        (Crop(one_field=False, sensed=False), 10),
        (Crop(3, delay=8, one_field=False, sensed=False, keeps=True), 3),
        (Crop(0.8, one_field=False, sensed=False), 1),
    ],
)
def test_agents_wait_for_a_payoff_that_is_worth_it(world, best):
    assert pay(world, learn(world)) == pytest.approx(best, rel=0.01)


def test_never_planting_is_not_called_good():
    assert agents.apply(Crop(), lambda growing: [0, 1, 0]).good_share == 0
    assert agents.apply(Crop(), learn(Crop())).good_share == 1


def test_never_planting_is_not_called_good_though_nothing_then_ripens():
    assert agents.apply(Crop(keeps=True), lambda growing: [0, 1, 0]).good_share == 0


def test_the_rule_allows_for_what_prepare_does_later():
    assert pay(Crop(keeps=True), "rule") == 5.5
    rule, chance = (agents.apply(Epidemic(30), kind).score for kind in ("rule", "random"))
    assert rule > -0.1 > chance


def test_shuffled_and_joined_tables_keep_their_lives_apart():
    parts = [agents.explore(Crop(), 200, seed) for seed in (1, 2)]
    assert pay(Crop(), agents.train(pd.concat(parts).sample(frac=1, random_state=0))) == 5.5


@pytest.mark.parametrize("world", [Cliff(), Cliff(restarts=True)])
def test_the_cliff_walk_has_sutton_and_barto_s_optimal_return(world):
    walkers = agents.apply(world, learn(world, None), 13).agents
    assert set(walkers[["x", "y", "total_score"]].itertuples(index=False)) == {(11, 0, -13)}


@pytest.mark.parametrize("knows_illness", [True, False])
def test_more_stay_home_as_illness_costs_more(knows_illness):
    def going_out(world):
        record = {"out": lambda board, everyone: everyone["out"].mean()}
        return agents.apply(world, learn(world, 1000), 60, record=record).history["out"].mean()

    cheap, dear, ruinous = (going_out(Epidemic(cost, knows_illness)) for cost in (0.2, 4, 30))
    assert cheap > 0.99 > dear > ruinous


@pytest.mark.parametrize("bar", [Bar(), Bar(200, 50, sensed=(1, 1, 1), pay=10)])
def test_el_farol_fills_to_its_seats_as_arthur_found(bar):
    record = {"there": lambda board, everyone: everyone["goes"].sum()}
    run = agents.apply(bar, learn(bar, 200), record=record)
    there = run.history["there"]
    assert there.mean() == pytest.approx(bar.seats, abs=3)
    assert there.between(bar.seats - 25, bar.seats + 25).all()
    true_payoffs = np.where(there <= bar.seats, 1, -1) * bar.pay * there / bar.n
    np.testing.assert_allclose(run.history["score"], true_payoffs)
    assert run.good_share > 0.8


def test_noise_from_later_illness_does_not_make_every_simultaneous_choice_good():
    assert agents.apply(Epidemic(30, simultaneous=True), "random").good_share < 0.8


def test_a_crowd_that_all_go_is_scored_and_judged_as_it_is():
    run = agents.apply(Bar(), lambda *_: [0, 1])
    assert (run.score, run.good_share) == (-1, 0)


@pytest.mark.parametrize(("regrowth", "steps"), [(1.0, 1000), (None, 2000)])
def test_learners_match_the_rule_s_wealth_in_sugarscape(regrowth, steps):
    world = agents.Sugarscape(regrowth=regrowth)
    policy = agents.train(agents.explore(world, steps))
    ours, rule = (
        agents.apply(world, each).agents["total_score"].mean() for each in (policy, "rule")
    )
    assert ours > 0.97 * rule
