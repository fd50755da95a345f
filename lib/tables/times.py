"""Turn cells into times, however the export spelt them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError
from lib.tables.sheet import connect, literal
from lib.tables.values import as_text

NO_TIME = np.iinfo(np.int64).min
YEAR_1000, YEAR_2200, YEAR_9000 = np.array(["1000", "2200", "9000"], "M8[us]").view(np.int64)

# Each spelling is SQL over `cell`, or over `number` where the cell is one.
_EPOCH = """TRY(make_timestamp(CASE
    WHEN abs(number) < 1e11 THEN (number * 1e6)::BIGINT
    WHEN abs(number) < 1e14 THEN (number * 1e3)::BIGINT
    WHEN abs(number) < 1e17 THEN number::BIGINT
    ELSE cell::BIGINT // 1000 END))"""
_SPREADSHEET_DAYS = "TRY(TIMESTAMP '1899-12-30' + to_seconds(round(number * 86400)))"
_DIGITS = "try_strptime(rpad(TRY_CAST(number AS BIGINT)::VARCHAR, 14, '0'), '%Y%m%d%H%M%S')"
# Named zones are cast apart from the rest, as DuckDB carries one over to the rows after it.
_ISO = r"""make_timestamp(CASE
    WHEN regexp_matches(cell, '[ T]\d\d:\d\d:[\d.]+( UTC|Z)?$')
        THEN epoch_us(TRY_CAST(cell AS TIMESTAMP))
    WHEN regexp_matches(cell, '\d$') THEN epoch_us(TRY_CAST(cell AS TIMESTAMPTZ))
    WHEN regexp_matches(cell, '[a-z]/[A-Z]') THEN epoch_us(TRY_CAST(cell AS TIMESTAMPTZ)) END)"""
_CLOCKS = [" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p"]
_ZONE = r"(?i):\d\d(\.\d+)?\s*([ap]m)?\s*(z|[a-z/_]{3,}|(utc|gmt)?[+-]\d[\d:]*)\s*$"
_ADVICE = "Set time_format to its spelling, such as '%d/%m/%Y %H:%M'."


def times(cells: pa.ChunkedArray, timezone: str, time_format: str | None) -> pd.DatetimeIndex:
    """Times in `timezone`, which is also where times without an offset are taken to be."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        micros = _filled(cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()))
        return _place(micros, np.full(len(cells), zone is not None), timezone)
    if time_format or not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
        cells = pc.utf8_trim_whitespace(as_text(cells))
    if time_format:
        micros = _evaluate(cells, f"try_strptime(cell, {literal(time_format)})::TIMESTAMPTZ")
        absolute = np.full(
            len(cells), "%z" in time_format.lower() or time_format.endswith(("Z", "UTC"))
        )
    else:
        micros, absolute = _any_spelling(cells, timezone)
        if timezone != "UTC" and not absolute.all():
            absolute |= pc.match_substring_regex(as_text(cells), _ZONE).fill_null(False).to_numpy()
    unread = as_text(cells.filter(micros == NO_TIME))
    unread = unread.filter(pc.match_substring_regex(unread, r"[1-9]"))
    if 10 * len(unread) > max(len(cells), 20):
        raise InputError(f"{unread[0].as_py()!r} cannot be read as a time. {_ADVICE}")
    return _place(micros, absolute, timezone)


def _place(micros: np.ndarray, absolute: np.ndarray, timezone: str) -> pd.DatetimeIndex:
    if timezone != "UTC" and not absolute.all():
        wall = pd.DatetimeIndex(micros[~absolute].view("M8[us]"))
        summer = np.ones(len(wall), bool)
        micros[~absolute] = wall.tz_localize(timezone, summer, "shift_forward").asi8
    return pd.DatetimeIndex(micros, dtype=pd.DatetimeTZDtype("us", timezone), copy=False)


def _any_spelling(cells: pa.ChunkedArray, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds, and which of them count from the epoch. Later spellings get what is left."""
    spread = [cells[i].as_py() for i in range(0, len(cells), len(cells) // 200 + 1)]
    sample = pd.to_numeric(pd.Series(spread).dropna(), errors="coerce")
    dated = sample[sample > 0]  # 0 stands for "no date" in many exports
    low, high = dated.quantile([0.1, 0.9], "nearest") if len(dated) else (0, 0)
    if low > 20_000 and high < 60_000:
        number = _SPREADSHEET_DAYS
    elif any(low > 1970 * scale and high < 2100 * scale for scale in (1e4, 1e6, 1e8, 1e10)):
        number = _DIGITS
    else:
        number = _EPOCH
    first, second = (number, _ISO) if 2 * sample.count() > len(sample) else (_ISO, number)
    micros = _evaluate(cells, first)
    absolute = (micros != NO_TIME) & (first == _EPOCH)
    if (left := micros == NO_TIME).any():
        micros[left] = _evaluate(as_text(cells.filter(left)), second)
        absolute[left] = (micros[left] != NO_TIME) & (second == _EPOCH)
    if (left := micros == NO_TIME).any():
        micros[left] = _written(_with_offsets(as_text(cells.filter(left)), timezone))
    return micros, absolute


def _with_offsets(cells: pa.ChunkedArray, timezone: str) -> pa.ChunkedArray:
    """Abbreviations such as BST mean different zones, so only those of `timezone` are read."""
    seasons = [pd.Timestamp(2024, month, 15, tz=timezone) for month in (1, 7)]
    offsets = {"UTC": "+00", "GMT": "+00"} | {f"{day:%Z}": f"{day:%z}" for day in seasons}
    found = pc.extract_regex(cells, r":\d\d(?:\.\d+)?(?: ?[AP]M)? (?P<zone>[A-Z]{3,5})$")
    for zone in pc.struct_field(found, "zone").drop_null().unique().to_pylist():
        if zone not in offsets:
            raise InputError(f"{zone} is not a zone of {timezone}. Set timezone to where it is.")
        cells = pc.replace_substring_regex(cells, f" {zone}$", offsets[zone])
    return cells


def _written(cells: pa.ChunkedArray) -> np.ndarray:
    """Dates as people write them. The column as a whole must settle day against month."""
    tidy = pc.replace_substring_regex(
        cells, r"^(\w+)[ ./-]+(\w+),?[ ./-]+(\d+)[,T ]*", r"\1/\2/\3 "
    )
    tidy = pc.replace_substring_regex(tidy, r"\s*(UTC|GMT)?([+-]\d[\d:]*)$", r"\2")
    tidy = pc.utf8_trim_whitespace(pc.replace_substring_regex(tidy, r"\s*(UTC|GMT|Z)$", "+00"))
    zone = ["", "%z"] if pc.any(pc.match_substring_regex(tidy, _ZONE)).as_py() else [""]

    def read(*dates: str) -> np.ndarray:
        formats = [date + clock + end for clock in _CLOCKS for date in dates for end in zone]
        return _evaluate(tidy, f"try_strptime(cell, {formats})::TIMESTAMPTZ")

    day_first, month_first = read("%d/%m/%y", "%d/%m/%Y"), read("%m/%d/%y", "%m/%d/%Y")
    # A placeholder such as 12/30/1899 or 12/31/2999 is no evidence.
    day_only = (month_first == NO_TIME) & (day_first > 0) & (day_first < YEAR_2200)
    month_only = (day_first == NO_TIME) & (month_first > 0) & (month_first < YEAR_2200)
    if day_only.any() == month_only.any() and (day_first != month_first).any():
        example = cells[int((day_first != month_first).argmax())].as_py()
        raise InputError(f"dates like {example!r} could have the day or the month first. {_ADVICE}")
    micros = day_first if day_only.any() else month_first
    if (known := micros != NO_TIME).any():
        year_first = read("%y/%m/%d")[known]
        if (year_first != NO_TIME).all() and np.ptp(year_first) < np.ptp(micros[known]):
            example = cells[int(known.argmax())].as_py()
            raise InputError(f"dates like {example!r} could start with the year. {_ADVICE}")
    if known.all():
        return micros
    named = [
        f"{order}/{year}" for order in ("%d/%b", "%d/%B", "%b/%d", "%B/%d") for year in ("%y", "%Y")
    ]
    return np.where(known, micros, read("%Y/%m/%d", *named))


def _evaluate(cells: pa.ChunkedArray, spelling: str) -> np.ndarray:
    with connect() as database:
        database.register("cells", pa.table({"cell": cells}))
        numbered = "SELECT cell, TRY_CAST(cell AS DOUBLE) AS number FROM cells"
        query = f"SELECT epoch_us({spelling}) FROM ({numbered})"
        return _filled(database.sql(query).to_arrow_table()[0])


def _filled(cells: pa.ChunkedArray) -> np.ndarray:
    micros = np.require(cells.fill_null(NO_TIME).to_numpy(), requirements="W")
    # Beyond these it is a placeholder, or a misreading such as 01/10/19 as the year 1.
    micros[(micros < YEAR_1000) | (micros > YEAR_9000)] = NO_TIME
    return micros
