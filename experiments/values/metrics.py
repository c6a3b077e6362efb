"""Names the measured quantities, as the columns of a summary, tables, budgets and figures refer to them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from ..errors import InputError, did_you_mean
from .quantities import quote_input

HANDSHAKE_COUNTS = (
    "handshake_bytes_up",
    "handshake_bytes_down",
    "handshake_segments_up",
    "handshake_segments_down",
    "handshake_round_trips",
    "client_hello_bytes",
    "hello_retries",
    "certificates_sent",
    "connections",
)
HANDSHAKE_CPU = ("client_handshake_cpu_ms", "server_handshake_cpu_ms")

CONNECTION_CPU = ("client_cpu_ms", "server_cpu_ms")
CPU_TIMES = (*CONNECTION_CPU, *HANDSHAKE_CPU)
# These columns name what a handshake chose. A summary lists the values that a cell's samples had.
CHOICES = ("cipher_suite", "key_shares")
# A sample is timed to the end of each of these stages.
STAGES = ("handshake", "ttfb", "ttlb")
DISTORTION_COLUMNS: dict[str, str] = dict(
    zip(STAGES, ("handshake_distortion_ms", "ttfb_distortion_ms", "distortion_ms"), strict=True)
)
# Each time of a summary maps to the stage at which it ends. `tls_handshake` alone starts after TCP's set-up.
STAGE_BY_TIME = {**{stage: stage for stage in STAGES}, "tls_handshake": "handshake"}
# A summary gives the medians of these columns with a confidence interval.
MEDIANS_WITH_INTERVALS = (*CPU_TIMES, "retransmits", "client_hello_bytes")
# A summary gives the medians of these columns without an interval.
MEDIANS = (
    *(name for name in HANDSHAKE_COUNTS if name not in MEDIANS_WITH_INTERVALS),
    "queue_drops",
    "yardstick_ms",
    *DISTORTION_COLUMNS.values(),
)
TIME_SUFFIXES = ("ms", "increase_ms", "increase_pct")
_STANDARD_PERCENTILES = (50, 75, 90, 95, 99)


def summary_percentiles(of_sweep: Iterable[int] | None) -> list[int]:
    """Returns the percentiles that a summary has columns for: the standard five, and the sweep's own."""
    return sorted({*_STANDARD_PERCENTILES, *(of_sweep or ())})


def columns_with_intervals(percentiles: Iterable[int]) -> Iterator[str]:
    yield from MEDIANS_WITH_INTERVALS
    for percentile in summary_percentiles(percentiles):
        yield from (f"{time}_p{percentile}_{suffix}" for time in STAGE_BY_TIME for suffix in TIME_SUFFIXES)


class QuantityKind(Enum):
    """A `QuantityKind` says how a cell's number follows from its samples."""

    TIME = auto()
    """A time has percentiles, in which a failed sample ranks as slowest."""
    PER_SAMPLE = auto()
    """A count or a CPU time has a median and other percentiles, which leave failed samples out."""
    PER_CELL = auto()
    """The cell has one such number, such as its count of failures."""


@dataclass(frozen=True)
class Quantity:
    """A `Quantity` is something that is measured, such as the TTLB or the server's CPU time."""

    name: str
    """The name is that of the quantity's column, without `_ms`."""
    kind: QuantityKind
    title: str
    unit: str
    phrase: str
    """The phrase names the quantity inside a sentence."""

    @property
    def column(self) -> str:
        return self.name + "_ms" * (self.unit == "ms")


def _quantities(kind: QuantityKind, unit: str, **titles: str) -> dict[str, Quantity]:
    def phrase(title: str) -> str:
        return title if title[:2].isupper() else title[0].lower() + title[1:]

    return {name: Quantity(name, kind, title, unit, phrase(title)) for name, title in titles.items()}


QUANTITIES = {
    **_quantities(
        QuantityKind.TIME,
        "ms",
        handshake="Handshake",
        tls_handshake="TLS handshake",
        ttfb="TTFB",
        ttlb="TTLB",
    ),
    **_quantities(
        QuantityKind.PER_SAMPLE,
        "ms",
        client_cpu="Client CPU",
        server_cpu="Server CPU",
        client_handshake_cpu="Client handshake CPU",
        server_handshake_cpu="Server handshake CPU",
        yardstick="Yardstick",
        distortion="Distortion",
        handshake_distortion="Handshake distortion",
        ttfb_distortion="TTFB distortion",
    ),
    **_quantities(
        QuantityKind.PER_SAMPLE,
        "bytes",
        handshake_bytes_up="Client handshake size",
        handshake_bytes_down="Server handshake size",
        client_hello_bytes="Client hello size",
    ),
    **_quantities(
        QuantityKind.PER_SAMPLE,
        "",
        handshake_segments_up="Client handshake segments",
        handshake_segments_down="Server handshake segments",
        handshake_round_trips="Round trips",
        hello_retries="Hello retries",
        certificates_sent="Certificates sent",
        connections="Connections",
        retransmits="Retransmits",
        queue_drops="Queue drops",
    ),
    **_quantities(QuantityKind.PER_CELL, "bytes", chain_bytes="Chain", client_chain_bytes="Client chain"),
    **_quantities(QuantityKind.PER_CELL, "", n="Samples", failures="Failures", missing="Missing samples"),
    **_quantities(QuantityKind.PER_CELL, "%", failures_pct="Failure rate"),
}


@dataclass(frozen=True)
class Metric:
    """A `Metric` is one number for each cell: a quantity at a percentile, or that number's increase."""

    quantity: Quantity
    percentile: int | None = None
    """Without a percentile, a time stands for each of the sweep's, and any other metric for its median."""
    increase: str = ""
    """The increase over the baseline is `absolute` or in `pct`. The field is empty for the number itself."""

    @property
    def is_time(self) -> bool:
        return self.quantity.kind is QuantityKind.TIME

    @property
    def ends_with_handshake(self) -> bool:
        """Tells whether the metric is a time that stops before the request, and so ignores the payload."""
        return STAGE_BY_TIME.get(self.quantity.name) == "handshake"

    @property
    def is_exact(self) -> bool:
        """Tells whether the metric is given without a confidence interval, as sizes and most counts are."""
        if self.quantity.kind is QuantityKind.PER_CELL:
            return self.unit != "%"
        return self.quantity.column in MEDIANS and self.percentile is None

    @property
    def unit(self) -> str:
        return "%" if self.increase == "pct" else self.quantity.unit

    @property
    def name(self) -> str:
        """Returns the metric's name in a sweep, which is also its column if a summary has one."""
        end = "_pct" if self.increase == "pct" else "_ms" * (self.unit == "ms")
        at = f"_p{self.percentile}" if self.percentile else ""
        return self.quantity.name + at + "_increase" * bool(self.increase) + end

    @property
    def title(self) -> str:
        at = f" p{self.percentile}" if self.percentile else ""
        return self.quantity.title + at + " increase" * bool(self.increase)

    @property
    def title_with_unit(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def at_percentiles(self, percentiles: Iterable[int]) -> list["Metric"]:
        """Returns a time that names no percentile once for each one given, and any other metric alone."""
        is_open = self.is_time and self.percentile is None
        return [replace(self, percentile=percentile) for percentile in percentiles] if is_open else [self]


def parse_metric(given: object, other_names: Iterable[str] = ()) -> Metric:
    """Parses a name such as `ttlb_p95_increase_pct`. An error suggests a metric, or one of `other_names`."""
    text = re.sub(r"[ -]", "_", str(given).strip().lower())
    found = re.fullmatch(r"(.*?)(?:_p([1-9][0-9]?))?(_increase)?(_ms|_pct)?", text)
    if text in QUANTITIES:
        return Metric(QUANTITIES[text])
    if found and (quantity := QUANTITIES.get(found[1])) and quantity.kind is not QuantityKind.PER_CELL:
        increase = found[3] and ("pct" if found[4] == "_pct" else "absolute")
        metric = Metric(quantity, int(found[2]) if found[2] else None, increase or "")
        # An increase in a time could be in ms or in percent, so only there the unit cannot be left out.
        if metric.name == text or not (found[4] or increase):
            return metric
    known = [*(q.column for q in QUANTITIES.values()), *columns_with_intervals(()), *other_names]
    raise InputError(f"unknown metric {quote_input(given)}: {did_you_mean(text, known)}")
