"""Reads and writes a sweep's `[[figure]]` tables."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..cells.selection import CELL_KEYS, ChainInfoByCell, Conditions, parse_where, select_cells
from ..errors import InputError, did_you_mean
from ..values.quantities import COUNT, name_choice_type, quote_input
from ..values.table import Table, UnparsedValue, normalise_key

PERCENTILE = "percentile"
NAME = re.compile(r"\w([\w .+-]{0,58}\w)?")

# pqttlb draws figures of its own under these names. The list must not grow, because a stored sweep may use
# any other name.
_RESERVED_NAMES = ("explained", "model", "packets")
_KINDS = name_choice_type({"line": ("lines",), "bar": ("bars",), "cdf": (), "heatmap": ()})
_WIDTHS = name_choice_type({"column": (), "page": ()})
_METRIC = re.compile(r"(handshake|ttfb|ttlb)(?:_p(\d\d?))?(?:_ms|_increase_(ms|pct))?")
_PERCENT = COUNT.restricted_to_range(1, 99)
_DIMENSIONS = ("x", "y", "color", "panel", "pool")
KEYS = ("name", "kind", "metric", "percentiles", *_DIMENSIONS, "where", "baseline", "title", "width")


@dataclass(frozen=True)
class Figure:
    """The declaration of one figure: its kind, its metric, its cells, and which axes go on x, y, colour and
    panels.
    """

    name: str
    kind: str
    time: str = "ttlb"
    increase: str = ""
    """The unit of the increase that is plotted, `ms` or `pct`. It is empty if the time itself is plotted."""
    percentiles: tuple[int, ...] = ()
    """The percentiles to plot. It is empty for the default ones."""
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
    """The file and table of the declaration, which an error message puts before a key."""

    @property
    def metric(self) -> str:
        return f"{self.time}_increase_{self.increase}" if self.increase else f"{self.time}_ms"

    def check_against(self, all_cells: ChainInfoByCell) -> None:
        select_cells(all_cells, self.where, self.origin + "where")
        select_cells(all_cells, self.baseline, self.origin + "baseline")


def read_figures(top: Table) -> tuple[Figure, ...]:
    figures: dict[str, Figure] = {}
    for number, table in top.numbered_tables("figure").items():
        figure = read_figure(table, f"figure-{number}")
        # A figure's name becomes a file name, and some file systems ignore letter case.
        if figures.setdefault(figure.name.casefold(), figure) is not figure:
            raise InputError(f"{table.prefix}name: two figures are named {figure.name}: rename one")
    return tuple(figures.values())


def read_figure(table: Table, default_name: str) -> Figure:
    table.refuse_unknown_keys(KEYS, {})
    kind = table.parse_optional_value("kind", _KINDS) or "line"
    time, percentiles, increase = _parse_metric(table, kind)
    dimensions = {key: _parse_dimension(table, key) for key in _DIMENSIONS}
    _check_dimensions(table, kind, dimensions)
    title = table.entries.get("title")
    return Figure(
        _parse_name(table, default_name),
        kind,
        time,
        increase,
        percentiles,
        **dimensions,
        where=parse_where(table, "where"),
        baseline=parse_where(table, "baseline"),
        title=title and ("" if title.value == "" else table.text("title", "")),
        width=table.parse_optional_value("width", _WIDTHS),
        origin=table.prefix,
    )


def write_figure(figure: Figure) -> dict[str, object]:
    optional = {key: list(getattr(figure, key)) for key in ("percentiles", *_DIMENSIONS)}
    optional |= {"where": dict(figure.where), "baseline": dict(figure.baseline), "width": figure.width}
    return {
        "name": figure.name,
        "kind": figure.kind,
        "metric": figure.metric,
        **{key: value for key, value in optional.items() if value},
        **({} if figure.title is None else {"title": figure.title}),
    }


def _parse_name(table: Table, default: str) -> str:
    if not NAME.fullmatch(name := table.text("name", default)):
        raise table.entries["name"].error(
            f"{quote_input(name)} cannot name a file: use up to 60 letters and digits, with - _ + . or "
            "spaces between them"
        )
    if name.casefold() in _RESERVED_NAMES:
        raise table.entries["name"].error(f"pqttlb draws a figure of its own as {name}: choose another name")
    return name


def _parse_metric(table: Table, kind: str) -> tuple[str, tuple[int, ...], str]:
    """Parses `metric` and `percentiles`. A summary's column name, such as `ttlb_p90_increase_pct`, gives
    both.
    """
    text = table.text("metric", "ttlb_ms").lower()
    if not (found := _METRIC.fullmatch(re.sub(r"[ -]", "_", text))):
        raise table.entries["metric"].error(
            f"unknown metric {quote_input(text)}: write handshake, ttfb or ttlb, then _ms, _increase_ms or "
            "_increase_pct"
        )
    entry = table.entries.get("percentiles")
    if found[2] and entry:
        raise entry.error(f"the metric already names p{found[2]}: keep one of the two")
    if found[2]:
        entry = UnparsedValue(found[2], table.prefix + "metric")
    if kind == "cdf" and (entry or found[3]):
        raise (entry or table.entries["metric"]).error(
            "a CDF shows all of a time, and takes no percentile or increase: use another kind"
        )
    return found[1], _parse_percentiles(entry) if entry else (), found[3] or ""


def _parse_percentiles(entry: UnparsedValue) -> tuple[int, ...]:
    texts = (re.sub(r"^p|%$", "", text.lower()) for text in entry.comma_separated_texts())
    return tuple(sorted({entry.parse(_PERCENT, text) for text in texts}))


def _parse_dimension(table: Table, dimension: str) -> tuple[str, ...]:
    if (entry := table.entries.get(dimension)) is None:
        return ()
    return tuple(
        dict.fromkeys(
            _parse_axis_key(entry, text, [*CELL_KEYS, PERCENTILE]) for text in entry.comma_separated_texts()
        )
    )


def _parse_axis_key(entry: UnparsedValue, text: str, known: Iterable[str]) -> str:
    if (key := normalise_key(text)) not in known:
        raise entry.error(f"unknown axis {quote_input(text)}: {did_you_mean(key, known)}")
    return key


def _check_dimensions(table: Table, kind: str, dimensions: Mapping[str, tuple[str, ...]]) -> None:
    for dimension in {"cdf": (), "heatmap": ("x", "y")}.get(kind, ("x",)):
        if not dimensions[dimension]:
            raise InputError(
                f'{table.prefix}{dimension}: a {kind} figure needs one, as in {dimension} = "payload"'
            )
    for dimension in {"cdf": ("x", "y"), "heatmap": ("color",)}.get(kind, ("y",)):
        if dimensions[dimension]:
            raise table.entries[dimension].error(f"in a {kind} figure, the metric decides that: leave it out")
    taken: dict[str, str] = {}
    for dimension, keys in dimensions.items():
        for key in keys:
            if taken.setdefault(key, dimension) != dimension:
                raise table.entries[dimension].error(f"{key} is already in {taken[key]}: keep one of the two")
            if key == PERCENTILE and (kind == "cdf" or dimension == "pool"):
                raise table.entries[dimension].error("percentiles cannot stand here: leave it out")
