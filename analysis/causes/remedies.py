"""This module says what would remove a cell's increase over its baseline, given the increase's main cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import isnan
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.sweeps.sweep import Sweep
from ...experiments.trials.from_cells import transport_of, varies_by_chance
from ...experiments.values import axes
from ...experiments.values.metrics import QUANTITIES, Metric
from ..simulation.prediction import agrees_with_median, predict_times
from ..simulation.scenario import SERVER_CHAIN_FLIGHT, Scenario, scenario_for
from ..summaries.cell_names import join_as_prose
from ..summaries.comparison import Comparison
from .explanation import Explanation, handshake_byte_counts
from .timeline import DelayCause

# These windows are widened in turn, each alone and then in the pairs that can bind together.
_WINDOW_CHOICES: tuple[tuple[axes.Axis[Any], ...], ...] = (
    (axes.INITCWND,),
    (axes.CLIENT_INITCWND,),
    (axes.CLIENT_INITRWND,),
    (axes.INITCWND, axes.CLIENT_INITRWND),
    (axes.INITCWND, axes.CLIENT_INITCWND),
)
_MAX_WINDOW_SEGMENTS = 128
# A window has removed the wait once the increase has fallen by this share of the wait.
_REMOVED_SHARE = 0.75
# The leaf must stay, so a smaller chain is offered as a remedy only up to this share.
_MAX_SHARE_OF_CHAIN_REMOVED = 0.5
# The model simulates every segment for each window, so a larger payload would take too long.
_MAX_PAYLOAD_BYTES = 2**22


def describe_remedy(
    comparison: Comparison, explanation: Explanation, time: str, cause: DelayCause, cost_ms: float
) -> Iterator[str]:
    """Yields what would remove the `cost_ms` that one cause adds to a time, if that is known."""
    old, new = (side.cell for side in explanation.sides)
    # A wider window is no remedy where the present one already overflows the queue.
    if cause is DelayCause.WINDOW and not explanation.sides[-1].median_sample.row["queue_drops"]:
        yield from _describe_wider_window(comparison, new, time, cost_ms)
        yield from _describe_measured_windows(comparison, new, time)
    elif cause is DelayCause.ROUND_TRIPS and new[axes.HANDSHAKE] == "retry" != old[axes.HANDSHAKE]:
        yield "A first hello with a key share that the server accepts would remove it."
    elif cause is DelayCause.AMPLIFICATION:
        yield from _describe_other_setting(comparison, new, time, cost_ms, axes.ADDRESS_VALIDATION, "token")
    elif cause is DelayCause.PACING and new[axes.INITIAL_RTT] > new[axes.RTT] > 0:
        yield from _describe_other_setting(comparison, new, time, cost_ms, axes.INITIAL_RTT, new[axes.RTT])
    elif cause is DelayCause.WIRE:
        yield from _describe_added_bytes(explanation)
    elif cause is DelayCause.COMPUTING:
        yield from _describe_added_cpu(comparison, new)


def describe_loss_exposure(comparison: Comparison, cell: Cell) -> Iterator[str]:
    """Yields sentences if a cell overflows the link's queue, or has more to lose than its baseline."""
    samples = comparison.summaries[cell].samples
    if overflowed := int((samples["queue_drops"] > 0).sum()):
        yield (
            f"The link's queue of {cell[axes.QUEUE]:,} packets overflowed in {overflowed:,} of its "
            f"{len(samples):,} connections. A longer queue or smaller bursts would remove that."
        )
    ways = [Metric(QUANTITIES[f"handshake_segments_{way}"]) for way in ("up", "down")]
    sides = cell, comparison.baselines[cell]
    new, old = (sum(comparison.estimate(side, way).value for way in ways) for side in sides)
    if cell[axes.LOSS] and cell[axes.LOSS] == sides[1][axes.LOSS] and new > old:
        summaries = (comparison.summaries[side] for side in sides)
        shares = [f"{(s.samples['retransmits'] > 0).sum() / s.n:.0%}" for s in summaries]
        # With a payload, the count of retransmissions is mostly the response's.
        counted = f", and {shares[0]} of its connections retransmitted, against {shares[1]}"
        yield (
            f"Its handshake has {new:.0f} data {transport_of(cell).packet_name}s to lose, against {old:.0f}"
            f"{counted * (not cell[axes.PAYLOAD])}. Only fewer packets or less loss would remove that."
        )


def _describe_wider_window(comparison: Comparison, cell: Cell, time: str, wait_ms: float) -> Iterator[str]:
    """Yields the least window that removes the wait, by the model of the link without loss or jitter."""
    sweep, chain_info, baseline = (
        comparison.results.sweep,
        comparison.results.chain_info,
        comparison.baselines[cell],
    )

    def scenario(side: Cell, windows: Sequence[axes.Axis[Any]] = (), segments: int = 0) -> Scenario:
        changed = side.with_value(axes.LOSS, 0).with_value(axes.JITTER, 0)
        # A window that the baseline shares with the cell is widened for both.
        for axis in (window for window in windows if side is cell or side[window] == cell[window]):
            is_kernels = side[axis] is None
            now = transport_of(side).client_window_segments if is_kernels else side[axis]
            changed = changed.with_value(axis, segments) if segments > (now or 0) else changed
        return scenario_for(changed, chain_info[side].flights)

    def times_ms(scenarios: Sequence[Scenario]) -> list[float]:
        return [prediction.time_ms(time) for prediction in predict_times(sweep, scenarios)]

    new_ms, old_ms = times_ms([scenario(cell), scenario(baseline)])
    is_random = varies_by_chance(cell) or varies_by_chance(baseline)
    medians = (comparison.time_ms(side, time) for side in (cell, baseline))
    is_modelled = not isnan(new_ms + old_ms) and (
        is_random or all(map(agrees_with_median, (new_ms, old_ms), medians))
    )
    if not is_modelled or cell[axes.PAYLOAD] > _MAX_PAYLOAD_BYTES:
        yield from _describe_window_from_counts(comparison, cell, time)
        return
    sizes = range(2, _MAX_WINDOW_SEGMENTS + 1)
    for windows in _WINDOW_CHOICES:
        news, olds = (
            times_ms([scenario(side, windows, size) for size in sizes]) for side in (cell, baseline)
        )
        gains = ((size, new - old) for size, new, old in zip(sizes, news, olds, strict=True) if new < new_ms)
        least = next((gain for gain in gains if gain[1] <= new_ms - old_ms - _REMOVED_SHARE * wait_ms), None)
        if least:
            setting = join_as_prose(f"{window.key} {least[0]}" for window in windows)
            chain = (
                _smaller_chain_clause(sweep, scenario(cell), chain_info[cell].chain_bytes)
                if windows == (axes.INITCWND,) and "handshake" in time
                else ""
            )
            yield (
                "By the model, the least window that removes the wait"
                f"{' at this payload' * (time == 'ttlb')} is {setting}, "
                f"which leaves {least[1]:+z,.1f} ms{' where nothing is lost or late' * is_random}.{chain}"
            )
            return


def _describe_other_setting(
    comparison: Comparison, cell: Cell, time: str, wait_ms: float, axis: axes.Axis[Any], value: object
) -> Iterator[str]:
    """Yields what another value on one axis would gain, by the model of the link without loss or jitter."""
    steady, results = cell.with_value(axes.LOSS, 0).with_value(axes.JITTER, 0), comparison.results
    scenarios = (
        scenario_for(c, results.chain_info[cell].flights) for c in (steady, steady.with_value(axis, value))
    )
    now_ms, then_ms = (prediction.time_ms(time) for prediction in predict_times(results.sweep, scenarios))
    if now_ms - then_ms >= _REMOVED_SHARE * wait_ms:
        lossless = " where nothing is lost or late" * varies_by_chance(cell)
        yield (
            f"By the model, {axis.key} {axis.format(value)} would save it {now_ms - then_ms:,.1f} "
            f"ms{lossless}."
        )
    elif not isnan(now_ms - then_ms):
        yield (
            f"By the model, {axis.key} {axis.format(value)} would not remove it, since another limit follows."
        )


def _describe_measured_windows(comparison: Comparison, cell: Cell, time: str) -> Iterator[str]:
    """Yields the median's increase with the widest window that the sweep measured for the same cell."""
    metric, compared = Metric(QUANTITIES[time], 50, increase="absolute"), set(comparison.compared_cells)
    for window in (axes.INITCWND, axes.CLIENT_INITCWND):
        widest = cell.with_value(window, max(other[window] for other in compared))
        if widest != cell and widest in compared and (rise := comparison.estimate(widest, metric)).is_bounded:
            yield (
                f"Measured with {window.key} {widest[window]}, the median's increase is "
                f"{rise.value:+z,.1f} ms (interval {rise.lo:+z,.1f} to {rise.hi:+z,.1f})."
            )


def _smaller_chain_clause(sweep: Sweep, scenario: Scenario, chain_bytes: int) -> str:
    tiny = replace(scenario, payload_bytes=0).with_flight_size(SERVER_CHAIN_FLIGHT, 1)
    (prediction,) = predict_times(sweep, [tiny])
    excess_bytes = scenario.flights[SERVER_CHAIN_FLIGHT].size_bytes - prediction.server_window_room_bytes
    is_possible = 0 < excess_bytes < _MAX_SHARE_OF_CHAIN_REMOVED * chain_bytes
    return f" A chain {excess_bytes:,} bytes smaller would fit the present window." if is_possible else ""


def _describe_window_from_counts(comparison: Comparison, cell: Cell, time: str) -> Iterator[str]:
    """Yields the initcwnd that holds the server's measured flight, where the model declines the cell."""
    segments = comparison.estimate(cell, Metric(QUANTITIES["handshake_segments_down"])).value
    shortfall = segments - transport_of(cell).first_burst(cell[axes.INITCWND])
    if "handshake" in time and shortfall > 0:
        yield f"An initcwnd of {cell[axes.INITCWND] + shortfall:.0f} would hold the server's flight."


def _describe_added_bytes(explanation: Explanation) -> Iterator[str]:
    old, new = map(handshake_byte_counts, explanation.sides)
    added = {part: sum(new[is_up, part] - old[is_up, part] for is_up in (True, False)) for _, part in new}
    if (total := added.pop("all")) > 0:
        largest = max(added, key=added.__getitem__)
        headers = " with their headers" * (added["packet headers"] > 0)
        share = "all" if added[largest] == total else f"{added[largest]:,}"
        yield (
            f"The time on the wire is that of {total:,} more bytes{headers}, {share} of them in the "
            f"{largest}. Only fewer bytes or a faster link would shorten that part."
        )


def _describe_added_cpu(comparison: Comparison, cell: Cell) -> Iterator[str]:
    metrics = {end: Metric(QUANTITIES[f"{end}_cpu"], increase="absolute") for end in ("client", "server")}
    added = {
        end: rise.value
        for end, metric in metrics.items()
        if (rise := comparison.estimate(cell, metric)).lo > 0
    }
    if added:
        ends = join_as_prose(f"the {end} {ms:,.2f} ms" for end, ms in added.items())
        yield f"In CPU time it costs {ends} more, which only faster code or a faster processor would remove."
