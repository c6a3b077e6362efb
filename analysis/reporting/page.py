"""This module writes `report.html`, a single file that opens offline, and the files of its figures."""

import base64
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from math import nan
from pathlib import Path

import pandas as pd
import tomli_w
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import padded_chain_keys
from ...experiments.statistics.precision import DEFAULT_PERCENTILES
from ...experiments.storage.results import Results
from ...experiments.sweep_loader import load_figures
from ...experiments.sweeps.figures import Figure as FigureTable
from ...experiments.sweeps.recordings import TABLE_KEYS
from ...experiments.trials.programs import flags_for_missing_commands_and_paths
from ...experiments.trials.timeouts import timeout_ns
from ...experiments.values import axes
from ...testbed.schemes.scheme import Scheme
from ..causes.explained_cell import cell_with_largest_increase, explain_cell
from ..figures.charts import Chart
from ..figures.drawing import render_formats
from ..figures.figure_files import StagedFiles, staged_files
from ..figures.parallel_drawing import render_charts
from ..figures.report_charts import check_names_differ, report_charts
from ..predictions.agreement import (
    PredictedVsMeasured,
    agreement_frame,
    compare_with_model,
    draw_agreement_figure,
)
from ..summaries.cell_names import axis_label, join_as_prose, profile_name
from ..summaries.comparison import CellFilter, Comparison, Weighting, read_cells
from ..summaries.summary_table import summary_table
from ..summaries.text_table import Column, TextTable
from .findings import state_findings
from .population_findings import population_findings


def write_report(
    folder: str | os.PathLike[str],
    figures_file: str | os.PathLike[str] | None,
    where: CellFilter,
    baseline: CellFilter,
    weights_file: str | os.PathLike[str] | None = None,
) -> tuple[Path, list[str]]:
    """Writes the report into a results folder, and returns the page's path and the warnings to show.

    Files of the same names are replaced, and no other file is removed.
    """
    requested = () if figures_file is None else load_figures(figures_file)
    comparison = read_cells(folder, where, baseline, Weighting(weights_file=weights_file)).ranked()
    charts, omissions = report_charts(comparison, requested, has_baseline=bool(baseline))
    with render_charts(charts) as drawn_charts:
        return _write_page(comparison, requested, drawn_charts, omissions)


def _write_page(
    comparison: Comparison,
    requested: Sequence[FigureTable],
    drawn_charts: Iterable[tuple[Chart, Mapping[str, bytes]]],
    omissions: Sequence[str],
) -> tuple[Path, list[str]]:
    """The charts are taken last, because other processes are drawing them meanwhile."""
    results, summaries = comparison.results, comparison.summaries
    page = results.folder / "report.html"
    findings, checks = (
        state_findings(comparison, requested or results.sweep.figures),
        compare_with_model(comparison),
    )
    explained = explain_cell(comparison, findings.leading_cell or cell_with_largest_increase(comparison))
    overall = comparison.overall() if results.sweep.weights.shares else None
    overall = overall if overall and len(overall.cells) < len(comparison.cells) else None
    table = _with_predictions(summary_table(comparison), comparison.cells, checks)
    profiles = (_profile_row(results, c, summaries[c].chosen("cipher_suite")) for c in summaries)
    timeouts_ns = sorted({timeout_ns(results.sweep, cell) for cell in comparison.cells})
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = files("pqttlb.analysis.reporting").joinpath("report.html.jinja").read_text("utf-8")
    with staged_files(results.folder) as staged:

        def embed(name: str, draw: Callable[[], Figure], frame: pd.DataFrame) -> tuple[str, str]:
            """Writes a figure's files, and returns its name and its SVG in base64, for the page to embed."""
            return name, base64.b64encode(staged.write_figure(name, render_formats(draw, 1), frame)).decode()

        model_warning = comparison.figure_warning(check.cell for check in checks)
        draw_model = partial(draw_agreement_figure, checks, model_warning)
        text = jinja.from_string(template).render(
            results=results,
            profiles=list(dict.fromkeys(profiles)),
            summaries=[summaries[cell] for cell in comparison.cells],
            findings=findings,
            overall_findings=overall and state_findings(overall),
            overall_table=overall and summary_table(overall),
            who_pays=list(population_findings(comparison)),
            # The findings say themselves which of their numbers are withheld for distortion.
            findings_have_warnings=any(summary.caveats_besides_distortion for summary in summaries.values()),
            table=table,
            explanation=explained,
            packet_diagram=not isinstance(explained, str)
            and embed("packets", explained.draw, explained.frame),
            model_checks=checks,
            model_figure=checks and embed("model", draw_model, agreement_frame(checks)),
            figures=_stage_charts(staged, list(drawn_charts)),
            omissions=omissions,
            timeouts=list(map(axes.TIMEOUT.format, timeouts_ns)),
            precision_percentiles=join_as_prose(
                f"p{p}" for p in results.sweep.percentiles or DEFAULT_PERCENTILES
            ),
            flags=flags_for_missing_commands_and_paths(results.sweep.with_stored_chains(results.chain_info)),
            has_chain_file=any(cell[axes.CHAIN_FILE] for cell in results.sweep.cells),
            has_page=any(cell.page for cell in comparison.cells),
            queue_sentence=_queue_sentence(comparison),
            transports=list(dict.fromkeys(cell[axes.TRANSPORT] for cell in comparison.cells)),
            sweep_text=tomli_w.dumps(
                {k: v for k, v in results.manifest.sweep.items() if k not in TABLE_KEYS}
            ),
        )
        staged.write(page, text.encode())
    return page, [*omissions, *table.warnings]


def _stage_charts(
    staged: StagedFiles, drawn: Sequence[tuple[Chart, Mapping[str, bytes]]]
) -> list[tuple[str, tuple[str, str]]]:
    """Writes the charts' files, and returns each one's caption, name and SVG in base64."""
    check_names_differ([chart for chart, _ in drawn])
    return [
        (c.caption, (c.name, base64.b64encode(staged.write_chart(c, files)).decode())) for c, files in drawn
    ]


def _queue_sentence(comparison: Comparison) -> str:
    """States the link's queue length, because the default is far longer than a real path's queue."""
    default = axes.AXIS_DEFAULTS[axes.QUEUE]
    if any(cell[axes.QUEUE] != default for cell in comparison.cells):
        return f"Unless a cell names its queue, that held {default:,} packets."
    has_dropped = any(summary.samples["queue_drops"].any() for summary in comparison.summaries.values())
    return f"The link's queue held {default:,} packets{'' if has_dropped else ', and dropped nothing'}."


def _profile_row(results: Results, cell: Cell, suites: list[str]) -> tuple[str, str, str, int, str]:
    """Returns a row of the table of profiles: name, group, key algorithms, chain size and remarks."""
    chain_info = results.chain_info[cell]
    others = (a for a in axes.PROFILE_AXES if a not in (axes.GROUP, axes.SIGNATURE, axes.ISSUERS, axes.CHAIN))
    remarks = [
        axis_label(results.sweep, a, v)
        for a in others
        if (v := chain_info.resolved_axis_value(cell, a)) != axes.AXIS_DEFAULTS[a]
        and (v or cell[a] is not None)
    ]
    remarks += [f"{key.replace('_', ' ')} padded with random bytes" for key in padded_chain_keys(cell)]
    remarks += ["hello padded with unused ALPN names"] * bool(cell[axes.CLIENT_HELLO])
    remarks += [
        _describe_times(results.sweep.schemes[name])
        for name in cell.scheme_names
        if cell[axes.SCHEMES] == axes.EMULATED
    ]
    remarks += [chain_info.kind] * chain_info.is_stand_in + suites
    algorithms = axes.ISSUERS.format((chain_info.signature, *chain_info.issuers))
    return profile_name(cell), cell[axes.GROUP], algorithms, chain_info.chain_bytes, ", ".join(remarks)


def _describe_times(scheme: Scheme) -> str:
    times = (
        f"{axes.TIMEOUT.format(ns)} to {what}"
        for what, ns in zip(scheme.operations, scheme.times_ns, strict=True)
    )
    return f"{scheme.name} takes {join_as_prose(times)}"


def _with_predictions(
    table: TextTable, cells: Sequence[Cell], checks: Sequence[PredictedVsMeasured]
) -> TextTable:
    """Inserts a column with the model's TTLB after the measured one, if the model covers any cell."""
    if not (predicted := {check.cell: check.predicted_ms for check in checks if check.stage == "ttlb"}):
        return table
    texts = [f"{predicted[cell]:,.1f}" if cell in predicted else "" for cell in cells]
    inserted = Column("predicted", texts, sort_values=[predicted.get(cell, nan) for cell in cells])
    # The column goes after the first percentile of the TTLB, or of the handshake if there is no payload.
    headings = [column.heading for column in table.columns]
    index = 1 + next(
        at for start in ("TTLB p", "handshake p") for at, h in enumerate(headings) if h.startswith(start)
    )
    return replace(table, columns=[*table.columns[:index], inserted, *table.columns[index:]])
