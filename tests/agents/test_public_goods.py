from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lib import agents
from lib.agents import public_goods as game
from lib.errors import InputError


def laboratory(levels):
    """One group per city. Everyone gives the city's level, and nothing in the last period."""
    return pd.DataFrame(
        {"city": city, "groupid": 1, "subjectid": subject, "p": "N-experiment", "secseq": 0}
        | {"period": period, "contribution": given, "others_sum": 3 * given}
        for city, level in levels.items()
        for subject in range(4)
        for period, given in enumerate([level] * 9 + [0], 1)
    )


def test_payoffs_are_those_of_the_experiment():
    def payoff(own, others):
        motives = dict.fromkeys(["altruism", "fairness", "conformity", "example"], 0)
        me = SimpleNamespace(contribution=own, others_last=others, **motives)
        return game.PublicGoods.score([1], me)

    assert [payoff(0, 0), payoff(20, 20), payoff(0, 20), payoff(20, 0)] == [20, 32, 44, 8]


def test_players_see_only_the_last_period_of_their_own_group():
    paths = agents.apply(game.PublicGoods(5), "random", 10, paths=True).paths
    given = paths["contribution"].to_numpy().reshape(11, 5, 4)[1:-1]
    seen = paths["others_last"].to_numpy().reshape(11, 5, 4)[2:]
    np.testing.assert_allclose(seen, (given.sum(axis=2, keepdims=True) - given) / 3)


def test_agents_scored_by_payoff_learn_to_free_ride():
    world = game.PublicGoods()
    means = game.period_means(game.play(world, agents.train(agents.explore(world, 200))))
    assert means.loc[6:].max() < 0.2


def test_fitted_social_agents_follow_the_other_half():
    halves, network = game.half_means(), agents.train(agents.explore(game.ALL_MOTIVES, 1000, 100))
    means = game.period_means(game.play(*game.social(network, halves["A"], seed=100), seed=101))
    assert game.rmse(means, halves["B"]) < 1


def test_the_conditional_cooperator_recovers_a_geometric_decline():
    truth = pd.Series(12 * 0.9 ** np.arange(10), range(1, 11))
    means = game.period_means(game.play(*game.conditional_cooperator(truth)))
    assert game.rmse(means, truth) < 0.1


def test_supervised_players_copy_people_down_to_the_last_period():
    people = game.read_contributions(laboratory(dict.fromkeys("abcdefghijkl", 7)))
    decisions = game.play(*game.supervised(people))
    assert game.rmse(game.period_means(decisions), game.period_means(people)) < 0.5
    expected = {"last_drop": 7, "spread": 0, "gives_nothing": 0.1, "gives_all": 0}
    assert game.habits(people).to_dict() == pytest.approx(expected)


def test_cities_are_dealt_by_rank_from_first_games_without_punishment(tmp_path):
    first = laboratory({"w": 4, "x": 16, "y": 8, "z": 12})
    others = [laboratory({"w": 20}).assign(**c) for c in ({"p": "P-experiment"}, {"secseq": 1})]
    pd.concat([first, *others]).sample(frac=1, random_state=0).to_csv(tmp_path / "c.csv")
    people = game.read_contributions(tmp_path / "c.csv")
    assert people.groupby("city")["half"].first().to_dict() == dict(
        zip("xzyw", "ABAB", strict=True)
    )
    assert game.half_means(people).loc[1].to_dict() == {"A": 12, "B": 8}
    assert people.query("period == 1")["own_last"].isna().all()
    assert set(people.query("period == 10")["others_last"]) == {4, 8, 12, 16}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (laboratory({"a": 5}), "Two cities"),
        (laboratory({"a": 5, "b": 21}), "0 to 20"),
        (laboratory({"a": 5, "b": 6}).iloc[1:], "each period"),
        (laboratory({"a": 5, "b": 6}).drop(columns="period"), "period"),
    ],
)
def test_unusable_files_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        game.read_contributions(rows)
