import numpy as np
import pandas as pd
import pytest

from lib.errors import InputError
from lib.tables import Column, read_table

INSTANTS = pd.to_datetime(
    ["2019-10-01 00:00:00", "2019-10-13 15:04:05", "2019-12-02 09:30:00"], utc=True
)
SECONDS = [int(instant.timestamp()) for instant in INSTANTS]
ZONE = "America/New_York"


def read(cells, **options):
    frame = pd.DataFrame({"time": cells, "row": range(len(cells))})
    return list(
        read_table(frame, {"time": Column("time"), "row": Column("count")}, **options)["time"]
    )


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("per_second", [1, 1.0, 10**3, 10**6, 10**9])
def test_epoch_units_are_told_apart(per_second, as_text):
    cells = [second * per_second for second in SECONDS]
    assert read([str(c) for c in cells] if as_text else cells, timezone=ZONE) == list(INSTANTS)


def test_microseconds_are_exact():
    assert read(["1612051200657193"]) == [pd.Timestamp("2021-01-31 00:00:00.657193Z")]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%f",
        "%Y/%m/%d %H:%M:%S",
        "%Y.%m.%d %H:%M:%S",
        " %d/%m/%Y %H:%M:%S ",
        "%d.%m.%Y %H:%M:%S",
        "%d-%m-%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %H:%M:%S",
        "%d %b %Y %H:%M:%S",
        "%B %d, %Y, %I:%M:%S %p",
        "%Y%m%d%H%M%S",
        "%d%b%Y %H:%M:%S",
        "%d%b%Y:%H:%M:%S",
    ],
)
def test_a_time_without_an_offset_is_local(spelling):
    assert read(INSTANTS.tz_convert(ZONE).strftime(spelling), timezone=ZONE) == list(INSTANTS)


@pytest.mark.parametrize(
    "cells",
    [
        INSTANTS.strftime("%Y-%m-%dT%H:%M:%SZ"),
        INSTANTS.strftime("%Y-%m-%d %H:%M:%S UTC"),
        INSTANTS.strftime("%d/%m/%Y %H:%M:%S UTC"),
        INSTANTS.tz_convert("Asia/Tokyo").strftime("%a %b %d %Y %H:%M:%S GMT%z (Japan Time)"),
        INSTANTS.tz_convert("Europe/Berlin").strftime("%Y-%m-%d %H:%M:%S %z"),
        INSTANTS.tz_convert("Asia/Tokyo"),
        ["2019-10-01T05:30:00+05:30", "2019-10-13 08:04:05-0700", "2019-12-02T09:30Z"],
        ["2019-10-01 02:00:00 Europe/Berlin", "2019-10-13 11:04:05", str(SECONDS[2])],
    ],
)
def test_a_time_with_an_offset_is_that_instant(cells):
    found = read(cells, timezone=ZONE)
    assert found == list(INSTANTS)
    assert found[0].hour == 20


def test_spreadsheet_day_numbers_and_dates():
    assert read([43739.5]) == [pd.Timestamp("2019-10-01 12:00Z")]
    assert read(["2019-10-01"]) == read([20191001]) == [INSTANTS[0]]


def test_clock_changes_lose_no_row():
    found = read(["2019-03-10 02:30:00", "2019-11-03 01:30:00"], timezone=ZONE)
    assert found == list(pd.to_datetime(["2019-03-10 07:00Z", "2019-11-03 05:30Z"]))


@pytest.mark.parametrize(
    "cells", [["01/02/2024", "03/02/2024"], ["13/02/2024", "02/14/2024"], ["19-10-01", "19-10-25"]]
)
def test_dates_that_the_data_does_not_settle_ask_for_the_format(cells):
    with pytest.raises(InputError, match="time_format"):
        read(cells)


def test_a_given_format_settles_them():
    assert read(["1 Feb '24"], time_format="%d %b '%y") == [pd.Timestamp("2024-02-01", tz="UTC")]
    assert read(["01/02/2024"], time_format="%d/%m/%Y") == [pd.Timestamp("2024-02-01", tz="UTC")]


def test_an_odd_unreadable_time_is_blank_but_a_column_of_them_is_refused():
    assert read(["2019-10-01", "soon", None, "inf"]) == [INSTANTS[0], pd.NaT, pd.NaT, pd.NaT]
    with pytest.raises(InputError, match="'week 1' cannot be read as a time"):
        read(["week 1"] * 5)


def test_an_unknown_time_zone_gets_the_nearest():
    with pytest.raises(InputError, match="Europe/Berlin"):
        read(SECONDS, timezone="Europe/Berln")


def test_an_abbreviation_is_read_only_as_one_of_the_time_zones_own():
    cells = ["2019-10-01 01:00:00 BST", "2019-12-02 09:30:00 GMT"]
    assert read(cells, timezone="Europe/London") == [INSTANTS[0], INSTANTS[2]]
    with pytest.raises(InputError, match="BST is not a zone of UTC. Set timezone"):
        read(cells)


def test_placeholders_settle_nothing():
    assert read([20191001] * 3 + [0] * 3) == [INSTANTS[0]] * 3 + [pd.NaT] * 3
    assert read([201910010000]) == read([2019100100]) == [INSTANTS[0]]
    assert read(np.array(["9999-12-31T23:59:59"], "M8[s]"), timezone=ZONE) == [pd.NaT]
    with pytest.raises(InputError, match="day or the month"):
        read(["01/10/2024", "02/10/2024", "12/30/1899"])


@pytest.mark.parametrize(
    "cell",
    [
        "Sun, 13 Oct 2019 15:04:00 GMT",
        "October 13th, 2019 at 3:04pm",
        "Oct 13, 2019 3:04 p.m.",
        "13. Okt. 2019, 15:04 Uhr",
        "13 de outubro de 2019 15:04",
        "13 octobre 2019 à 15:04",
        "2019年10月13日 15:04",
    ],
)
def test_dates_in_words(cell):
    assert read([cell]) == [pd.Timestamp("2019-10-13 15:04Z")]


@pytest.mark.parametrize(
    "names", [("date", "time"), ("Order Date", "Order Time"), ("Datum", "Uhrzeit")]
)
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%Y%m%d", "%Y-%m-%d 00:00:00"])
def test_a_date_and_its_time_of_day_are_joined(names, spelling):
    parts = INSTANTS.strftime(spelling), INSTANTS.strftime("%H:%M:%S")
    frame = pd.DataFrame(dict(zip(names, parts, strict=True)))
    assert list(read_table(frame, {"at": Column("time", aliases=names[:1])})["at"]) == list(
        INSTANTS
    )


def test_numbered_days_are_days():
    found = read_table(pd.DataFrame({"day": [1, 40, 300]}), {"day": Column("time")})["day"]
    assert list(found.diff().dt.days[1:]) == [39, 260]
    assert np.diff(read([1, 3], time_format="hours")) == [pd.Timedelta(hours=2)]


@pytest.mark.parametrize(
    "cells", [["1.71234E+15", "1.71235E+15"], ["1,71E+09"], [1.71234e12, 1.71235e12, 1.71236e12]]
)
def test_times_that_a_spreadsheet_rounded_are_refused(cells):
    with pytest.raises(InputError, match="spreadsheet has lost digits"):
        read(cells)


def read_files(folder, *files):
    for number, cells in enumerate(files):
        pd.DataFrame({"time": cells, "n": 1}).to_csv(folder / f"{number:02}.csv", index=False)
    return list(read_table(folder / "*.csv", {"time": Column("time")})["time"].dt.strftime("%b %d"))


def test_each_file_has_its_own_order_of_day_and_month(tmp_path):
    found = read_files(tmp_path, ["01/03/2024", "25/03/2024"], ["03/02/2024", "03/26/2024"])
    assert found == ["Mar 01", "Mar 25", "Mar 02", "Mar 26"]


def test_daily_files_settle_the_order_together(tmp_path):
    days = pd.date_range("2024-02-27", "2024-03-14")
    found = read_files(tmp_path, *([day] for day in days.strftime("%d/%m/%Y")))
    assert found == list(days.strftime("%b %d"))


@pytest.mark.parametrize("other", [["03/01/2024", "03/02/2024", "03/03/2024"], ["03/01/2024"]])
def test_a_file_that_fits_the_others_order_badly_is_refused(tmp_path, other):
    with pytest.raises(InputError, match="day or the month"):
        read_files(tmp_path, ["01/03/2024", "25/03/2024"], other)
