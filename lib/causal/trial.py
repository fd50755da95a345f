"""Read a randomised campaign, and the customers to decide on next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from lib.causal._engine import coding, randomness
from lib.errors import InputError, require_between
from lib.tables import (
    PERSON,
    Column,
    ColumnName,
    Source,
    column_names,
    describe_set_aside,
    read_table,
)
from lib.tables.columns import plain
from lib.tables.values import emails_in_lower_case, fold

MAX_COVARIATES = 100
MAX_CATEGORIES = 40
FEWEST_ROWS = 20  # in a level of the treatment, and in a category that keeps its name
TOLERATED_NEW_VALUES = 0.02  # the share of a list's customers that goes without saying
OTHER = "(other)"
TREATMENTS = ["treatment", "group", "variant", "arm", "treated"]
OUTCOMES = ["outcome", "converted", "conversion", "ordered", "purchased", "bought", "response"]
IDS = [f"{who}{end}" for end in ("_id", "") for who in ("user", "customer", "client", "visitor")]
IDS += ["member_id", "household_id", "person_id", "contact_id", "id", "email"]


@dataclass(frozen=True)
class Trial:
    """A randomised campaign. Every table is indexed by `row`, the position in its file from 0.

    Attributes:
        features: The covariates of the rows with a treatment and an outcome. Text is categorical.
        level: The level that each of those rows got. The first category is the reference.
        y: Their outcomes.
        outcome: The outcome's name, with the value that counts as 1 if it is text.
        customers: The covariates of the customers to decide on.
        ids: Those customers' id column, or no column if they have none.
        is_own_list: Whether those customers are the campaign's own.
        notes: Sentences on the columns used and the rows set aside.
    """

    features: pd.DataFrame
    level: pd.Series
    y: pd.Series
    outcome: str
    customers: pd.DataFrame
    ids: pd.DataFrame
    is_own_list: bool
    notes: list[str]

    @property
    def reference(self) -> str:
        """The level that stands for no contact."""
        return self.level.cat.categories[0]

    @property
    def offers(self) -> list[str]:
        """The other levels."""
        return list(self.level.cat.categories[1:])

    @property
    def is_share(self) -> bool:
        """Whether the outcome is 0 or 1, so that its mean is a share."""
        return bool(self.y.isin([0, 1]).all())

    @property
    def has_covariates(self) -> bool:
        """Whether anything tells the customers apart."""
        return not self.features.columns.empty

    def costs(self, cost: float | Mapping[str, float]) -> pd.Series:
        """The cost of each offer, from one `cost` for all or from a dict by level."""
        each = dict(cost) if isinstance(cost, Mapping) else dict.fromkeys(self.offers, cost)
        for offer in self.offers:
            require_between(f"The cost of {offer!r}", each.get(offer), 0, 10**12)
        return pd.Series(each, index=self.offers, dtype=float)


def read_trial(
    data: Source,
    treatment: ColumnName = None,
    outcome: ColumnName = None,
    covariates: Sequence[str | int] | None = None,
    *,
    reference: object = None,
    outcome_value: object = None,
    id_column: ColumnName = None,
    customers: Source | None = None,
) -> Trial:
    """Read a campaign, and refuse it if its levels were clearly not assigned at random.

    Args:
        data: A file or DataFrame with one row per customer.
        treatment: The column with each customer's level. None looks for a usual name.
        outcome: The column with what happened next. None looks for a usual name.
        covariates: Columns known before the campaign, as a list or as text with commas.
        reference: The level that stands for no contact. None picks "holdout", "none" or the like.
        outcome_value: The value of a text outcome that counts as 1.
        id_column: The column with customers' ids. None looks for a usual name.
        customers: A file or DataFrame of customers to decide on. None takes the campaign's own.

    Returns:
        The campaign. Rows without a treatment or an outcome are set aside and counted.
    """
    roles = {
        "treatment": Column("label", treatment, TREATMENTS, parameter="treatment"),
        "outcome": Column("auto", outcome, OUTCOMES, parameter="outcome"),
    }
    named = {name: Column("auto", name) for name in _as_list(covariates, data)}
    require_between("The number of covariates", len(named), 0, MAX_COVARIATES)
    table, ids = _read(data, roles | _keyed(named), id_column)
    treatment, outcome, *known = table.columns
    assigned = table[coding.without_unassigned(table[treatment], reference).notna()]
    _require_one_row_each(ids.loc[assigned.index])
    rows = assigned[assigned[outcome].notna()]
    y, outcome_name = coding.outcome_values(rows[outcome], outcome_value, guess=False)
    level = pd.Series(coding.levels(rows[treatment], reference, guess=False), rows.index)
    if (sizes := level.value_counts()).min() < FEWEST_ROWS:
        raise InputError(
            f"{treatment!r} is {sizes.idxmin()!r} in only {sizes.min()} rows, and each level "
            f"needs {FEWEST_ROWS}. If it is a misspelling, correct it."
        )
    randomness.require_blanks_by_chance(assigned[outcome], assigned[treatment])
    kinds = {name: _kind(rows[name]) for name in known if rows[name].nunique(dropna=False) > 1}
    features = _as_features(rows, kinds)
    randomness.require_random(features, level, str(treatment))

    notes = [_columns_used(table, ids, level), describe_set_aside(table)]
    gaps = {"treatment": len(table) - len(assigned), "outcome": len(assigned) - len(rows)}
    notes += [f"Rows set aside for having no {role}: {n:,}." for role, n in gaps.items() if n]
    if customers is not None:
        assigned, ids = _read_customers(customers, rows[list(kinds)], id_column)
        _require_one_row_each(ids)
        notes.append(f"The list to decide on has {len(assigned):,} customers.")
        notes += _unlike_the_campaign(assigned, rows)
    return Trial(
        features=features,
        level=level,
        y=pd.Series(y, rows.index),
        outcome=outcome_name,
        customers=_as_features(assigned, kinds),
        ids=ids.loc[assigned.index],
        is_own_list=customers is None,
        notes=list(filter(None, notes)),
    )


def _as_list(covariates: Sequence[str | int] | None, data: Source) -> list[str | int]:
    """Text is split at its commas, unless the whole of it names a column of the `data`."""
    if not isinstance(covariates, str):
        return [] if covariates is None else list(covariates)
    if "," in covariates and plain(covariates) not in map(plain, column_names(data)):
        return [name.strip() for name in covariates.split(",")]
    return [covariates]


def _keyed(covariates: Mapping[str | int, Column]) -> dict[str, Column]:
    """Keys that no role can share, even where a covariate is called "outcome"."""
    return {f"covariate {name}": column for name, column in covariates.items()}


def _read(
    source: Source, columns: dict[str, Column], id_column: ColumnName
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns under the file's own names, and the ids, both indexed by position."""
    taken = {plain(column.given) for column in columns.values()}
    usual = [name for name in IDS if plain(name) not in taken]
    person = Column("id", id_column, prefer=usual, parameter="id_column", required=False)
    # A column called "email" may be a flag, so it does not show that two rows are one person.
    identity = PERSON if id_column is None else person
    columns_read = columns | {"id": person, "person": identity}
    read = read_table(
        source, columns_read, max_rows=coding.MAX_ROWS, identified_by=["person"], origins=True
    )
    is_one_file = read["source_file"].nunique() == 1
    read.index = pd.Index(read["source_row"] if is_one_file else range(len(read)), name="row")
    names = read.attrs["columns"]
    table = read[list(columns)].rename(columns=names)
    if table.columns.has_duplicates:
        raise InputError(
            f"{table.columns[table.columns.duplicated()][0]!r} is named twice. The treatment, the "
            "outcome and the covariates must all differ."
        )
    # A column called "email" with few values is a flag, not an id.
    has_ids = "id" in read and (
        id_column is not None or read["id"].nunique() > min(len(read) / 2, 12)
    )
    return table, read[["id"] if has_ids else []].rename(columns=names)


def _read_customers(
    source: Source, like: pd.DataFrame, id_column: ColumnName
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the campaign's covariates from another table, each as the kind that it was there."""
    columns = {n: Column("number" if coding.is_number(like[n]) else "label", n) for n in like}
    if not columns:  # any column will do to count the rows
        return _read(source, {"first": Column("text", 0)}, id_column)
    table, ids = _read(source, _keyed(columns), id_column)
    table.columns = like.columns
    for name in like.columns:
        if not coding.is_number(like[name]):
            spelling = {fold(value): value for value in like[name].dropna().unique()}
            written = table[name].dropna().astype(str).astype("category")
            is_known = written.map(fold).isin(spelling)
            if is_known.mean() < 0.5:
                raise InputError(
                    f"Most values of {name!r} among the customers, such as "
                    f"{written[~is_known].iloc[0]!r}, are not in the campaign. Write them alike."
                )
            table[name] = written.map(lambda value, known=spelling: known.get(fold(value), OTHER))
    return table, ids


def _unlike_the_campaign(customers: pd.DataFrame, campaign: pd.DataFrame) -> Iterator[str]:
    """A sentence for each covariate in which many customers have values that nobody had."""
    for name in customers.columns.intersection(campaign.columns):
        theirs, seen = customers[name], campaign[name]
        if coding.is_number(seen):
            is_new = (theirs < seen.min()) | (theirs > seen.max())
        else:
            is_new = theirs.eq(OTHER)
        is_new |= theirs.isna() & (not seen.hasnans)
        if is_new.mean() > TOLERATED_NEW_VALUES:
            yield (
                f"For {is_new.sum():,} of them, “{name}” has a value or a blank that the campaign "
                "never saw, so their levels are less sure."
            )


def _require_one_row_each(ids: pd.DataFrame) -> None:
    for name, column in ids.items():
        if repeats := emails_in_lower_case(column.array).dropna().duplicated().sum():
            raise InputError(
                f"{repeats:,} rows repeat an id in {name!r}, and would count as more customers "
                "than there are. Bring one row per customer, or set id_column to the right column."
            )


def _kind(column: pd.Series) -> type | pd.CategoricalDtype:
    """A number, or the categories that are common enough to learn from."""
    if coding.is_number(column):
        return float
    if coding.is_too_varied(column):
        raise InputError(
            f"The covariate {column.name!r} is text with {column.nunique():,} different values. "
            "Group them, turn dates into numbers of days, or leave it out."
        )
    counts = column.value_counts().nlargest(MAX_CATEGORIES)
    return pd.CategoricalDtype([*sorted(set(counts.index[counts >= FEWEST_ROWS]) - {OTHER}), OTHER])


def _as_features(
    table: pd.DataFrame, kinds: Mapping[str, type | pd.CategoricalDtype]
) -> pd.DataFrame:
    features = pd.DataFrame(index=table.index)
    for name, kind in kinds.items():
        column = table[name]
        if isinstance(kind, pd.CategoricalDtype):
            is_rare = column.notna() & ~column.isin(kind.categories)
            column = column.astype(object).mask(is_rare, OTHER)
        features[name] = column.astype(kind)
    return features


def _columns_used(table: pd.DataFrame, ids: pd.DataFrame, level: pd.Series) -> str:
    treatment, outcome, *known = (f"“{name}”" for name in table.columns)
    sizes = ", ".join(f"{n:,} “{name}”" for name, n in level.value_counts(sort=False).items())
    return (
        f"Treatment column: {treatment} ({sizes}), where the first means no contact. "
        f"Outcome column: {outcome}. Covariates: {', '.join(known) or 'none'}."
        + "".join(f" Id column: “{name}”." for name in ids)
    )
