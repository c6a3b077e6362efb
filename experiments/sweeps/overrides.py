"""Writes the values of flags and `--set` into a sweep's tables, before the tables are parsed."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

from ..errors import InputError
from ..values.axes import AXES, AXIS_BY_KEY, LINK_AXES, PAYLOAD, PROFILE_AXES, SETTINGS
from ..values.flags import absolute_path, split_commas
from ..values.quantities import quote_input
from ..values.table import Table, UnparsedValue, match_known_name, normalise_key
from .sweep import Sweep

LINKS_KEY = "links"
_SECTIONS = ("tls", "link", "scheme", "grid")
_FLAG_BY_KEY = {setting.key: setting.flag for setting in (*SETTINGS, *AXES)}
_PROFILE_KEYS = {axis.key for axis in PROFILE_AXES}
# This matches a decimal or thousands comma, as in 1,5KiB and 1,000, but not the lists 10,20 and 0,5KiB.
_COMMA_IN_NUMBER = re.compile(r"(?<![\w.])([1-9]\d{0,2},\d{1,3} ?[^\d\s.,]+|\d+,0\d[^,]*)")
# These match text such as 0,5% that could be one value or two. Payloads of 0,50KiB are a common list, and are
# accepted.
_ZERO_COMMA = re.compile(r"(?<![\w.])0,([1-9]\d* ?[^\d\s.,]+)")
_ZERO_COMMA_IN_PAYLOAD = re.compile(r"(?<![\w.])0,([1-9] ?[^\d\s.,]+)")
_THOUSANDS = re.compile(r"([1-9]\d?),([1-9]\d\d)")

_DEFAULT_PROFILES: dict[str, object] = {
    "classical": {},
    "pq": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
}


def apply_overrides(top: Table, overrides: Mapping[str, object]) -> None:
    """Applies the overrides. A plain key is replaced everywhere, and then a dotted key such as `tls.pq.chain`
    in its one table.
    """
    plain = {normalise_key(key): value for key, value in overrides.items() if "." not in key}
    if not top.entries.get("tls", UnparsedValue({}, "")).value:
        # If flags set a profile's keys, the two default profiles would differ less or not at all, so there is
        # only one.
        top.entries["tls"] = UnparsedValue(
            {"tls": {}} if _PROFILE_KEYS & plain.keys() else _DEFAULT_PROFILES, "tls"
        )
    if (names := plain.pop(LINKS_KEY, None)) is not None:
        keep_named_links(top, UnparsedValue(split_commas(LINKS_KEY, names), f"--{LINKS_KEY}"))
    for key, value in plain.items():
        _set_key_in_all_tables(
            top, key, UnparsedValue(_flag_to_toml_value(key, value), _FLAG_BY_KEY.get(key, f"--set {key}"))
        )
    for path, value in overrides.items():
        if "." in path:
            _set_dotted_key(top, path, value)


def keep_named_links(top: Table, chosen: UnparsedValue) -> None:
    """Drops the named links that are not chosen, and the grids that are only for them. `none` drops all, so
    that the top level's keys describe the link.
    """
    links, grids = top.named_tables("link"), top.numbered_tables("grid")
    wanted = {
        match_known_name(text, [*links, "none"], chosen.origin) for text in chosen.comma_separated_texts()
    }
    for number, grid in list(grids.items()):
        if entry := grid.entries.get(LINKS_KEY):
            names = [name for name in grid.parse_name_list(LINKS_KEY, links) if name in wanted]
            grid.entries[LINKS_KEY] = UnparsedValue(names, entry.origin)
            if not names and grids.pop(number) and not grids:
                raise chosen.error("no grid of the sweep is for that: choose a link that a grid names")
    for name in links.keys() - wanted:
        del links[name]


def overridden_keys(overrides: Mapping[str, object]) -> set[str]:
    """Returns the keys that the overrides set anywhere. `--links` counts as `link`."""
    keys = {normalise_key(path.rpartition(".")[2]) for path in overrides}
    return keys | ({"link"} if LINKS_KEY in keys else set())


def check_overrides_applied(sweep: Sweep, overrides: Mapping[str, object]) -> None:
    for path in overrides:
        key = normalise_key(path.rpartition(".")[2])
        if AXIS_BY_KEY.get(key) in sweep.cells[0].mixed:
            raise InputError(
                f"{_FLAG_BY_KEY[key]}: the population has a column for that: leave one of the two out"
            )
        is_axis = key in _FLAG_BY_KEY and normalise_key(path.partition(".")[0]) != "scheme"
        if "." in path and is_axis and f"--set {path}" not in sweep.origins_in_effect():
            raise InputError(
                f"--set {path}: no cell would have this value, because of the sweep's grids: "
                f"use {_FLAG_BY_KEY[key]}, or --set grid.NUMBER.{key}"
            )


def _flag_to_toml_value(key: str, value: object) -> object:
    """Converts a flag's value to what a sweep file would hold.

    A path is made absolute, because one in a flag starts at the working directory and one in a file at that
    file.
    """
    axis = AXIS_BY_KEY.get(key)
    if isinstance(value, str) and (axis.unit if axis else key in _FLAG_BY_KEY):
        _refuse_ambiguous_commas(key, value)
    if not (axis and axis.is_path):
        return split_commas(key, value)

    def made_absolute(path: object) -> object:
        is_path = isinstance(path, str | Path) and str(path).strip().lower() not in (
            "",
            axis.default_text,
            *axis.words,
        )
        return absolute_path(str(path)) if is_path else path

    if isinstance(value, Iterable) and not isinstance(value, str):
        return [made_absolute(path) for item in cast(Iterable[object], value) for path in _split_paths(item)]
    paths = list(map(made_absolute, _split_paths(value)))
    return paths if len(paths) > 1 else paths[0]


def _split_paths(item: object) -> Sequence[object]:
    """Splits a list of paths at its commas, unless the whole text names a file or folder that exists."""
    if isinstance(item, str) and not os.path.lexists(absolute_path(item)):
        return item.split(",")
    return [item]


def _refuse_ambiguous_commas(key: str, text: str) -> None:
    """Refuses a comma that could be a decimal or thousands separator as well as a separator of two values."""
    if found := _COMMA_IN_NUMBER.search(text):
        raise InputError(
            f"{_FLAG_BY_KEY[key]}: {quote_input(found[0])} has a comma in a number: write decimals with "
            "a point and thousands with no separator, or give each of two values its unit"
        )
    if found := (_ZERO_COMMA_IN_PAYLOAD if key == PAYLOAD.key else _ZERO_COMMA).search(text):
        one, two = f"0.{found[1]}", f"0{found[1].lstrip('0123456789')},{found[1]}"
    elif key == PAYLOAD.key and (found := _THOUSANDS.fullmatch(text)):
        one, two = found[1] + found[2], f"{found[1]}B,{found[2]}B"
    else:
        return
    raise InputError(
        f"{_FLAG_BY_KEY[key]}: {quote_input(found[0])} is ambiguous: "
        f"write {one} for one value, or {two} for two"
    )


def _set_key_in_all_tables(top: Table, key: str, entry: UnparsedValue) -> None:
    if key == "figure":
        raise entry.error("figures have no flags: give them to `report --figures FILE`")
    if key == "weights":
        raise entry.error(
            "weights have no flags: write them in the sweep file, or give `summary --weights FILE`"
        )
    if key == "budget":
        raise entry.error("budgets have no flags: write them in the sweep file")
    if key in _SECTIONS:
        raise entry.error(f"name one key, as in {key}.{'1' if key == 'grid' else 'NAME'}.KEY=VALUE")
    for table in (*top.named_tables("link").values(), *top.numbered_tables("grid").values()):
        table.entries.pop(key, None)
    # A rate in a flag overrides a trace too, unless a flag gives that.
    if (axis := AXIS_BY_KEY.get(key)) in LINK_AXES and axis and axis.replaced_by:
        for table in (top, *top.named_tables("link").values(), *top.numbered_tables("grid").values()):
            if (trace := table.entries.get(axis.replaced_by.key)) and trace.origin != axis.replaced_by.flag:
                del table.entries[axis.replaced_by.key]
    for table in top.named_tables("tls").values() if key in _PROFILE_KEYS else [top]:
        table.entries[key] = entry


def _set_dotted_key(top: Table, path: str, value: object) -> None:
    origin = f"--set {path}"
    section, _, rest = path.partition(".")
    name, _, key = rest.rpartition(".")
    section, key = normalise_key(section), normalise_key(key)
    if not name or section not in _SECTIONS:
        raise InputError(f"{origin}: write tls.NAME.KEY, link.NAME.KEY, scheme.NAME.KEY or grid.NUMBER.KEY")
    tables = top.numbered_tables(section) if section == "grid" else top.named_tables(section)
    if section == "scheme" and name.lower() not in map(str.lower, tables):
        tables[name] = Table({}, f"--set scheme.{name}.")
    tables[match_known_name(name, tables, origin)].entries[key] = UnparsedValue(
        _flag_to_toml_value(key, value), origin
    )
