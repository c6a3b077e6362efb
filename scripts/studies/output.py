"""Writes the studies' sweeps, and prints their figures and the Markdown tables that the docs quote."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import tomli_w

_PREFIXES = {None: "      ", True: "met   ", False: "MISSED"}


@dataclass(frozen=True)
class Finding:
    """A `Finding` is one line of a study's output, with whether the figure in it meets its target."""

    text: str
    meets_target: bool | None = None
    """The value is None for a figure that has no target."""


def print_findings(findings: Iterable[Finding]) -> bool:
    """Prints each finding as soon as it is measured. Returns False if any finding missed its target."""
    all_met = True
    for finding in findings:
        print(_PREFIXES[finding.meets_target], finding.text, flush=True)
        all_met &= finding.meets_target is None or bool(finding.meets_target)
    return all_met


def print_table_header(*headings: str) -> None:
    """Starts a Markdown table whose first column is aligned left, and whose other columns right."""
    print()
    print_table_row(*headings)
    print_table_row("---", *["---:"] * (len(headings) - 1))


def print_table_row(*texts: str) -> None:
    print("| " + " | ".join(texts) + " |")


def write_sweep(folder: Path, name: str, sweep: Mapping[str, object]) -> Path:
    (path := folder / f"{name}.toml").write_text(tomli_w.dumps(sweep))
    return path
