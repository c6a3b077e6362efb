"""The layout of a sweep file: from its tables to a Sweep, and back to tables with every default filled in."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..errors import InputError
from ..values.axes import (
    AXES,
    CLIENT_SIGNATURE,
    LINK_AXES,
    PAYLOAD,
    PLACEMENT,
    PRECISION,
    PROFILE_AXES,
    REFERENCE_AXES,
    SAMPLES,
    SEED,
    SETTINGS,
    TIMEOUT,
    TOP_LEVEL_AXES,
    Axis,
    Setting,
)
from ..values.references import Reference
from ..values.table import Table, ValuesByAxis, normalise_key
from .budgets import read_budgets, write_budget
from .figures import Figure, read_figures, write_figure
from .sweep import Grid, NamedTable, Sweep

_HOMES = {
    **{
        setting.key: "at the top of the file, above the first [table]"
        for setting in (*SETTINGS, *TOP_LEVEL_AXES)
    },
    **{axis.key: "in a profile, below a line such as [tls.pq]" for axis in PROFILE_AXES},
    **dict.fromkeys(("kind", "x"), "in a figure, below the line [[figure]]"),
    **dict.fromkeys(("metric", "where"), "in a figure or a budget, below the line [[figure]] or [[budget]]"),
    "max": "in a budget, below the line [[budget]]",
}


def read_sweep(name: str, top: Table, folder: Path) -> Sweep:
    _check_top(top)
    profiles, links = top.named_tables("tls"), top.named_tables("link")
    sweep = Sweep(
        name=name,
        samples=top.setting(SAMPLES),
        precision=top.setting(PRECISION),
        seed=top.setting(SEED),
        timeout_ns=top.setting(TIMEOUT),
        placement=top.setting(PLACEMENT),
        choices=top.choices(TOP_LEVEL_AXES, with_defaults=True),
        profiles=tuple(_read_profile(name, table) for name, table in profiles.items()),
        links=tuple(_read_link(name, table) for name, table in links.items()),
        grids=tuple(_read_grid(table, profiles, links) for table in top.numbered_tables("grid").values()),
        figures=read_figures(top),
        budgets=read_budgets(top),
        folder=folder,
    )
    return _with_a_request(sweep)


def _with_a_request(sweep: Sweep) -> Sweep:
    """A client's chain leaves after the client's handshake has ended, so only a request waits for it."""
    payload = sweep.choices[PAYLOAD]
    if payload.is_default and any(cell[CLIENT_SIGNATURE] for cell in sweep.cells):
        return replace(sweep, choices={**sweep.choices, PAYLOAD: replace(payload, values=(1,))})
    return sweep


def read_figure_file(top: Table) -> tuple[Figure, ...]:
    """Of a file that holds figures, and perhaps a sweep around them."""
    _check_top(top)
    return read_figures(top)


def _check_top(top: Table) -> None:
    top.allow_only(
        [*_keys(SETTINGS), *_keys(TOP_LEVEL_AXES), "tls", "link", "grid", "figure", "budget"], _HOMES
    )


def _read_profile(name: str, table: Table) -> NamedTable:
    table.allow_only(["label", *_keys(PROFILE_AXES)], _HOMES)
    return NamedTable(name, table.text("label", name), table.choices(PROFILE_AXES, with_defaults=True))


def _read_link(name: str, table: Table) -> NamedTable:
    table.allow_only(["label", *_keys(LINK_AXES)], _HOMES)
    return NamedTable(name, table.text("label", name), table.choices(LINK_AXES, with_defaults=False))


def _read_grid(table: Table, profiles: Iterable[str], links: Iterable[str]) -> Grid:
    table.allow_only(["profiles", "links", *_keys(AXES)], _HOMES)
    return Grid(
        table.choices(AXES, with_defaults=False),
        table.names("profiles", profiles),
        table.names("links", links),
    )


def _keys(settings: Iterable[Setting[Any]]) -> list[str]:
    return [setting.key for setting in settings]


def write_sweep(sweep: Sweep, *, is_public: bool = True) -> dict[str, object]:
    """`read_sweep` makes the same cells from this, whatever the defaults are by then.

    A public one has only the public names of its commands and paths.
    """
    document: dict[str, object] = {
        SAMPLES.key: sweep.samples,
        PRECISION.key: PRECISION.value_type.format(sweep.precision),
        SEED.key: sweep.seed,
        TIMEOUT.key: TIMEOUT.value_type.format(sweep.timeout_ns),
        PLACEMENT.key: sweep.placement,
        **_write_choices(sweep.choices),
        "tls": _write_named(sweep, sweep.profiles),
        "link": _write_named(sweep, sweep.links),
    }
    if sweep.grids:
        document["grid"] = [
            {
                "profiles": list(grid.profiles),
                **({"links": list(grid.links)} if grid.links else {}),
                **_write_choices(grid.choices),
            }
            for grid in sweep.grids
        ]
    if sweep.figures:
        document["figure"] = [write_figure(figure) for figure in sweep.figures]
    if sweep.budgets:
        document["budget"] = [write_budget(budget) for budget in sweep.budgets]
    return _with_references(document, lambda axis, value: str(value)) if is_public else document


def without_programs(document: Mapping[str, object]) -> dict[str, object]:
    """A stored sweep, in which nothing can be run or opened any more, whatever a stranger has put there."""

    def withheld(axis: Axis[Reference | None], value: object) -> object:
        with suppress(InputError):
            return Reference(own.public) if (own := axis.value_type.parse(value)) else value
        # `read_sweep` will refuse it, and say where it stands.
        return value

    return _with_references(document, withheld)


def _with_references(
    document: Mapping[str, object], change: Callable[[Axis[Reference | None], object], object]
) -> dict[str, object]:
    """Changes each value of a key that holds a command or a path, in every profile and grid."""
    axes = {axis.key: axis for axis in REFERENCE_AXES}

    def changed(key: str, value: object, depth: int) -> object:
        if isinstance(value, list) and depth:
            return [changed(key, item, depth - 1) for item in cast(list[object], value)]
        if isinstance(value, dict) and depth:
            return {k: changed(k, v, depth - 1) for k, v in cast(dict[str, object], value).items()}
        axis = axes.get(normalise_key(key))
        return change(axis, cast(object, value)) if axis else cast(object, value)

    # No value that `read_sweep` takes lies deeper than a list in a profile in `tls`.
    return {
        key: changed(key, value, depth=3) if normalise_key(key) in ("tls", "grid") else value
        for key, value in document.items()
    }


def _write_named(sweep: Sweep, tables: Iterable[NamedTable]) -> dict[str, object]:
    def written(choices: ValuesByAxis) -> ValuesByAxis:
        """A default that depends on another key would no longer do so once it was written."""
        return {
            a: c for a, c in choices.items() if not (c.is_default and a in sweep.axes_with_other_defaults)
        }

    return {named.name: {"label": named.label, **_write_choices(written(named.choices))} for named in tables}


def _write_choices(choices: ValuesByAxis) -> dict[str, object]:
    spelt = {
        axis: [
            value if isinstance(value, Reference) else axis.value_type.format(value)
            for value in choice.values
        ]
        for axis, choice in choices.items()
    }
    return {axis.key: texts if choices[axis].listed else texts[0] for axis, texts in spelt.items()}
