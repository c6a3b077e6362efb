"""Finds the header of a population's CSV file, and works out which axis and unit each column has."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, did_you_mean
from ..values.axes import TOP_LEVEL_AXES, Axis
from ..values.quantities import column_name, quote_input

WEIGHT = "weight"
DRAWABLE_AXES: dict[str, Axis[Any]] = {axis.key: axis for axis in TOP_LEVEL_AXES if not axis.is_path}
MAX_TITLE_LINES = 50
_ALIASES = {
    "rtt": ("srtt", "min_rtt", "minrtt", "tcpi_rtt", "round_trip_time"),
    "bandwidth": ("downlink", "delivery_rate"),
    "loss": ("packet_loss", "loss_rate"),
    WEIGHT: ("share", "count"),
}
_KEY_BY_NAME = {name: key for key in (*DRAWABLE_AXES, WEIGHT) for name in (key, *_ALIASES.get(key, ()))}
# If a file lacks one of these columns, a column with such a word was probably meant as it.
_HINTS = {
    "rtt": "rtt|latency|ping|delay",
    "bandwidth": "bandwidth|bw|throughput|speed|download|[kmg]bps|[kmg]bit",
    "loss": "loss|lost|retrans[a-z]*|retx|drops?",
    "payload": "payload|bytes|size",
    WEIGHT: "weights?|share|count|clients|users|sessions|connections|visits|percent",
}
_UNIT = (
    r"[nuµμm]?s|[numµ]?secs?|(?:milli|micro)?seconds|[kmg]?(?:bps|bits?(?:[/_]s)?|b/s)|%|pct|percent|fraction"
    r"|bytes|[kmg]?i?b|segments|packets"
)
_NAME_AND_UNIT = re.compile(rf"(.*?)(?:[\s_(\[/,]+(?:in[\s_])?|(?=%))({_UNIT})[\s)\]]*", re.IGNORECASE)
_UNIT_SPELLINGS = {
    "pct": "%",
    "percent": "%",
    "seconds": "s",
    "milliseconds": "ms",
    "microseconds": "us",
    "segments": "",
    "packets": "",
}


@dataclass(frozen=True)
class PopulationColumn:
    """A column of the file that is used, with the unit that its heading gives, if any."""

    index: int
    heading: str
    unit: str = ""


@dataclass(frozen=True)
class Header:
    """The layout of a population's file."""

    line: int
    delimiter: str
    width: int
    values: dict[str, PopulationColumn]
    """The columns of the axes and of the weight, by their keys."""
    own: dict[str, PopulationColumn]
    unused: list[str]


def _key_and_unit(heading: str) -> tuple[str | None, str]:
    if (found := _NAME_AND_UNIT.fullmatch(heading[:200].strip())) and (
        key := _KEY_BY_NAME.get(column_name(found[1]))
    ):
        return key, _UNIT_SPELLINGS.get(found[2].lower(), found[2].replace("_", "/"))
    return _KEY_BY_NAME.get(column_name(heading)), ""


def find_header(lines: Sequence[str], own_names: Sequence[str]) -> Header:
    """Takes the line and the delimiter that give the most columns of axes, and then the most columns."""
    candidates = [
        (
            len({_key_and_unit(field)[0] for field in fields} & DRAWABLE_AXES.keys()),
            len(fields),
            -number,
            delimiter,
            fields,
        )
        for number, line in enumerate(lines, start=1)
        for delimiter in ",;\t|"
        for fields in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    ]
    axis_count, _, number, delimiter, headings = max(
        candidates, key=lambda c: c[:3], default=(0, 0, 0, ",", [""])
    )
    if not axis_count:
        raise InputError(
            f"none of its first {MAX_TITLE_LINES} lines names an axis: give it a header such as "
            "rtt_ms,bandwidth_mbps,loss_pct,weight"
        )
    values, own, unused = dict[str, PopulationColumn](), dict[str, PopulationColumn](), list[str]()
    names = list(map(column_name, headings))
    for index, heading in enumerate(map(str.strip, headings)):
        key, unit = _key_and_unit(heading)
        is_listed = names[index] in own_names and names[index] not in DRAWABLE_AXES
        if is_listed or key:
            found, name = (own, names[index]) if is_listed or not key else (values, key)
            if name in found:
                both = f"{quote_input(found[name].heading)} and {quote_input(heading)}"
                raise InputError(f"{both} are both its {name}: remove or rename one")
            found[name] = PopulationColumn(index, heading, unit)
        elif heading:
            unused.append(heading)
    for name in own_names:
        if name not in own and name not in values:
            raise InputError(
                f"it has no column {quote_input(name)}: {did_you_mean(name, filter(None, names))}"
            )
    _refuse_misnamed_columns(unused, values)
    return Header(-number, delimiter, len(headings), values, own, unused)


def _refuse_misnamed_columns(unused: Sequence[str], values: dict[str, PopulationColumn]) -> None:
    """Leaving such a column out would give every client the default, and a wrong answer."""
    for key, words in _HINTS.items():
        for heading in unused if key not in values else ():
            if re.search(
                f"(^|_)({words})(_|$)", column_name(re.sub("(?<=[a-z])(?=[A-Z][a-z])", "_", heading))
            ):
                raise InputError(
                    f"{quote_input(heading)} may be its {key}: rename it to {key}, with any unit, or else "
                    "remove it or list it in population_columns"
                )
