"""Order lines as arrays in time order, so that "everything before a day" is a slice."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class History:
    """One line per consumer, item and day. No value on a line depends on a later day.

    Codes count up in order of first appearance, so the pairs known on a day are 0 … n − 1.
    A *trip* is a consumer's day of shopping, and a *shelf* is a consumer and a category.
    """

    lines: dict[str, np.ndarray]
    pairs: dict[str, np.ndarray]  # the first day, user, item, category and shelf of each
    names: dict[str, pd.Index]  # the text behind the codes of user, item and category
    start: pd.Timestamp  # the date of day 0
    today: int  # the first day that is not in the history
    period_days: int
    notes: tuple[str, ...] = ()  # what was read and what was set aside

    @property
    def n_pairs(self) -> int:
        return len(self.pairs["user"])

    def blocks(self) -> list[np.ndarray]:
        """All pairs, consumer by consumer, in blocks whose features fit in memory."""
        by_user = np.argsort(self.pairs["user"], kind="stable")
        return np.array_split(by_user, min(self.n_pairs // 150_000 + 1, 32))

    def span(self, first: int, last: int) -> str:
        """The dates from the period that starts on day `first` to the one that starts on `last`."""
        days = pd.to_timedelta([first, last + self.period_days - 1], "D")
        return " to ".join((self.start + days).strftime("%Y-%m-%d"))

    def named(self, pairs: np.ndarray) -> pd.DataFrame:
        """The user, item and category of these pairs, as the order lines wrote them."""
        return pd.DataFrame({key: text[self.pairs[key][pairs]] for key, text in self.names.items()})

    def before(self, day: int) -> "History":
        """What was known on the morning of `day`. Models' inputs are made from this alone."""
        lines, pairs = (_between(table, 0, day) for table in (self.lines, self.pairs))
        return replace(self, lines=lines, pairs=pairs, today=day)

    def bought(self, day: int) -> np.ndarray:
        """The distinct pairs bought in the period that starts on `day`, first-time ones too."""
        if day + self.period_days > self.today:
            raise ValueError("The period runs past the end of the log.")
        return np.unique(_between(self.lines, day, day + self.period_days)["pair"])

    def labels(self, day: int) -> np.ndarray:
        """For each pair known on `day`, whether it is bought in the period that starts then."""
        return np.isin(np.arange(self.before(day).n_pairs), self.bought(day), kind="table")


def _between(table: dict[str, np.ndarray], first: int, stop: int) -> dict[str, np.ndarray]:
    low, high = np.searchsorted(table["day"], np.array([first, stop], table["day"].dtype))
    return {name: column[low:high] for name, column in table.items()}


def index_lines(rows: pd.DataFrame, last_day: pd.Timestamp, period_days: int) -> History:
    """From clean order lines: `date`, `quantity`, and categorical `user`, `item` and `category`."""
    start = rows["date"].min()
    labels = {key: rows[key].array for key in ("user", "item", "category") if key in rows}
    # Sorting by text makes the result independent of the order of the file's rows.
    labels = {key: c.reorder_categories(c.categories.sort_values()) for key, c in labels.items()}
    codes = {key: c.codes.astype(np.int64) for key, c in labels.items()}
    day = (rows["date"] - start).dt.days.to_numpy(np.int64)
    visit = day * len(labels["user"].categories) + codes["user"]
    keys = pd.factorize(visit, sort=True)[0] * len(labels["item"].categories) + codes["item"]
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    lines, names = {"day": day[first]}, {}
    for key in ("user", "item"):
        lines[key], seen = pd.factorize(codes[key][first])
        names[key] = labels[key].categories[seen]
    lines["pair"] = _crossed(lines["user"], lines["item"])
    by_pair = pd.Series(lines["day"]).groupby(lines["pair"], sort=False)
    lines["nth"], lines["gap"] = by_pair.cumcount().to_numpy(), by_pair.diff().fillna(0).to_numpy()
    is_new = lines["nth"] == 0

    # A pair keeps the category it was first bought under. An item without one is its own.
    category = codes.get("category", np.full(len(rows), -1))[first]
    category = np.where(category < 0, -1 - lines["item"], category)[is_new][lines["pair"]]
    lines["category"], seen = pd.factorize(category)
    if "category" in labels:
        names["category"] = labels["category"].categories.insert(0, "")[seen.clip(-1) + 1]
    lines["shelf"] = _crossed(lines["user"], lines["category"])
    pairs = {key: lines[key][is_new] for key in ("day", "user", "item", "category", "shelf")}

    trip = _crossed(lines["user"], lines["day"])
    lines["trip_size"] = np.bincount(trip)[trip]
    for key in ("user", "shelf"):
        opens = ~pd.Series(_crossed(lines[key], lines["day"])).duplicated()
        lines[f"{key}_visit"] = opens.groupby(lines[key], sort=False).cumsum().to_numpy()
    lines, pairs = ({k: v.astype(np.int32) for k, v in table.items()} for table in (lines, pairs))
    lines["quantity"] = np.bincount(merged, rows["quantity"].clip(0.01, 20)).astype(np.float32)
    return History(lines, pairs, names, start, (last_day - start).days + 1, period_days)


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]
