"""Every report in a real browser: on a phone, a tablet and a desktop, and on A4."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import sync_playwright

from lib import notebook
from lib.reports.pages import report_page

REPORTS = sorted((Path(__file__).parents[2] / "reports").glob("*.html"))
A4_TEXT_WIDTH = 680  # pixels: 210 mm less the margins of style.css
VIEWS = [("screen", 320), ("screen", 390), ("screen", 700), ("screen", 1200)]
CUT_OFF = """() => {
    const edge = document.documentElement.clientWidth + 1;
    const cut = [...document.querySelectorAll("td, th, img, pre")]
        .filter(e => e.checkVisibility())
        .filter(e => e.getBoundingClientRect().right > edge || e.scrollWidth > e.clientWidth + 1);
    const page = document.documentElement.scrollWidth > edge ? ["the page"] : [];
    return [...cut.map(e => e.outerHTML.slice(0, 120)), ...page];
}"""


@pytest.fixture(scope="module")
def tab():
    chromium = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("needs chromium or google-chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()


def assert_nothing_is_cut_off(tab):
    for media, width in [*VIEWS, ("print", A4_TEXT_WIDTH)]:
        tab.emulate_media(media=media)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(CUT_OFF) == [], (media, width)
        assert tab.locator(".output td:visible").count() == tab.locator(".output td").count()


@pytest.mark.parametrize("report", REPORTS, ids=lambda path: path.stem)
def test_a_published_report_fits(tab, report):
    tab.goto(report.as_uri())
    assert_nothing_is_cut_off(tab)


def test_tables_of_any_width_fit(tab, tmp_path, monkeypatch):
    outputs = []
    monkeypatch.setattr(
        notebook, "display", lambda data, **_: outputs.append(new_output("display_data", data))
    )
    for n_columns in range(1, 16):
        numbers = {f"measure_{i}": [12_345.678] for i in range(n_columns)}
        for name in ("WWW MMM", "W" * 18, "https://example.com/" + "x" * 200, "购买" * 9):
            notebook.table(pd.DataFrame({"offer": [name], **numbers}))
    cells = [new_markdown_cell("# Wide"), new_code_cell("", outputs=outputs)]
    run = {"parameters": {}, "inputs": [], "tables": [], "versions": {}}
    page = tmp_path / "wide.html"
    page.write_text(report_page(new_notebook(cells=cells, metadata={"choicelab": run})), "utf-8")
    tab.goto(page.as_uri())
    assert_nothing_is_cut_off(tab)


def test_a_tap_enlarges_a_figure_on_a_phone(tab):
    tab.emulate_media(media="screen")
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(REPORTS[0].as_uri())
    figure = tab.locator("img").first
    assert figure.bounding_box()["width"] < 390
    figure.click()
    assert figure.bounding_box()["width"] > 700
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
