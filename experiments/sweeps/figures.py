"""`[[figure]]`: what a figure is to show, as it was declared."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..cells.selection import CELL_KEYS, ChainInfoByCell, Conditions, read_where, select
from ..errors import InputError, suggestion
from ..values.quantities import COUNT, names, quoted
from ..values.table import Entry, Table, normalise_key

PERCENTILE = "percentile"
NAME = re.compile(r"\w([\w .+-]{0,58}\w)?")

# This cannot grow, since a stored sweep may use any other name.
_OUR_NAMES = ("explained", "model", "packets")
_KINDS = names({"line": ("lines",), "bar": ("bars",), "cdf": (), "heatmap": ()})
_WIDTHS = names({"column": (), "page": ()})
_METRIC = re.compile(r"(handshake|ttfb|ttlb)(?:_p(\d\d?))?(?:_ms|_increase_(ms|pct))?")
_PERCENT = COUNT.within(1, 99)
_PLACES = ("x", "y", "color", "panel", "pool")
KEYS = ("name", "kind", "metric", "percentiles", *_PLACES, "where", "baseline", "title", "width")


@dataclass(frozen=True)
class Figure:
    name: str
    kind: str
    time: str = "ttlb"
    increase: str = ""
    """Its unit, `ms` or `pct`. Empty for the time itself."""
    percentiles: tuple[int, ...] = ()
    """Empty for the usual ones."""
    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
    color: tuple[str, ...] = ()
    panel: tuple[str, ...] = ()
    pool: tuple[str, ...] = ()
    where: Conditions = field(default_factory=dict[str, list[str]])
    baseline: Conditions = field(default_factory=dict[str, list[str]])
    title: str | None = None
    width: str | None = None
    origin: str = field(default="", compare=False)
    """Leads up to a key in a message."""

    @property
    def metric(self) -> str:
        return f"{self.time}_increase_{self.increase}" if self.increase else f"{self.time}_ms"

    def check_against(self, all_cells: ChainInfoByCell) -> None:
        select(all_cells, self.where, self.origin + "where")
        select(all_cells, self.baseline, self.origin + "baseline")


def read_figures(top: Table) -> tuple[Figure, ...]:
    figures: dict[str, Figure] = {}
    for number, table in top.numbered_tables("figure").items():
        figure = read_figure(table, f"figure-{number}")
        # Some file systems do not tell the cases apart.
        if figures.setdefault(figure.name.casefold(), figure) is not figure:
            raise InputError(f"{table.prefix}name: two figures are named {figure.name}: rename one")
    return tuple(figures.values())


def read_figure(table: Table, usual_name: str) -> Figure:
    table.allow_only(KEYS, {})
    kind = table.value("kind", _KINDS) or "line"
    time, percentiles, increase = _metric(table, kind)
    places = {key: _keys(table, key) for key in _PLACES}
    _check_places(table, kind, places)
    title = table.entries.get("title")
    return Figure(
        _name(table, usual_name),
        kind,
        time,
        increase,
        percentiles,
        **places,
        where=read_where(table, "where"),
        baseline=read_where(table, "baseline"),
        title=title and ("" if title.value == "" else table.text("title", "")),
        width=table.value("width", _WIDTHS),
        origin=table.prefix,
    )


def write_figure(figure: Figure) -> dict[str, object]:
    optional = {key: list(getattr(figure, key)) for key in ("percentiles", *_PLACES)}
    optional |= {"where": dict(figure.where), "baseline": dict(figure.baseline), "width": figure.width}
    return {
        "name": figure.name,
        "kind": figure.kind,
        "metric": figure.metric,
        **{key: value for key, value in optional.items() if value},
        **({} if figure.title is None else {"title": figure.title}),
    }


def _name(table: Table, usual: str) -> str:
    if not NAME.fullmatch(name := table.text("name", usual)):
        raise table.entries["name"].error(
            f"{quoted(name)} cannot name a file: use up to 60 letters and digits, with - _ + . or spaces "
            "between them"
        )
    if name.casefold() in _OUR_NAMES:
        raise table.entries["name"].error(f"pqttlb draws a figure of its own as {name}: choose another name")
    return name


def _metric(table: Table, kind: str) -> tuple[str, tuple[int, ...], str]:
    """A summary's column, such as `ttlb_p90_increase_pct`, names the percentile too."""
    text = table.text("metric", "ttlb_ms").lower()
    if not (found := _METRIC.fullmatch(re.sub(r"[ -]", "_", text))):
        raise table.entries["metric"].error(
            f"unknown metric {quoted(text)}: write handshake, ttfb or ttlb, then _ms, _increase_ms or "
            "_increase_pct"
        )
    entry = table.entries.get("percentiles")
    if found[2] and entry:
        raise entry.error(f"the metric already names p{found[2]}: keep one of the two")
    if found[2]:
        entry = Entry(found[2], table.prefix + "metric")
    if kind == "cdf" and (entry or found[3]):
        raise (entry or table.entries["metric"]).error(
            "a CDF shows all of a time, and takes no percentile or increase: use another kind"
        )
    return found[1], _percentiles(entry) if entry else (), found[3] or ""


def _percentiles(entry: Entry) -> tuple[int, ...]:
    texts = (re.sub(r"^p|%$", "", text.lower()) for text in entry.texts())
    return tuple(sorted({entry.parse(_PERCENT, text) for text in texts}))


def _keys(table: Table, place: str) -> tuple[str, ...]:
    if (entry := table.entries.get(place)) is None:
        return ()
    return tuple(dict.fromkeys(_key(entry, text, [*CELL_KEYS, PERCENTILE]) for text in entry.texts()))


def _key(entry: Entry, text: str, known: Iterable[str]) -> str:
    if (key := normalise_key(text)) not in known:
        raise entry.error(f"unknown axis {quoted(text)}: {suggestion(key, known)}")
    return key


def _check_places(table: Table, kind: str, places: Mapping[str, tuple[str, ...]]) -> None:
    for place in {"cdf": (), "heatmap": ("x", "y")}.get(kind, ("x",)):
        if not places[place]:
            raise InputError(f'{table.prefix}{place}: a {kind} figure needs one, as in {place} = "payload"')
    for place in {"cdf": ("x", "y"), "heatmap": ("color",)}.get(kind, ("y",)):
        if places[place]:
            raise table.entries[place].error(f"in a {kind} figure, the metric decides that: leave it out")
    taken: dict[str, str] = {}
    for place, keys in places.items():
        for key in keys:
            if taken.setdefault(key, place) != place:
                raise table.entries[place].error(f"{key} is already in {taken[key]}: keep one of the two")
            if key == PERCENTILE and (kind == "cdf" or place == "pool"):
                raise table.entries[place].error("percentiles cannot stand here: leave it out")
