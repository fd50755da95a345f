"""Worlds that users write: the documented one, mistakes in them, and the compile cache."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit

from lib import agents
from lib.errors import InputError

ROOT = Path(__file__).parents[2]


def test_segregation_emerges_in_the_documented_schelling_model():
    page = (ROOT / "docs" / "agents.md").read_text(encoding="utf-8")
    section = page.partition("## Adding a world")[2].partition("\n## ")[0]
    names = {"__name__": __name__ if __name__ in sys.modules else "__main__"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), names)
    alike = names["towns"].groupby("agents")["alike"]
    assert alike.mean()["random"] == pytest.approx(0.5, abs=0.03)
    assert alike.min()["learned"] > 0.75


class Ladder(agents.World):
    senses, actions = ("rung",), ("stay", "up")

    def start(self, rng):
        return np.arange(3.0), {"rung": [0]}

    @staticmethod
    def sense(board, me):
        return (me.rung,)

    @staticmethod
    def act(board, me, action):
        me.rung += action

    @staticmethod
    def score(board, me):
        return board[me.rung]


def test_stepping_off_the_board_raises_instead_of_reading_other_memory():
    assert agents.apply(Ladder(), "rule", 2).score == 2
    with pytest.raises(InputError, match=r"return board\[me.rung\]\nIndexError: index 3"):
        agents.apply(Ladder(), "rule", 5)


@njit
def peek(board, at):
    return board[at]


def misspelt(board, me, action):
    me.rugn = action


def writes_to_the_board(board, me, action):
    board[0] = action


def names_an_action(board, me, action):
    if action == "up":
        me.rung += 1


def loses_a_fraction(board, me, action):
    me.rung += action / 2


def forgets_to_return(board, me):
    board[0] + 1


def strays_in_a_helper(board, me):
    return peek(board, me.rung + 1)


def calls_python(board, me):
    return os.getpid()


def takes_self(self, board, me):
    return 0.0


@pytest.mark.parametrize(
    ("name", "slip", "message"),
    [
        ("act", staticmethod(misspelt), r"me.rugn = action\n.*Did you mean 'rung'"),
        ("act", staticmethod(writes_to_the_board), r"board\[0\] = action\n.*not change the board"),
        ("act", staticmethod(names_an_action), r'action == "up":\n.*position in actions'),
        ("act", staticmethod(loses_a_fraction), r"def loses_a_fraction.*\n.*sets rung to 0.5"),
        ("score", staticmethod(forgets_to_return), r"def forgets_to_return.*\n.*not None"),
        ("sense", staticmethod(forgets_to_return), r"def forgets_to_return.*\n.*not None"),
        ("score", staticmethod(strays_in_a_helper), r"return board\[at\]\nIndexError"),
        ("score", staticmethod(calls_python), r"os.getpid\(\)\nnumba cannot compile"),
        ("score", takes_self, r"def takes_self.*\n.*@staticmethod"),
        ("senses", ("rung", "height"), "one number for each name"),
        ("senses", "rung", "tuple of names"),
        ("start", lambda self, rng: ({"a": 1}, {"rung": [0]}), "lambda self.*\n.*not a dict"),
        ("start", lambda self, rng: None, "two things"),
        ("start", lambda self, rng: self.sise, "self.sise.*\nAttributeError"),
        ("start", lambda self, _: (np.random.default_rng().random(3), {"rung": [0]}), "same seed"),
    ],
)
def test_a_slip_gets_a_short_message_with_its_line(name, slip, message):
    with pytest.raises(InputError, match=message) as caught:
        agents.explore(type("Slip", (Ladder,), {name: slip})(), 20)
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rung: None, "lambda rung: None.*\n.*2 chances"),
        (lambda rung: [[1, 0]][1], r"\[1\].*\nIndexError"),
        (lambda: [1, 0], "lambda: .*\nTypeError"),
        (lambda rung: np.random.rand(2), "answers are reused"),  # noqa: NPY002
    ],
)
def test_so_does_a_slip_in_a_hand_written_policy(function, message):
    with pytest.raises(InputError, match=message):
        agents.apply(Ladder(), function, 1)


class Casual(Ladder):
    """The bad bet, with all its chance drawn from `np.random`."""

    def start(self, rng):
        return np.random.rand(1), {"rung": np.zeros(50)}  # noqa: NPY002

    @staticmethod
    def act(board, me, action):
        me.rung = action * (1 if np.random.random() < 0.6 else -10)  # noqa: NPY002

    @staticmethod
    def score(board, me):
        return me.rung


def test_np_random_obeys_the_seed_and_is_not_foreseen():
    def experiment(seed):
        run = agents.apply(Casual(), "random", 30, seed)
        return [{"score": run.score, "board": run.board[0]}]

    state = np.random.get_state()[1].copy()  # noqa: NPY002
    runs = agents.over_seeds(experiment, [1, 2, 1, 2]).drop(columns="seed").to_numpy()
    assert (runs[:2] == runs[2:]).all() and (runs[0] != runs[1]).all()
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002
    assert agents.apply(Casual(), lambda rung: [0, 1]).good_share == 0


def test_a_setting_can_be_declared_in_the_class_and_overridden_in_the_call():
    class Together(Ladder):
        simultaneous = True

    assert Together().simultaneous and not Together(simultaneous=False).simultaneous


SCRIPT = """
import numpy as np
import helper
from lib import agents
from lib.agents._engine.rules import compiled_loop

class Still(agents.World):
    senses, actions = ("x",), ("stay", "go")
    def start(self, rng): return np.zeros(1), {"x": [0]}
    sense = staticmethod(lambda board, me: (me.x,))
    act = staticmethod(lambda board, me, action: None)
    score = staticmethod(lambda board, me: helper.pay())

print(agents.apply(Still(), "random", 1).score, len(compiled_loop(Still()).stats.cache_misses))
"""


def test_a_second_run_compiles_nothing_and_an_edit_in_another_file_takes_effect(tmp_path):
    def run(pay):
        helper = f"import numba\nPAY = {pay}\n@numba.njit\ndef pay(): return PAY\n"
        (tmp_path / "helper.py").write_text(helper)
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert [run(1.0), run(1.0), run(2.0)] == [["1.0", "1"], ["1.0", "0"], ["2.0", "1"]]


class Misspelt(Ladder):
    simultanous = True


class Returning(Ladder):
    @staticmethod
    def act(board, me, action):
        return me.rung + action


@pytest.mark.parametrize(
    "world, cause",
    [
        (Misspelt, "Did you mean 'simultaneous'"),
        (Returning, "Set a field of me"),
    ],
)
def test_slips_that_would_raise_nothing_are_refused(world, cause):
    with pytest.raises(InputError, match=cause):
        agents.apply(world(), "random", 2)
