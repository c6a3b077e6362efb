"""This module defines one row of a summary as a typed value. The summary's frame and `check` both use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...experiments.statistics.estimates import Estimate
from ...experiments.values.axes import TOP_LEVEL_AXES, Axis
from ...experiments.values.metrics import MEDIANS


@dataclass(frozen=True)
class SummaryRow:
    """A `SummaryRow` holds the settings and the statistics of one cell, without the cell's samples.

    A row is computed from a results folder, or parsed from the output of `summary --format json`.
    """

    cell_id: str
    profile: str
    variant: str
    link: str
    axis_values: Mapping[Axis[Any], Any]
    """Each axis has its value in the unit of its summary column, so the RTT is in milliseconds."""
    n: int
    """`n` counts all the samples of the cell, including the failed ones."""
    failures: int
    missing: int
    """`missing` counts the samples that an unfinished run has still to take in this cell."""
    warnings: str
    distorted: Sequence[str]
    """`distorted` names the percentiles that are withheld because of distortion, such as `ttlb_p99`."""
    measured_on: str
    """`measured_on` describes the hosts that measured the cell. Hosts that are alike get the same text."""
    instrument_version: int | None
    """The version of the measuring code is None if the cell has no samples, or mixes two versions."""
    choices: Mapping[str, str | None]
    metrics: Mapping[str, Estimate]
    """Each metric is stored under its column's name, such as `ttlb_p50_ms`. An unknown number is NaN."""

    def __getitem__(self, axis: Axis[Any]) -> Any:  # noqa: ANN401
        return self.axis_values[axis]

    def value(self, metric: str) -> float:
        return self.metrics[metric].value

    def is_distorted(self, metric: str) -> bool:
        """Returns whether the metric rests on a percentile that is withheld because of distortion."""
        return any(metric.startswith(f"{percentile}_") for percentile in self.distorted)

    @property
    def has_counted_round_trips(self) -> bool:
        """Returns whether the handshake's round trips were counted from its packets.

        Version 1 of the measuring code derived them from the handshake time, and was sometimes wrong.
        """
        return (self.instrument_version or 0) > 1

    @property
    def identity_columns(self) -> dict[str, object]:
        """Returns the output columns that identify the cell: profile, variant, link and top-level axes."""
        axes = {axis.column: self[axis] for axis in TOP_LEVEL_AXES}
        return {"profile": self.profile, "variant": self.variant, "link": self.link, **axes}

    @property
    def measured_columns(self) -> dict[str, object]:
        """Returns the summary's columns that hold what was measured, in their order in the output."""
        columns: dict[str, object] = {"n": self.n, "failures": self.failures, "missing": self.missing}
        columns |= {"warnings": self.warnings, "distorted": " ".join(self.distorted)}
        columns |= {"measured_on": self.measured_on, "instrument_version": self.instrument_version}
        columns |= self.choices
        for name, estimate in self.metrics.items():
            columns |= {name: estimate.value} if name in MEDIANS else interval_columns(name, estimate)
        return columns


def exact_estimate(value: float) -> Estimate:
    """Wraps a number that has no confidence interval, such as a byte count, in an interval of zero width."""
    return Estimate(value, value, value)


def round_estimate(estimate: Estimate) -> Estimate:
    """Rounds to six decimals, which for milliseconds is the clock's resolution of one nanosecond."""
    return Estimate(round(estimate.value, 6), round(estimate.lo, 6), round(estimate.hi, 6))


def interval_columns(name: str, estimate: Estimate) -> dict[str, float]:
    """Returns an estimate as three output columns: `name`, `name_lo` and `name_hi`."""
    return {name: estimate.value, f"{name}_lo": estimate.lo, f"{name}_hi": estimate.hi}
