import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from lib import notebook, plots

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$5 off $20", "a'b", "购买", "**x**", "@SUM(A1)"]


@pytest.fixture
def shown(monkeypatch):
    pages = []
    monkeypatch.setattr(
        notebook,
        "display",
        lambda bundle, **_: pages.append(BeautifulSoup(bundle["text/html"], "html.parser")),
    )
    return pages


def test_text_appears_as_written(shown):
    notebook.say(*AWKWARD)
    notebook.findings(*AWKWARD, "")
    notebook.table(pd.DataFrame({AWKWARD[0]: AWKWARD}))
    assert shown[0].p.text == " ".join(AWKWARD)
    assert [item.text for item in shown[1]("li")] == AWKWARD
    assert [cell.text for cell in shown[2](["th", "td"])] == [AWKWARD[0], *AWKWARD]
    assert not any(page.script for page in shown)


def test_tables_format_numbers_by_column(shown):
    frame = pd.DataFrame({"n": [7081], "rate": [0.0364], "gap": [float("nan")]})
    notebook.table(frame, {"rate": ".1%"})
    assert [cell.text for cell in shown[0]("td")] == ["7,081", "3.6%", "–"]


def test_saved_tables_hold_no_formula_and_keep_other_text(tmp_path):
    ids = pd.Categorical(["=1+1", "@SUM(A1)", "-2+3", "-7", "007", "购买"])
    notebook.save_tables(tmp_path, scores=pd.DataFrame({"user": ids, "=x": -1.5}))
    saved = pd.read_csv(tmp_path / "scores.csv", dtype={"user": str})
    assert list(saved["user"]) == ["'=1+1", "'@SUM(A1)", "'-2+3", "-7", "007", "购买"]
    assert set(saved["'=x"]) == {-1.5}


def test_saved_tables_read_back_with_gaps_dates_and_mixed_values(tmp_path):
    frame = pd.DataFrame(
        {
            "text": ['a "b",\nc', None],
            "mixed": [1, "x"],
            "day": pd.to_datetime(["2024-03-01", None]),
            "share": [0.1 + 0.2, float("nan")],
            "chosen": [True, False],
        }
    )
    notebook.save_tables(tmp_path, full=frame, empty=frame[:0])
    saved = pd.read_csv(tmp_path / "full.csv", parse_dates=["day"], float_precision="round_trip")
    pd.testing.assert_frame_equal(saved, frame.assign(mixed=["1", "x"]))
    assert list(pd.read_csv(tmp_path / "empty.csv")) == list(frame)


@pytest.mark.filterwarnings("error")  # a missing glyph is a warning
def test_figures_draw_any_label(caplog):
    chart, axes = plots.figure(r"购买 $\frac$", alt="Bars.")
    axes.barh(AWKWARD, range(1, len(AWKWARD) + 1))
    plots.log_axis(axes)
    assert chart.png().startswith(b"\x89PNG")
    assert chart.alt == r"购买 $\frac$. Bars."
    assert "1" in [label.get_text() for label in axes.get_xticklabels()]
    assert not caplog.records


def test_a_mistake_in_the_input_shows_its_message_alone():
    cell = "from lib.errors import require_between; require_between('n', 0, 1, 9)"
    command = [sys.executable, "-m", "IPython", "--HistoryManager.enabled=False", "-c", cell]
    shown = subprocess.run(command, capture_output=True, text=True).stdout
    assert shown.strip().endswith("InputError: n must be between 1 and 9, not 0.")
    assert len(shown.strip().splitlines()) == 1
