"""This module sizes a chart's panels for print, and splits a chart that is too large for one page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from .charts import STYLE_COUNT, Chart
from .text_metrics import text_height, text_width, wrap_text

_FIGURE_WIDTH_INCHES = {"column": 3.3, "page": 7.0}
# A category's name to the left of a panel is wrapped to this width.
TICK_LABEL_INCHES = 1.7
_VALUE_AXIS_INCHES = 0.55
_COLOR_BAR_INCHES = 0.75
_MAX_PANELS_HEIGHT_INCHES = 7.4
_MAX_BARS_PER_PANEL = 32
_MAX_HEATMAP_COLUMNS_AND_ROWS = 8, 20


@dataclass(frozen=True)
class PageLayout:
    """A `PageLayout` gives the size of a printed figure and the grid of its panels."""

    width_inches: float
    panel_columns: int
    panel_inches: tuple[float, float]
    """A panel's width here excludes its tick labels, and its height includes its title and its axis."""
    is_horizontal: bool
    """A horizontal chart has its x categories down the vertical axis, where long names fit."""

    @property
    def max_panels(self) -> int:
        return self.panel_columns * max(1, int(_MAX_PANELS_HEIGHT_INCHES / self.panel_inches[1]))


def layout_for(chart: Chart) -> PageLayout:
    """Chooses a figure's width, its number of panel columns and its panel size, so that no text overlaps."""
    is_heatmap, has_long_names = chart.kind == "heatmap", any(text_width(n) > 0.7 for n in chart.x_categories)
    is_crowded = len(chart.x_categories) * _category_inches(chart) > 2.6
    is_horizontal = not is_heatmap and (is_crowded or has_long_names)
    names = chart.x_categories if is_horizontal else chart.y_categories
    row_labels = [wrap_text(name, TICK_LABEL_INCHES) for name in names]
    margin = max(map(text_width, row_labels)) + 0.3
    if is_heatmap:
        margin += _COLOR_BAR_INCHES
        tile_inches = min(1.1, max(0.46, *(text_width(name) + 0.08 for name in chart.x_categories)))
        min_width = max(1.4, len(chart.x_categories) * tile_inches)
    elif is_horizontal:
        min_width = 1.3
    else:
        margin = 0.2
        min_width = max(2.0, _VALUE_AXIS_INCHES + len(chart.x_categories) * _category_inches(chart))
    fits_a_column = len(chart.panels) == 1 and margin + min_width <= _FIGURE_WIDTH_INCHES["column"]
    width = _FIGURE_WIDTH_INCHES[chart.width or ("column" if fits_a_column else "page")]
    panel_columns = max(1, min(len(chart.panels), 3, int((width - margin) / min_width)))
    if panel_columns == 3 and len(chart.panels) == 4:
        panel_columns = 2
    gap = 0.15 if is_horizontal or is_heatmap else _VALUE_AXIS_INCHES
    panel_width = (width - margin) / panel_columns - gap

    height = 1.95 if panel_columns > 1 else 2.1
    if is_horizontal or is_heatmap:
        row_height = 0.3 if is_heatmap else 0.1 * _max_series_per_x(chart) + 0.1
        height = max(1.4, 0.55 + len(names) * max(row_height, max(map(text_height, row_labels)) + 0.05))
    if is_heatmap:
        tick_inches = panel_width / len(chart.x_categories) - 0.05
        height += max(text_height(wrap_text(name, tick_inches)) for name in chart.x_categories)
    height += max(text_height(wrap_text(panel, panel_width)) for panel in chart.panels)
    return PageLayout(width, panel_columns, (panel_width, height), is_horizontal)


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
        page = _filter_data(_filter_data(page, "series", series), "y", rows)
        if columns:
            page = _filter_data(page, "x", columns)
        if page.data.empty and not (chart.kind == "cdf" and len(series) == len(chart.series)):
            continue
        shown = set(page.data["panel"])
        page = replace(page, panels=[p for p in chart.panels if p in shown or chart.kind == "cdf"])
        for panels in _chunks(page.panels, layout_for(page).max_panels):
            number += 1
            name = chart.name if number == 1 else f"{chart.name}_part{number}"
            yield replace(_filter_data(page, "panel", panels), name=name, panels=panels)


def _filter_data(chart: Chart, column: str, kept: list[str]) -> Chart:
    """Returns the chart with only the data rows that have one of the given values in a column."""
    return replace(chart, data=chart.data[chart.data[column].isin(kept)])


def _chunks(items: list[str], size: int) -> list[list[str]]:
    """Splits a list into chunks of at most `size` items. An empty list gives one empty chunk."""
    return [items[start : start + size] for start in range(0, len(items), size)] or [[]]


def _max_series_per_x(chart: Chart) -> int:
    """Returns the largest number of bars or points that stand side by side at one x of one panel."""
    return max(chart.data.groupby(["panel", "x"]).size(), default=1)


def _category_inches(chart: Chart) -> float:
    """Returns the width that each category needs along the x axis, for its bars and for its name."""
    return max([0.1 * _max_series_per_x(chart) + 0.1, *(text_width(n) + 0.08 for n in chart.x_categories)])
