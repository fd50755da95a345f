"""The compiled loop against the formula, and against slow, obvious versions of it."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lib import agents
from lib.agents._engine import simulator
from lib.errors import InputError

MOVES = {"stay": (0, 0), "north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
ROUGH = np.random.default_rng(0).integers(9, size=(7, 5))
WORLD = agents.Sugarscape(30, 0.5, ROUGH, rating="signs")


def true_results(table, competition):
    staying = table["sugar_here"] / (1 + competition * (table["agents_here"] - 1))
    moved = staying.astype(float)
    for move in list(MOVES)[1:]:
        there = table[f"sugar_{move}"] / (1 + competition * table[f"agents_{move}"])
        moved = moved.mask(table["action"] == move, there)
    return np.sign((moved - staying).round(4)) + 1


@pytest.mark.parametrize("competition", [0, 0.5, 1])
def test_results_follow_from_the_senses_by_the_formula(competition):
    table = agents.explore(replace(WORLD, competition=competition), 200)
    assert len(table) == 30 * 200
    assert (table["result"].cat.codes == true_results(table, competition)).all()
    assert table["action"].value_counts(normalize=True).between(0.18, 0.22).all()


def test_amounts_follow_from_the_senses_and_decisions_link_up():
    table = agents.explore(replace(WORLD, competition=0, rating="amounts"), 50)
    there = [row[f"sugar_{row['action']}".replace("stay", "here")] for _, row in table.iterrows()]
    assert np.array_equal(table["plan_score"], there)
    assert np.array_equal(table["plan_gain"], there - table["sugar_here"])
    sequel = table.set_index("decision_id")["sugar_here"].reindex(table["decision_id"] + 1)
    assert np.array_equal(sequel[:-30], there[:-30])


def test_a_curious_guide_logs_the_chance_of_what_it_did():
    world = replace(WORLD, rating="amounts")
    table = agents.explore(world, 300, guide=lambda *_: [3, 1, 0, 0, 0], curiosity=0.5)
    chances = table.query("performed").groupby("action")["plan_chance"]
    np.testing.assert_allclose(chances.mean(), [0.475, 0.225, 0.1, 0.1, 0.1])
    np.testing.assert_allclose(chances.size() / 9000, chances.mean(), atol=0.02)


def test_simultaneous_agents_sense_the_old_board_and_are_scored_on_the_new():
    world = replace(WORLD, simultaneous=True, rating="amounts")
    run = agents.apply(world, "random", 1, paths=True)
    crowd = run.board.crowd[run.agents["x"], run.agents["y"]]
    shares = ROUGH[run.agents["x"], run.agents["y"]] / (1 + 0.5 * (crowd - 1))
    np.testing.assert_allclose(run.agents["total_score"], shares)
    seen = agents.explore(world, 1)["agents_here"].value_counts()
    assert (seen % seen.index == 0).all()  # each of the k on a patch counted k


def test_an_arrival_that_leave_does_not_undo_is_refused_where_moves_are_simultaneous():
    class Unchecked(agents.Sugarscape):
        def __post_init__(self):
            pass

    with pytest.raises(InputError, match="leave must undo"):
        agents.apply(Unchecked(200, 50.0, ROUGH, regrowth=5.0, simultaneous=True), "random", 1)


def test_a_statistic_is_recorded_after_each_step_without_changing_the_run():
    record = {"east": lambda board, everyone: everyone["x"].mean()}
    run, plain = (agents.apply(WORLD, "random", 5, paths=True, record=r) for r in (record, None))
    np.testing.assert_allclose(run.history["east"], plain.paths.groupby("step")["x"].mean()[1:])


def test_advanced_experience_evaluates_another_action_without_performing_it():
    table = agents.explore(replace(WORLD, n_agents=1), 400, guide=lambda *_: [0, 0, 0, 1, 0])
    done, other = table[table["performed"]], table[~table["performed"]]
    assert set(done["action"]) == {"east"}
    assert set(other["action"]) == set(MOVES) - {"east"}
    assert np.array_equal(done[WORLD.inputs], other[WORLD.inputs])
    assert np.array_equal(done["sugar_here"][1:], done["sugar_east"][:-1])
    assert (table["result"].cat.codes == true_results(table, 0.5)).all()


def test_every_agent_moves_once_a_step_and_the_board_keeps_count():
    run = agents.apply(WORLD, lambda *_: [0, 1, 0, 0, 0], 12, paths=True)
    y = run.paths.pivot(index="step", columns="agent", values="y")
    assert (y.diff().dropna() % 5 == 1).all(axis=None)
    crowd = np.zeros(ROUGH.shape)
    np.add.at(crowd, (run.agents["x"], run.agents["y"]), 1)
    assert np.array_equal(run.board.crowd, crowd)
    assert run.agents["total_score"].mean() == pytest.approx(run.history["score"].sum())
    assert run.score == pytest.approx(run.history["score"].tail(4).mean())


def test_the_order_of_turns_is_fresh_and_uniform():
    world = agents.Sugarscape(3, 0, np.arange(400).reshape(20, 20))
    table = agents.explore(world, 3000, guide=lambda *_: [1, 0, 0, 0, 0]).query("performed")
    orders = pd.DataFrame(table["sugar_here"].to_numpy().reshape(-1, 3)).value_counts()
    assert len(orders) == 6
    assert orders.between(430, 570).all()


@pytest.mark.parametrize("look_ahead", [1, 2, 3])
def test_the_rule_ends_its_plan_on_the_best_patch_in_reach(look_ahead):
    world = replace(WORLD, competition=0, look_ahead=look_ahead)
    run = agents.apply(world, "rule", look_ahead, paths=True)
    shifts = [np.sum(p, axis=0) for p in itertools.product(MOVES.values(), repeat=look_ahead)]
    best = np.max([np.roll(ROUGH, shift, (0, 1)) for shift in shifts], axis=0)
    start = run.paths.query("step == 0")
    assert np.array_equal(ROUGH[run.agents["x"], run.agents["y"]], best[start["x"], start["y"]])
    assert run.good_share == 1


def test_staying_is_good_only_where_nothing_is_better():
    run = agents.apply(replace(WORLD, competition=0), lambda *_: [1, 0, 0, 0, 0], 3)
    summit = np.max([np.roll(ROUGH, move, (0, 1)) for move in MOVES.values()], axis=0) == ROUGH
    assert run.good_share == pytest.approx(summit[run.agents["x"], run.agents["y"]].mean())


def test_memory_holds_the_earlier_plans_and_their_results():
    table = agents.explore(replace(WORLD, n_agents=1, look_ahead=2, memory=2), 100)
    assert len(table) == 50
    for age in (1, 2):
        then, now = table[:-age], table[age:]
        assert np.array_equal(now[f"result {age} ago"], then["result"].cat.codes - 1)
        for column, move in itertools.product(["action", "action_2"], MOVES):
            assert np.array_equal(now[f"{column}={move} {age} ago"], then[column] == move)


def test_sugar_that_is_gathered_is_gone_and_grows_back():
    run = agents.apply(replace(WORLD, regrowth=0), "random", 20)
    assert run.agents["total_score"].sum() + run.board.sugar.sum() == pytest.approx(ROUGH.sum())
    sitter = agents.Sugarscape(1, 0, np.full((3, 3), 5), regrowth=2)
    run = agents.apply(sitter, lambda *_: [1, 0, 0, 0, 0], 3)
    assert list(run.history["score"]) == [5, 2, 2]
    assert run.board.sugar.max() == 5


def test_a_seed_fixes_the_run_however_often_the_engine_pauses(monkeypatch):
    expected = agents.explore(WORLD, 20, seed=3)
    assert not expected.equals(agents.explore(WORLD, 20, seed=4))
    monkeypatch.setattr(simulator, "PLANS_BETWEEN_PAUSES", 35)
    pd.testing.assert_frame_equal(agents.explore(WORLD, 20, seed=3), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: agents.Sugarscape(0), "n_agents"),
        (lambda: agents.Sugarscape(2.5), "whole"),
        (lambda: agents.Sugarscape(competition=-1), "competition"),
        (lambda: agents.Sugarscape(landscape="two_hils"), "two_hills"),
        (lambda: agents.Sugarscape(landscape=[[1, np.nan]]), "2-D array"),
        (lambda: agents.Sugarscape(look_ahead=6), "plans"),
        (lambda: agents.explore(WORLD, 0), "steps"),
        (lambda: agents.iterate(WORLD, experience_steps=0), "experience_steps"),
        (lambda: agents.compare(WORLD, seeds=range(10**12)), "seeds"),
        (lambda: agents.Sugarscape(rating="sign"), "'signs'"),
        (lambda: agents.explore(agents.Sugarscape), "instance"),
        (lambda: agents.explore(agents.Sugarscape(100_000), 5000), "GiB"),
        (lambda: agents.apply(WORLD, "rules"), "'rule'"),
        (lambda: agents.apply(WORLD, lambda *_: [1, 0]), "5 chances"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
