"""Finds a sweep by its path or its built-in name, or in stored results, and reads it with the user's
overrides.
"""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Self

from .. import configs
from .cells.cell import Cell
from .errors import InputError, did_you_mean
from .storage.columns import SCHEMA
from .storage.folder import holds_results
from .storage.manifest import FILE_NAME, Manifest, read_manifest, stored_chain_info
from .sweeps.document import read_figure_file, read_sweep, with_public_names_only
from .sweeps.figures import Figure
from .sweeps.overrides import apply_overrides, check_overrides_applied, overridden_keys
from .sweeps.sweep import Sweep
from .sweeps.weights import KEY as WEIGHTS_KEY
from .sweeps.weights import Weights, read_weights
from .trials.cell_limits import check_cells_are_possible
from .trials.default_stack import with_default_stacks
from .trials.timeouts import DEFAULT_TIMEOUT_NS
from .values.axes import AXIS_BY_KEY, CHAIN_FILE, STACK, TIMEOUT
from .values.table import Table, UnparsedValue

MAX_FILE_BYTES = 2**20
# tomllib takes time quadratic in the number of parts of a dotted key, so a key with over 50 parts is refused
# before parsing.
_OVERLONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")


class _FloatWithText(float):
    """A float that remembers how it was written, so that an ambiguous 10.000 can be told from 10.0."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text


def load_sweep(
    source: str | os.PathLike[str] | None, overrides: Mapping[str, object], resuming: Path | None = None
) -> Sweep:
    """Loads a sweep. With no `source`, the overrides apply to the sweep of the results being resumed, or else
    to the defaults.
    """
    if source is None and resuming and holds_results(resuming):
        source = resuming / FILE_NAME
    if source is None and resuming and not overrides:
        raise InputError(
            f"{resuming} holds no results to resume: give the sweep or its flags, to start there"
        )
    stored = source is not None and Path(source).name == FILE_NAME
    if source is None:
        name, table, folder = "sweep", Table({}, ""), Path.cwd()
    elif stored:
        manifest = read_manifest(Path(source).parent)
        name, table = manifest.name, Table(with_public_names_only(manifest.sweep), f"{source}: sweep.")
        folder = Path.cwd()
    else:
        name = os.fsencode(Path(source).stem).decode(errors="replace")
        table, folder = _load_table(source), Path(source).absolute().parent
    earlier = None
    if resuming and holds_results(resuming):
        _keep_stored_default_timeout(table, resuming)
        earlier = _stored_sweep(read_manifest(resuming), resuming / FILE_NAME)
    apply_overrides(table, overrides)
    # Building the cells refuses a sweep that has too many, before anything slow is loaded or started.
    sweep = read_sweep(name, table, folder, earlier and earlier.schemes)
    sweep = with_default_stacks(
        sweep, {cell.profile: cell[STACK] for cell in earlier.cells} if earlier else {}
    )
    cells = dict.fromkeys(sweep.cells)
    sweep = replace(sweep, weights=sweep.weights.fitted_to(sweep.cells, overridden_keys(overrides)))
    check_overrides_applied(sweep, overrides)
    check_cells_are_possible(sweep)
    if taken := [
        n for n in sweep.population_columns if n in (*SCHEMA.names, "share", "n") and n not in AXIS_BY_KEY
    ]:
        raise InputError(
            f"population_columns: the results have a column {taken[0]} of their own: rename yours"
        )
    if not stored:
        sweep.check_grids_use_all_tables()
        sweep.check_values_have_meaning()
    # Overrides may leave a figure or a budget with no cell, which is no reason to refuse the run.
    if not overrides and not stored:
        for figure in sweep.figures:
            figure.check_against(cells)
        for budget in sweep.budgets:
            if budget.is_overall and not (sweep.weights.shares or sweep.cells[0].draws):
                raise InputError(f"{budget.origin}overall: the sweep has no [weights] and no population")
            budget.applicable_cells(cells)
    if source and stored and any((file := cell[CHAIN_FILE]) and not file.text for cell in cells):
        return _with_stored_chains(sweep, Path(source))
    return sweep


def _with_stored_chains(sweep: Sweep, path: Path) -> Sweep:
    """Adds the manifest's chains. They belong to the cells that were measured, without any new overrides."""
    manifest = read_manifest(path.parent)
    cells = _stored_sweep(manifest, path).cells
    return sweep.with_stored_chains(stored_chain_info(path.parent, manifest, cells))


def _stored_sweep(manifest: Manifest, path: Path) -> Sweep:
    return read_sweep(manifest.name, Table(with_public_names_only(manifest.sweep), f"{path}: sweep."), Path())


def _keep_stored_default_timeout(table: Table, resuming: Path) -> None:
    """Makes a run that began with the fixed timeout of 60 s resume with it, unless the sweep sets
    a timeout.
    """
    if (stored := read_manifest(resuming).sweep.get(TIMEOUT.key)) == TIMEOUT.format(DEFAULT_TIMEOUT_NS):
        table.entries.setdefault(TIMEOUT.key, UnparsedValue(stored, TIMEOUT.key))


def load_figures(source: str | os.PathLike[str]) -> tuple[Figure, ...]:
    if not (figures := read_figure_file(_load_table(source))):
        raise InputError(f"{source}: it has no figure: begin each with the line [[figure]]")
    return figures


def load_weights(source: str | os.PathLike[str], cells: Sequence[Cell]) -> Weights:
    """Reads the `[weights]` table of a file, which may be a whole sweep."""
    if (entry := _load_table(source).entries.get(WEIGHTS_KEY)) is None:
        raise InputError(f"{source}: it has no weights: write them below the line [weights]")
    return read_weights(entry).fitted_to(cells)


def built_in_sweeps() -> dict[str, Traversable]:
    found = {Path(file.name).stem: file for file in files(configs).iterdir() if file.name.endswith(".toml")}
    return dict(sorted(found.items()))


def _load_table(source: str | os.PathLike[str]) -> Table:
    return Table(_parse_toml(_find_sweep_file(source), str(source)), f"{source}: ")


def _find_sweep_file(source: str | os.PathLike[str]) -> Traversable:
    path, built_in = Path(source), built_in_sweeps()
    # A file with a built-in sweep's name takes precedence. A folder does not, since it probably holds earlier
    # results.
    if isinstance(source, str) and source.lower() in built_in and not os.path.isfile(path):  # noqa: PTH113
        return built_in[source.lower()]
    if not os.path.lexists(path):
        nearby = [*built_in, *(str(file) for file in path.parent.glob("*.toml"))]
        raise InputError(f"{source}: no such file or built-in sweep: {did_you_mean(str(source), nearby)}")
    if holds_results(path):
        raise InputError(
            f"{source} holds results: repeat them with {path / FILE_NAME}, or go on with --resume --out"
        )
    return path


def _parse_toml(file: Traversable, name: str) -> dict[str, object]:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"{name}: larger than the 1 MiB that a sweep file may have")
        text = content.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{name}: cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name}: not UTF-8 text: save it as UTF-8") from None
    if _OVERLONG_KEY.search(text):
        raise InputError(f"{name}: a key has over 50 parts: no key of a sweep has more than three")
    try:
        return tomllib.loads(text, parse_float=_FloatWithText)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML: {error}{_toml_error_hint(text, str(error))}") from None


def _toml_error_hint(text: str, error: str) -> str:
    if not (place := re.search(r"at line (\d+)", error)):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip()
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        remedy = "; use straight quotes"
    elif "\u00a0" in line:
        remedy = "; replace the no-break space with a plain one"
    elif re.fullmatch(r"\w+\s*=\s*\d+,\d.*", line):
        remedy = "; write decimals with a point, thousands with no separator, and several values in [ ]"
    elif re.fullmatch(r"\w+\s*=[^\"']+", line) and "overwrite" not in error:
        remedy = '; names and values with a unit need quotes, as in rtt = "35ms", and lists need [ ]'
    else:
        remedy = ""
    return f": {line[:80]!r}{remedy}"
