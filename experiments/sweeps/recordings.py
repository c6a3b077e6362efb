"""Gives each page, population and trace of a sweep its contents, and writes those as the tables that results
store in place of the files.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..recordings.pages import Pages
from ..recordings.populations import Populations
from ..recordings.rate_traces import RateTraces
from ..recordings.recording import RecordingKind
from ..values import axes
from ..values.named_files import NamedFile
from ..values.table import Table, ValuesByAxis

_KINDS: dict[axes.Axis[Any], RecordingKind] = {
    axes.PAGE: Pages(),
    axes.POPULATION: Populations(),
    axes.BANDWIDTH_TRACE: RateTraces(),
    axes.UPLINK_TRACE: RateTraces(),
}
TABLE_KEYS = tuple(dict.fromkeys(kind.table_key for kind in _KINDS.values()))
Recordings = Mapping[tuple[axes.Axis[Any], str], Any]


class RecordingResolver:
    """Reads each recording that a sweep names once, and collects what the user is to be told of them."""

    def __init__(self, top: Table, folder: Path) -> None:
        self._top, self._folder = top, folder
        drawing = (
            top.parse_setting(axes.POPULATION_COLUMNS) or (),
            *map(top.parse_setting, (axes.SAMPLES, axes.SEED)),
        )
        self._kinds = _KINDS | {axes.POPULATION: Populations(*drawing)}
        self._contents: dict[tuple[str, NamedFile], object] = {}
        self.notes: list[str] = []

    def resolved(self, choices: ValuesByAxis) -> ValuesByAxis:
        resolved = dict(choices)
        for axis in self._kinds.keys() & choices.keys():
            choice = choices[axis]
            values = (named and self._with_contents(axis, named, choice.origin) for named in choice.values)
            resolved[axis] = replace(choice, values=tuple(values))
        return resolved

    def _with_contents(self, axis: axes.Axis[Any], named: NamedFile, origin: str) -> NamedFile:
        if (key := (self._kinds[axis].table_key, named)) not in self._contents:
            try:
                self._contents[key] = named.contents or self._read(axis, named)
            except InputError as error:
                raise InputError(f"{origin}: {named.text or named}: {error}") from None
        return replace(named, contents=self._contents[key])

    def _read(self, axis: axes.Axis[Any], named: NamedFile) -> object:
        kind, path = self._kinds[axis], self._folder / os.path.expanduser(named.text)  # noqa: PTH111
        table = self._top.named_tables(kind.table_key).get(named.public)
        if table and not (named.text and os.path.isfile(path)):  # noqa: PTH113
            return kind.from_table(table)
        if not named.text and named.public not in axis.words:
            raise InputError(f"there is no [{kind.table_key}] table of that name: give the path of a file")
        contents, description = kind.read(named, path)
        self.notes.append(f"The {axis.key} {named.text or named} {description}")
        return contents


def recordings_in(tables: Iterable[ValuesByAxis]) -> Recordings:
    """Returns the contents of the recordings that these tables name, by their axis and public name."""
    chosen = ((axis, choice) for choices in tables for axis, choice in choices.items() if axis in _KINDS)
    return {
        (axis, named.public): named.contents for axis, choice in chosen for named in choice.values if named
    }


def recordings_to_tables(recordings: Recordings) -> dict[str, dict[str, object]]:
    tables: dict[str, dict[str, object]] = {}
    for (axis, name), contents in recordings.items():
        tables.setdefault(_KINDS[axis].table_key, {})[name] = _KINDS[axis].to_table(contents)
    return tables
