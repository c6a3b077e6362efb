"""Reads the output of `summary --format json`, as a baseline."""

import json
from collections.abc import Mapping
from math import isnan, nan
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    create_model,
)

from ...experiments.errors import InputError
from ...experiments.statistics.stage_times import is_distorted
from ...experiments.storage.format_1 import FORMAT_1_COLUMNS, migrated_row
from ...experiments.values.axes import AXES, AXIS_DEFAULTS
from ...experiments.values.metrics import CONNECTION_CPU, HANDSHAKE_CPU, MEDIANS
from .verdicts import Row

_MOST_BYTES = 2**28
# No control characters: they would reach a terminal, and XML cannot hold them.
_TEXT = Annotated[str, StringConstraints(pattern=r"^\P{Cc}*$")]
_NUMBER = Annotated[float | None, Field(ge=-1e15, le=1e15)]
_COUNT = Annotated[int, Field(ge=0, le=10**15)]
_OPTIONAL_TEXT = Annotated[str | None, StringConstraints(pattern=r"^\P{Cc}*$")]
_OPTIONAL_COUNT = Annotated[int | None, Field(ge=0, le=10**15)]
_AXIS = Annotated[int | float | None, Field(ge=0, le=1e15)]
_TIMES = (*HANDSHAKE_CPU, "handshake_p50_ms", "ttlb_p50_ms")
# The first summaries have no intervals for these.
_ONCE_EXACT = (*CONNECTION_CPU, "retransmits")
_AXES = {axis.column: axis.to_column(AXIS_DEFAULTS[axis]) for axis in AXES}
_FIELDS: dict[str, Any] = {
    # An axis that is newer than the file was at its default.
    **{name: (_TEXT if isinstance(value, str) else _AXIS, value) for name, value in _AXES.items()},
    **dict.fromkeys(("profile", "variant", "link", "measured_on"), (_TEXT, ...)),
    **dict.fromkeys(("n", "failures"), (_COUNT, ...)),
    **dict.fromkeys(
        (*MEDIANS, *_ONCE_EXACT, *(name + end for name in _TIMES for end in ("", "_lo", "_hi"))),
        (_NUMBER, ...),
    ),
    # A number that is newer than the file is not known.
    **{name: (_NUMBER, None) for name in MEDIANS if name not in FORMAT_1_COLUMNS},
    **{name + end: (_NUMBER, None) for name in _ONCE_EXACT for end in ("_lo", "_hi")},
    "missing": (_COUNT, 0),
    "instrument_version": (_OPTIONAL_COUNT, 1),
    "cell_id": (_OPTIONAL_TEXT, None),
    "cipher_suite": (_OPTIONAL_TEXT, None),
    "distorted": (_OPTIONAL_TEXT, None),
    "warnings": (str, ""),
}
_ROW = create_model("Row", __config__=ConfigDict(allow_inf_nan=False), **_FIELDS)
_ROWS = TypeAdapter[list[BaseModel]](cast(Any, list)[_ROW])


def read_stored_summary(path: Path) -> list[Row]:
    remedy = "write it with `pqttlb summary DIR --format json`, or name a results folder"
    try:
        with path.open("rb") as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise InputError(f"{path}: larger than the 256 MiB that a baseline may have")
        rows = [row.model_dump() for row in _ROWS.validate_python(json.loads(content))]
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(
            f"row {part + 1}: " if isinstance(part, int) else f"{part}: " for part in first["loc"][:2]
        )
        raise InputError(f"{path} is not a summary ({place}{first['msg']}): {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): {remedy}") from None
    try:
        rows = [_upgraded(with_nan(row if row["cell_id"] else migrated_row(row))) for row in rows]
    except InputError as error:
        raise InputError(f"{path} is not a summary ({error}): {remedy}") from None
    if any(row["failures"] > row["n"] or row["yardstick_ms"] <= 0 for row in rows):
        raise InputError(f"{path} holds numbers that no run gives: {remedy}")
    return rows


def _upgraded(row: Row) -> Row:
    """A summary without the column `distorted` has intervals that leave distortion out, and no `missing`."""
    if isinstance(row["distorted"], str):
        return row
    late_ms, added = row["distortion_ms"], dict[str, Any]()
    names = [
        name
        for name in ("handshake_p50", "ttlb_p50")
        if is_distorted(row[f"{name}_ms"], row[f"{name}_ms"] - late_ms)
    ]
    for name in ("handshake_p50_ms", "ttlb_p50_ms"):
        added[f"{name}_lo"] = row[f"{name}_lo"] - (0 if isnan(late_ms) else late_ms)
    added |= {f"{name}_ms{end}": nan for name in names for end in ("", "_lo", "_hi")}
    added |= {name + end: row[name] for name in _ONCE_EXACT for end in ("_lo", "_hi")}
    added |= {"distorted": " ".join(names)}
    return {**row, **added, "missing": int("the run has not finished" in row["warnings"])}


def with_nan(row: Mapping[str, Any]) -> Row:
    """An axis keeps its None, which must equal itself."""
    return {name: nan if value is None and name not in _AXES else value for name, value in row.items()}
