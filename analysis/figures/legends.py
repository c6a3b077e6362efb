"""This module makes a chart's legend, and finds room for it on a user's axes."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from .charts import Chart
from .marks import CURVE_WIDTH_PT, curve_style, ring_properties
from .panels import add_headroom
from .styles import GREY, SERIES_STYLES, magnified

# To make room for a legend, the data is squeezed into no less than the rest of a panel's height.
_MAX_HEADROOM_SHARE = 0.45


def legend_entries(chart: Chart) -> list[tuple[str, Artist]]:
    """Returns the name and the symbol of each series, and of each mark that is not a measurement."""
    entries: list[tuple[str, Artist]] = []
    for name, number in chart.series.items():
        style = SERIES_STYLES[number]
        if chart.kind == "bar":
            symbol = Patch(facecolor=style.color, edgecolor="white", hatch=style.scaled_hatch, linewidth=0)
        else:
            dashes = style.dashes if chart.kind == "cdf" or chart.figure.lines else "none"
            symbol = Line2D(
                [], [], color=style.color, linestyle=dashes, marker=style.marker * (chart.kind != "cdf")
            )
        if name or chart.curves:
            entries.append((name or "Measured", symbol))
    if chart.curves:
        colors = {curve_style(chart, curve).color for curve in chart.curves}
        entries.append(
            (
                "Model",
                Line2D(
                    [],
                    [],
                    color=colors.pop() if len(colors) == 1 else GREY,
                    linewidth=magnified(CURVE_WIDTH_PT),
                ),
            )
        )
    if any(curve.cliffs for curve in chart.curves):
        entries.append(
            ("Cliff, by the model", Line2D([], [], color=GREY, linestyle=":", linewidth=magnified(0.8)))
        )
    if chart.data["is_users_chain"].any():
        entries.append(("Your chain, or a stand-in for it", Line2D([], [], **ring_properties())))
    return entries


def add_legend(parent: Figure | Axes, entries: Sequence[tuple[str, Artist]], **placement: Any) -> Legend:  # noqa: ANN401
    """Adds a legend. Its names are set afterwards, as matplotlib would drop one that starts with `_`."""
    legend = parent.legend([symbol for _, symbol in entries], ["-"] * len(entries), **placement)
    for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)
    return legend


def add_legend_where_there_is_room(panels: Sequence[Axes], chart: Chart, *, can_raise_top: bool) -> None:
    """Puts the legend in an empty part of a panel, or else above the data, or else below the first panel."""
    if not (entries := legend_entries(chart)):
        return
    # The user's layout engine decides the size of the axes only when the figure is drawn.
    first, figure = panels[0], panels[0].get_figure(root=True)
    assert figure
    figure.draw_without_rendering()
    for axes in panels:
        if _has_room(axes, legend := add_legend(axes, entries, loc="best")):
            return
        legend.remove()
    for columns in range(len(entries), 0, -1) if can_raise_top else ():
        legend, top = add_legend(first, entries, loc="upper center", ncols=columns), first.get_ylim()[1]
        share = (first.bbox.y1 - legend.get_window_extent().y0) / first.bbox.height + 0.02
        add_headroom(first, min(share, _MAX_HEADROOM_SHARE))
        if share <= _MAX_HEADROOM_SHARE and _has_room(first, legend):
            return
        legend.remove()
        first.set_ylim(top=top)
    below = (first.get_tightbbox() or first.bbox).y0 - first.bbox.y0
    anchor = offset_copy(first.transAxes, figure, y=below / figure.dpi, units="inches")
    add_legend(first, entries, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=anchor)


def _has_room(axes: Axes, legend: Legend) -> bool:
    """Returns whether a legend lies inside its axes, and covers no mark and no text."""
    box = legend.get_window_extent()
    paths = (line.get_transform().transform_path(line.get_path()) for line in axes.lines)
    covers_line = any(
        box.count_contains(p.vertices) or p.intersects_bbox(box, filled=False) for p in paths if len(p)
    )
    covers_other = any(box.overlaps(artist.get_window_extent()) for artist in (*axes.patches, *axes.texts))
    return not (covers_line or covers_other) and all(axes.bbox.contains(x, y) for x, y in box.corners())
