import numpy as np
import pandas as pd
import pytest

from lib import agents
from lib.agents import public_goods as game
from lib.errors import InputError
from tests.notebook_code import definitions, run


def laboratory(levels):
    """One group per city. Everyone gives the city's level, and nothing in the last period."""
    return pd.DataFrame(
        {"city": city, "groupid": 1, "subjectid": subject, "p": "N-experiment", "secseq": 0}
        | {"period": period, "contribution": given, "others_sum": 3 * given}
        for city, level in levels.items()
        for subject in range(4)
        for period, given in enumerate([level] * 9 + [0], 1)
    )


def test_payoffs_are_those_of_the_experiment_given_this_period_s_moves():
    played = agents.apply(game.PublicGoods(5), "random", 10, paths=True)
    given = played.paths["contribution"].to_numpy().reshape(11, 5, 4)[1:]
    payoffs = 20 - given + 0.4 * given.sum(axis=2, keepdims=True)
    np.testing.assert_allclose(played.agents["total_score"], payoffs.sum(axis=0).ravel())


def test_players_see_only_the_last_period_of_their_own_group():
    paths = agents.apply(game.PublicGoods(5), "random", 10, paths=True).paths
    given = paths["contribution"].to_numpy().reshape(11, 5, 4)[1:-1]
    seen = paths["others_last"].to_numpy().reshape(11, 5, 4)[2:]
    np.testing.assert_allclose(seen, (given.sum(axis=2, keepdims=True) - given) / 3)


@pytest.mark.parametrize("rating", ["signs", "amounts"])
def test_agents_scored_by_payoff_learn_to_free_ride(rating):
    world = game.PublicGoods(rating=rating)
    players = agents.train(agents.explore(world, 200), updates=4000)
    notebook = definitions("06")
    assert notebook.period_means(notebook.play(world, players, 0)).loc[6:].max() < 0.5


def test_cities_are_dealt_by_rank_from_first_games_without_punishment(tmp_path):
    first = laboratory({"w": 4, "x": 16, "y": 8, "z": 12})
    others = [laboratory({"w": 20}).assign(**c) for c in ({"p": "P-experiment"}, {"secseq": 1})]
    pd.concat([first, *others]).sample(frac=1, random_state=0).to_csv(tmp_path / "c.csv")
    people = game.read_contributions(tmp_path / "c.csv")
    assert people.groupby("city")["half"].first().to_dict() == dict(
        zip("xzyw", "ABAB", strict=True)
    )
    halves = run("06", until="halves", contributions=tmp_path / "c.csv").halves
    assert halves.loc[1].to_dict() == {"A": 12, "B": 8}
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
