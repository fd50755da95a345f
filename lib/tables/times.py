"""Turn cells into times, however the export spelt them."""

import re
import zoneinfo
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError, suggest
from lib.tables.columns import plain
from lib.tables.sheet import SAMPLE_ROWS, Sheet
from lib.tables.sql import literal, query
from lib.tables.values import LOST_DIGITS, as_text, is_numeric, matches

NO_TIME = np.iinfo(np.int64).min
# Times are whole microseconds since 1970, so that no rounding can reorder them.
SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
YEAR_1000, SPREADSHEET_ZERO, YEAR_2000, YEAR_2200, YEAR_9000 = np.array(
    ["1000", "1899-12-30", "2000", "2200", "9000"], "M8[us]"
).view(np.int64)
UNITS = {"seconds": SECOND, "minutes": MINUTE, "hours": HOUR, "days": DAY, "weeks": 7 * DAY}

# Named zones are cast apart from the rest, as DuckDB carries one over to the rows after it.
_ISO = r"""make_timestamp(CASE
    WHEN regexp_matches(cell, '[ T]\d\d:\d\d:[\d.]+( UTC|Z)?$')
        THEN epoch_us(TRY_CAST(cell AS TIMESTAMP))
    WHEN regexp_matches(cell, '^\d{4}.*\d$')
        THEN epoch_us(TRY_CAST(regexp_replace(cell, ' ([+-])', '\1') AS TIMESTAMPTZ))
    WHEN regexp_matches(cell, '[a-z]/[A-Z]') THEN epoch_us(TRY_CAST(cell AS TIMESTAMPTZ)) END)"""
_CLOCKS = [" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p"]
_ZONE = r"(?i):\d\d(\.\d+)?\s*([ap]m)?\s*(z|[a-z/_]{3,}|(utc|gmt)?\s*[+-]\d[\d:]*( \(.*\))?)\s*$"
_MONTHS = {
    "Jan": "jan|jän|ene|gen",
    "Feb": "feb|f[eé]v",
    "Mar": "m[aä]r|mrz|mrt|maa",
    "Apr": "apr|a[vb]r",
    "May": "ma[yigj]|mei",
    "Jun": "jun|juin|giu",
    "Jul": "jul|juil|lug",
    "Aug": "aug|ao[uû]|ago",
    "Sep": "se[pt]",
    "Oct": "o[cktu]t",
    "Nov": "nov",
    "Dec": "d[eéi]c|dez",
}
_DATE_AND_CLOCK = [
    *(("date", clock) for clock in ("time", "timeofday", "heure", "hour")),
    *(("datum", clock) for clock in ("uhrzeit", "zeit", "tijd", "tid")),
    *(("data", clock) for clock in ("ora", "hora")),
    ("day", "time"),
    ("fecha", "hora"),
]
_ADVICE = "Set time_format to its spelling, such as '%d/%m/%Y %H:%M'."


def require_timezone(timezone: str) -> None:
    """Refuse a `timezone` that does not exist."""
    try:
        zoneinfo.ZoneInfo(timezone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        nearest = suggest(timezone, sorted(zoneinfo.available_timezones()), most=3)
        raise InputError(f"There is no time zone {timezone!r}. {nearest}") from None


def find_clock(sheet: Sheet, candidates: Sequence[int]) -> list[int]:
    """The positions of a date and its time of day, if one of the `candidates` is half of that."""
    names = [plain(name) for name in sheet.header]
    for date, name in enumerate(names):
        twins = [name.replace(day, clock) for day, clock in _DATE_AND_CLOCK if day in name]
        twins += ["time", "uhrzeit"] if twins else []
        for clock in (names.index(twin) for twin in twins if twin in names):
            if date in candidates or clock in candidates:
                cells = as_text(sheet.fetch([clock], SAMPLE_ROWS)[0]).drop_null()
                if 2 * matches(cells, r"^\s*\d\d?:\d\d").sum() > len(cells):
                    return [date, clock]
    return []


def join_clock(date: pa.ChunkedArray, clock: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each `date` and its time of day, the `clock`, as one text."""
    date, clock = as_text(date).cast(pa.string()), as_text(clock).cast(pa.string())
    date = pc.replace_substring_regex(date, r"[ T]00:00:00(\.0+)?Z?$|\s+$", "")
    date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    return pc.binary_join_element_wise(date, clock.fill_null(""), " ")


def times(
    cells: pa.ChunkedArray, timezone: str, time_format: str | None, file: np.ndarray, name: str
) -> pd.DatetimeIndex:
    """Read a column of times. Those that cannot be read are NaT, as long as they are few.

    Args:
        cells: Text, numbers or stored times.
        timezone: The zone of the result, and of times without an offset.
        time_format: How they are written, or the unit that they count, if the user said so.
        file: The number of each row's file.
        name: The column's name, which may say that it counts days.
    """
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        micros = _or_no_time(cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()))
        return _in_zone(micros, zone is not None, timezone)
    has_zone: bool | np.ndarray
    if time_format and time_format not in UNITS:
        cells = pc.utf8_trim_whitespace(as_text(cells))
        micros = _by_sql(cells, f"try_strptime(cell, {literal(time_format)})::TIMESTAMPTZ")
        has_zone = "%z" in time_format.lower() or time_format.endswith(("Z", "UTC"))
    elif is_numeric(cells):
        micros, has_zone = _from_numbers(cells, time_format, name)
    else:
        cells = pc.utf8_trim_whitespace(as_text(cells))
        micros, has_zone = _from_text(cells, timezone, time_format, file, name)
    unread = as_text(cells.filter(micros == NO_TIME))
    unread = unread.filter(matches(unread, "[1-9]"))
    if 10 * len(unread) > max(len(cells), 20):
        raise InputError(f"{unread[0].as_py()!r} cannot be read as a time. {_ADVICE}")
    return _in_zone(micros, has_zone, timezone)


def _in_zone(micros: np.ndarray, has_zone: bool | np.ndarray, timezone: str) -> pd.DatetimeIndex:
    """The times in `timezone`. Those without a zone of their own are what its clocks showed."""
    if timezone != "UTC" and not np.all(has_zone):
        is_local = ~np.broadcast_to(has_zone, len(micros))
        local = pd.DatetimeIndex(micros[is_local].view("M8[us]"))
        summer = np.ones(len(local), bool)
        micros[is_local] = local.tz_localize(timezone, summer, "shift_forward").asi8
    return pd.DatetimeIndex(micros, dtype=pd.DatetimeTZDtype("us", timezone), copy=False)


def _from_text(
    cells: pa.ChunkedArray, timezone: str, unit: str | None, file: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers, then ISO, then written dates: microseconds, and which have a zone of their own."""
    micros, has_zone = np.full(len(cells), NO_TIME), np.zeros(len(cells), bool)
    is_number = matches(cells, r"^-?\d+([.,]\d+)?([eE]\+?\d\d?)?$")
    if is_number.any():
        micros[is_number], has_zone[is_number] = _from_numbers(cells.filter(is_number), unit, name)
    if not is_number.all():
        micros[~is_number] = _by_sql(cells.filter(~is_number), _ISO)
    left = (micros == NO_TIME) & ~is_number & matches(cells, r"\d")
    if left.any():
        micros[left] = _from_written_dates(cells.filter(left), timezone, file[left])
    if timezone != "UTC":  # there it makes no difference, and the search is slow
        has_zone |= matches(cells, _ZONE)
    return micros, has_zone


def _from_numbers(cells: pa.ChunkedArray, unit: str | None, name: str) -> tuple[np.ndarray, bool]:
    """Times written as numbers, and whether they count from the epoch, which is in UTC."""
    if is_numeric(cells):
        number, rounded = cells.to_numpy(), np.zeros(len(cells), bool)
    else:
        kind = pa.int64() if matches(cells, r"^\d{1,18}$|^1\d{18}$").all() else pa.float64()
        number = pc.replace_substring(cells, ",", ".").cast(kind).to_numpy()
        rounded = matches(cells, "[eE]")
    sample = number[:: len(number) // 200 + 1]
    dated = sample[sample > 0]  # 0 stands for "no date" in many exports
    low, high = np.quantile(dated, [0.1, 0.9], method="nearest") if len(dated) else (0, 0)
    if not unit and high < 20_000 and (counted := re.search("day|week", plain(name))):
        unit = counted[0] + "s"
    if unit:
        return _scaled(number, UNITS[unit], YEAR_2000), False
    if low > 20_000 and high < 60_000:  # a spreadsheet's days, from 1954 to 2064
        return _scaled(np.round(number * 86_400.0), SECOND, SPREADSHEET_ZERO), False
    # Digits that start with a year, such as 20240301 or 202403011230.
    if any(low > 1970 * scale and high < 2100 * scale for scale in (1e4, 1e6, 1e8, 1e10)):
        digits = "rpad(TRY_CAST(cell AS BIGINT)::VARCHAR, 14, '0')"
        micros = _by_sql(pa.chunked_array([number]), f"try_strptime({digits}, '%Y%m%d%H%M%S')")
        if 2 * np.count_nonzero(micros != NO_TIME) >= np.count_nonzero(number > 0):
            return micros, False
    micros = _from_epoch(number)
    # Six digits leave steps of 10,000 seconds, which no clock has.
    if rounded.any() and (
        _in_steps_of(micros[rounded], 100) or not (micros[rounded] % 10**12).any()
    ):
        raise InputError(LOST_DIGITS.format(cells[int(rounded.argmax())].as_py()))
    if high > 1e11 and low != high and _in_steps_of(micros[:10_000], 10_000):
        raise InputError(LOST_DIGITS.format(f"{high:.0f}"))
    return micros, True


def _from_epoch(number: np.ndarray) -> np.ndarray:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    micros = _scaled(number, 1)
    for least, most, step in ((-1e11, 1e11, SECOND), (1e11, 1e14, 1000)):
        rows = (least <= number) & (number < most)
        micros[rows] = _scaled(number[rows], step)
    micros[number >= 1e17] = _scaled(number[number >= 1e17] // 1000, 1)
    return micros


def _in_steps_of(micros: np.ndarray, seconds: int) -> bool:
    """Whether all are multiples of these `seconds`, and not merely whole quarters of an hour."""
    known = micros[micros != NO_TIME]
    return not (known % (seconds * SECOND)).any() and bool((known % (900 * SECOND)).any())


def _scaled(number: np.ndarray, step: int, zero: int = 0) -> np.ndarray:
    """The time that is `number` steps after `zero`, in whole numbers if it can be."""
    most = (YEAR_9000 - YEAR_2000) // step
    impossible = ~((number > -most // 10) & (number < most))
    with np.errstate(invalid="ignore", over="ignore"):
        if number.dtype.kind == "f":
            micros = np.round(number.astype(float) * step).astype(np.int64)
        else:
            micros = number.astype(np.int64)
            micros *= step
    micros += zero
    micros[impossible] = NO_TIME
    return micros


def _tidy(cells: pa.ChunkedArray, timezone: str) -> pa.ChunkedArray:
    """Written dates in one shape: three parts between slashes, then the clock and the offset."""
    # Abbreviations such as BST mean different zones, so only those of `timezone` are read.
    seasons = [pd.Timestamp(2024, month, 15, tz=timezone) for month in (1, 7)]
    offsets = {"UTC": "+00", "GMT": "+00"} | {f"{day:%Z}": f"{day:%z}" for day in seasons}
    found = pc.extract_regex(cells, r":\d\d(?:\.\d+)?(?: ?[APap][Mm])? (?P<zone>[A-Z]{3,5})$")
    steps = []
    for zone in pc.struct_field(found, "zone").drop_null().unique().to_pylist():
        if zone not in offsets:
            raise InputError(f"{zone} is not a zone of {timezone}. Set timezone to where it is.")
        steps.append((f" {zone}$", offsets[zone]))
    if matches(cells, r"\pL{3}|[^\x00-\x7f]|[ap]\.m").any():
        steps += [
            (r"[\x{a0}\x{202f}]", " "),
            (r"(GMT[+-]\d{4}) \(.*\)$", r"\1"),  # JavaScript
            (r"^(\d\d?)(\pL{3})(\d{4}):?", r"\1/\2/\3 "),  # Stata and SAS
            (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | (de|at|um|à)( )| Uhr$", r"\3"),
            (r"(\d)(st|nd|rd|th|er)\b|(\d)[日일]", r"\1\3"),
            ("[年月년월]", "/"),
            (r"(?i)([ap])\.? ?m\.$", r"\1m"),
            *(
                (rf"(?i)(^|[ ./-])({names})\pL*\.?", rf"\1{month}")
                for month, names in _MONTHS.items()
            ),
        ]
    steps += [
        (r"^(\w+)[ ./-]+(\w+),?[ ./-]+(\d+)[.,T ]*", r"\1/\2/\3 "),
        (r"(?i)(\d)([ap]m)", r"\1 \2"),
        (r"\s*(UTC|GMT)?([+-]\d[\d:]*)$", r"\2"),
        (r"\s*(UTC|GMT|Z)$", "+00"),
    ]
    for pattern, replacement in steps:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return pc.utf8_trim_whitespace(cells)


def _from_written_dates(cells: pa.ChunkedArray, timezone: str, file: np.ndarray) -> np.ndarray:
    """Dates as people write them. The data must settle day against month."""
    encoded = cells.dictionary_encode().combine_chunks()
    tidy = _tidy(pa.chunked_array([encoded.dictionary]), timezone)
    zone = ["", "%z"] if matches(tidy, _ZONE).any() else [""]

    def read(*dates: str) -> np.ndarray:
        formats = [date + clock + end for clock in _CLOCKS for date in dates for end in zone]
        micros = _by_sql(tidy, f"try_strptime(cell, {formats})::TIMESTAMPTZ")
        return micros[encoded.indices.to_numpy()]

    micros = _settle(cells, read("%d/%m/%y", "%d/%m/%Y"), read("%m/%d/%y", "%m/%d/%Y"), file)
    known = micros != NO_TIME
    if known.any() and not matches(tidy, r"^\d+/\d+/\d{4}").any():
        year_first = read("%y/%m/%d")[known]
        if (year_first != NO_TIME).all() and np.ptp(year_first) < np.ptp(micros[known]):
            example = cells[int(known.argmax())].as_py()
            raise InputError(f"dates like {example!r} could start with the year. {_ADVICE}")
    if known.all():
        return micros
    return np.where(known, micros, read("%Y/%m/%d", "%d/%b/%y", "%d/%b/%Y", "%b/%d/%y", "%b/%d/%Y"))


def _settle(
    cells: pa.ChunkedArray, day_first: np.ndarray, month_first: np.ndarray, file: np.ndarray
) -> np.ndarray:
    """Each file's dates in its own order of day and month.

    A file that does not show its order follows the others, unless its dates then fit worse.
    """

    def refuse_any(unclear: np.ndarray) -> None:
        if unclear.any():
            date = cells[int(unclear.argmax())].as_py()
            raise InputError(
                f"dates like {date!r} could have the day or the month first. {_ADVICE}"
            )

    # A placeholder such as 12/30/1899 or 12/31/2999 is no evidence.
    day_only = (month_first == NO_TIME) & (day_first > 0) & (day_first < YEAR_2200)
    month_only = (day_first == NO_TIME) & (month_first > 0) & (month_first < YEAR_2200)
    by_day, by_month = np.isin(file, file[day_only]), np.isin(file, file[month_only])
    order_matters = day_first != month_first
    follows = order_matters & ~by_day & ~by_month
    has_no_lead = by_day.any() == by_month.any()  # no file shows an order, or they disagree
    refuse_any((order_matters & by_day & by_month) | (follows & has_no_lead))

    takes_day = by_day | (~by_month & by_day.any())
    micros = np.where(takes_day, day_first, month_first)
    follows &= (day_first > 0) & (month_first > 0)
    if follows.any():
        swapped = np.where(takes_day, month_first, day_first)
        for number in _files_that_fit_swapped(micros, swapped, file, followers=file[follows]):
            refuse_any(follows & (file == number))
    return micros


def _files_that_fit_swapped(
    micros: np.ndarray, swapped: np.ndarray, file: np.ndarray, followers: np.ndarray
) -> Iterator[int]:
    """The `followers` whose `swapped` dates span fewer days, or only then lie near the others."""
    days = pd.DataFrame({"taken": micros // DAY, "swapped": swapped // DAY})
    doubtful = np.isin(file, followers) & (micros > 0) & (swapped > 0)
    settled = days["taken"][~doubtful & (micros > 0)]
    by_file = days[doubtful].groupby(file[doubtful])
    first, last = by_file.min(), by_file.max()
    for number, start in first.iterrows():
        others = [first["taken"].drop(number), last["taken"].drop(number)]
        ends = np.hstack([settled.min(), settled.max(), *others])
        is_within = ends.min() <= start["taken"] <= ends.max()
        is_near = {way: abs(ends - day).min() <= 31 for way, day in start.items()}
        strays = not is_within and is_near["swapped"] and not is_near["taken"]
        span = last.loc[number] - start
        if strays or span["taken"] > span["swapped"]:
            yield number


def _by_sql(cells: pa.ChunkedArray, expression: str) -> np.ndarray:
    """The time that a SQL `expression` makes of each `cell`."""
    table = pa.table({"cell": cells})
    return _or_no_time(query(f"SELECT epoch_us({expression}) FROM cells", cells=table)[0])


def _or_no_time(cells: pa.ChunkedArray) -> np.ndarray:
    micros = np.require(cells.fill_null(NO_TIME).to_numpy(), requirements="W")
    # Beyond these it is a placeholder, or a misreading such as 01/10/19 as the year 1.
    micros[(micros < YEAR_1000) | (micros > YEAR_9000)] = NO_TIME
    return micros
