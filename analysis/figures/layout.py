"""This module sizes a chart's panels for print, and splits a chart that is too large for one page.

A slide is laid out as a small figure with the usual font, and then magnified as a whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

from .charts import STYLE_COUNT, Chart, Panel
from .marks import format_value
from .styles import VALUE_FONT_PT
from .text_metrics import FONT_SIZE_PT, text_height, text_width, wrap_text

T = TypeVar("T")

SLIDE_INCHES = 40 / 3, 7.5
_SLIDE_MAGNIFICATION = 16 / FONT_SIZE_PT
_FIGURE_WIDTH_INCHES = {"column": 3.3, "page": 7.0, "slide": SLIDE_INCHES[0] / _SLIDE_MAGNIFICATION}
# A category's name to the left of a panel is wrapped to this width.
TICK_LABEL_INCHES = 1.7
_VALUE_AXIS_INCHES = 0.55
_COLOR_BAR_INCHES = 0.75
# The x axis's labels take this much of a panel's height.
_X_AXIS_INCHES = 0.45
_MAX_PANELS_HEIGHT_INCHES = 7.4
_MAX_ROWS_ON_SLIDE = 2
_SCATTER_ASPECT = 0.7
_MAX_BARS_PER_PANEL, _MAX_LABELS_IN_COLUMN = 32, 12
_MAX_HEATMAP_COLUMNS_AND_ROWS = 8, 20


@dataclass(frozen=True)
class PageLayout:
    """A `PageLayout` gives the size of a printed figure and the grid of its panels."""

    width_inches: float
    panel_columns: int
    max_rows: int
    panel_inches: tuple[float, float]
    """A panel's width here excludes its tick labels, and its height includes its title and its axis."""
    plot_height_inches: float
    """This is the height of a panel without its title and its axis."""
    is_horizontal: bool
    """A horizontal chart has its x categories down the vertical axis, where long names fit."""


def magnification_of(chart: Chart) -> float:
    return _SLIDE_MAGNIFICATION if chart.figure.width == "slide" else 1


def layout_for(chart: Chart) -> PageLayout:
    """Chooses a figure's width, its number of panel columns and its panel size, so that no text overlaps."""
    is_heatmap, declared_width = chart.kind == "heatmap", chart.figure.width
    wanted_columns = len(chart.columns) if chart.is_grid else min(len(chart.panels), 3)
    bars_inches = len(chart.x_categories) * _category_inches(chart)
    room_inches = max(
        2.6, _FIGURE_WIDTH_INCHES[declared_width or "column"] / wanted_columns - _VALUE_AXIS_INCHES
    )
    has_long_names = any(text_width(name) > 0.7 for name in chart.x_categories) and room_inches <= 2.75
    is_horizontal = not is_heatmap and (bars_inches > room_inches or has_long_names)
    names = chart.x_categories if is_horizontal else chart.y_categories
    row_labels = [wrap_text(name, TICK_LABEL_INCHES) for name in names]
    margin = max(map(text_width, row_labels)) + 0.3
    if is_heatmap:
        margin += _COLOR_BAR_INCHES
        tile_inches = min(1.1, max(0.46, *(text_width(name) + 0.08 for name in chart.x_categories)))
        min_width = max(1.4, len(chart.x_categories) * tile_inches)
    elif is_horizontal:
        min_width = 1.3 + value_text_inches(chart)
    else:
        margin = 0.2
        min_width = max(1.4 if chart.is_grid else 2.0, _VALUE_AXIS_INCHES + bars_inches)
    margin += 0.2 * any(panel.row_title for panel in chart.panels)
    has_many_labels = bool(chart.figure.label) and len(chart.data) > _MAX_LABELS_IN_COLUMN
    fits_a_column = (
        wanted_columns == 1 and not has_many_labels and margin + min_width <= _FIGURE_WIDTH_INCHES["column"]
    )
    width = _FIGURE_WIDTH_INCHES[declared_width or ("column" if fits_a_column else "page")]
    panel_columns = max(1, min(wanted_columns, int((width - margin) / min_width)))
    if panel_columns == 3 and len(chart.panels) == 4 and not chart.is_grid:
        panel_columns = 2
    gap = (
        0.15
        if is_horizontal or is_heatmap
        else 0.35
        if chart.is_grid and panel_columns > 2
        else _VALUE_AXIS_INCHES
    )
    panel_width = (width - margin) / panel_columns - gap

    height = 1.95 if panel_columns > 1 else 2.1
    if chart.is_grid and len(chart.rows) > 1:
        height = 1.6
    if chart.kind == "scatter":
        height = max(height, _SCATTER_ASPECT * panel_width)
    if is_horizontal or is_heatmap:
        bar_inches = 0.14 if chart.figure.values else 0.1
        row_height = 0.3 if is_heatmap else bar_inches * _max_series_per_x(chart) + 0.1
        height = max(1.4, 0.55 + len(names) * max(row_height, max(map(text_height, row_labels)) + 0.05))
    plot_height = height - _X_AXIS_INCHES
    if is_heatmap:
        tick_inches = panel_width / len(chart.x_categories) - 0.05
        height += max(text_height(wrap_text(name, tick_inches)) for name in chart.x_categories)
    titles = (panel.column_title if chart.is_grid else panel.title for panel in chart.panels)
    height += max(text_height(wrap_text(title, panel_width)) for title in titles) / len(chart.rows)
    max_rows = _MAX_ROWS_ON_SLIDE if declared_width == "slide" else int(_MAX_PANELS_HEIGHT_INCHES / height)
    return PageLayout(
        width, panel_columns, max(1, max_rows), (panel_width, height), plot_height, is_horizontal
    )


def panel_grid(chart: Chart, layout: PageLayout) -> list[list[Panel | None]]:
    """Returns the panels of one page, row by row. A place in a grid that has no cells holds None."""
    if not chart.is_grid:
        return [[*row] for row in _chunks(chart.panels, layout.panel_columns)]
    by_place = {(panel.row, panel.column): panel for panel in chart.panels}
    return [[by_place.get((row, column)) for column in chart.columns] for row in chart.rows]


def split_into_pages(chart: Chart) -> Iterator[Chart]:
    """Yields a chart in parts that each fit one page. The second part is `NAME_part2`, and so on."""
    max_columns, max_rows = _MAX_HEATMAP_COLUMNS_AND_ROWS
    if chart.kind != "heatmap":
        max_columns = min(max_rows, max(1, _MAX_BARS_PER_PANEL // min(_max_series_per_x(chart), STYLE_COUNT)))
    number = 0
    x_chunks, y_chunks = _chunks(chart.x_categories, max_columns), _chunks(chart.y_categories, max_rows)
    for series, columns, rows in product(_chunks(list(chart.series), STYLE_COUNT), x_chunks, y_chunks):
        styles = {name: chart.series[name] for name in series}
        page = replace(chart, x_categories=columns, y_categories=rows, series=styles)
        page = _filter_data(page, "series", series)
        if chart.kind == "heatmap":
            page = _filter_data(page, "y", rows)
        if columns:
            page = _filter_data(page, "x", columns)
        if page.data.empty and not (chart.kind == "cdf" and len(series) == len(chart.series)):
            continue
        shown = set(page.data["panel"])
        page = replace(page, panels=[p for p in chart.panels if p.name in shown or chart.kind == "cdf"])
        for panels in filter(None, _panels_by_page(page)):
            number += 1
            name = chart.name if number == 1 else f"{chart.name}_part{number}"
            yield replace(_filter_data(page, "panel", [p.name for p in panels]), name=name, panels=panels)


def _panels_by_page(chart: Chart) -> Iterator[list[Panel]]:
    layout = layout_for(chart)
    if not chart.is_grid:
        yield from _chunks(chart.panels, layout.panel_columns * layout.max_rows)
        return
    for rows, columns in product(
        _chunks(chart.rows, layout.max_rows), _chunks(chart.columns, layout.panel_columns)
    ):
        yield [panel for panel in chart.panels if panel.row in rows and panel.column in columns]


def _filter_data(chart: Chart, column: str, kept: list[str]) -> Chart:
    """Returns the chart with only the data rows that have one of the given values in a column."""
    return replace(chart, data=chart.data[chart.data[column].isin(kept)])


def _chunks(items: Sequence[T], size: int) -> list[list[T]]:
    """Splits a list into chunks of at most `size` items. An empty list gives one empty chunk."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)] or [[]]


def _max_series_per_x(chart: Chart) -> int:
    """Returns the largest number of bars or points that stand side by side at one x of one panel."""
    return max(chart.data.groupby(["panel", "x"]).size(), default=1)


def value_text_inches(chart: Chart) -> float:
    """Returns the width of the widest value that is printed on a bar or a point."""
    if not chart.figure.values:
        return 0
    panels, known = {panel.name: panel for panel in chart.panels}, chart.data.dropna(subset="value")
    texts = (
        format_value(value, panels[name]) for name, value in zip(known["panel"], known["value"], strict=True)
    )
    return text_width(max(texts, key=len, default="0")) * VALUE_FONT_PT / FONT_SIZE_PT


def _category_inches(chart: Chart) -> float:
    """Returns the width that each category needs along the x axis, for its bars and for its name."""
    bar_inches = max(0.1, (value_text_inches(chart) + 0.02) / 0.8)
    bars_inches = bar_inches * _max_series_per_x(chart) + 0.1 * (not chart.figure.values)
    return max([bars_inches, *(text_width(name) + 0.08 for name in chart.x_categories)])
