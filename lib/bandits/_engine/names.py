"""What ad, mailing and testing tools call their columns, and which of a file's columns to take."""

from collections.abc import Sequence
from dataclasses import replace

from lib.errors import InputError
from lib.tables import Column, ColumnName
from lib.tables.columns import plain


def _names(listed: str, prefixes: tuple[str, ...] = ("",)) -> list[str]:
    return [prefix + name.strip() for name in listed.split(",") for prefix in prefixes]


def _counts(listed: str) -> list[str]:
    prefixes = "unique ", "", "total ", "number of ", "# of ", "sum of ", "num ", "n "
    return _names(listed, (*prefixes, "cumulative "))


# Each list is ranked: of several names in one file, the first wins.
GROUPS = _names(
    """ad set name, ad set, ad group name, ad group, campaign name, campaign, campaign id,
    kampagne, kampagnenname, campagne, campaña, campagna, campanha"""
)
OFFERS = [
    *_names("""offer, offer name, variant name, variation name, variant, variation, arm, test group,
        test variant, experiment group, experiment variant, ab group, treatment group, ad name, ad,
        creative name, creative, variation key, variant key, variant id, variation id, offer id,
        headline, ad id, creative id, item, item id, group, version, treatment, condition, bucket,
        cell, combination, campaign message name, message name, title, email name,
        variante, anzeige, anzeigenname, name der anzeige, annonce, nom de la publicité, anuncio,
        nombre del anuncio, annuncio, advertentie"""),
    *GROUPS,
    *_names("subject line, subject, name, row labels"),
]
TESTS = _names("""test, test name, experiment name, experiment, test id, experiment id,
    experiment key, clickability test id""")
IMPRESSIONS = _counts("""impressions, impr., impr, impression, visitors, users, exposed users,
    exposures, participants, sample size, samples, successful deliveries, delivered, deliveries,
    emails delivered, recipients, sends, sent, emails sent, sessions, visits, views, page views,
    shown, trials, reach, impressionen, impresiones, impressioni, impressões, vertoningen,
    besucher, nutzer, visiteurs, utilisateurs, visitantes, usuarios""") + [
    "user count",
    "visitor count",
    "n",
]
CLICKS = ["unique clicks", *_counts("link clicks, clicks, website clicks"), "click", "clicked"]
CLICKS += _names("klicks, link-klicks, clics, clic, cliques, klikken")
# Different things to count. A file with two of them does not say which is the goal.
OUTCOMES = [
    CLICKS,
    _counts("conversions, converted, conversion, converters, converted users, conv., successes")
    + _names("is converted, convert, success, rewards, reward, key events")
    + _names("konversionen, conversiones, conversioni, conversões, conversies"),
    _counts(
        "purchases, website purchases, purchase, purchased, orders, placed order, transactions"
    ),
    _counts("signups, leads, installs, registrations"),
    ["results"],
]
PER_IMPRESSION = _names("revenue per visitor, revenue per user, revenue per recipient, rpv, arpu")
PER_CLICK = _names("average order value, avg. order value, aov")
REVENUES = [
    *_names("""revenue, conv. value, conversion value, purchases conversion value,
        website purchases conversion value, purchase value, purchase revenue, placed order value,
        order value, order amount, sales amount, sales, gmv, umsatz, conv.-wert,
        ingresos""", ("", "total ", "sum of ", "cumulative ")),
    *PER_IMPRESSION,
    *PER_CLICK,
]  # fmt: skip
DAYS = _names(
    "date, day, event date, report date, day number, test day, ds, datum, jour, fecha, día"
)
CLOCKS = _names("datetime, timestamp, event timestamp, time")
TIMES = [*DAYS, *CLOCKS, *_names("reporting starts, date start, week, period, month, hour")]
ENDS = _names("reporting ends, date stop")
VISITORS = _names(
    "user id, visitor id, user pseudo id, customer id, anonymous id, uid, visitor, user"
)
SEGMENTS = _names("""segment, device, device category, device type, impression device, platform,
    placement, network, country, region, channel, audience, browser""")
METRICS = _names("metric, metric name, metric id, goal, goal name")
RESULT_KINDS = _names("result indicator, result type")

_USUAL = {
    "offer": Column("id", prefer=OFFERS, parameter="offer_column"),
    "impressions": Column("count", prefer=IMPRESSIONS, parameter="impressions_column"),
    "clicks": Column("number", prefer=sum(OUTCOMES, []), parameter="clicks_column"),
    "revenue": Column("number", prefer=REVENUES, parameter="revenue_column"),
    "test": Column("id", prefer=[*TESTS, *GROUPS], parameter="test_column"),
    "time": Column("text", prefer=TIMES, parameter="time_column"),
    "end": Column("text", prefer=ENDS),
    "visitor": Column("id", prefer=VISITORS),
    "segment": Column("text", prefer=SEGMENTS, required=False, lenient=True),
    "metric": Column("text", prefer=METRICS),
}


def wanted_names(given: dict[str, ColumnName]) -> set[str]:
    """Every name that would mark a row as the header, the `given` ones included."""
    usual = (name for column in _USUAL.values() for name in column.prefer or ())
    return {*usual, *(name for name in given.values() if isinstance(name, str))}


def choose_columns(header: list[str], given: dict[str, ColumnName]) -> dict[str, Column]:
    """The columns to read from a file with this `header`. What was `given` comes first.

    A column serves one purpose only, and False leaves an optional one out.
    """
    unwanted = {key for key, name in given.items() if str(name).casefold() == "false"}
    unwanted -= {"offer", "clicks"}
    named = {key: name for key, name in given.items() if name is not None and key not in unwanted}
    columns = {key: replace(_USUAL[key], given=name) for key, name in named.items()}
    taken = {key: header[column.find(key, header) or 0] for key, column in columns.items()}
    outcomes = [found for names in OUTCOMES if (found := _first(names, header))]
    if is_among(taken.get("clicks"), CLICKS) and len(outcomes) > 1:
        unwanted.add("revenue")  # it belongs to the outcome that was passed over
    for key, usual in _USUAL.items():
        if key in columns or key in unwanted:
            continue
        free = [name for name in header if name not in taken.values()]
        if key == "clicks" and len(rivals := [name for name in outcomes if name in free]) > 1:
            raise InputError(
                f"The offers could be judged by {' or by '.join(map(repr, rivals))}. "
                "Set clicks_column to the one that counts."
            )
        if found := _first(usual.prefer or [], free):
            taken[key] = found
            columns[key] = replace(usual, prefer=[found], fallback=usual.prefer or ())
    if is_among(taken.get("clicks"), ["results"]) and (kind := _first(RESULT_KINDS, header)):
        columns["metric"] = Column("text", kind)
    if fraction := _fraction(header, taken):
        columns.pop("impressions", None)
        columns["clicks"] = Column("text", fraction)
    # A visitor's revenue tells whether there was an order. Totals of revenue do not.
    needs_clicks = "impressions" in columns or "revenue" not in columns
    for key in ("offer", "clicks") if needs_clicks else ("offer",):
        if key not in columns:
            Column("text", parameter=f"{key}_column").find(key, header)  # words the refusal
    return {key: columns[key] for key in _USUAL if key in columns}


def is_among(name: str | None, names: list[str]) -> bool:
    """Whether the column called `name` has one of these `names`."""
    return name is not None and _first(names, [name]) is not None


def _first(names: Sequence[str], header: list[str]) -> str | None:
    found = Column("text", prefer=names).candidates(names[0], header)
    return header[found[0]] if found else None


def _fraction(header: list[str], taken: dict[str, str]) -> str | None:
    """A column such as "Conversions / Visitors", whose cells hold both counts."""
    clicks, impressions = taken.get("clicks"), taken.get("impressions")
    if clicks is not None:
        is_both = clicks == impressions or (impressions is None and "/" in clicks)
        return clicks if is_both else None
    outcomes, sizes = set(map(plain, sum(OUTCOMES, []))), set(map(plain, IMPRESSIONS))
    for name in header:
        top, _, bottom = plain(name).partition("/")
        if top in outcomes and bottom in sizes:
            return name
    return None
