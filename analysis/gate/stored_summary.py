"""This module parses the output of `summary --format json`, so that a committed file can be a baseline."""

import json
from collections.abc import Mapping
from dataclasses import replace
from math import isnan, nan
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model

from ...experiments.errors import InputError
from ...experiments.statistics.estimates import UNKNOWN, Estimate
from ...experiments.statistics.stage_times import is_distorted
from ...experiments.storage.format_1 import FORMAT_1_COLUMNS, migrated_row
from ...experiments.values.axes import AXES, AXIS_DEFAULTS
from ...experiments.values.metrics import CHOICES, CONNECTION_CPU, HANDSHAKE_CPU, MEDIANS
from ..summaries.summary_row import SummaryRow, exact_estimate

_MAX_FILE_BYTES = 2**28
# Text may hold no control characters, because a terminal would obey them and JUnit's XML cannot hold them.
_NO_CONTROL_CHARACTERS = Field(pattern=r"^\P{Cc}*$")
_TEXT_TYPE = Annotated[str, _NO_CONTROL_CHARACTERS]
_NUMBER_TYPE = Annotated[float | None, Field(ge=-1e15, le=1e15)]
_COUNT_TYPE = Annotated[int, Field(ge=0, le=10**15)]
_NUMERIC_AXIS_TYPE = Annotated[int | float | None, Field(ge=0, le=1e15)]
_REQUIRED_INTERVAL_METRICS = (*HANDSHAKE_CPU, "handshake_p50_ms", "ttlb_p50_ms")
# The oldest summaries give these metrics without the columns `_lo` and `_hi`.
_OPTIONAL_INTERVAL_METRICS = (*CONNECTION_CPU, "retransmits", "client_hello_bytes")
_COLUMN_DEFAULTS = {axis.column: axis.to_column(AXIS_DEFAULTS[axis]) for axis in AXES}
# Each column that `check` reads has a type and a default. The default `...` means that the column is
# required.
STORED_COLUMNS: dict[str, Any] = {
    # A file that is older than an axis lacks that axis's column, and was measured at the axis's default.
    **{k: (_TEXT_TYPE if isinstance(v, str) else _NUMERIC_AXIS_TYPE, v) for k, v in _COLUMN_DEFAULTS.items()},
    **dict.fromkeys(("profile", "variant", "link", "measured_on"), (_TEXT_TYPE, ...)),
    **dict.fromkeys(("n", "failures"), (_COUNT_TYPE, ...)),
    # A file that is older than a metric lacks that metric's column, so the metric is unknown.
    **{
        name: (_NUMBER_TYPE, ... if name in FORMAT_1_COLUMNS else None)
        for name in (*MEDIANS, *_OPTIONAL_INTERVAL_METRICS)
    },
    **{name + end: (_NUMBER_TYPE, ...) for name in _REQUIRED_INTERVAL_METRICS for end in ("", "_lo", "_hi")},
    **{name + end: (_NUMBER_TYPE, None) for name in _OPTIONAL_INTERVAL_METRICS for end in ("_lo", "_hi")},
    "missing": (_COUNT_TYPE, 0),
    "instrument_version": (Annotated[int | None, Field(ge=0, le=10**15)], 1),
    **dict.fromkeys(("cell_id", *CHOICES, "distorted"), (_TEXT_TYPE | None, None)),
    "warnings": (str, ""),
}
_ROW_MODEL = create_model("Row", __config__=ConfigDict(allow_inf_nan=False), **STORED_COLUMNS)
_ROWS_VALIDATOR = TypeAdapter[list[BaseModel]](cast(Any, list)[_ROW_MODEL])


def read_stored_summary(path: Path) -> list[SummaryRow]:
    """Reads a summary in JSON from any release. The rows hold only the metrics that `check` compares."""
    remedy = "write it with `pqttlb summary DIR --format json`, or name a results folder"
    try:
        with path.open("rb") as file:
            if len(content := file.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
                raise InputError(f"{path}: larger than the 256 MiB that a baseline may have")
        records = [row.model_dump() for row in _ROWS_VALIDATOR.validate_python(json.loads(content))]
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"row {at + 1}: " if isinstance(at, int) else f"{at}: " for at in first["loc"][:2])
        raise InputError(f"{path} is not a summary ({place}{first['msg']}): {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}): {remedy}") from None
    try:
        rows = [_parse_row(record if record["cell_id"] else migrated_row(record)) for record in records]
    except InputError as error:
        raise InputError(f"{path} is not a summary ({error}): {remedy}") from None
    if any(row.failures > row.n or row.value("yardstick_ms") <= 0 for row in rows):
        raise InputError(f"{path} holds numbers that no run gives: {remedy}")
    return rows


def _parse_row(record: Mapping[str, Any]) -> SummaryRow:
    numbers = {name: nan if value is None else value for name, value in record.items()}
    metrics = {name: exact_estimate(numbers[name]) for name in MEDIANS}
    for name in (*_REQUIRED_INTERVAL_METRICS, *_OPTIONAL_INTERVAL_METRICS):
        metrics[name] = Estimate(numbers[name], numbers[f"{name}_lo"], numbers[f"{name}_hi"])
    row = SummaryRow(
        **{name: record[name] for name in ("cell_id", "profile", "variant", "link", "n", "failures")},
        **{name: record[name] for name in ("missing", "warnings", "measured_on", "instrument_version")},
        axis_values={axis: record[axis.column] for axis in AXES},
        distorted=(record["distorted"] or "").split(),
        choices={name: record[name] for name in CHOICES},
        metrics=metrics,
    )
    return _upgrade_oldest_row(row) if record["distorted"] is None else row


def _upgrade_oldest_row(row: SummaryRow) -> SummaryRow:
    """Adds what the oldest summaries lack, which are those without the column `distorted`.

    Their time intervals do not allow for distortion, and only a warning shows that their run was unfinished.
    """
    distortion_ms, distorted, metrics = row.value("distortion_ms"), list[str](), dict(row.metrics)
    metrics |= {name: exact_estimate(row.value(name)) for name in _OPTIONAL_INTERVAL_METRICS}
    for percentile in ("handshake_p50", "ttlb_p50"):
        time = metrics[name := f"{percentile}_ms"]
        if is_distorted(time.value, time.value - distortion_ms):
            distorted.append(percentile)
            metrics[name] = UNKNOWN
        elif not isnan(distortion_ms):
            metrics[name] = time._replace(lo=time.lo - distortion_ms)
    is_unfinished = "the run has not finished" in row.warnings
    return replace(row, metrics=metrics, distorted=distorted, missing=int(is_unfinished))
