"""This module chooses a report's charts: those of `--figures`, or the sweep's, or the default ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ...experiments.errors import InputError
from ...experiments.sweeps.figures import Figure, read_figure
from ...experiments.values.table import Table, match_known_name
from ..summaries.comparison import Comparison
from .charts import Chart, build_chart
from .default_figures import default_figures
from .figure_plan import plan_figure
from .layout import split_into_pages

_MAX_PAGES_OF_DECLARED_FIGURE = 30
_MAX_PAGES_OF_DEFAULT_FIGURE = 3


def _sweep_or_default_figures(comparison: Comparison) -> list[Figure]:
    """Returns the figures of the stored sweep, or the default ones. Their errors name no place in a file."""
    return [replace(f, origin="") for f in comparison.results.sweep.figures or default_figures(comparison)]


def single_chart(figure: str | Mapping[str, object], comparison: Comparison, *, has_baseline: bool) -> Chart:
    """Builds one whole chart for `plot`, from a figure's name or from the keys of a `[[figure]]` table."""
    if isinstance(figure, str):
        by_name = {known.name: known for known in _sweep_or_default_figures(comparison)}
        return _chart_for_figure(
            by_name[match_known_name(figure, by_name, "figure")], comparison, has_baseline
        )
    return _chart_for_figure(read_figure(Table(figure, "figure: "), "the figure"), comparison, has_baseline)


def _chart_for_figure(figure: Figure, comparison: Comparison, has_baseline: bool) -> Chart:
    """Builds a figure's chart. If the user gave `--baseline`, that replaces the baseline of the figure."""
    return build_chart(plan_figure(replace(figure, baseline={}) if has_baseline else figure, comparison))


def report_charts(
    comparison: Comparison, requested: Sequence[Figure], *, has_baseline: bool
) -> tuple[list[Chart], list[str]]:
    """Returns the charts of a report, each small enough for one page, and warnings about what was left out.

    A requested figure that cannot be drawn is an error. Any other such figure is left out with a warning.
    """
    charts, omissions = list[Chart](), list[str]()
    is_declared = requested or comparison.results.sweep.figures
    max_pages = _MAX_PAGES_OF_DECLARED_FIGURE if is_declared else _MAX_PAGES_OF_DEFAULT_FIGURE
    for figure in requested or _sweep_or_default_figures(comparison):
        try:
            chart = _chart_for_figure(figure, comparison, has_baseline)
        except InputError as error:
            if requested:
                raise
            omissions.append(f"{figure.name} is left out: {error}")
            continue
        pages = list(islice(split_into_pages(chart), max_pages + 1))
        charts += pages[:max_pages]
        if len(pages) > max_pages:
            omissions.append(f"{figure.name} stops after {max_pages} parts: choose its cells with --where")
    names = [chart.name.casefold() for chart in charts]
    if duplicate := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"a figure is named {duplicate}, as a part of another is: rename it")
    return charts, omissions
