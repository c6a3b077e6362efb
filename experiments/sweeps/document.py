"""Converts the tables of a sweep file to a `Sweep`, and a `Sweep` back to tables with every default written
out.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ...testbed.schemes.scheme import Scheme
from ..errors import InputError
from ..values.axes import (
    AXES,
    CLIENT_SIGNATURE,
    COMMAND_AND_PATH_AXES,
    LINK_AXES,
    PAYLOAD,
    PERCENTILES,
    PLACEMENT,
    POPULATION,
    POPULATION_COLUMNS,
    PRECISION,
    PROFILE_AXES,
    RECORDING_AXES,
    REQUESTS,
    SAMPLES,
    SEED,
    SETTINGS,
    SORT,
    TIMEOUT,
    TOP_LEVEL_AXES,
    Axis,
    Setting,
)
from ..values.commands_and_paths import CommandOrPath
from ..values.table import Table, UnparsedValue, ValuesByAxis, normalise_key
from . import weights
from .budgets import budget_to_table, read_budgets
from .figures import Figure, read_figures, write_figure
from .overrides import keep_named_links
from .recordings import TABLE_KEYS, RecordingResolver, recordings_to_tables
from .schemes import SchemeResolver, scheme_to_table
from .sweep import Grid, ProfileOrLinkTable, Sweep, spell

_WHERE_KEYS_BELONG = {
    **{
        setting.key: "at the top of the file, above the first [table]"
        for setting in (*SETTINGS, *TOP_LEVEL_AXES)
    },
    **{axis.key: "in a profile, below a line such as [tls.pq]" for axis in PROFILE_AXES},
    **dict.fromkeys(("kind", "x"), "in a figure, below the line [[figure]]"),
    **dict.fromkeys(("metric", "where"), "in a figure or a budget, below the line [[figure]] or [[budget]]"),
    "max": "in a budget, below the line [[budget]]",
}


def read_sweep(
    name: str, top: Table, folder: Path, stored_schemes: Mapping[str, Scheme] | None = None
) -> Sweep:
    _check_top_level_keys(top)
    resolver, recordings = SchemeResolver(top, stored_schemes or {}), RecordingResolver(top, folder)
    choices = recordings.resolved(top.parse_axis_values(TOP_LEVEL_AXES, with_defaults=True))
    recordings.notes += _give_way_to_population(top, choices)
    profiles, links = top.named_tables("tls"), top.named_tables("link")
    sweep = Sweep(
        name=name,
        samples=top.parse_setting(SAMPLES),
        precision=top.parse_setting(PRECISION),
        percentiles=top.parse_setting(PERCENTILES),
        seed=top.parse_setting(SEED),
        timeout_ns=top.parse_setting(TIMEOUT),
        placement=top.parse_setting(PLACEMENT),
        choices=choices,
        profiles=tuple(_read_profile(name, table, resolver) for name, table in profiles.items()),
        links=tuple(_read_link(name, table, recordings) for name, table in links.items()),
        grids=tuple(
            _read_grid(table, profiles, links, resolver, recordings)
            for table in top.numbered_tables("grid").values()
        ),
        figures=read_figures(top),
        budgets=read_budgets(top, top.parse_setting(PERCENTILES) or ()),
        folder=folder,
        schemes=resolver.schemes,
        sort=top.parse_setting(SORT),
        weights=weights.read_weights(top.entries.get(weights.KEY)),
        population_columns=top.parse_setting(POPULATION_COLUMNS) or (),
        notes=tuple(recordings.notes),
    )
    return _with_default_payload(sweep)


def _give_way_to_population(top: Table, choices: ValuesByAxis) -> list[str]:
    """Removes the named links and their weights if a population describes the links, and returns a note."""
    (population, *others), origin = choices[POPULATION].values, choices[POPULATION].origin
    if others:
        raise InputError(f"{origin}: takes one file: join them, with a column that tells them apart")
    if not population:
        if top.parse_setting(POPULATION_COLUMNS):
            raise top.entries[POPULATION_COLUMNS.key].error(
                "there is no population: give one, or leave this out"
            )
        return []
    top.entries.setdefault(PERCENTILES.key, UnparsedValue("50,95", PERCENTILES.key))
    if not top.named_tables("link") or not any(axis.key in population.contents.values for axis in LINK_AXES):
        return []
    keep_named_links(top, UnparsedValue("none", origin))
    if (entry := top.entries.pop(weights.KEY, None)) and (kept := weights.read_weights(entry).to_table()):
        kept.pop(weights.LINK, None)
        top.entries |= {weights.KEY: replace(entry, value=kept)} if kept else {}
    return ["The population takes the place of the sweep's named links."]


def _with_default_payload(sweep: Sweep) -> Sweep:
    """Makes the default payload one byte if any cell has a client certificate, or several requests.

    The client sends its chain after its own handshake has ended, so only a request shows what that chain
    costs.
    """
    payload = sweep.choices[PAYLOAD]
    requests = (table.choices.get(REQUESTS) for table in (sweep, *sweep.grids))
    has_several = any(max(choice.values) > 1 for choice in requests if choice)
    if payload.is_default and (has_several or any(cell[CLIENT_SIGNATURE] for cell in sweep.cells)):
        return replace(sweep, choices={**sweep.choices, PAYLOAD: replace(payload, values=(1,))})
    return sweep


def read_figure_file(top: Table) -> tuple[Figure, ...]:
    """Reads the figures of a file. Of a sweep around them, only `percentiles` counts."""
    _check_top_level_keys(top)
    percentiles = top.parse_setting(PERCENTILES) or ()
    return tuple(replace(f, percentiles=f.percentiles or percentiles) for f in read_figures(top))


def _check_top_level_keys(top: Table) -> None:
    keys = [
        *_setting_keys(SETTINGS),
        *_setting_keys(TOP_LEVEL_AXES),
        "tls",
        "link",
        "scheme",
        *TABLE_KEYS,
        weights.KEY,
        "grid",
        "figure",
        "budget",
    ]
    top.refuse_unknown_keys(keys, _WHERE_KEYS_BELONG)


def _read_profile(name: str, table: Table, resolver: SchemeResolver) -> ProfileOrLinkTable:
    table.refuse_unknown_keys(["label", *_setting_keys(PROFILE_AXES)], _WHERE_KEYS_BELONG)
    return ProfileOrLinkTable(
        name,
        table.text("label", name),
        resolver.resolved(table.parse_axis_values(PROFILE_AXES, with_defaults=True)),
    )


def _read_link(name: str, table: Table, recordings: RecordingResolver) -> ProfileOrLinkTable:
    table.refuse_unknown_keys(["label", *_setting_keys(LINK_AXES)], _WHERE_KEYS_BELONG)
    return ProfileOrLinkTable(
        name,
        table.text("label", name),
        recordings.resolved(table.parse_axis_values(LINK_AXES, with_defaults=False)),
    )


def _read_grid(
    table: Table,
    profiles: Iterable[str],
    links: Iterable[str],
    resolver: SchemeResolver,
    recordings: RecordingResolver,
) -> Grid:
    table.refuse_unknown_keys(
        ["profiles", "links", *_setting_keys(a for a in AXES if a is not POPULATION)], _WHERE_KEYS_BELONG
    )
    choices = recordings.resolved(resolver.resolved(table.parse_axis_values(AXES, with_defaults=False)))
    return Grid(choices, table.parse_name_list("profiles", profiles), table.parse_name_list("links", links))


def _setting_keys(settings: Iterable[Setting[Any]]) -> list[str]:
    return [setting.key for setting in settings]


def sweep_to_document(sweep: Sweep, *, is_public: bool = True) -> dict[str, object]:
    """Returns tables from which `read_sweep` makes the same cells, even if a later release has other
    defaults.

    With `is_public`, commands and paths are replaced by their public names.
    """
    document: dict[str, object] = {
        SAMPLES.key: sweep.samples,
        PRECISION.key: PRECISION.format(sweep.precision),
        PERCENTILES.key: list(sweep.percentiles or ()) or PERCENTILES.default_text,
        SORT.key: SORT.format(sweep.sort),
        SEED.key: sweep.seed,
        TIMEOUT.key: TIMEOUT.format(sweep.timeout_ns),
        PLACEMENT.key: sweep.placement,
        **_axis_values_to_document(sweep.choices),
        "tls": _named_tables_to_document(sweep, sweep.profiles),
        "link": _named_tables_to_document(sweep, sweep.links),
    }
    if sweep.schemes:
        document["scheme"] = {name: scheme_to_table(scheme) for name, scheme in sweep.schemes.items()}
    document |= recordings_to_tables(sweep.recordings)
    if sweep.population_columns:
        document[POPULATION_COLUMNS.key] = list(sweep.population_columns)
    if sweep.weights.shares:
        document[weights.KEY] = sweep.weights.to_table()
    if sweep.grids:
        document["grid"] = [
            {
                "profiles": list(grid.profiles),
                **({"links": list(grid.links)} if grid.links else {}),
                **_axis_values_to_document(grid.choices),
            }
            for grid in sweep.grids
        ]
    if sweep.figures:
        document["figure"] = [write_figure(figure) for figure in sweep.figures]
    if sweep.budgets:
        document["budget"] = [budget_to_table(budget) for budget in sweep.budgets]
    return _map_commands_and_paths(document, lambda axis, value: str(value)) if is_public else document


def with_public_names_only(document: Mapping[str, object]) -> dict[str, object]:
    """Returns a stored sweep with only public names for its commands and paths.

    Results may come from a stranger, so nothing that they name may be run or opened.
    """

    def to_public_name(axis: Axis[CommandOrPath | None], value: object) -> object:
        with suppress(InputError):
            return CommandOrPath(parsed.public) if (parsed := axis.parse(value)) else value
        # The value is invalid, and `read_sweep` will refuse it with a message that names its key.
        return value

    return _map_commands_and_paths(document, to_public_name)


def _map_commands_and_paths(
    document: Mapping[str, object], change: Callable[[Axis[CommandOrPath | None], object], object]
) -> dict[str, object]:
    """Applies `change` to every command and path in a sweep's tables."""
    axes = {axis.key: axis for axis in COMMAND_AND_PATH_AXES}

    def visit(key: str, value: object, depth: int) -> object:
        if isinstance(value, list) and depth:
            return [visit(key, item, depth - 1) for item in cast(list[object], value)]
        if isinstance(value, dict) and depth:
            return {k: visit(k, v, depth - 1) for k, v in cast(dict[str, object], value).items()}
        axis = axes.get(normalise_key(key))
        return change(axis, cast(object, value)) if axis else cast(object, value)

    # The deepest value that `read_sweep` accepts is an item of a list in a profile in `tls`, at depth 3.
    return {
        key: visit(key, value, depth=3)
        if normalise_key(key) in ("tls", "link", "grid", *_setting_keys(RECORDING_AXES))
        else value
        for key, value in document.items()
    }


def _named_tables_to_document(sweep: Sweep, tables: Iterable[ProfileOrLinkTable]) -> dict[str, object]:
    def explicit_values(choices: ValuesByAxis) -> ValuesByAxis:
        """Leaves out a default that depends on another key, because writing it would fix it for
        every cell.
        """
        return {
            a: c for a, c in choices.items() if not (c.is_default and a in sweep.axes_with_other_defaults)
        }

    return {
        named.name: {"label": named.label, **_axis_values_to_document(explicit_values(named.choices))}
        for named in tables
    }


def _axis_values_to_document(choices: ValuesByAxis) -> dict[str, object]:
    formatted = {
        axis: [
            value if isinstance(value, CommandOrPath) else spell(axis, value, choice.written)
            for value in choice.values
        ]
        for axis, choice in choices.items()
    }
    return {axis.key: texts if choices[axis].listed else texts[0] for axis, texts in formatted.items()}
