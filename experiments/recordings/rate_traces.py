"""Reads a link's trace in Mahimahi's format, and stores it as a `[trace.NAME]` table."""

import base64
import io
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from ...testbed.rate_trace import RateTrace
from ..errors import InputError
from ..values.axes import BANDWIDTH
from ..values.named_files import NamedFile
from ..values.quantities import quote_input
from ..values.table import Table
from .recording import read_bounded

MAX_FILE_BYTES, MAX_DURATION_MS = 256 * 2**20, 3_600_000
_MAX_PACKETS_PER_MS = 2**16 - 1
_FORMAT = "each line must hold one whole number, the millisecond at which a packet can leave"


class RateTraces:
    """The `RecordingKind` of the axes `bandwidth_trace` and `uplink_trace`."""

    table_key: ClassVar[str] = "trace"

    def read(self, named: NamedFile, path: Path) -> tuple[RateTrace, str]:
        try:
            text = read_bounded(path, MAX_FILE_BYTES, "take a shorter part of it").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text: unpack it if it is compressed") from None
        by_time_ms = Counter(_times_ms(text))
        if not (last_ms := max(by_time_ms, default=0)):
            raise InputError(f"it has no time after 0: {_FORMAT}")
        # A time is the end of its millisecond, and the trace begins again at its last one.
        by_time_ms[last_ms] += by_time_ms.pop(0, 0)
        if max(by_time_ms.values()) > _MAX_PACKETS_PER_MS:
            raise InputError(f"it has over {_MAX_PACKETS_PER_MS:,} packets in one millisecond")
        trace = _checked(RateTrace(array("H", (by_time_ms[ms + 1] for ms in range(last_ms))).tobytes()))
        return trace, (
            f"repeats after {trace.duration_ms / 1000:,g} s, with a mean of "
            f"{BANDWIDTH.format(trace.mean_bps)} "
            f"and gaps of up to {trace.longest_gap_ms:,} ms."
        )

    def to_table(self, contents: RateTrace) -> dict[str, object]:
        return {"counts": base64.b64encode(zlib.compress(contents.packed_counts)).decode()}

    def from_table(self, table: Table) -> RateTrace:
        table.refuse_unknown_keys(["counts"], {})
        try:
            stream = zlib.decompressobj()
            trace = RateTrace(
                stream.decompress(base64.b64decode(table.text("counts", "")), 2 * MAX_DURATION_MS + 2)
            )
            is_whole = stream.eof and any(trace.counts)
        except (zlib.error, ValueError, TypeError):
            raise InputError("its table is damaged") from None
        if not is_whole:
            raise InputError("its table is damaged")
        return _checked(trace)


def _times_ms(text: str) -> Iterator[int]:
    last_ms = 0
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not (digits := line.strip()):
            continue
        if not digits.isdecimal():
            raise InputError(f"line {number:,} is {quote_input(digits)}: {_FORMAT}")
        if len(digits) > 9 or (time_ms := int(digits)) > MAX_DURATION_MS:
            raise InputError(
                f"line {number:,} is past an hour: count from 0, in milliseconds, and take a shorter part"
            )
        if time_ms < last_ms:
            raise InputError(
                f"line {number:,} goes back from {last_ms} to {time_ms}: the times must not fall"
            )
        yield (last_ms := time_ms)


def _checked(trace: RateTrace) -> RateTrace:
    BANDWIDTH.parse(f"{trace.mean_bps}bit")
    return trace
