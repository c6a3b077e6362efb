"""This module chooses a report's charts: those of `--figures`, or the sweep's, or the default ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from ...experiments.errors import InputError
from ...experiments.sweeps.figures import Figure, read_figure
from ...experiments.values.axes import CHAIN, CHAIN_FILE, PAYLOAD, TOP_LEVEL_AXES
from ...experiments.values.table import Table, match_known_name
from ..summaries.comparison import Comparison
from .charts import Chart, build_chart
from .default_figures import cliff_figures, default_figures, overall_figures
from .figure_files import CURVES_SUFFIX
from .figure_plan import FigurePlan, plan_figure
from .layout import split_into_pages
from .model_curves import with_model_curves

_MAX_PAGES_OF_DECLARED_FIGURE = 30
_MAX_PAGES_OF_DEFAULT_FIGURE = 3
# These are the arguments of `with_model_curves`, which the process that draws the chart calls.
ChartOfComparison = tuple[Chart, Comparison]


def _sweep_or_default_figures(comparison: Comparison) -> list[Figure]:
    """Returns the figures of the stored sweep, or the default ones. Their errors name no place in a file.

    A sweep that measured a user's chain also gets the figure of cliffs, unless it has one along the chain.
    The default figures take the place of those that go by a key which a page or a population has replaced.
    """
    declared = comparison.results.sweep.figures
    cells = comparison.cells
    gone = {axis.key for axis in TOP_LEVEL_AXES if all(axis in cell.mixed for cell in cells)}
    gone |= {PAYLOAD.key} if all(cell.page for cell in cells) else set()
    gone |= {"link"} if all(cell.has_mixed_link for cell in cells) else set()
    figures = [f for f in declared if f.by or gone.isdisjoint({*f.placed_keys, *f.where, *f.baseline})]
    if not declared or len(figures) < len(declared):
        taken = {figure.name.casefold() for figure in figures}
        figures += (figure for figure in default_figures(comparison) if figure.name not in taken)
    figures[:0] = (
        f for f in overall_figures(comparison) if all(f.name != own.name.casefold() for own in figures)
    )
    has_cliffs = any(figure.x == (CHAIN.key,) or figure.name.casefold() == "cliffs" for figure in figures)
    if not has_cliffs and any(cell[CHAIN_FILE] for cell in comparison.cells):
        figures += cliff_figures(comparison)
    return [replace(figure, origin="") for figure in figures]


def single_chart(figure: str | Mapping[str, object], comparison: Comparison, *, has_baseline: bool) -> Chart:
    """Builds one whole chart for `plot`, from a figure's name or from the keys of a `[[figure]]` table."""
    if isinstance(figure, str):
        by_name = {known.name: known for known in _sweep_or_default_figures(comparison)}
        declared = by_name[match_known_name(figure, by_name, "figure")]
    else:
        declared = read_figure(Table(figure, "figure: "), "the figure")
    plan = _plan_with_baseline(declared, comparison, has_baseline)
    return with_model_curves(build_chart(plan), plan.comparison)


def _plan_with_baseline(figure: Figure, comparison: Comparison, has_baseline: bool) -> FigurePlan:
    """Plans a figure. If the user gave `--baseline`, that replaces the baseline of the figure."""
    return plan_figure(replace(figure, baseline={}) if has_baseline else figure, comparison)


def report_charts(
    comparison: Comparison, requested: Sequence[Figure], *, has_baseline: bool
) -> tuple[list[ChartOfComparison], list[str]]:
    """Returns the charts of a report, each small enough for one page, and warnings about what was left out.

    A requested figure that cannot be drawn is an error. Any other such figure is left out with a warning.
    """
    charts, omissions = list[ChartOfComparison](), list[str]()
    is_declared = requested or comparison.results.sweep.figures
    max_pages = _MAX_PAGES_OF_DECLARED_FIGURE if is_declared else _MAX_PAGES_OF_DEFAULT_FIGURE
    for figure in requested or _sweep_or_default_figures(comparison):
        try:
            chart = build_chart(plan := _plan_with_baseline(figure, comparison, has_baseline))
        except InputError as error:
            if requested:
                raise
            omissions.append(f"{figure.name} is left out: {error}")
            continue
        pages = list(islice(split_into_pages(chart), max_pages + 1))
        charts += [(page, plan.comparison) for page in pages[:max_pages]]
        if len(pages) > max_pages:
            omissions.append(f"{figure.name} stops after {max_pages} parts: choose its cells with --where")
    return charts, omissions


def check_names_differ(charts: Sequence[Chart]) -> None:
    names = [chart.name.casefold() for chart in charts]
    names += [chart.name.casefold() + CURVES_SUFFIX for chart in charts if chart.curves]
    if duplicate := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"a figure is named {duplicate}, as a part of another is: rename it")
