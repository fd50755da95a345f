"""Turn cells into ids, labels and numbers. Text is parsed once per distinct value."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError

FEW_LEVELS = 10
MAYBE_COMMA = "?"  # the decimal mark of a file that shows none, but has semicolons
MISSING = ["n/a", "#n/a", "nan", "null", "<na>", r"\n"]
_MAYBE_MISSING = ["na", "none"]  # or North America, and the group that got no discount
_NO_NUMBER = r"[-–—.]+|#[\w/]+[!?]"  # dashes, and errors such as #DIV/0!
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_CURRENCY = (
    "(?:[a-z]{0,2}[$]|[€£¥₹₩₽₺₪฿₫₱円元]|kr[.]?|zł|kč|ft|lei|rs[.]?|rp|usd|eur|gbp|chf|jpy|cny|rmb|cad"
    "|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|inr|brl|mxn|ars|clp|cop|zar|sgd|hkd|krw|try|rub|aed|ils)"
)
LOST_DIGITS = (
    "a spreadsheet has lost digits, as in {!r}. Export the file again, and do not save it from a "
    "spreadsheet unless that column is imported as text."
)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`cells` as strings. A whole number stored as a float is written without a point."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_nested(cells.type):
        raise InputError("it holds lists or records, not single values.")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        is_whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        if pc.all(is_whole).as_py():
            cells = cells.cast(pa.int64(), safe=False)
    return cells if pa.types.is_large_string(cells.type) else cells.cast(pa.string())


def is_numeric(cells: pa.ChunkedArray) -> bool:
    """Whether `cells` are stored as numbers."""
    return pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)


def is_text(cells: pa.ChunkedArray) -> bool:
    """Whether `cells` are stored as plain strings."""
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells of `text` hold the regular expression `pattern`."""
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return found.to_numpy(zero_copy_only=False)


def distinct(cells: pa.ChunkedArray) -> tuple[np.ndarray, pd.Series]:
    """Each of the `cells`' codes, or -1, and the text of each code without outer spaces."""
    if pa.types.is_nested(cells.type) or pa.types.is_null(cells.type):
        cells = as_text(cells)
    encoded = cells.dictionary_encode().combine_chunks()
    names = pc.utf8_trim_whitespace(as_text(pa.chunked_array([encoded.dictionary])))
    return encoded.indices.fill_null(-1).to_numpy(), names.to_pandas().astype("str")


def categories(codes: np.ndarray, names: pd.Series) -> pd.Categorical:
    """The text `names[codes]`. Equal names merge, and blank or unused ones go."""
    used = np.zeros(len(names) + 1, bool)
    used[codes] = True
    merged, kept = pd.factorize(names.where(used[:-1] & (names != "")), sort=True)
    codes = np.append(merged, -1).astype(np.int32)[codes]
    return pd.Categorical.from_codes(codes, kept, validate=False)


def text(cells: pa.ChunkedArray, blank: str = "") -> pd.Categorical:
    """`cells` as exact text, so that 007 and 7 stay apart. Those that match `blank` are missing."""
    codes, names = distinct(cells)
    if not (is_ascii := names.str.isascii()).all():
        names[~is_ascii] = names[~is_ascii].str.normalize("NFC")  # macOS splits accents off
    if (guarded := names.str.startswith("'")).any():  # as `save_tables` writes formulas
        names[guarded] = names[guarded].str.replace(r"^'('*\s*[=+\-@])", r"\1", regex=True)
    return categories(codes, names.mask(names.str.fullmatch(blank)) if blank else names)


def ids(cells: pa.ChunkedArray) -> pd.Categorical:
    """`cells` as exact text, refused if rounding has merged different ids."""
    exact_below = 2**24 if cells.type == pa.float32() else 2**53
    if pa.types.is_floating(cells.type) and (pc.max(cells).as_py() or 0) > exact_below:
        raise InputError("its ids are stored as floats, which has lost digits. Store them as text.")
    exact = text(cells, blank="--+|[–—]+")
    names = exact.categories
    rounded = names[names.str.fullmatch(r"\d([.,]\d+)?[eE]\+\d\d")]
    long = names[names.str.fullmatch(r"[1-9]\d{15,}")]
    # Spreadsheets keep 15 digits. Five zeros after those, over all the ids, are no chance.
    if sum(long.str.len() - 15) >= 5 and len(long) > 1 and long.str.fullmatch(r"\d{15}0+").all():
        rounded = long
    if len(rounded):
        raise InputError(LOST_DIGITS.format(rounded[0]))
    return exact


def emails_in_lower_case(people: pd.Categorical) -> pd.Categorical:
    """The ids of these `people`, with one spelling of each e-mail address."""
    names = pd.Series(people.categories)
    is_email = names.str.contains("@", regex=False)
    if not is_email.any():
        return people
    return categories(people.codes, names.mask(is_email, names.str.lower()))


def without_point_zero(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """`cells` without ".0" if all of them end so, as pandas writes ids in a file with a blank."""
    if is_text(cells) and pc.all(pc.ends_with(cells, ".0")).as_py():
        return pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")
    return cells


def fold(label: object) -> str:
    """A `label` without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).lower().split())


def labels(cells: pa.ChunkedArray) -> pd.Categorical:
    """Merge spellings of a label in `cells`, keeping the lower-case one or else the commonest."""
    exact = text(cells)
    spellings = pd.DataFrame({"name": exact.categories, "key": exact.categories.map(fold)})
    spellings["rows"] = np.bincount(exact.codes + np.int32(1), minlength=len(spellings) + 1)[1:]
    spellings["lower"] = spellings["name"] == spellings["key"]
    ranked = spellings.sort_values(["key", "lower", "rows"], ascending=[True, False, False])
    kept = ranked.drop_duplicates("key")
    codes = np.append(pd.Index(kept["key"]).get_indexer(spellings["key"]), -1).astype(np.int32)
    return pd.Categorical.from_codes(codes[exact.codes], pd.Index(kept["name"].array, dtype="str"))


def decimal_mark(cells: Iterable[str]) -> str:
    """The decimal mark that a file's `cells` show, or "" if they show none or both."""
    joined, shown = "\n".join(cells), []
    for point, group in (".,", ",."):
        with_cents = rf"\d+[{point}]\d\d?"
        with_both_marks = rf"\d+([{group}]\d{{3}})+[{point}]\d+"
        in_millions = rf"\d{{1,3}}([{group}]\d{{3}}){{2,}}"
        number = f"({with_cents}|{with_both_marks}|{in_millions})"
        if re.search(rf"(?m)^[^\w\n]{{0,3}}{number}\s?([%$€£]|[A-Z]{{3}})?$", joined):
            shown.append(point)
    return shown[0] if len(shown) == 1 else ""


def numbers(
    cells: pa.ChunkedArray, *, whole: bool = False, decimal: str = "", lenient: bool = False
) -> np.ndarray:
    """Floats, with NaN for blanks. The column as a whole settles what a comma or point means.

    Args:
        cells: Numbers, or text that may have a currency or a percent sign.
        whole: Whether whole numbers are expected.
        decimal: The file's decimal mark, or `MAYBE_COMMA`, or "" if it is unknown.
        lenient: Whether text that is no number counts as blank.
    """
    if is_numeric(cells):
        values = cells.to_numpy().astype(float)
        if np.isinf(values).any() and not lenient:
            raise InputError("it holds an infinite value.")
        return np.where(np.isinf(values), np.nan, values)
    codes, names = distinct(cells)
    bare = _number_text(names)
    if not lenient:
        _require_one_currency(names[(names != bare) & bare.notna() & names.str.contains(r"\d")])
    # Read the column with each decimal mark, the likelier first, and keep those that fit best.
    readings = [_read_numbers(bare, mark) for mark in (",." if decimal == "," else ".,")]
    most_read = max(reading.count() for reading in readings)
    readings = [reading for reading in readings if reading.count() == most_read]
    unread = readings[0].isna() & bare.notna()
    if not lenient and (bad := np.append(unread, False)[codes]).any():
        cell, row = names[codes[bad.argmax()]], bad.argmax() + 1
        raise InputError(f"{cell!r} in data row {row:,} is not a number. Correct it.")
    if whole:
        readings = [r for r in readings if not (r.dropna() % 1).any()] or readings
    first, last = readings[0], readings[-1]
    differing = bare[first.notna() & (first != last)]
    if len(differing) and not lenient and decimal not in (".", ","):
        i = differing.index[0]
        is_ambiguous = "." in differing[i] if whole else decimal == MAYBE_COMMA
        if is_ambiguous:
            raise InputError(
                f"{differing[i]!r} could mean {first[i]:g} or {last[i]:g}. "
                "Write numbers without thousands separators."
            )
    return np.append(first, np.nan)[codes]


def numbers_or_labels(cells: pa.ChunkedArray, decimal: str = "") -> np.ndarray | pd.Categorical:
    """Numbers if `cells` are numeric; a typo among many numbers is an error, not a level."""
    if is_numeric(cells):
        return numbers(cells)
    named = labels(cells)
    words = pd.Series(named.categories, dtype="str").str.lower()
    bare = _number_text(words)
    value = _read_numbers(bare, ".").fillna(_read_numbers(bare, ","))
    is_truth = words.isin(list(_TRUTH))
    n_numbers = (value.notna() & ~is_truth).sum()
    n_words = bare.count() - n_numbers
    # None beside 10 and 20 is a third discount. Beside 0, it can only be a missing value.
    has_none = (words == "none").any() and not (value == 0).any()
    are_levels = n_numbers <= FEW_LEVELS and (has_none or words.str.endswith("%").any())
    if n_numbers > 10 * n_words and not are_levels:
        return numbers(cells, decimal=decimal)
    missing = words.isin(MISSING)
    if is_truth[bare.notna()].all() and is_truth.any():
        missing |= bare.isna()
    elif n_numbers and not n_words:
        missing |= bare.isna() & (words != "none")
    elif named.categories[bare.notna()].str.fullmatch(r"(?s).|[^A-Z]*|Male|Female").all():
        missing |= named.categories == "NA"  # no other level is written like it
    return named.remove_categories(named.categories[missing])


def _require_one_currency(names: pd.Series) -> None:
    signs = [sign for sign in "$€£¥₹" if names.str.contains(sign, regex=False).any()]
    codes = names.str.replace(r"[^A-Z]", "", regex=True).unique()
    for found in (signs, [code for code in codes if len(code) == 3]):
        if len(found) > 1:
            raise InputError(f"it has several currencies: {', '.join(found)}. Convert them to one.")


def _number_text(names: pd.Series) -> pd.Series:
    """Numbers without what surrounds them, but for a sign and %. Blanks are NaN."""
    bare = names.where(names != "")
    dressed = bare.notna() & ~bare.str.fullmatch(r"-?[0-9.,]*[0-9]")
    words = bare[dressed].str.normalize("NFKC").str.replace(r"(\d) [A-Z]{3}$", r"\1", regex=True)
    words = words.str.lower().str.replace("−", "-").str.lstrip("'")
    words = words.mask(words.str.fullmatch(rf"{_CURRENCY} *-|- *{_CURRENCY}"), "0")  # accountants'
    words = words.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    words = words.str.replace(rf"^([-+]?) ?{_CURRENCY} ?(-?[\d.(-])", r"\1\2", regex=True)
    words = words.str.replace(rf"([\d.,-]) ?{_CURRENCY}$", r"\1", regex=True)
    words = words.str.replace(r"^\((.*)\)$|^([\d.,]*\d)-$", r"-\1\2", regex=True)
    blank = words.isin(MISSING + _MAYBE_MISSING) | words.str.fullmatch(_NO_NUMBER)
    bare[dressed] = words.mask(blank).replace(_TRUTH)
    return bare


def _read_numbers(bare: pd.Series, point: str) -> pd.Series:
    """The numbers if `point` is the decimal mark, with NaN for those that do not fit it."""
    groups = "[, '’]" if point == "." else "[. '’]"
    grouped = rf"[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+"
    if point == ".":
        grouped += r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"  # as in India: 1,23,456
    digits = rf"([0-9]+[{point}]?[0-9]*|[{point}][0-9]+)(e[-+]?[0-9]{{1,3}})?"
    bare = bare.where(bare.str.fullmatch(rf"[-+]?(({grouped})([{point}][0-9]*)?|{digits})( ?%)?"))
    clean = bare.str.replace(rf"{groups}|[%+]", "", regex=True).str.replace(point, ".")
    values = pd.Series(pa.array(clean).cast(pa.float64()).to_numpy(zero_copy_only=False))
    return values.mask(bare.str.endswith("%"), values / 100).mask(np.isinf(values))
