"""Reads and writes a sweep's `[[figure]]` tables."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..cells.selection import CELL_KEYS, ChainInfoByCell, Conditions, parse_where, select_cells
from ..errors import InputError, did_you_mean
from ..values.axes import AXIS_BY_KEY
from ..values.metrics import QUANTITIES, Metric, QuantityKind, parse_metric
from ..values.quantities import PERCENTILE_LIST, SWITCH, ValueType, name_choice_type, quote_input
from ..values.table import Table, UnparsedValue, normalise_key
from . import figure_axes
from .figure_axes import FigureAxis, read_figure_axis, write_figure_axis

# Beside the keys of a cell, a figure can place these two.
PERCENTILE, METRIC = "percentile", "metric"
NAME = re.compile(r"\w([\w .+-]{0,58}\w)?")

# pqttlb draws figures of its own under these names. The list must not grow, because a stored sweep may use
# any other name.
_RESERVED_NAMES = ("explained", "model", "packets")
_KINDS = name_choice_type({"line": ("lines",), "bar": ("bars",), "cdf": (), "heatmap": (), "scatter": ()})
_WIDTHS = name_choice_type({"column": (), "page": (), "slide": ("slides",)})
_SWITCHES = ("intervals", "values", "lines", "sort", "overall")
_DIMENSIONS = ("x", "y", "color", "panel", "row", "column", "pool", "label")
_MAX_METRICS = 12
_CDF_MISUSE = "a CDF shows all of a time or a count, and takes no percentile: use another kind"
UNPAIRED_CDF = "a CDF of an increase needs a population, whose clients each have their own: use another kind"
KEYS = (
    "name",
    "kind",
    "metric",
    "percentiles",
    *_DIMENSIONS,
    "where",
    "baseline",
    "by",
    "title",
    "width",
    *figure_axes.KEYS,
    *_SWITCHES,
)


@dataclass(frozen=True)
class Figure:
    """The declaration of one figure: its kind, its metrics, its cells, and which keys go on x, y, colour and
    panels.
    """

    name: str
    kind: str
    metrics: tuple[Metric, ...] = (Metric(QUANTITIES["ttlb"]),)
    percentiles: tuple[int, ...] = ()
    """The percentiles of each time that names none. It is empty for the default ones."""
    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
    color: tuple[str, ...] = ()
    panel: tuple[str, ...] = ()
    row: tuple[str, ...] = ()
    column: tuple[str, ...] = ()
    pool: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    """These keys name each point of a scatter plot."""
    where: Conditions = field(default_factory=dict[str, list[str]])
    baseline: Conditions = field(default_factory=dict[str, list[str]])
    title: str | None = None
    width: str | None = None
    x_axis: FigureAxis = field(default_factory=FigureAxis)
    y_axis: FigureAxis = field(default_factory=FigureAxis)
    intervals: bool = True
    values: bool = False
    """Whether each bar, point or tile has its value printed on it."""
    lines: bool = False
    """Whether straight lines join the measured points."""
    sort: bool = False
    """Whether the names along x are in the order of their values."""
    overall: bool = False
    """Whether the figure shows the overall numbers of its cells."""
    by: str | None = None
    """A column of the population, whose values take the place of links."""
    origin: str = field(default="", compare=False)
    """The file and table of the declaration, which an error message puts before a key."""

    @property
    def placed_keys(self) -> set[str]:
        return {key for dimension in _DIMENSIONS for key in getattr(self, dimension)}

    @property
    def value_metrics(self) -> tuple[Metric, ...]:
        """The metrics on the value axis. A scatter plot has its first metric along x instead."""
        return self.metrics[1:] if self.kind == "scatter" else self.metrics

    @property
    def is_cdf_of_increase(self) -> bool:
        return self.kind == "cdf" and any(metric.increase for metric in self.metrics)

    def check_against(self, all_cells: ChainInfoByCell) -> None:
        select_cells(all_cells, self.where, self.origin + "where")
        select_cells(all_cells, self.baseline, self.origin + "baseline")
        if self.is_cdf_of_increase and not next(iter(all_cells)).draws:
            raise InputError(f"{self.origin}metric: {UNPAIRED_CDF}")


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
    metrics = _parse_metrics(table, kind)
    dimensions = {key: _parse_dimension(table, key) for key in _DIMENSIONS}
    _check_dimensions(table, kind, dimensions)
    switches = {
        "intervals": True,
        "values": kind == "heatmap",
        "lines": False,
        "sort": False,
        "overall": False,
    }
    switches |= {
        key: table.parse_optional_value(key, SWITCH) == "true" for key in _SWITCHES if key in table.entries
    }
    figure = Figure(
        _parse_name(table, default_name),
        kind,
        metrics,
        _parse_percentiles(table, kind, metrics),
        **dimensions,
        where=parse_where(table, "where"),
        baseline=parse_where(table, "baseline"),
        title=table.optional_text("title"),
        width=table.parse_optional_value("width", _WIDTHS),
        x_axis=read_figure_axis(table, "x"),
        y_axis=read_figure_axis(table, "y"),
        intervals=switches["intervals"],
        values=switches["values"],
        lines=switches["lines"],
        sort=switches["sort"],
        overall=switches["overall"],
        by=table.optional_text("by"),
        origin=table.prefix,
    )
    _check_drawing_keys(table, figure)
    return figure


def write_figure(figure: Figure) -> dict[str, object]:
    metrics = [metric.name for metric in figure.metrics]
    keys: dict[str, object] = {
        "name": figure.name,
        "kind": figure.kind,
        "metric": metrics if metrics[1:] else metrics[0],
    }
    keys |= {key: list(getattr(figure, key)) or None for key in ("percentiles", *_DIMENSIONS)}
    keys |= {"where": dict(figure.where) or None, "baseline": dict(figure.baseline) or None}
    keys |= {key: getattr(figure, key) for key in ("title", "width", "by", *_SWITCHES)}
    keys |= write_figure_axis(figure.x_axis, "x") | write_figure_axis(figure.y_axis, "y")
    return {key: value for key, value in keys.items() if value is not None}


def _parse_name(table: Table, default: str) -> str:
    if not NAME.fullmatch(name := table.text("name", default)):
        raise table.entries["name"].error(
            f"{quote_input(name)} cannot name a file: use up to 60 letters and digits, with - _ + . or "
            "spaces between them"
        )
    if name.casefold() in _RESERVED_NAMES:
        raise table.entries["name"].error(f"pqttlb draws a figure of its own as {name}: choose another name")
    return name


def _parse_metrics(table: Table, kind: str) -> tuple[Metric, ...]:
    entry = table.entries.get("metric", UnparsedValue("ttlb_ms", table.prefix + "metric"))
    metrics = tuple(
        dict.fromkeys(
            entry.parse(ValueType(parse_metric, str), text) for text in entry.comma_separated_texts()
        )
    )
    if len(metrics) > (1 if kind == "heatmap" else _MAX_METRICS):
        raise entry.error(f"a {kind} figure cannot show {len(metrics)} metrics: make several figures")
    if kind == "scatter" and len(metrics) != 2:
        raise entry.error("a scatter figure needs two metrics, the one along x first")
    if kind == "cdf" and any(
        m.percentile or (m.increase and not m.is_time) or m.quantity.kind is QuantityKind.PER_CELL
        for m in metrics
    ):
        raise entry.error(_CDF_MISUSE)
    return metrics


def _parse_percentiles(table: Table, kind: str, metrics: tuple[Metric, ...]) -> tuple[int, ...]:
    if (entry := table.entries.get("percentiles")) is None:
        return ()
    if kind == "cdf":
        raise entry.error(_CDF_MISUSE)
    if kind == "scatter":
        raise entry.error("a scatter figure has one point for each cell: name the percentile in the metric")
    if not any(metric.is_time and not metric.percentile for metric in metrics):
        raise entry.error(
            "they are for a time that names no percentile, such as ttlb_ms: leave them out, and name one in "
            "the metric, as in server_cpu_p99_ms"
        )
    return entry.parse(PERCENTILE_LIST, ",".join(entry.comma_separated_texts()))


def _parse_dimension(table: Table, dimension: str) -> tuple[str, ...]:
    if (entry := table.entries.get(dimension)) is None:
        return ()
    return tuple(
        dict.fromkeys(
            _parse_axis_key(entry, text, [*CELL_KEYS, PERCENTILE, METRIC])
            for text in entry.comma_separated_texts()
        )
    )


def _parse_axis_key(entry: UnparsedValue, text: str, known: Iterable[str]) -> str:
    if (key := normalise_key(text)) not in known:
        raise entry.error(f"unknown axis {quote_input(text)}: {did_you_mean(key, known)}")
    return key


def _check_dimensions(table: Table, kind: str, dimensions: Mapping[str, tuple[str, ...]]) -> None:
    for dimension in {"cdf": (), "scatter": (), "heatmap": ("x", "y")}.get(kind, ("x",)):
        if not dimensions[dimension]:
            raise InputError(
                f'{table.prefix}{dimension}: a {kind} figure needs one, as in {dimension} = "payload"'
            )
    for dimension in {"cdf": ("x", "y"), "scatter": ("x", "y"), "heatmap": ("color",)}.get(kind, ("y",)):
        if dimensions[dimension]:
            raise table.entries[dimension].error(f"in a {kind} figure, the metric decides that: leave it out")
    taken: dict[str, str] = {}
    for dimension, keys in dimensions.items():
        for key in keys:
            if taken.setdefault(key, dimension) != dimension:
                raise table.entries[dimension].error(f"{key} is already in {taken[key]}: keep one of the two")
            if (key == PERCENTILE and kind == "cdf") or (
                key in (PERCENTILE, METRIC) and (dimension == "pool" or kind == "scatter")
            ):
                raise table.entries[dimension].error(f"{key}s cannot stand here: leave it out")
    if dimensions["panel"] and dimensions["row"] and dimensions["column"]:
        raise table.entries["panel"].error("row and column already make the panels: add it to one of them")


def _check_drawing_keys(table: Table, figure: Figure) -> None:
    """Refuses a key that would have no effect in this kind of figure, and a limit that cannot be read."""
    axis = AXIS_BY_KEY.get(figure.x[0]) if figure.kind == "line" and len(figure.x) == 1 else None
    has_numeric_x = figure.kind in ("cdf", "scatter") or bool(axis and axis.unit)
    unusable = {
        **dict.fromkeys(("xscale", "xlim"), "" if has_numeric_x else "this figure's x holds names"),
        **dict.fromkeys(("yscale", "ylim"), "a heat map's y holds names" * (figure.kind == "heatmap")),
        "values": f"a {figure.kind} figure prints no values"
        * (figure.values and figure.kind in ("cdf", "scatter")),
        "sort": "it orders the names along x" * (figure.sort and has_numeric_x),
        "label": "only a scatter figure has it" * (figure.kind != "scatter"),
        "lines": "only a line figure has them" * (figure.lines and figure.kind != "line"),
    }
    for key, reason in unusable.items():
        if reason and key in table.entries:
            raise table.entries[key].error(f"{reason}: leave it out")
    units = {metric.unit for metric in figure.value_metrics}
    by_kind = {"cdf": (units, {""}), "scatter": ({figure.metrics[0].unit}, units)}
    x_units, y_units = by_kind.get(figure.kind, (set[str](), units))
    for key, figure_axis, its_units in (("xlim", figure.x_axis, x_units), ("ylim", figure.y_axis, y_units)):
        try:
            for unit in its_units:
                figure_axis.metric_limits(unit)
            if axis and not its_units:
                # A bare number's unit depends on the whole sweep, so each limit is read alone.
                for limit in figure_axis.limits:
                    replace(figure_axis, limits=(limit, "auto")).limits_in(axis.value_type, 1)
        except InputError as error:
            raise table.entries[key].error(error) from None
