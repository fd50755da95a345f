import numpy as np
import pandas as pd
import pytest

from lib import bandits
from lib.errors import InputError

RED_AND_BLUE = {"red": (1000, 30), "blue": (2000, 40)}


@pytest.fixture
def write(tmp_path):
    def write(text, name="results.csv"):
        (tmp_path / name).write_text(text.replace(" | ", "\n") + "\n")
        return tmp_path / name

    return write


def totals(source, **columns):
    offers = bandits.read_offers(source, **columns)
    return {row.offer: (row.impressions, row.clicks) for row in offers.itertuples()}


def running(days):
    return days.assign(**days.groupby(["test", "offer"])[["impressions", "clicks"]].cumsum())


@pytest.mark.parametrize(
    "text",
    [
        'Q3 |  | Variant; Impressions ;CLICKS | red;"1,000";30 | blue;40;4 | blue;1960;36',
        "ad_id,impr.,clicks | Total,3000,70 | red,1000,30 | blue,2000,40",
        "ad,views,clicks | red,1,2 | red,999,28 | red,, | blue,2000,40",
        "Anzeige;Impressionen;Klicks | red;1000;30 | blue;2000;40",
        "variation,users,conversions | red,1000,30 | blue,2000,40",
        "Variation,Unique Conversions,Conversions,Visitors | red,30,35,1000 | blue,40,44,2000",
        'Variation Name,Unique Conversions/Visitors | red,"30 / 1,000" | blue,"40 / 2,000"',
        "Title,Subject,Total Recipients,Successful Deliveries,Unique Clicks,Total Clicks"
        " | red,Hi,1010,1000,30,50 | blue,Ho,2020,2000,40,70",
        "Campaign Name,Variant Name,Recipients,Unique Clicks | X,red,1000,30 | X,blue,2000,40",
        "Campaign name,Ad name,Reach,Impressions,Clicks (all),Link clicks,Reporting starts"
        " | X,red,900,1000,50,30,2031-05-01 | Y,blue,1500,2000,90,40,2031-05-01",
        "Campaign,# of Impressions,# of Website Clicks | red,1000,30 | blue,2000,40",
        "date,offer,sends,clicks | 2031-05-01,red,1000,30 | 2031-05-03,blue,2000,40",
    ],
)
def test_exports_read_like_a_clean_table(write, text):
    offers = bandits.read_offers(write(text))
    clean = {"offer": ["red", "blue"], "impressions": [1000, 2000], "clicks": [30, 40]}
    assert offers.equals(pd.DataFrame(clean))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("offer,impressions,clicks | a,10,3 | b,10,11", r"'b' has more clicks \(11\) than"),
        ("offer,impressions,clicks | a,10,3", "number of offers"),
        ("offer,impressions,clicks | a,0,0 | b,0,0", "impressions"),
        ("offer,impressions,clicks | a,10,-1 | b,10,1", "below 0 in data row 1"),
        ("offer,impressions,clicks | a,10,1 | ,10,1 | b,9,2", "row 2 has no offer"),
        ("offer,visitors,conversion | a,900,3.0% | b,900,3.6%", "holds rates"),
        ("ad,impr.,results,result type | a,900,5,Leads | b,900,50,Clicks", "different things"),
        ("offer,clicks | a,30 | b,40", "impressions_column"),
        ("offer,visitors,revenue | a,30,5 | b,40,9", "clicks_column"),
        ("colour,visitors,clicks | a,30,5 | b,40,9", "offer_column"),
        ("offer,visitors,purchases,signups | a,30,5,6 | b,40,9,7", "'purchases' or by 'signups'"),
        ("metric,variation,users,conversions | x,a,30,5 | y,a,30,6 | x,b,40,9", "different things"),
        (
            "offer,visitors,orders,revenue | a,30,5,50 | b,40,9,",
            "row 2 has conversions, but no revenue",
        ),
        ("day,offer,users,clicks | 1,a,9,1 | 1,b,9,1 | 2,a,19,3 | 2,b,20,2", "running_totals"),
    ],
)
def test_unclear_tables_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        bandits.read_offers(write(text))


def test_too_many_offers_are_refused():
    table = pd.DataFrame({"offer": range(2001), "impressions": 9, "clicks": 1})
    with pytest.raises(InputError, match="2,000"):
        bandits.read_offers(table)


def test_the_outcome_must_be_chosen_and_revenue_goes_with_conversions(write):
    path = write("Ad,Clicks,Impr.,Conversions,Conv. value | a,120,4000,9,900 | b,160,4000,4.5,450")
    with pytest.raises(InputError, match="'Clicks' or by 'Conversions'"):
        bandits.read_offers(path)
    by_clicks, by_sales = (bandits.read_offers(path, clicks=c) for c in ("clicks", "conversions"))
    assert list(by_clicks["clicks"]) == [120, 160] and "revenue" not in by_clicks
    assert list(by_sales["clicks"]) == [9, 4.5] and list(by_sales["revenue"]) == [900, 450]
    assert "revenue" not in bandits.read_offers(path, clicks="conversions", revenue=False)


@pytest.mark.parametrize(("name", "cells"), [("Revenue per Visitor", (2, 3)), ("AOV", (40, 30))])
def test_average_revenue_is_multiplied_out(write, name, cells):
    path = write(f"offer,visitors,orders,{name} | a,100,5,{cells[0]} | b,100,10,{cells[1]}")
    assert list(bandits.read_offers(path)["revenue"]) == [200, 300]


@pytest.mark.parametrize("column", ["experiment", "Campaign"])
def test_tests_stay_apart(write, column):
    path = write(
        f"{column},variant,visitors,conversions | x,old,2000,800 | x,new,2000,840"
        " | y,old,10000,200 | y,new,30000,690"
    )
    plan = bandits.tomorrow(bandits.read_offers(path))
    assert list(plan["offer"][plan["p_best"] > 0.5]) == ["new", "new"]
    assert plan.groupby("test")["propensity"].sum().tolist() == pytest.approx([1, 1])
    assert totals(path, test=False) == {"old": (12_000, 1000), "new": (32_000, 1530)}
    with pytest.raises(InputError, match="2 tests"):
        bandits.world_of(bandits.read_offers(path))


def test_visitors_count_once_on_their_first_day(write):
    results = bandits.read_results(
        write(
            "user id,timestamp,test group,converted,revenue | 1,2031-05-01 09:00,b,False,"
            " | 2,2031-05-01 11:30,a,True,30 | 3,2031-05-02 08:00,a,False,0"
            " | 1,2031-05-02 10:00,b,True,20 | 1,2031-05-02 12:00,b,True,5"
        )
    )
    assert results.drop(columns="test").to_numpy().tolist() == [
        [1, "a", 1, 1, 30, 900],
        [2, "a", 1, 0, 0, 0],
        [1, "b", 1, 1, 25, 625],
    ]


def test_visitors_need_no_id_and_revenue_needs_no_conversions(write):
    assert totals(write("group,converted | b,yes | a,no | b,no")) == {"a": (1, 0), "b": (2, 1)}
    path = write("USER_ID,VARIANT_NAME,REVENUE | 1,a,0 | 2,b,4.5 | 3,a,0")
    assert totals(path) == {"a": (2, 0), "b": (1, 1)}


def test_spellings_are_one_offer_unless_they_ran_side_by_side(write):
    days = "day,ad,views,clicks | 1,red,600,20 | 1,blue,1900,39 | 2,RED,400,10 | 2,blue,100,1"
    assert totals(write(days)) == RED_AND_BLUE
    assert totals(write("group,converted | b,1 | a,0 | B,0 | a,0")) == {"a": (2, 0), "b": (2, 1)}
    assert list(totals(write("headline,views,clicks | Sale,90,1 | SALE,90,5"))) == ["Sale", "SALE"]


def test_a_column_named_as_the_offer_is_not_the_test_too(write):
    path = write("experiment,yes | control,0 | exposed,1 | control,1")
    assert totals(path, offer="experiment", clicks="yes") == {"control": (2, 1), "exposed": (1, 1)}


@pytest.mark.parametrize("written", [None, "%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y", "%Y%m%d"])
@pytest.mark.parametrize("step", [1, -1])
def test_running_totals_give_the_days_back(written, step):
    days = bandits.simulate_results([0.03, 0.04], n_days=12)
    table = running(days)
    if written:
        table["day"] = (
            pd.Timestamp("2031-04-30") + pd.to_timedelta(table["day"], "D")
        ).dt.strftime(written)
    results = bandits.read_results(table[::step]).sort_values(["day", "offer"])
    assert results.to_numpy().tolist() == days.to_numpy().tolist()


def test_a_corrected_running_total_keeps_its_last_figure():
    table = running(bandits.simulate_results([0.03, 0.04], n_days=20))
    table.loc[20, "impressions"] += 2500
    results = bandits.read_results(table)
    assert (results["impressions"] >= 0).all()
    assert results["impressions"].sum() == table["impressions"][-2:].sum()


def test_growing_daily_traffic_is_not_taken_for_running_totals():
    days = bandits.simulate_results([0.3, 0.3], n_days=14, visitors=9000 * 1.2 ** np.arange(14))
    with pytest.raises(InputError, match="running_totals"):
        bandits.read_results(days)
    assert bandits.read_results(days, running_totals=False)["clicks"].equals(days["clicks"])


@pytest.mark.parametrize("seed", range(10))
def test_a_rollout_in_equal_steps_is_not_taken_for_running_totals(seed):
    rollout = 10_000 * np.arange(1, 15)
    days = bandits.simulate_results([0.1, 0.104], n_days=14, visitors=rollout, seed=seed)
    with pytest.raises(InputError, match="running_totals"):
        bandits.read_results(days)
    assert bandits.read_results(running(days))["clicks"].equals(days["clicks"])


def test_files_without_dates_are_days(write, tmp_path):
    write("offer,users,clicks | a,9000,900 | b,1000,120 | Total,10000,1020", "day1.csv")
    write("offer,users,clicks | a,1000,10 | b,9000,108 | Total,10000,118", "day2.csv")
    lifts = bandits.lifts(bandits.read_results(tmp_path / "day*.csv"))
    assert lifts["lift"][1] == pytest.approx(0.2)


def test_overlapping_exports_count_each_day_once(write, tmp_path):
    write("day,ad,views,clicks | 1,red,600,20 | 1,blue,900,9 | 2,red,90,1 | 2,blue,99,2", "1.csv")
    write(
        "day,ad,views,clicks | 2,red,300,6 | 2,blue,800,20 | 3,red,100,4 | 3,blue,300,11", "2.csv"
    )
    assert totals(tmp_path / "*.csv") == RED_AND_BLUE


def test_files_of_separate_audiences_add_up(write, tmp_path):
    write("day,ad,views,clicks | 1,red,600,20 | 1,blue,900,9 | 2,red,90,1", "desk.csv")
    write(
        "day,ad,views,clicks | 1,red,300,6 | 1,blue,800,20 | 3,red,10,3 | 3,blue,300,11",
        "phone.csv",
    )
    assert totals(tmp_path / "*.csv") == RED_AND_BLUE


def test_the_report_says_which_columns_were_taken(write):
    results = bandits.read_results(write("Ad,Campaign,Users,Orders | a,X,30,5 | b,Y,40,9"))
    assert results.attrs["columns"] == {"offer": "Ad", "impressions": "Users", "clicks": "Orders"}


BY_DEVICE = pd.DataFrame(
    {
        "Device": ["phone", "phone", "desktop", "desktop"],
        "ad": ["A", "B", "A", "B"],
        "users": [20_000, 180_000, 180_000, 20_000],
        "orders": [200, 2160, 9000, 1200],
    }
)


@pytest.mark.parametrize("form", ["totals", "days", "running totals", "blank", "visitors"])
def test_offers_with_other_audiences_are_compared_within_them(form):
    """B is 20% better on each device, and far behind in total."""
    table, options = BY_DEVICE, {}
    if form == "blank":
        table = table.replace({"Device": {"phone": None}})
    elif form == "visitors":
        table = table.loc[table.index.repeat(table["users"])]
        table = table.assign(orders=table.groupby(level=0).cumcount() < table["orders"])
        table = table.drop(columns="users").reset_index(drop=True)
    elif form != "totals":
        table = pd.concat([table.assign(day=day) for day in (1, 2, 3)], ignore_index=True)
    if form == "running totals":
        table[["users", "orders"]] = table[["users", "orders"]].mul(table["day"], axis=0)
        options = {"running_totals": True}
    results = bandits.read_results(table, **options)
    [verdict] = bandits.decide(results).itertuples()
    assert (verdict.decision, verdict.offer, verdict.lift) == ("winner", "B", pytest.approx(0.2))
    for offers in (results, bandits.read_offers(table, **options)):
        plan = bandits.tomorrow(offers).set_index("offer")
        assert len(plan) == 2
        assert plan.loc["B", ["p_best", "propensity"]].min() > 0.95


@pytest.mark.parametrize(
    "text",
    [
        "device,ad,views,clicks | x,red,400,9 | x,blue,800,30 | y,red,600,21 | y,blue,1200,10",
        "platform,ad,views,clicks | x,red,1000,30 | y,blue,2000,40",
        "device,ad,views,clicks | x,red,400,9 | y,red,600,21 | Total,red,1000,30"
        " | x,blue,800,30 | y,blue,1200,10 | Total,blue,2000,40",
    ],
)
def test_audiences_that_tell_nothing_are_added_up(write, text):
    assert "segment" not in bandits.read_results(write(text))
    assert totals(write(text)) == RED_AND_BLUE


def test_files_of_equally_large_segments_add_up(write, tmp_path):
    write("day,device,ad,views,clicks | 1,x,red,500,15 | 1,x,blue,1000,10", "x.csv")
    write("day,device,ad,views,clicks | 1,y,red,500,15 | 1,y,blue,1000,30", "y.csv")
    assert totals(tmp_path / "*.csv") == RED_AND_BLUE


def test_a_segment_that_only_some_files_have_loses_no_row(write, tmp_path):
    write("day,device,ad,views,clicks | 1,x,red,600,15 | 1,x,blue,1100,10", "1.csv")
    write("day,ad,views,clicks | 2,red,400,15 | 2,blue,900,30", "2.csv")
    assert totals(tmp_path / "*.csv") == RED_AND_BLUE


@pytest.mark.parametrize(
    "rows",
    [
        'red,,1000,30 | blue,,2000,40 | Total,,3000,70 | ,,, | "Applied filters:\nnone",,,',
        "red,,1000,30 | blue,,2000,40 |  | (2 rows affected)",
        "red,,1000,30 | blue,,2000,40 | Prepared by the web team",
        "red,,1000,30 | blue,,2000,40 | All,,2990,70",
        "red,,1000,30 | blue,,2000,40 | Average,,1500,35",
        "red,,1000,30 | blue,,2000,40 | NULL,,3000,70",
        "red,pc,400,10 | ,phone,600,20 | blue,pc,800,15 | ,phone,1200,25",
        "red,pc,400,10 | ,phone,600,20 | red Total,,1000,30 | blue,pc,800,15 | ,phone,1200,25",
    ],
)
def test_footers_and_pivot_tables_add_no_offer_and_lose_none(write, rows):
    assert totals(write(f"variant,device,Sum of users,conversions | {rows}")) == RED_AND_BLUE


@pytest.mark.parametrize(
    "text, cause",
    [
        (
            "test,ad,users,clicks | t1,,30,3 | ,A,10,1 | ,B,20,2 | t2,,70,9 | ,A,30,4 | ,B,40,5",
            "pivot table",
        ),
        (
            "Row Labels,users,clicks | t1,30,3 | A,10,1 | B,20,2 | t2,70,9 | A,30,4 | B,40,5"
            " | Grand Total,100,12",
            "pivot table",
        ),
        (
            "ad,device,users,clicks | A,All,100,9 | A,pc,45,4 | A,phone,61,5 | B,All,200,8"
            " | B,pc,90,3 | B,phone,122,5",
            "is not their sum",
        ),
        (
            "Reporting starts,Reporting ends,ad,impressions,clicks | 2031-01-01,2031-01-07,A,40,1"
            " | 2031-01-01,2031-01-14,A,90,3 | 2031-01-01,2031-01-14,B,80,2",
            "periods overlap",
        ),
        ("user_id,ad,converted | 1.7E+15,A,0 | 1.7E+15,B,1 | 1.8E+15,B,0", "lost digits"),
        ("ad id,users,clicks | 120208123456789000,9,1 | 120208123456795000,9,2", "lost digits"),
    ],
)
def test_rows_that_would_merge_or_count_twice_are_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        bandits.read_results(write(text))


def test_a_day_counts_once_however_two_exports_spell_it(write):
    header = "date,ad,users,clicks | "
    write(
        header + "2031-03-13,red,600,20 | 2031-03-13,blue,1100,25 | 2031-03-14,red,400,10", "a.csv"
    )
    last = write(header + "3/14/2031,red,400,10 | 3/14/2031,blue,900,15", "b.csv")
    assert totals(last.with_name("*.csv"), running_totals=False) == RED_AND_BLUE


def test_a_file_downloaded_twice_counts_once(write):
    for name in ("ads.csv", "ads (1).csv", "ads - Copy.csv"):
        last = write("ad,users,clicks | red,1000,30 | blue,2000,40", name)
    assert totals(last.with_name("*.csv")) == RED_AND_BLUE


def test_a_log_loses_its_total_and_has_one_spelling_of_each_offer(write):
    log = bandits.read_log(write("offer,reward,propensity | B,1,.5 | b,1,.5 | C,0,.5 | Total,2,"))
    assert log["offer"].tolist() == ["B", "B", "C"] and log["reward"].sum() == 2
