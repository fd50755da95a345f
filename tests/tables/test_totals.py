import numpy as np
import pandas as pd
import pytest

from lib.errors import InputError
from lib.tables import Column, describe_set_aside, read_table

OFFERS = {"ad": Column("id"), "shown": Column("count"), "clicks": Column("number")}
HEADER, ROWS = "state,ad,shown,clicks\n", "on,red,1000,30\non,blue,2000,40\n"


def read(tmp_path, text, columns=OFFERS):
    (tmp_path / "report.csv").write_text(text, encoding="utf-8")
    return read_table(tmp_path / "report.csv", columns)


@pytest.mark.parametrize("place", ["{total}{rows}", "{rows}{total}", "{total}{rows}\n{total}"])
@pytest.mark.parametrize(
    "total",
    [
        "on,Total,3000,70",
        "on,TOTAL:,3001,70",
        "on,Gesamt,3000,70",
        "on,合计,3000,70",
        "on,All ads,3000,70",
        ",,3000,70",
        ", --,3000,70",
        ",,3400,77,Grand total",
        "Total: Everything, --,3400,77",
        "Total - Web,,900,7",
        ",Total: Account,3400,77\n,Total: Search campaigns,900,7",
        ",Results from 2 ads,2900,70",
    ],
)
def test_a_total_goes_wherever_it_stands(tmp_path, place, total):
    text = place.format(total=total + "\n", rows=ROWS)
    found = read(tmp_path, HEADER + text)
    assert found.to_numpy().tolist() == [["red", 1000, 30], ["blue", 2000, 40]]
    assert "with totals" in describe_set_aside(found)


@pytest.mark.parametrize(
    "row",
    [
        "on,Total,3000,55",
        "on,Total,2000,40",
        "on,Total Care,9000,300",
        "on,Total Video,900,30",
        "on,Total: 20% off,1000,35",
        "on,All inclusive,5000,90",
        "on,green,3000,70",
        "Total War,green,500,9",
    ],
)
def test_an_offer_with_such_a_name_stays(tmp_path, row):
    shown, clicks = map(int, row.split(",")[2:])
    for total in ("", f",Total,{3000 + shown},{70 + clicks}\n"):
        found = read(tmp_path, f"{HEADER}{ROWS}{row}\n{total}")
        assert list(found["ad"]) == ["red", "blue", row.split(",")[1]]


def test_a_total_that_could_be_either_is_refused(tmp_path):
    with pytest.raises(InputError, match="row 3 is called 'Total'.*Delete it"):
        read(tmp_path, HEADER + ROWS + "on,Total,3400,77\n")


def test_an_unknown_word_for_total_is_found_by_arithmetic(tmp_path):
    assert len(read(tmp_path, HEADER + ROWS + "on,green,500,9\non,Samtals,3500,79\n")) == 3


@pytest.mark.parametrize("seed", range(12))
def test_subtotals_of_tests_and_days_go_in_any_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    keys = {
        "test": ["t1", "t2"],
        "day": ["2024-03-01", "2024-03-02", "2024-03-03"],
        "ad": list("ABC"),
    }
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    rows[["shown", "clicks"]] = rng.integers([500, 5], [900, 50], (len(rows), 2))
    label = ["Total", "", "Summe", "All"][seed % 4]
    sums = [
        rows.groupby(by)[["shown", "clicks"]].sum().reset_index().assign(ad=label)
        for by in (["test", "day"], ["test"])
    ]
    report = pd.concat([rows, *sums], ignore_index=True)
    if seed >= 4:
        report = report.sort_values(["test", "day"], kind="stable")[:: -1 if seed >= 8 else 1]
    columns = OFFERS | {"test": Column("id"), "day": Column("time")}
    found = read(tmp_path, report.to_csv(index=False), columns)
    assert sorted(found["shown"]) == sorted(rows["shown"])


def test_a_label_among_dates_that_are_not_read_marks_a_subtotal(tmp_path):
    text = "2024-03-01,red,10,1\n2024-03-02,red,20,2\nTotal,red,30,3\n2024-03-01,blue,5,1\n"
    assert list(read(tmp_path, HEADER + text + "Total,blue,5,1\n")["shown"]) == [10, 20, 5]


def test_a_table_of_people_loses_its_total_and_nobody_else(tmp_path):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"name": [f"p{i}" for i in range(200)], "age": rng.integers(20, 60, 200)})
    people["fuel"] = rng.choice(["Total", "Shell", "All", None], 200)
    people["bought"] = rng.integers(0, 2, 200)
    total = f"Total,{people['age'].mean()},,{people['bought'].sum()}\n"
    columns = {name: Column("auto") for name in ("age", "fuel", "bought")}
    assert list(read(tmp_path, people.to_csv(index=False) + total, columns)["age"]) == list(
        people["age"]
    )


def test_a_pivot_tables_headings_and_mean_go(tmp_path):
    fall = ",Fall,300,7\n,x,100,3\n,y,200,4\n,Grand Total,3300,77\n,Average,825,19.25\n"
    assert list(read(tmp_path, f"{HEADER},Spring,3000,70\n{ROWS}{fall}")["ad"]) == [
        "red",
        "blue",
        "x",
        "y",
    ]


def test_the_total_of_a_single_offer_goes(tmp_path):
    assert len(read(tmp_path, HEADER + "on,red,1000,30\non,Total,1000,30\n")) == 1


def test_no_visitor_is_taken_for_a_total(tmp_path):
    rng = np.random.default_rng(0)
    visitors = pd.DataFrame({"city": rng.integers(0, 400, 1000).astype(str)})
    visitors["ad"] = rng.choice(["All inclusive", "Total", "red", ""], 1000, p=[0.2, 0.2, 0.5, 0.1])
    visitors["clicks"] = 10 * rng.integers(0, 4, 1000)
    found = read(
        tmp_path, visitors.to_csv(index=False), {key: OFFERS[key] for key in ("ad", "clicks")}
    )
    assert len(found) == len(visitors)


@pytest.mark.parametrize("n_rows", [90, 3000])
@pytest.mark.parametrize("kinds", [("label", "auto"), ("id", "number")])
@pytest.mark.parametrize("name", ["group", "plan"])
def test_people_with_blanks_and_such_levels_stay(name, kinds, n_rows):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"group": ["contact", "holdout", ""] * (n_rows // 3)})
    people["plan"] = rng.choice(["All access", "basic", "Total"], n_rows)
    people["spend"], people["visits"] = 10 * rng.integers(0, 4, n_rows), rng.integers(0, 5, n_rows)
    columns = {name: Column(kinds[0]), "spend": Column(kinds[1]), "visits": Column(kinds[1])}
    assert len(read_table(people, columns)) == n_rows
