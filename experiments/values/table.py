"""Wraps TOML tables so that each entry remembers where it came from, and an error can name the file and the
key.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar, cast

from ..errors import InputError, did_you_mean
from .axes import Axis, Setting
from .quantities import ValueType, quote_input
from .ranges import MAX_VALUES, expand_range

T = TypeVar("T")

MAX_TABLES = 1000


@dataclass(frozen=True)
class AxisValues:
    """The values that one table or flag gives for one axis."""

    values: tuple[Any, ...]
    listed: bool
    """Whether the values were written as a list, even a list of one."""
    origin: str
    """The file and key, or the flag, that gave the values. Error messages begin with it."""
    is_default: bool = False
    """Whether the key was left out, so that the value is the axis's default."""
    written: Mapping[Any, tuple[Decimal, str]] = field(default_factory=dict[Any, tuple[Decimal, str]])
    """The number and the unit in which the user wrote each value, unless that is zero or a word."""


ValuesByAxis = Mapping[Axis[Any], AxisValues]


@dataclass(frozen=True)
class UnparsedValue:
    """A value in a TOML table, not yet parsed, with the file and key or the flag that gave it."""

    value: object
    origin: str

    def error(self, message: object) -> InputError:
        return InputError(f"{self.origin}: {message}")

    def items(self) -> list[object]:
        """Returns the items of a list. A single value counts as a list of one."""
        value = self.value
        items = list(cast(list[object], value)) if isinstance(value, list | tuple) else [value]
        if not items:
            raise self.error("the list is empty: give a value, or leave the key out")
        if len(items) > MAX_VALUES:
            raise self.error(f"it has {len(items):,} values: use at most {MAX_VALUES:,}")
        return items

    def comma_separated_texts(self) -> list[str]:
        """Returns the items as text, and splits each at its commas too."""
        return [part.strip() for item in self.items() for part in str(item).split(",")]

    def parse(self, value_type: ValueType[T], given: object) -> T:
        try:
            return value_type.parse(given)
        except InputError as error:
            raise self.error(error) from None

    def expand_ranges(self, value_type: ValueType[T], items: Iterable[object]) -> list[object]:
        """Returns the items with each range replaced by its values."""
        expanded: list[object] = []
        for item in items:
            try:
                expanded += expand_range(item, value_type)
            except InputError as error:
                raise self.error(error) from None
            if len(expanded) > MAX_VALUES:
                raise self.error(f"it has over {MAX_VALUES:,} values: take a larger step")
        return expanded

    def parse_single_value(self, value_type: ValueType[T]) -> T:
        if len(items := self.items()) > 1:
            raise self.error("takes one value, not several")
        return self.parse(value_type, items[0])


def normalise_key(key: str) -> str:
    return key.strip().lower().replace("-", "_")


class Table:
    """One table of a sweep file, such as the top level or `[tls.pq]`. Its keys may be in any letter case."""

    def __init__(self, content: Mapping[str, object], prefix: str) -> None:
        """An error message puts `prefix`, such as `sweep.toml: tls.pq.`, before the key that it is about."""
        self.prefix = prefix
        self.entries: dict[str, UnparsedValue] = {}
        self._subtables: dict[str, dict[str, Table]] = {}
        for key, value in content.items():
            entry = UnparsedValue(value, prefix + _printable_key(key))
            if self.entries.setdefault(normalise_key(key), entry) is not entry:
                raise entry.error("given twice, in different spellings: keep one")

    def named_tables(self, key: str) -> dict[str, "Table"]:
        """Returns the tables `[key.NAME]` by their names."""
        if key not in self._subtables:
            entry = self.entries.get(key, UnparsedValue({}, ""))
            misuse = f"each needs a name and a table of its own: write [{key}.NAME], and its keys below"
            tables = {
                name: _as_table(value, entry, misuse)
                for name, value in _as_table(entry.value, entry, misuse).items()
            }
            _check_table_count(entry, len(tables))
            if bad := [name for name in tables if not name.strip() or not name.isprintable()]:
                raise entry.error(f"{quote_input(bad[0])} cannot be a name: use printable text")
            self._subtables[key] = {
                name: Table(table, f"{entry.origin}.{name}.") for name, table in tables.items()
            }
        return self._subtables[key]

    def numbered_tables(self, key: str) -> dict[str, "Table"]:
        """Returns the tables `[[key]]` by their numbers, which start at 1."""
        if key not in self._subtables:
            self._subtables[key] = {}
            if entry := self.entries.get(key):
                _check_table_count(entry, len(entry.items()))
                for number, item in enumerate(entry.items(), start=1):
                    content = _as_table(item, entry, f"write each as [[{key}]], and its keys below")
                    self._subtables[key][str(number)] = Table(content, f"{entry.origin}.{number}.")
        return self._subtables[key]

    def refuse_unknown_keys(self, keys: Iterable[str], belonging_elsewhere: Mapping[str, str]) -> None:
        allowed = list(keys)
        for key, entry in self.entries.items():
            if key in allowed:
                continue
            if key in belonging_elsewhere:
                raise entry.error(f"this key belongs {belonging_elsewhere[key]}")
            raise entry.error(f"unknown key: {did_you_mean(key, allowed)}")

    def parse_setting(self, setting: Setting[T]) -> T:
        entry = self.entries.get(setting.key)
        if entry and setting.is_list:
            return entry.parse(setting.value_type, ",".join(entry.comma_separated_texts()))
        return entry.parse_single_value(setting.value_type) if entry else setting.default

    def parse_optional_value(self, key: str, value_type: ValueType[T]) -> T | None:
        entry = self.entries.get(key)
        return entry.parse_single_value(value_type) if entry else None

    def parse_axis_values(
        self, axes: Iterable[Axis[Any]], *, with_defaults: bool
    ) -> dict[Axis[Any], AxisValues]:
        choices: dict[Axis[Any], AxisValues] = {}
        for axis in axes:
            if entry := self.entries.get(axis.key):
                items = entry.expand_ranges(axis.value_type, entry.items())
                values = [entry.parse(axis.value_type, item) for item in items]
                pairs = zip(values, map(axis.value_type.as_written, items), strict=True)
                choices[axis] = AxisValues(
                    tuple(dict.fromkeys(values)),
                    listed=isinstance(entry.value, list) or items != [entry.value],
                    origin=entry.origin,
                    written={value: written for value, written in pairs if written},
                )
            elif with_defaults:
                choices[axis] = AxisValues((axis.default,), False, self.prefix + axis.key, is_default=True)
        return choices

    def text(self, key: str, default: str) -> str:
        if (entry := self.entries.get(key)) is None:
            return default
        if not isinstance(entry.value, str) or not entry.value.strip():
            raise entry.error("write it as text in quotes")
        return " ".join(entry.value.split())

    def list_value(self, key: str) -> list[object]:
        """Returns a list of any length, which is empty if the key is absent."""
        entry = self.entries.get(key, UnparsedValue([], ""))
        if not isinstance(items := entry.value, list):
            raise entry.error("write it as a list, in [ ]")
        return cast(list[object], items)

    def optional_text(self, key: str) -> str | None:
        """Returns a text that may be empty, or None if the key is absent."""
        if (entry := self.entries.get(key)) is None:
            return None
        return "" if entry.value == "" else self.text(key, "")

    def parse_name_list(self, key: str, known: Iterable[str]) -> tuple[str, ...]:
        """Returns the known names that the key lists, or all known names if the key is absent."""
        known = tuple(known)
        if (entry := self.entries.get(key)) is None:
            return known
        return tuple(match_known_names(map(str, entry.items()), known, entry.origin))


def match_known_name(given: str, known: Iterable[str], origin: str) -> str:
    return next(match_known_names([given], known, origin))


def match_known_names(given_names: Iterable[str], known: Iterable[str], origin: str) -> Iterator[str]:
    """Looks up each given name among the known ones. Letter case is ignored where that leaves exactly one
    match.
    """
    names = dict.fromkeys(known)
    by_lower_case: dict[str, list[str]] = {}
    for name in names:
        by_lower_case.setdefault(name.lower(), []).append(name)
    for given in given_names:
        matches = [given] if given in names else by_lower_case.get(given.strip().lower(), [])
        if len(matches) != 1:
            raise InputError(f"{origin}: unknown name {quote_input(given)}: {did_you_mean(given, names)}")
        yield matches[0]


def _check_table_count(entry: UnparsedValue, tables: int) -> None:
    if tables > MAX_TABLES:
        raise entry.error(f"there are {tables:,} such tables: use at most {MAX_TABLES:,}")


def _as_table(value: object, entry: UnparsedValue, misuse: str) -> Mapping[str, object]:
    if not isinstance(value, dict):
        raise entry.error(misuse)
    return cast(Mapping[str, object], value)


def _printable_key(key: str) -> str:
    return key if key.isprintable() and len(key) <= 60 else quote_input(key)
