"""This module explains one cell against its baseline, in sentences and in tables of time and of bytes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isclose, isnan

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import emulation_notes, padded_chain_keys
from ...experiments.statistics.estimates import Estimate, increase
from ...experiments.trials.from_cells import link_of, transport_of, varies_by_chance
from ...experiments.values.axes import INITCWND, PAYLOAD, RTT
from ..summaries.cell_names import CellLabels, join_as_prose, join_with_commas
from ..summaries.comparison import Comparison
from ..summaries.text_table import Column, TextTable, format_margins
from .breakdown import DelayBreakdown, break_down_cells
from .limits import describe_handshake_limit, describe_request_over_initcwnd
from .timeline import SENDING_LIMITS, DelayCause

_LEAF_PARTS = ("SCTs", "inclusion proof", "cosignatures")
_BYTE_TABLE_ROWS = (
    *(
        "key shares",
        "ticket",
        "hello padding",
        "hello, the rest",
        "encrypted extensions",
        "certificate request",
    ),
    *("certificates", *_LEAF_PARTS, "OCSP staple"),
    *(
        "signature",
        "finished",
        "other messages",
        "encrypted messages",
        "record overhead",
        "packet headers",
        "all",
    ),
)
_SETUP_PHRASES = {"tcp": "TCP's set-up", "quic": "QUIC's Retry"}
_NUMBER_WORDS = {1: "one", 2: "two", 3: "three"}
_CAUSE_PHRASES = {cause: f"in {'the ' * (cause is DelayCause.REQUEST)}{cause.value}" for cause in DelayCause}
_CAUSE_PHRASES[DelayCause.WIRE] = "on the wire"
# A sentence mentions a cause of delay only if it is at least this share of the largest cause.
_MIN_SHARE_TO_MENTION = 0.1
# A wait for a window is explained only if it lasts about this many round trips or more.
_MIN_WINDOW_WAIT_RTTS = 0.1


@dataclass(frozen=True)
class Explanation:
    """An `Explanation` puts into words and tables why one cell takes more or less time than its baseline."""

    title: str
    sides: Sequence[DelayBreakdown]
    """The baseline's breakdown comes first, if the cell has a baseline, and the cell's own comes last."""
    names: Sequence[str]
    warnings: list[str]
    figure_warning: str

    def sentences(self) -> list[str]:
        stages = ["handshake", "ttlb"] if self.sides[-1].cell[PAYLOAD] else ["handshake"]
        describe = self._describe_against_baseline if len(self.sides) > 1 else self._describe_without_baseline
        return [
            *(sentence for stage in stages for sentence in describe(stage)),
            *self._describe_timeouts(),
            *self._describe_hellos(),
        ]

    def tables(self) -> list[TextTable]:
        return [self._time_table(), self._byte_table()]

    def _time_table(self) -> TextTable:
        """Returns a table of the mean time for each cause of delay, with a column for each side."""
        causes = [c for c in DelayCause if any(side.mean_delay_ms("ttlb", c).value for side in self.sides)]
        means = [[side.mean_delay_ms("ttlb", cause) for cause in (*causes, None)] for side in self.sides]
        columns = [Column("ms", [*(cause.value for cause in causes), "time to last byte"], is_numeric=False)]
        for name, side_means in zip(self.names, means, strict=True):
            texts = [f"{m.value:,.1f}" + ("" if isnan(m.lo) else f" {format_margins(m)}") for m in side_means]
            columns.append(Column(name, texts))
        if len(means) > 1:
            differences = (new.value - old.value for old, new in zip(*means, strict=True))
            columns.append(Column("difference", [f"{ms:+z,.1f}" for ms in differences]))
        notes = dict.fromkeys(map(self._sampling_note, self.names, self.sides))
        return TextTable(
            columns, [*notes, *emulation_notes([side.cell for side in self.sides])], self.warnings
        )

    def _byte_table(self) -> TextTable:
        """Returns a table of the bytes in each kind of handshake message, with a column for each side."""
        sizes = [handshake_byte_counts(side) for side in self.sides]
        rows = [row for row in product((True, False), _BYTE_TABLE_ROWS) if any(side[row] for side in sizes)]
        columns = [
            Column("from", ["client" if is_up else "server" for is_up, _ in rows], is_numeric=False),
            Column("bytes of the handshake", [part for _, part in rows], is_numeric=False),
        ]
        for name, side_sizes in zip(self.names, sizes, strict=True):
            columns.append(Column(name, [f"{side_sizes[row]:,}" for row in rows]))
        if len(sizes) > 1:
            columns.append(Column("difference", [f"{sizes[1][row] - sizes[0][row]:+,}" for row in rows]))
        notes = ["Packet headers are those of the packets with data, Ethernet's included."]
        if any(side.cell.is_quic for side in self.sides):
            notes.append(
                "Over QUIC they also take in padding, other frames, and a hello that a Retry repeats."
            )
        if any(part == "encrypted messages" for _, part in rows):
            notes.append(
                "Encrypted messages are told apart if an end is built in, or the client writes "
                "$SSLKEYLOGFILE."
            )
        if any(part in _LEAF_PARTS for _, part in rows):
            notes.append(
                "The row of the certificates leaves out those of their parts that have a row below it."
            )
        padded = [
            name for name, side in zip(self.names, self.sides, strict=True) if padded_chain_keys(side.cell)
        ]
        return TextTable(columns, notes + [f"The certificates of {name} are padded." for name in padded])

    def _sampling_note(self, name: str, side: DelayBreakdown) -> str:
        """Returns the note that says which connections a column of the time table comes from."""
        if not varies_by_chance(side.cell):
            return "Each column is one connection: of those traced, the nearest to its cell's median."
        failed = f", without {side.traced_failures} that failed" if side.traced_failures else ""
        return f"{name}: the mean of {len(side.averaged_samples)} connections{failed}, with 95% intervals."

    def _describe_without_baseline(self, stage: str) -> Iterator[str]:
        (side,) = self.sides
        sizes = {cause: side.mean_delay_ms(stage, cause).value for cause in DelayCause}
        shares = list_largest_causes(sizes, ",.1f")
        total_ms = side.mean_delay_ms(stage).value
        yield f"{_stage_phrase(stage, side)} takes {total_ms:,.1f} ms, mostly {shares}."
        if side.cell.mixed:
            return
        waits = [
            cause for cause in SENDING_LIMITS if sizes[cause] > _MIN_WINDOW_WAIT_RTTS * side.cell[RTT] / 1e6
        ]
        if stage == "handshake":
            yield from (reason for cause in waits for reason in describe_handshake_limit(side, cause)[1])
        elif DelayCause.WINDOW in waits:
            yield from describe_request_over_initcwnd(side)

    def _describe_against_baseline(self, stage: str) -> Iterator[str]:
        old, new = self.sides
        increases = {cause: self._increase_ms(stage, cause) for cause in DelayCause}
        total = sum(increases.values())
        rise = increase(new.mean_delay_ms(stage), old.mean_delay_ms(stage))
        # A link without chance is explained by one connection, whose difference has no interval.
        noise = uncertainty_phrase(rise) * any(varies_by_chance(side.cell) for side in self.sides)
        shares = list_largest_causes(increases, "+,.1f")
        yield f"{_stage_phrase(stage, new)} takes {time_change_phrase(total)}{noise}: {shares}."
        yield from self.describe_waits(stage)

    def without_retransmissions(self, stage: str, increase_ms: float) -> "Explanation | None":
        """Keeps the connections that retransmitted nothing in a stage, if they show the given increase."""
        sides: list[DelayBreakdown] = []
        for side in self.sides:
            if not (kept := [s for s in side.averaged_samples if not s.has_retransmissions(stage)]):
                return None
            sides.append(replace(side, averaged_samples=kept))
        old_ms, new_ms = (side.mean_delay_ms(stage).value for side in sides)
        return replace(self, sides=sides) if isclose(new_ms - old_ms, increase_ms, rel_tol=0.25) else None

    def resolved_causes(self, stage: str, *, is_longer: bool) -> dict[DelayCause, float]:
        """Returns the causes that make the cell slower than its baseline, or else faster, the largest first.

        On a link with loss or jitter, a cause counts only if the interval of its mean increase excludes 0.
        """
        old, new = self.sides
        rises = {c: increase(new.mean_delay_ms(stage, c), old.mean_delay_ms(stage, c)) for c in DelayCause}
        is_one_connection = not any(varies_by_chance(side.cell) for side in self.sides)
        kept = (
            (cause, rise.value)
            for cause, rise in rises.items()
            if (rise.excludes_zero or is_one_connection) and (rise.value > 0 if is_longer else rise.value < 0)
        )
        return dict(sorted(kept, key=lambda delay: -abs(delay[1])))

    def describe_waits(self, stage: str) -> Iterator[str]:
        """Yields sentences on the round trips and windows in which two connections with no loss differ."""
        old, new = self.sides
        rtt_ms = new.cell[RTT] / 1e6
        if any(
            varies_by_chance(side.cell) or side.median_sample.has_retransmissions(stage)
            for side in self.sides
        ):
            return
        if rtt_ms and old.cell[RTT] == new.cell[RTT]:
            explain = self._explain_handshake_waits if stage == "handshake" else self._explain_response_waits
            yield from explain(_MIN_WINDOW_WAIT_RTTS * rtt_ms)

    def _increase_ms(self, stage: str, cause: DelayCause) -> float:
        old, new = self.sides
        return new.mean_delay_ms(stage, cause).value - old.mean_delay_ms(stage, cause).value

    def _explain_handshake_waits(self, min_wait_ms: float) -> Iterator[str]:
        """Yields sentences on the round trips that a set-up, a retried hello or a limit adds or saves."""
        old, new = self.sides
        counts = [side.median_sample.row["handshake_round_trips"] for side in self.sides]
        transports = [transport_of(side.cell) for side in self.sides]
        setups = [{_SETUP_PHRASES[t.name]: t.setup_round_trips} for t in transports]
        fixed = {name: setups[1].get(name, 0) - setups[0].get(name, 0) for name in _SETUP_PHRASES.values()}
        retries = [side.median_sample.hello_retries for side in self.sides]
        fixed["a hello that is sent again"] = retries[1] - retries[0]
        yield from (
            f"That is {_round_trips_phrase(more)}, for {name}." for name, more in fixed.items() if more
        )
        waits = {c: ms for c in SENDING_LIMITS if abs(ms := self._increase_ms("handshake", c)) >= min_wait_ms}
        for cause, waited_ms in waits.items():
            limit, reasons = describe_handshake_limit(new if waited_ms > 0 else old, cause)
            # Pacing adds time but no round trip, and a count cannot be shared between two other limits.
            is_alone = waits.keys() - {DelayCause.PACING} == {cause}
            more = counts[1] - counts[0] - sum(fixed.values()) if is_alone and None not in counts else 0
            wait = f"It waits {time_change_phrase(waited_ms)}"
            effect = f"That is {_round_trips_phrase(more)}" if more * waited_ms > 0 else wait
            yield f"{effect}, and its cause is {limit}."
            yield from reasons

    def _explain_response_waits(self, min_wait_ms: float) -> Iterator[str]:
        """Yields sentences on how the waits for a window differ after the handshake has ended."""
        old, new = self.sides
        total_ms, handshake_ms = (self._increase_ms(s, DelayCause.WINDOW) for s in ("ttlb", "handshake"))
        waited_ms = total_ms - handshake_ms
        if abs(waited_ms) < min_wait_ms:
            return
        yield f"After the handshake, it waits {time_change_phrase(waited_ms)} for a window."
        yield from (reasons := describe_request_over_initcwnd(new if waited_ms > 0 else old))
        old_setup, new_setup = ((link_of(c), transport_of(c), c.workload) for c in (old.cell, new.cell))
        old_segments, new_segments = (s.median_sample.row["handshake_segments_down"] for s in self.sides)
        # Linux grows a congestion window only while more than half of the window is in use.
        has_grown = new_segments > max(old_segments, new.cell[INITCWND] / 2)
        if waited_ms < 0 and old_setup == new_setup and has_grown and not reasons:
            yield "The larger handshake has left a larger window for the response."

    def _describe_hellos(self) -> Iterator[str]:
        for name, side in zip(self.names, self.sides, strict=True):
            if offer := side.median_sample.trace.hello_offer:
                yield f"The first hello of {name} offers {'; '.join(offer)}."

    def _describe_timeouts(self) -> Iterator[str]:
        for name, side in zip(self.names, self.sides, strict=True):
            if delayed := sum(delays[DelayCause.TIMEOUTS] > 0 for delays in side.delays_ms["ttlb"]):
                lost_ms, all_ms = (
                    side.mean_delay_ms("ttlb", DelayCause.TIMEOUTS).value,
                    side.mean_delay_ms("ttlb").value,
                )
                yield (
                    f"{name} loses {lost_ms:,.1f} ms to retransmission timeouts, "
                    f"{lost_ms / all_ms:.0%} of its time. "
                    f"They delayed {delayed} of {len(side.averaged_samples)} connections."
                )


def explain_connection(comparison: Comparison, cell: Cell) -> Explanation | str:
    """Explains a cell against its baseline. If it cannot be explained, the reason is returned instead."""
    found = break_down_cells(comparison, list(dict.fromkeys([comparison.baseline_or_self(cell), cell])))
    if isinstance(reason := found[cell], str):
        return reason
    sides = [side for side in found.values() if not isinstance(side, str)]
    title, names = name_sides(comparison, [side.cell for side in sides])
    return Explanation(
        title, sides, names, comparison.warnings_about(found), comparison.figure_warning(found)
    )


def name_sides(comparison: Comparison, cells: Sequence[Cell]) -> tuple[str, list[str]]:
    """Returns a title for a baseline and its cell, and a name for each of the two."""
    labels = CellLabels(comparison.results.sweep, cells)
    keys = labels.unplaced_keys() or ["profile"]
    names = [labels.combined_label(keys, cell) for cell in cells]
    shared = join_with_commas(
        "" if "profile" in keys else labels.shared_profile_label(), labels.shared_settings_label()
    )
    return f"{' against '.join(reversed(names))}. {shared}.", names


def _stage_phrase(stage: str, side: DelayBreakdown) -> str:
    subject = "the handshake" if stage == "handshake" else "the last byte"
    return f"On average, {subject}" if varies_by_chance(side.cell) else subject.capitalize()


def list_largest_causes(delays_ms: dict[DelayCause, float], spec: str) -> str:
    """Lists the three largest causes of delay with their times, except any that is too small to mention."""
    ranked = sorted(delays_ms.items(), key=lambda delay: -abs(delay[1]))[:3]
    min_ms = _MIN_SHARE_TO_MENTION * abs(ranked[0][1])
    return join_as_prose(f"{ms:{spec}} ms {_CAUSE_PHRASES[c]}" for c, ms in ranked if abs(ms) >= min_ms)


def _round_trips_phrase(trips: int) -> str:
    count, direction = abs(trips), "more" if trips > 0 else "fewer"
    return f"{_NUMBER_WORDS.get(count, count)} round trip{'s' * (count > 1)} {direction}"


def uncertainty_phrase(rise: Estimate) -> str:
    """Returns the clause that a difference needs unless its interval excludes zero."""
    if rise.excludes_zero:
        return ""
    interval = f"{rise.lo:+,.1f} to {rise.hi:+,.1f} ms" if rise.is_bounded else "too few samples"
    return f", but that is not resolved ({interval})"


def time_change_phrase(more_ms: float) -> str:
    return f"{abs(more_ms):,.1f} ms {'longer' if more_ms > 0 else 'less'}"


def handshake_byte_counts(side: DelayBreakdown) -> Counter[tuple[bool, str]]:
    """Returns the bytes of a handshake by direction and kind of message, with headers and totals."""
    sizes = Counter({(is_up, part): size for is_up, part, size in side.median_sample.trace.message_sizes})
    for is_up, way in ((True, "up"), (False, "down")):
        counts = (side.median_sample.row[f"handshake_{count}_{way}"] for count in ("segments", "bytes"))
        sizes[is_up, "packet headers"] = side.median_sample.timeline.handshake_header_bytes(is_up, *counts)
        sizes[is_up, "all"] = sum(size for (row_is_up, _), size in sizes.items() if row_is_up == is_up)
    return sizes
