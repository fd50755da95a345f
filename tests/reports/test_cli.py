import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lib.errors import InputError
from lib.reports.cli import main
from lib.reports.parameters import assign, read_parameters

PARAMETERS = """n = 3  # how many
share = 0.5  # of what
rates = [0.1, 0.2]  # of each
names = None  # list: which ones
fast = False  # or slow
who = None  # text: an id
user_column = None  # column: name or position
data = "simulated"  # path: a file
other = None  # path: a second file
consumer = None  # id: whom to show
seed = 0  # of all draws
output_dir = None  # path: where tables go"""
WORK = """import pandas as pd
from lib import notebook, parallel, plots
from lib.errors import require_between

notebook.save_tables(output_dir, **{f"table{n}": pd.DataFrame({"n": [n]})})
require_between("n", n, 1, 9)
squares = parallel.map(lambda i: i * i, range(n), label="Squaring")"""
STUDY = new_notebook(
    metadata={"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
    cells=[
        new_markdown_cell("# Does it work?\n\nSee [the next](02_next.ipynb)."),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}),
        new_markdown_cell("## Method\n\nSquare them."),
        new_code_cell(WORK),
        new_code_cell("plots.figure('Squares')[0]", metadata={"tags": ["report-figure"]}),
        new_markdown_cell("## A lesson\n\nSimulated.", metadata={"tags": ["lesson"]}),
        new_code_cell("assert data == 'simulated'", metadata={"tags": ["lesson"]}),
        new_code_cell("print('On the other file')", metadata={"tags": ["about-other"]}),
        new_markdown_cell("## Findings"),
        new_code_cell(
            "notebook.findings(f'{who}: {sum(squares)}')", metadata={"tags": ["report-findings"]}
        ),
    ],
)


def parsed(**given):
    return assign(given, [read_parameters(STUDY)])[0]


def page(path):
    return BeautifulSoup(path.read_text(), "html.parser")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nbformat.write(STUDY, "01_study.ipynb")
    return "01_study.ipynb"


def test_values_take_their_parameters_type():
    assert parsed(
        n="1e3", share="1", fast="false", who="007", user_column="4", rates="[1e-3, 1]"
    ) == {
        "n": 1000,
        "share": 1.0,
        "fast": False,
        "who": "007",
        "user_column": 4,
        "rates": [0.001, 1.0],
    }
    assert parsed(names="ucb1, no", who="None") == {"names": ["ucb1", "no"], "who": None}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sede": "1"}, "Did you mean 'seed'"),
        ({"n": "2.5"}, "n must be a whole number"),
        ({"n": "None"}, "n must be a whole number"),
        ({"share": "nan"}, "share must be a number"),
        ({"rates": "[0.1, high]"}, "rates must be a number, not 'high'"),
        ({"fast": "maybe"}, "true or false"),
        ({"who": ["a"]}, "single value"),
        ({"seed": "-1"}, "seed must be between"),
    ],
)
def test_wrong_names_and_types_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        parsed(**given)


def test_a_report_leads_with_findings_and_a_failed_run_leaves_it_whole(study, tmp_path, capfd):
    (tmp_path / "p.yaml").write_text("who: <script>x</script>\nn: 2\ndata: /private/folder/log.csv")
    assert main(["run", study, "-f", "p.yaml", "-p", "n", "4", "--out", "out"]) == 0
    folder = tmp_path / "out" / "01_study"
    report = page(folder / "report.html")
    assert [h.text for h in report("h2")] == ["Findings", "Method", "This run"]
    assert report.li.text == "<script>x</script>: 14"
    assert report.img["alt"] == "Squares."
    assert not report(["script", "link"])
    assert all(code.find_parent("details") for code in report("pre"))
    assert "log.csv" in report.text and "private" not in report.text and "numpy" in report.text
    assert [link["href"] for link in report.select("#tables a")] == ["table4.csv"]
    assert "other file" not in report.text and "lesson" not in report.text
    cells = nbformat.read(folder / study, 4).cells
    assert next(cell.outputs for cell in cells if cell.source == WORK) == []

    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert set(before) == {"report.html", study, "table4.csv"}
    capfd.readouterr()
    assert main(["run", study, "-p", "n", "10", "--out", "out"]) == 1
    assert (
        capfd.readouterr().err == "choicelab: 01_study failed. n must be between 1 and 9, not 10.\n"
    )
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before
    assert [path.name for path in folder.parent.iterdir()] == ["01_study"]

    assert main(["publish", "out"]) == 2
    assert main(["publish", "out", "--data-set", "mine"]) == 0
    assert page(tmp_path / "reports" / "01_study-mine.html").find("a", href="02_next.html")
    index = page(tmp_path / "reports" / "index.html")
    assert "mine: <script>x</script>: 14" in index.text and not index.script

    assert main(["run", study, "--out", "out"]) == 0
    assert "A lesson" in page(folder / "report.html").text
    assert [table.name for table in folder.glob("*.csv")] == ["table3.csv"]


def test_a_run_records_no_folder_or_id(study, tmp_path):
    given = ["-p", "other", str(tmp_path / "b.csv"), "-p", "consumer", "ann@example.com"]
    assert main(["run", study, *given, "--out", str(tmp_path / "out")]) == 0
    assert main(["publish", "out", "--data-set", "mine", "--title", "Our shop"]) == 0
    assert "Our shop: None: 5" in page(tmp_path / "reports" / "index.html").text
    for file in ("out/01_study/report.html", f"out/01_study/{study}", "reports/01_study-mine.html"):
        text = (tmp_path / file).read_text()
        assert "On the other file" in text and "b.csv" in text
        assert tmp_path.name not in text and "ann@" not in text


def test_a_long_tmpdir_and_a_file_left_open_do_no_harm(study, tmp_path, monkeypatch):
    (deep := tmp_path / ("x" * 150)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    cells = [STUDY.cells[0], new_code_cell("file = open('kept.txt', 'w')\nfile.write('all')")]
    nbformat.write(new_notebook(metadata=STUDY.metadata, cells=cells), study)
    assert main(["run", study]) == 0
    assert (tmp_path / "kept.txt").read_text() == "all"


WAITING = """import os, pathlib, time
from lib import parallel

def wait(n):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(100)

pathlib.Path(f"{os.getpid()}.pid").touch()
parallel.map(wait, range(2), prefer="processes")"""


def soon(condition):
    return any(condition() or time.sleep(0.1) for _ in range(600))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind(stop, study, tmp_path):
    cells = [STUDY.cells[0], new_code_cell(WAITING)]
    nbformat.write(new_notebook(metadata=STUDY.metadata, cells=cells), study)
    command = [Path(sys.executable).with_name("choicelab"), "run", study, "--out", "out"]
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert soon(lambda: len(list(tmp_path.glob("*.pid"))) >= min(2, joblib.cpu_count()))
    run.send_signal(stop)
    message = run.communicate()[1].strip()
    assert message == ("" if stop == signal.SIGKILL else "choicelab: interrupted.")
    assert soon(lambda: not any(is_running(file.stem) for file in tmp_path.glob("*.pid")))
    assert not any((tmp_path / "out").iterdir())


def test_default_runs_never_share_a_folder(study, tmp_path):
    assert main(["run", study]) == main(["run", study]) == 0
    assert len(list(tmp_path.glob("reports/runs/*/01_study/report.html"))) == 2
    assert (tmp_path / "reports" / "runs" / ".gitignore").read_text() == "*\n"


def test_list_and_copy(study, tmp_path, capsys):
    assert main(["list", study]) == 0
    assert "share = 0.5" in capsys.readouterr().out
    assert main(["list", "07_consumer"]) == 2
    assert "Did you mean '07_consumer_rnn'" in capsys.readouterr().err
    assert main(["copy", "mine"]) == 0
    for copy in [*tmp_path.glob("mine/*.ipynb"), *tmp_path.glob("mine/docs/*.md")]:
        for target in re.findall(r"\]\(([\w./]+\.(?:md|ipynb))", copy.read_text()):
            assert (copy.parent / target).exists(), (copy, target)
    edited = tmp_path / "mine" / "07_consumer_rnn.ipynb"
    edited.write_text("my edits")
    assert main(["copy", "mine"]) == 2
    assert edited.read_text() == "my edits"
