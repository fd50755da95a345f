"""Turn cells into ids, labels and numbers. Text is parsed once per distinct value."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError

MISSING = ["na", "n/a", "#n/a", "nan", "null"]
_NO_NUMBER = [*MISSING, "none", "-", "."]
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as strings. A whole number stored as a float is written without a point."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_nested(cells.type):
        raise InputError("it holds lists or records, not single values.")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        if pc.all(
            pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))
        ).as_py():
            cells = cells.cast(pa.int64(), safe=False)
    return cells if pa.types.is_large_string(cells.type) else cells.cast(pa.string())


def ids(cells: pa.ChunkedArray) -> pd.Categorical:
    """Exact text without outer spaces, so that 007 and 7 stay apart."""
    if pa.types.is_floating(cells.type) and (pc.max(cells).as_py() or 0) > 2**53:
        raise InputError("its ids are stored as floats, which has lost digits. Store them as text.")
    encoded = as_text(cells).dictionary_encode().combine_chunks()
    names = encoded.dictionary.to_pandas().str.strip()
    codes, distinct = pd.factorize(names.where(names != ""), sort=True)
    rows = encoded.indices.fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(np.append(codes, -1).astype(np.int32)[rows], distinct)


def fold(label: object) -> str:
    """A label without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).lower().split())


def labels(cells: pa.ChunkedArray) -> pd.Categorical:
    """Merge spellings of a label, keeping the lower-case one or else the commonest."""
    exact = ids(cells)
    spellings = pd.DataFrame({"name": exact.categories, "key": exact.categories.map(fold)})
    spellings["rows"] = np.bincount(exact.codes + np.int32(1), minlength=len(spellings) + 1)[1:]
    spellings["lower"] = spellings["name"] == spellings["key"]
    ranked = spellings.sort_values(["key", "lower", "rows"], ascending=[True, False, False])
    kept = ranked.drop_duplicates("key")
    codes = np.append(pd.Index(kept["key"]).get_indexer(spellings["key"]), -1).astype(np.int32)
    return pd.Categorical.from_codes(codes[exact.codes], kept["name"].to_list())


def numbers(cells: pa.ChunkedArray, *, whole: bool = False, european: bool = False) -> np.ndarray:
    """Floats, with NaN for blanks. The column as a whole settles what a comma or point means."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = cells.to_numpy().astype(float)
        if np.isinf(values).any():
            raise InputError("it holds an infinite value.")
        return values
    exact = ids(cells)
    text = _number_text(exact)
    readings = [_read_numbers(text, ".", ","), _read_numbers(text, ",", ".")]
    unread = [reading.isna() & text.notna() for reading in readings]
    valid = [reading for reading, bad in zip(readings, unread, strict=True) if not bad.any()]
    if not valid:
        code = min(unread, key=lambda bad: bad.sum()).argmax()
        row = (exact.codes == code).argmax() + 1
        raise InputError(
            f"{exact.categories[code]!r} in data row {row:,} is not a number. Correct it."
        )
    if whole:
        valid = [reading for reading in valid if not (reading.dropna() % 1).any()] or valid
    differing = text[text.notna() & (valid[0] != valid[-1])]
    if len(differing) and ("." in differing.iloc[0] if whole else european):
        i = differing.index[0]
        raise InputError(
            f"{differing[i]!r} could mean {valid[0][i]:g} or {valid[1][i]:g}. "
            "Write numbers without thousands separators."
        )
    return np.append(valid[0], np.nan)[exact.codes]


def numbers_or_labels(cells: pa.ChunkedArray, *, european: bool) -> np.ndarray | pd.Categorical:
    """Numbers if the column is numeric; a typo among many numbers is an error, not a level."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return numbers(cells)
    named = labels(cells)
    text = _number_text(named)
    numeric = _read_numbers(text, ".", ",").notna() | _read_numbers(text, ",", ".").notna()
    numeric &= ~named.categories.str.lower().isin(list(_TRUTH))
    if (
        numeric.sum() == text.count()
        and numeric.any()
        or numeric.sum() > 10 * (text.count() - numeric.sum())
    ):
        return numbers(cells, european=european)
    return named.remove_categories([name for name in named.categories if fold(name) in MISSING])


def _number_text(cells: pd.Categorical) -> pd.Series:
    text = pd.Series(cells.categories, dtype="str").str.normalize("NFKC").str.lower()
    text = text.mask(text.isin(_NO_NUMBER)).replace(_TRUTH).str.replace("−", "-")
    text = text.str.replace(r"^(-?)[$€£] ?| ?[$€£]$", r"\1", regex=True)
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _read_numbers(text: pd.Series, point: str, group: str) -> pd.Series:
    groups = f"[{group} '’]"
    grouped = rf"[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+([{point}][0-9]*)?"
    shape = rf"[-+]?({grouped}|([0-9]+[{point}]?[0-9]*|[{point}][0-9]+)(e[-+]?[0-9]{{1,3}})?)"
    bare = text.where(text.str.fullmatch(shape)).str.replace(groups, "", regex=True)
    return bare.str.replace(point, ".").astype("float64").replace([np.inf, -np.inf], np.nan)
