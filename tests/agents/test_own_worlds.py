"""Worlds that users write: the documented one, mistakes in them, and the compile cache."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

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
    with pytest.raises(IndexError):
        agents.apply(Ladder(), "rule", 5)


def test_an_action_that_would_change_the_board_is_refused():
    class Vandal(Ladder):
        @staticmethod
        def act(board, me, action):
            board[0] = action

    with pytest.raises(InputError, match="may not change the board"):
        agents.explore(Vandal(), 1)


def test_senses_must_match_their_names():
    class Misnamed(Ladder):
        senses = ("rung", "height")

    with pytest.raises(InputError, match="one number for each name"):
        agents.explore(Misnamed(), 1)


SCRIPT = """
import numpy as np
import helper
from lib import agents
from lib.agents.engine import engine_for

class Still(agents.World):
    senses, actions = ("x",), ("stay", "go")
    def start(self, rng): return np.zeros(1), {"x": [0]}
    sense = staticmethod(lambda board, me: (me.x,))
    act = staticmethod(lambda board, me, action: None)
    score = staticmethod(lambda board, me: helper.pay())

print(agents.apply(Still(), "random", 1).score, len(engine_for(Still()).stats.cache_misses))
"""


def test_a_second_run_compiles_nothing_and_an_edit_in_another_file_takes_effect(tmp_path):
    def run(pay):
        helper = f"import numba\nPAY = {pay}\n@numba.njit\ndef pay(): return PAY\n"
        (tmp_path / "helper.py").write_text(helper)
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert [run(1.0), run(1.0), run(2.0)] == [["1.0", "1"], ["1.0", "0"], ["2.0", "1"]]
