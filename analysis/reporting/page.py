"""Writes `report.html`, one file that opens offline, and each of its figures as files of their own."""

import base64
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from math import nan
from pathlib import Path

import pandas as pd
import tomli_w
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import ChainInfo, padded_keys
from ...experiments.storage.results import read_results
from ...experiments.sweep_loader import load_figures
from ...experiments.trials.programs import missing_reference_flags
from ...experiments.trials.timeouts import timeout_ns
from ...experiments.values.axes import (
    AXIS_DEFAULTS,
    CHAIN,
    GROUP,
    ISSUERS,
    PROFILE_AXES,
    QUEUE,
    SIGNATURE,
    TIMEOUT,
)
from ..causes.explanation import explanation
from ..causes.packet_picture import packet_figure, packet_table
from ..figures.drawing import figure_of
from ..figures.figure_files import replacing_files
from ..figures.gallery import gallery
from ..predictions.agreement import Pairing, agreement_figure, agreement_table, pairings
from ..summaries.comparison import Comparison, compare
from ..summaries.digest import Column, Digest, digest
from ..summaries.labels import phrase
from ..summaries.naming import profile_text
from .findings import findings


@dataclass(frozen=True)
class Written:
    page: Path
    warnings: list[str]


def write_report(
    results_folder: str | os.PathLike[str],
    figures_file: str | os.PathLike[str] | None,
    where: Mapping[str, object],
    baseline: Mapping[str, object],
) -> Written:
    """It replaces files of the same names, and removes none."""
    figures = () if figures_file is None else load_figures(figures_file)
    results = read_results(results_folder)
    comparison = compare(results, where, baseline)
    page = results.folder / "report.html"
    shown = gallery(comparison, figures, own_baselines=not baseline)
    profiles = (
        _profile_row(c, results.chain_info[c], own.cipher_suites) for c, own in comparison.summaries.items()
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(
        files("pqttlb.analysis.reporting").joinpath("report.html.jinja").read_text("utf-8")
    )
    explained, pairs = explanation(comparison), pairings(comparison)
    table = digest(comparison)
    modelled = comparison.warning_labels(pair.cell for pair in pairs)
    with replacing_files(results.folder) as drafts:

        def drawn(name: str, draw: Callable[[], Figure], table: pd.DataFrame) -> tuple[str, str]:
            """Its name, and its SVG in base64."""
            return name, base64.b64encode(drafts.write_figure(name, draw, table)).decode()

        text = template.render(
            results=results,
            profiles=list(dict.fromkeys(profiles)),
            summaries=[comparison.summaries[cell] for cell in comparison.cells],
            findings=findings(comparison),
            digest=_with_predictions(table, comparison.cells, pairs),
            figures=[(c.caption, drawn(c.name, partial(figure_of, c), c.table)) for c in shown.charts],
            explained=explained,
            packets=not isinstance(explained, str)
            and drawn("packets", partial(packet_figure, explained), packet_table(explained)),
            pairs=pairs,
            model=pairs
            and drawn("model", partial(agreement_figure, pairs, modelled), agreement_table(pairs)),
            omissions=shown.omissions,
            timeouts=[
                TIMEOUT.format(ns) for ns in sorted({timeout_ns(results.sweep, c) for c in comparison.cells})
            ],
            flags=missing_reference_flags(results.sweep),
            queue=_queue_sentence(comparison),
            sweep_text=tomli_w.dumps(results.manifest.sweep),
        )
        drafts.write(page, text.encode())
    return Written(page, shown.omissions + table.warnings)


def _queue_sentence(comparison: Comparison) -> str:
    """Real paths have short queues, so a reader must know if none of the cells had one."""
    if any(cell[QUEUE] != AXIS_DEFAULTS[QUEUE] for cell in comparison.cells):
        return f"Unless a cell names its queue, that held {AXIS_DEFAULTS[QUEUE]:,} packets."
    has_dropped = any(own.samples["queue_drops"].any() for own in comparison.summaries.values())
    return f"The link's queue held {AXIS_DEFAULTS[QUEUE]:,} packets{'' if has_dropped else ', and dropped nothing'}."


def _profile_row(cell: Cell, chain_info: ChainInfo, suites: list[str]) -> tuple[str, str, str, int, str]:
    """Its name, group, algorithms and size, and whatever else is not as usual."""
    others = (axis for axis in PROFILE_AXES if axis not in (GROUP, SIGNATURE, ISSUERS, CHAIN))
    unusual = [
        phrase(axis, value)
        for axis in others
        if (value := chain_info.value(cell, axis)) != AXIS_DEFAULTS[axis]
    ]
    padded = [f"{key.replace('_', ' ')} padded with random bytes" for key in padded_keys(cell)]
    algorithms = ISSUERS.format((chain_info.signature, *chain_info.issuers))
    also = ", ".join(unusual + padded + ["a stand-in"] * chain_info.is_stand_in + suites)
    return profile_text(cell), cell[GROUP], algorithms, chain_info.chain_bytes, also


def _with_predictions(shown: Digest, cells: Sequence[Cell], pairs: Sequence[Pairing]) -> Digest:
    if not (predicted := {pair.cell: pair.predicted_ms for pair in pairs if pair.time == "ttlb"}):
        return shown
    texts = [f"{predicted[cell]:,.1f}" if cell in predicted else "" for cell in cells]
    column = Column("TTLB predicted", texts, numbers=[predicted.get(cell, nan) for cell in cells])
    place = [own.heading for own in shown.columns].index("TTLB p50") + 1
    return replace(shown, columns=[*shown.columns[:place], column, *shown.columns[place:]])
