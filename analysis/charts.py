"""Which figures a report has and which numbers each shows. No drawing here, and no pooling of cells."""

import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import pandas as pd

from ..experiments.axes import PAYLOAD, TOP_AXES
from ..experiments.sweep import Cell
from . import statistics
from .comparison import Comparison
from .naming import baseline_text, profile_text, telling_axes

T = TypeVar("T")

MOST_SERIES = 6
_MOST_PANELS = 6
_LABEL_LETTERS = 40
_TIME_NAMES = {"ttlb": "Time to last byte", "handshake": "Handshake time"}


@dataclass(frozen=True)
class Chart:
    name: str
    """Safe as a file name."""
    kind: Literal["cdf", "line"]
    title: str
    caption: str
    x_label: str
    y_label: str
    data: pd.DataFrame
    """Columns panel, series, x, y, y_lo and y_hi."""
    panels: list[str]
    series: dict[str, int]
    """Each one's style, which a profile keeps from figure to figure."""


@dataclass(frozen=True)
class _Setting:
    """Cells that differ only in payload and profile, and few enough profiles for one figure."""

    name: str
    title: str
    cells: list[Cell]
    labels: dict[Cell, str]
    styles: dict[str, int]

    def series(self, cells: Iterable[Cell]) -> dict[str, int]:
        return {self.labels[cell]: self.styles[self.labels[cell]] for cell in cells}


def charts(comparison: Comparison) -> Iterator[Chart]:
    for setting in _settings(comparison):
        yield from _increase_chart(comparison, setting)
        for metric in _TIME_NAMES:
            yield from _cdf_charts(comparison, setting, metric)


def _settings(comparison: Comparison) -> Iterator[_Setting]:
    sweep, labels = comparison.results.sweep, _series_labels(comparison)
    places = {label: place for place, label in enumerate(dict.fromkeys(labels.values()))}
    styles = {label: place % MOST_SERIES for label, place in places.items()}
    link_labels = {link.name: link.label for link in sweep.links}
    axes = [axis for axis in telling_axes(sweep.cells) if axis is not PAYLOAD]
    taken: set[str] = set()

    def setting_of(cell: Cell) -> Hashable:
        return (
            cell.link_name,
            places[labels[cell]] // MOST_SERIES,
            *(cell[a] for a in TOP_AXES if a is not PAYLOAD),
        )

    for cells in _grouped(comparison.cells, setting_of):
        first = cells[0]
        told = [axis.describe(first[axis]) for axis in axes]
        title = first.describe(axis for axis in TOP_AXES if axis is not PAYLOAD)
        if first.link_name:
            title = f"{textwrap.shorten(link_labels[first.link_name], _LABEL_LETTERS)}: {title}"
        yield _Setting(_unique(_slug(" ".join([first.link, *told])), taken), title, cells, labels, styles)


def _series_labels(comparison: Comparison) -> dict[Cell, str]:
    """A profile's label and variant; its name too where two profiles would read alike."""
    profiles = {profile.name: profile.label for profile in comparison.results.sweep.profiles}
    labels = {
        cell: ", ".join([profiles[cell.profile], *(axis.describe(cell[axis]) for axis in cell.varied)])
        for cell in comparison.results.sweep.cells
    }
    shared = {
        labels[cells[0]] for cells in _grouped(labels, labels.get) if len(set(map(profile_text, cells))) > 1
    }
    return {cell: f"{label} ({cell.profile})" if label in shared else label for cell, label in labels.items()}


def _increase_chart(comparison: Comparison, setting: _Setting) -> Iterator[Chart]:
    cells = [cell for cell in setting.cells if comparison.baselines.get(cell, cell) != cell]
    if not cells:
        return
    panels = {percent: f"p{percent}" for percent in (50, 75, 90)}
    rows = [
        (panel, setting.labels[cell], cell[PAYLOAD] / 1024, increase.value, increase.lo, increase.hi)
        for percent, panel in panels.items()
        for cell in sorted(cells, key=lambda cell: cell[PAYLOAD])
        for increase in [comparison.increases(cell, "ttlb", percent)[1]]
    ]
    baselines = {cell: comparison.baselines[cell] for cell in cells}
    over = baseline_text(baselines, telling_axes(comparison.results.sweep.cells), setting.labels.__getitem__)
    yield Chart(
        name=f"ttlb-increase-{setting.name}",
        kind="line",
        title=f"{setting.title}. Increase over {over}",
        caption=f"Increase in time to last byte over {over}. "
        "Bars are 95% intervals. A hollow point has too few samples to bound its interval, "
        "and a missing one falls among failures.",
        x_label="Payload (KiB)",
        y_label="TTLB increase (%)",
        data=pd.DataFrame(rows, columns=["panel", "series", "x", "y", "y_lo", "y_hi"]),
        panels=list(panels.values()),
        series=setting.series(cells),
    )


def _cdf_charts(comparison: Comparison, setting: _Setting, metric: str) -> Iterator[Chart]:
    by_payload = _grouped(sorted(setting.cells, key=lambda cell: cell[PAYLOAD]), lambda cell: cell[PAYLOAD])
    for page, start in enumerate(range(0, len(by_payload), _MOST_PANELS)):
        cells = [cell for panel in by_payload[start : start + _MOST_PANELS] for cell in panel]
        panels = {cell: PAYLOAD.describe(cell[PAYLOAD]) for cell in cells}
        curves = {cell: statistics.cdf(comparison.summaries[cell].times[metric]) for cell in cells}
        frames = [
            pd.DataFrame(
                {
                    "panel": panels[cell],
                    "series": setting.labels[cell],
                    "x": c.times,
                    "y": c.share,
                    "y_lo": c.lo,
                    "y_hi": c.hi,
                }
            )
            for cell, c in curves.items()
        ]
        yield Chart(
            name=f"{metric}-cdf-{setting.name}" + (f"_{page + 1}" if page else ""),
            kind="cdf",
            title=setting.title,
            caption=f"{_TIME_NAMES[metric]}: the share of all attempts done by each time, "
            "with a pointwise 95% band. A curve with failures stops short of 1.",
            x_label=f"{_TIME_NAMES[metric]} (ms)",
            y_label="Share of connections",
            data=pd.concat(frames, ignore_index=True),
            panels=list(dict.fromkeys(panels.values())),
            series=setting.series(cells),
        )


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> Sequence[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _slug(text: str) -> str:
    """With no dot, since LaTeX takes the first one for the start of the extension."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower().replace("%", "pct")).strip("-")[:120] or "link"


def _unique(name: str, taken: set[str]) -> str:
    chosen, number = name, 1
    while chosen in taken:
        number += 1
        chosen = f"{name}-{number}"
    taken.add(chosen)
    return chosen
