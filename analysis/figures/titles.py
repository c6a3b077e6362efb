"""This module words a figure's title, its caption and the title of its value axis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import padded_chain_keys
from ...experiments.errors import InputError
from ...experiments.sweeps.figures import Figure
from ...experiments.values.axes import CLIENT_HELLO, PAYLOAD
from ...experiments.values.metrics import Metric
from ..summaries.cell_names import CellLabels, baseline_label, join_as_prose
from .figure_plan import FigurePlan, Point

_LONG_TIME_NAMES = {
    "ttlb": "Time to last byte",
    "ttfb": "Time to first byte",
    "handshake": "Handshake time",
    "tls_handshake": "Handshake time without TCP set-up",
}
_NAME_BY_UNIT = {"ms": "Time (ms)", "%": "Percent", "bytes": "Size (bytes)", "": "Count"}


def _long_name(metric: Metric) -> str:
    return _LONG_TIME_NAMES.get(metric.quantity.name, metric.quantity.title)


def metric_axis_title(plan: FigurePlan, points: Sequence[Point]) -> str:
    """Returns the title of the axis on which one panel shows its points' metrics."""
    declared = list(dict.fromkeys(point.declared for point in points))
    if len(units := {metric.unit or "counts" for metric in declared}) > 1:
        raise InputError(
            f"{plan.figure.origin}metric: one axis cannot show {join_as_prose(sorted(units))}: "
            'give each metric a panel, with panel = "metric"'
        )
    if len(declared) > 1:
        is_increase = all(metric.increase for metric in declared)
        return f"Increase ({declared[0].unit or 'count'})" if is_increase else _NAME_BY_UNIT[declared[0].unit]
    if plan.figure.kind == "cdf":
        return (
            declared[0].title if declared[0].increase else _long_name(declared[0])
        ) + f" ({declared[0].unit})" * bool(declared[0].unit)
    return (points[0].metric if len(plan.figure.percentiles) == 1 else declared[0]).title_with_unit


def caption_subject(figure: Figure) -> str:
    """Returns the first sentence of a caption, which says what is plotted."""

    def describe(metric: Metric) -> str:
        name = _long_name(metric)
        if figure.kind == "cdf":
            return f"Each client's increase in {name[0].lower()}{name[1:]}" if metric.increase else name
        percentiles = [f"p{m.percentile}" for m in metric.at_percentiles(figure.percentiles) if m.percentile]
        at = f", at {join_as_prose(percentiles)}" if percentiles else ""
        return (f"Increase in {name[0].lower()}{name[1:]}" if metric.increase else name) + at

    text = "; ".join(map(describe, figure.value_metrics))
    if figure.kind == "scatter":
        along_x = describe(figure.metrics[0])
        return f"{text} against {along_x[0].lower()}{along_x[1:]}."
    return f"{text}: the share of connections up to each value." if figure.kind == "cdf" else f"{text}."


def default_title(plan: FigurePlan, data: pd.DataFrame, pools: list[list[Cell]]) -> str:
    """Returns a title that states the profile, the baseline and the settings that all the cells share."""
    is_placed = "profile" in replace(plan.figure, pool=()).placed_keys
    profile = "" if is_placed else plan.labels.shared_profile_label()
    if plan.baselines:
        baseline = baseline_label(plan.comparison.results.sweep, plan.baselines)
        profile = f"{profile} against {baseline}" if profile else f"Against {baseline}"
    sentences = (profile, plan.labels.shared_settings_label(), *_title_notes(plan, data, pools))
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _title_notes(plan: FigurePlan, data: pd.DataFrame, pools: list[list[Cell]]) -> Iterator[str]:
    """Yields the remarks that a reader needs about pooling, padding, intervals and missing values."""
    figure, results = plan.figure, plan.comparison.results
    if figure.pool:
        yield f"Pooled over {join_as_prose(key.replace('rtt', 'RTT') for key in figure.pool)}"
        labels = CellLabels(
            results.sweep, plan.cells, figure.x + figure.y + figure.panel + figure.row + figure.column
        )
        mixes = {frozenset(tuple(labels.value(key, c) for key in figure.pool) for c in p) for p in pools}
        if len(mixes) > 1:
            yield "The pools differ in their cells"
    if any(map(padded_chain_keys, plan.cells_and_baselines)):
        yield "Chains of a set size are padded"
    hellos = dict.fromkeys(
        CLIENT_HELLO.format(c[CLIENT_HELLO]) for c in plan.cells_and_baselines if c[CLIENT_HELLO]
    )
    if hellos:
        yield f"Hello padded to the size of {next(iter(hellos))}" if len(hellos) == 1 else "Hellos padded"
    if figure.x == (PAYLOAD.key,) and not all(cell[PAYLOAD] for cell in plan.cells):
        yield "Payload 0 has no request"
    if plan.omitted_cell_count:
        yield f"Cells left out for want of a baseline: {plan.omitted_cell_count}"
    if figure.label:
        yield "Points are named where there is room" + ", with * if emulated" * bool(
            results.sweep.always_emulated
        )
    known = data["value"].notna() & data["x"].notna()
    if figure.intervals and not data["lo"].eq(data["hi"]).all():
        yield {"cdf": "Bands:", "heatmap": "±:"}.get(figure.kind, "With") + " 95% intervals"
    if figure.intervals and (known & data[["lo", "hi"]].isna().any(axis=1)).any():
        yield ("±?" if figure.kind == "heatmap" else "Hollow") + ": too few samples to bound it"
    if not known.all() and figure.kind == "cdf":
        yield "Gaps: times that the testbed itself delayed"
    elif not known.all():
        yield ("?" if figure.kind in ("heatmap", "bar") else "Missing") + ": not known, or not measured"
    has_failures = any(plan.comparison.summaries[cell].failures for cell in plan.cells)
    if figure.kind == "cdf" and has_failures and any(metric.is_time for metric in figure.metrics):
        yield "Failures keep a curve below 1"
