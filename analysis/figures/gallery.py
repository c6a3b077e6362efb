"""All the charts of a report: the figures that were given, or the sweep's, or the usual ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from ...experiments.errors import InputError
from ...experiments.sweeps.figures import Figure, read_figure
from ...experiments.values.table import Table, find_name
from ..summaries.comparison import Comparison
from .arrangement import arrange
from .charts import Chart, chart_of
from .sheet import parts
from .usual_figures import usual_figures

_MOST_PARTS = 30
_MOST_USUAL_PARTS = 3


@dataclass(frozen=True)
class Gallery:
    charts: list[Chart] = field(default_factory=list[Chart])
    omissions: list[str] = field(default_factory=list[str])


def _figures_of(comparison: Comparison) -> list[Figure]:
    return list(comparison.results.sweep.figures or usual_figures(comparison))


def one_chart(asked: str | Mapping[str, object], comparison: Comparison, *, own_baseline: bool) -> Chart:
    """By its name, or by the keys of its table. It is not split into parts."""
    if isinstance(asked, str):
        figures = {figure.name: figure for figure in _figures_of(comparison)}
        figure = replace(figures[find_name(asked, figures, "figure")], origin="")
    else:
        figure = read_figure(Table(asked, "figure: "), "the figure")
    return _whole_chart(figure, comparison, own_baseline=own_baseline)


def _whole_chart(figure: Figure, comparison: Comparison, *, own_baseline: bool) -> Chart:
    """Without `own_baseline`, the comparison's takes the place of the figure's."""
    return chart_of(arrange(figure if own_baseline else replace(figure, baseline={}), comparison))


def gallery(comparison: Comparison, given: Sequence[Figure], *, own_baselines: bool) -> Gallery:
    """A given figure that cannot be drawn is an error. One of the sweep's is left out, with the reason."""
    made = Gallery()
    most = _MOST_PARTS if given or comparison.results.sweep.figures else _MOST_USUAL_PARTS
    for figure in given or _figures_of(comparison):
        try:
            asked = figure if given else replace(figure, origin="")
            chart = _whole_chart(asked, comparison, own_baseline=own_baselines)
        except InputError as error:
            if given:
                raise
            made.omissions.append(f"{figure.name} is left out: {error}")
            continue
        pieces = list(islice(parts(chart), most + 1))
        made.charts.extend(pieces[:most])
        if len(pieces) > most:
            made.omissions.append(f"{figure.name} stops after {most} parts: choose its cells with --where")
    names = [chart.name.casefold() for chart in made.charts]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"a figure is named {twice}, as a part of another is: rename it")
    return made
