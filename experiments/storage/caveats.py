"""Finds the warnings that a reader must see before trusting a cell's samples. Each names its remedy, if there
is one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...testbed.lanes import jitter
from ..cells.cell import Cell
from ..statistics.order_statistics import TAIL
from ..statistics.precision import can_still_reach_precision
from ..sweeps.sweep import Sweep
from ..values.axes import CLIENT_COMMAND, JITTER, JITTER_DISTRIBUTION, RTT, SERVER_COMMAND
from ..values.metrics import QUANTITIES, STAGE_BY_TIME, STAGES, summary_percentiles
from ..values.quantities import FRACTION, quote_input
from .cell_samples import CellSamples, samples_by_cell
from .hosts import host_differences
from .mixed_samples import MixedSamples
from .results import Results

DISTORTED = "distorted"


@dataclass(frozen=True)
class Caveat:
    """One warning about one cell."""

    label: str
    """A short form of the warning, which fits under a figure."""
    text: str


def caveats_of(sweep: Sweep, samples: CellSamples, baseline: CellSamples | None = None) -> list[Caveat]:
    """Returns the warnings about one cell. `baseline` holds the samples that the cell is compared with."""
    found = {
        "the weights are not all measured": _uncovered_weights_warning(samples),
        "some connections failed": _failed_samples_warning(samples),
        "the run is unfinished": _unfinished_run_warning(samples, sweep),
        "less precise than asked": _missed_precision_warning(samples, sweep),
        DISTORTED: _distorted_times_warning(samples, sweep),
        "distortion is unknown": _unknown_distortion_warning(samples),
        "the server's CPU time is unknown": _unknown_server_cpu_warning(samples),
        "the queue overflowed": _queue_drops_warning(samples),
        "some samples were redone": _redone_with_new_losses_warning(samples),
        "the hosts differ": _different_hosts_warning(samples, baseline),
        "the baseline is from another batch": _baseline_in_other_batch_warning(samples, baseline),
        "a user's QUIC server has its own window": _own_quic_settings_warning(samples),
        "jitter raised the RTT": _clipped_jitter_warning(samples),
    }
    return [Caveat(label, text) for label, text in found.items() if text]


def distorted_percentiles(
    samples: CellSamples, sweep: Sweep, times: Iterable[str] = STAGE_BY_TIME
) -> list[str]:
    """Returns the names, such as `ttlb_p99`, of the summary's percentiles that are null because of
    distortion.
    """
    percentiles = summary_percentiles(sweep.percentiles)
    return [f"{time}_p{p}" for time in times for p in percentiles if samples.is_distorted(time, p)]


def warnings_with_cell_counts(results: Results, cells: Iterable[Cell]) -> list[str]:
    """Returns each warning once, with the number of cells that it applies to, for output that lists samples
    and not cells.
    """
    return count_warnings(caveats_by_cell(results, cells))


def caveats_by_cell(results: Results, cells: Iterable[Cell]) -> list[list[Caveat]]:
    return [caveats_of(results.sweep, samples) for samples in samples_by_cell(results, cells).values()]


def count_warnings(by_cell: Sequence[Iterable[Caveat]]) -> list[str]:
    counts = Counter(caveat.text for caveats in by_cell for caveat in caveats)
    return [f"{text} [{count:,} of {len(by_cell):,} cells]" for text, count in counts.items()]


def _failed_samples_warning(samples: CellSamples) -> str | None:
    if (succeeded := samples.reached_stage_mask("ttlb")).all():
        return None
    outcomes, errors = samples["outcome"][~succeeded], samples["error"][~succeeded]
    by_kind = ", ".join(f"{count} {kind}" for kind, count in sorted(Counter(outcomes).items()))
    error = next((str(text) for text in errors[outcomes != "timeout"] if text), None)
    first = f", the first with {quote_input(error, 120)}" if error else ""
    return f"{len(outcomes)} of {len(samples)} samples failed ({by_kind}){first}"


def _uncovered_weights_warning(samples: CellSamples) -> str | None:
    if not (isinstance(samples, MixedSamples) and samples.uncovered_share):
        return None
    return (
        f"it has no cell for {100 * samples.uncovered_share:.3g}% of the weights, so no number is given: "
        "measure every combination, or choose among them with --where"
    )


def _unfinished_run_warning(samples: CellSamples, sweep: Sweep) -> str | None:
    if not samples.owed:
        return None
    return (
        f"the run has not finished its {sweep.samples} samples. Those that were in flight rank as slowest, "
        "and the intervals allow for any time of theirs: go on with run --resume"
    )


def _missed_precision_warning(samples: CellSamples, sweep: Sweep) -> str | None:
    if (
        not sweep.precision
        or isinstance(samples, MixedSamples)
        or samples.owed
        or len(samples) < sweep.samples
    ):
        return None
    if can_still_reach_precision(samples.times["ttlb"].measured, 0, sweep.precision, sweep.percentiles, TAIL):
        return None
    return (
        f"{sweep.samples} samples did not give a precision of {FRACTION.format(sweep.precision)}: allow more"
    )


def _distorted_times_warning(samples: CellSamples, sweep: Sweep) -> str | None:
    if not (names := distorted_percentiles(samples, sweep, STAGES)):
        return None
    percents = sorted({int(name.rpartition("_p")[2]) for name in names})
    stages = dict.fromkeys(QUANTITIES[name.rpartition("_p")[0]].phrase for name in names)
    return (
        f"distorted: the testbed's own lateness is over a tenth of {', '.join(stages)} at "
        f"{', '.join(f'p{percent}' for percent in percents)}, so no number is given there: use a quieter "
        "host, fewer --lanes, or on the relay a lower bandwidth"
    )


def _unknown_distortion_warning(samples: CellSamples) -> str | None:
    is_expected = samples.reached_stage_mask("handshake") & ~np.isnan(samples["server_cpu_ms"])
    if not np.isnan(samples["distortion_ms"][is_expected]).any():
        return None
    if samples.cell[CLIENT_COMMAND]:
        return (
            "distortion is unknown where the client exited before its waits could be read: "
            "use a quieter host, or a longer RTT"
        )
    return "distortion is unknown, so no interval allows for it: use a kernel with CONFIG_SCHED_INFO"


def _unknown_server_cpu_warning(samples: CellSamples) -> str | None:
    if not np.isnan(samples["server_cpu_ms"][samples.reached_stage_mask("ttlb")]).any():
        return None
    return (
        "the server's CPU time and distortion are unknown where a child process of its came and went unseen: "
        "have the child keep its connection open until the client closes it"
    )


def _queue_drops_warning(samples: CellSamples) -> str | None:
    dropped = np.count_nonzero(samples["queue_drops"])
    return f"the link's queue overflowed in {dropped} of {len(samples)} samples" if dropped else None


def _redone_with_new_losses_warning(samples: CellSamples) -> str | None:
    if not samples.redone_with_new_losses_mask.any():
        return None
    return (
        "some samples were redone with new loss and jitter, since this netem takes no seed. They rank as "
        "slowest, and the intervals allow for any time of theirs: see the column redone"
    )


def _different_hosts_warning(samples: CellSamples, baseline: CellSamples | None) -> str | None:
    hosts = {host.name: host for host in (*samples.hosts, *(baseline.hosts if baseline else ()))}
    if not (traits := host_differences(list(hosts.values()))):
        return None
    return (
        f"measured on hosts that differ in {' and '.join(traits)} ({', '.join(hosts)}): see the column host"
    )


def _baseline_in_other_batch_warning(samples: CellSamples, baseline: CellSamples | None) -> str | None:
    if not samples or not baseline or samples.batches & baseline.batches:
        return None
    return "measured in another batch than its baseline, so the increase includes any drift of the host"


def _own_quic_settings_warning(samples: CellSamples) -> str | None:
    if not samples.cell.is_quic or not samples.cell[SERVER_COMMAND]:
        return None
    return (
        "a server_command has its own initial window, congestion control, initial RTT and size of "
        "datagram over "
        "QUIC, so initcwnd does not apply, and the other keys only to the client"
    )


def _clipped_jitter_warning(samples: CellSamples) -> str | None:
    """Warns of jitter that raised the mean RTT. `run` refuses such a link, but results of an earlier release
    may have one.
    """
    link = samples.cell[RTT], samples.cell[JITTER], samples.cell[JITTER_DISTRIBUTION]
    if jitter.keeps_mean_rtt(*link):
        return None
    shift_ms = 2 * jitter.mean_shift_from_clipping_ns(link[0] // 2, *link[1:]) / 1e6
    return f"its jitter was clipped at zero delay, so its mean RTT was {shift_ms:.2g} ms longer than it says"
