"""One cell against its baseline, in words and in two tables: where the time went, and what the bytes are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Any

from ...experiments.cells.cell import Cell
from ...experiments.cells.chain_info import padded_keys
from ...experiments.statistics.estimates import increase
from ...experiments.trials.from_cells import is_random, link_of, tcp_of
from ...experiments.values.axes import (
    CLIENT_INITCWND,
    CLIENT_INITRWND,
    HANDSHAKE,
    INITCWND,
    PAYLOAD,
    RTT,
    Axis,
)
from ..summaries.comparison import Comparison
from ..summaries.digest import Column, Digest, margins, with_their_cells
from ..summaries.labels import Labels, listed
from .breakdown import Breakdown, breakdowns
from .timeline import Part

_ORDER = (
    *("key shares", "ticket", "hello, the rest", "encrypted extensions", "certificate request"),
    *("certificates", "signature", "finished", "other messages", "record overhead", "packet headers", "all"),
)
_NUMBERS = {1: "one", 2: "two", 3: "three"}
# A part is named if it makes so much of the largest one's difference.
_WORTH_NAMING = 0.1


@dataclass(frozen=True)
class Explanation:
    setting: str
    sides: Sequence[Breakdown]
    """The baseline's if there is one, and then the cell's."""
    names: Sequence[str]
    warnings: list[str]
    warning_labels: list[str]

    @property
    def title(self) -> str:
        return f"{' against '.join(reversed(self.names))}. {self.setting}."

    def sentences(self) -> list[str]:
        times = ["handshake", "ttlb"] if self.sides[-1].cell[PAYLOAD] else ["handshake"]
        told = self._compared if len(self.sides) > 1 else self._alone
        return [*(sentence for time in times for sentence in told(time)), *self._losses()]

    def time_table(self) -> Digest:
        parts = [part for part in Part if any(side.mean_ms("ttlb", part).value for side in self.sides)]
        means = [[side.mean_ms("ttlb", part) for part in (*parts, None)] for side in self.sides]
        columns = [Column("ms", [*(part.value for part in parts), "time to last byte"], numeric=False)]
        for name, own in zip(self.names, means, strict=True):
            texts = [f"{m.value:,.1f}" if isnan(m.lo) else f"{m.value:,.1f} {margins(m)}" for m in own]
            columns.append(Column(name, texts))
        if len(means) > 1:
            columns.append(
                Column("difference", [f"{b.value - a.value:+z,.1f}" for a, b in zip(*means, strict=True)])
            )
        return Digest(columns, list(dict.fromkeys(map(self._source, self.names, self.sides))), self.warnings)

    def byte_table(self) -> Digest:
        sizes = [_weights(side) for side in self.sides]
        rows = [
            (is_up, part) for is_up in (True, False) for part in _ORDER if any(s[is_up, part] for s in sizes)
        ]
        columns = [
            Column("from", ["client" if is_up else "server" for is_up, _ in rows], numeric=False),
            Column("bytes of the handshake", [part for _, part in rows], numeric=False),
            *(
                Column(name, [f"{own[row]:,}" for row in rows])
                for name, own in zip(self.names, sizes, strict=True)
            ),
        ]
        if len(sizes) > 1:
            columns.append(Column("difference", [f"{sizes[1][row] - sizes[0][row]:+,}" for row in rows]))
        notes = ["Packet headers are those of the segments with data, Ethernet's included."]
        padded = [name for name, side in zip(self.names, self.sides, strict=True) if padded_keys(side.cell)]
        return Digest(columns, notes + [f"The certificates of {name} are padded." for name in padded], [])

    def _source(self, name: str, side: Breakdown) -> str:
        if not is_random(side.cell):
            return "Each column is one connection: of those traced, the nearest to its cell's median."
        failed = f", without {side.failures} that failed" if side.failures else ""
        return f"{name}: the mean of {len(side.averaged)} connections{failed}, with 95% intervals."

    def _alone(self, time: str) -> Iterator[str]:
        (side,) = self.sides
        sizes = {part: side.mean_ms(time, part).value for part in Part}
        shares = listed(f"{sizes[part]:,.1f} ms {_in(part)}" for part in _largest(sizes))
        yield f"{_subject(time, side)} takes {side.mean_ms(time).value:,.1f} ms, mostly {shares}."
        if time == "handshake" and sizes[Part.WINDOW] > side.cell[RTT] / 1e7:
            yield from _overflows(side)[1]
        elif time == "ttlb" and sizes[Part.WINDOW] > side.cell[RTT] / 1e7:
            yield from _client_overflow(side)

    def _compared(self, time: str) -> Iterator[str]:
        old, new = self.sides
        more = {part: self._more_ms(time, part) for part in Part}
        total, rtt_ms = sum(more.values()), new.cell[RTT] / 1e6
        both = increase(new.mean_ms(time), old.mean_ms(time))
        noise = f", but that is not resolved ({both.lo:+,.1f} to {both.hi:+,.1f} ms)" * (
            both.lo <= 0 <= both.hi
        )
        shares = listed(f"{more[part]:+,.1f} ms {_in(part)}" for part in _largest(more))
        change = f"{abs(total):,.1f} ms {'longer' if total > 0 else 'less'}"
        yield f"{_subject(time, new)} takes {change}{noise}: {shares}."
        is_plain = not any(is_random(side.cell) or side.typical.has_repeats(time) for side in self.sides)
        if is_plain and rtt_ms and old.cell[RTT] == new.cell[RTT]:
            yield from self._handshake_steps(rtt_ms) if time == "handshake" else self._later_steps(rtt_ms)

    def _more_ms(self, time: str, part: Part) -> float:
        old, new = self.sides
        return new.mean_ms(time, part).value - old.mean_ms(time, part).value

    def _handshake_steps(self, rtt_ms: float) -> Iterator[str]:
        old, new = self.sides
        counts = [side.typical.row["handshake_round_trips"] for side in self.sides]
        retries = (new.cell[HANDSHAKE] == "retry") - (old.cell[HANDSHAKE] == "retry")
        if retries:
            yield f"That is {_trips(retries)}, for a hello that is sent again."
        if abs(waited_ms := self._more_ms("handshake", Part.WINDOW)) >= _WORTH_NAMING * rtt_ms:
            window, reasons = _overflows(new if waited_ms > 0 else old)
            trips = 0 if None in counts else counts[1] - counts[0] - retries
            told = f"That is {_trips(trips)}" if trips * waited_ms > 0 else f"It waits {_longer(waited_ms)}"
            yield f"{told}, and its cause is {window}."
            yield from reasons

    def _later_steps(self, rtt_ms: float) -> Iterator[str]:
        old, new = self.sides
        waited_ms = self._more_ms("ttlb", Part.WINDOW) - self._more_ms("handshake", Part.WINDOW)
        if abs(waited_ms) < _WORTH_NAMING * rtt_ms:
            return
        yield f"After the handshake, it waits {_longer(waited_ms)} for a window."
        yield from (reasons := list(_client_overflow(new if waited_ms > 0 else old)))
        has_same_path = (link_of(old.cell), tcp_of(old.cell)) == (link_of(new.cell), tcp_of(new.cell))
        old_segments, new_segments = (side.typical.row["handshake_segments_down"] for side in self.sides)
        # Linux grows a congestion window only while over half of it is in use.
        has_grown = new_segments > max(old_segments, new.cell[INITCWND] / 2)
        if (
            waited_ms < 0
            and has_same_path
            and old.cell[PAYLOAD] == new.cell[PAYLOAD]
            and has_grown
            and not reasons
        ):
            yield "The larger handshake has left a larger window for the response."

    def _losses(self) -> Iterator[str]:
        for name, side in zip(self.names, self.sides, strict=True):
            if struck := sum(parts[Part.TIMEOUTS] > 0 for parts in side.parts_ms["ttlb"]):
                lost_ms, all_ms = side.mean_ms("ttlb", Part.TIMEOUTS).value, side.mean_ms("ttlb").value
                yield (
                    f"{name} loses {lost_ms:,.1f} ms to retransmission timeouts, "
                    f"{lost_ms / all_ms:.0%} of its time. "
                    f"They delayed {struck} of {len(side.averaged)} connections."
                )


def explanation(comparison: Comparison) -> Explanation | str:
    """Of the cell with the largest increase in its median, in percent. Or else why that has none."""

    def rank(cell: Cell) -> tuple[bool, float]:
        percent = comparison.increases(cell, "ttlb", 50)[1].value
        return comparison.baselines.get(cell, cell) != cell, -inf if isnan(percent) else percent

    cell = max(comparison.cells, key=rank)
    found = breakdowns(comparison, list(dict.fromkeys([comparison.baselines.get(cell, cell), cell])))
    if isinstance(why := found[cell], str):
        return why
    sweep, sides = comparison.results.sweep, [side for side in found.values() if not isinstance(side, str)]
    labels = Labels(sweep, [side.cell for side in sides])
    keys = labels.untold() or ["profile"]
    names = [", ".join(labels.text(key, side.cell) for key in keys) for side in sides]
    shared = [labels.shared_profile() if "profile" not in keys else "", labels.shared_setting()]
    warnings = with_their_cells(sweep, {one: comparison.summaries[one].caveats for one in found})
    return Explanation(
        ", ".join(filter(None, shared)), sides, names, warnings, comparison.warning_labels(found)
    )


def _subject(time: str, side: Breakdown) -> str:
    subject = "the handshake" if time == "handshake" else "the last byte"
    return f"On average, {subject}" if is_random(side.cell) else subject.capitalize()


def _largest(sizes: dict[Part, float]) -> list[Part]:
    ranked = sorted(sizes, key=lambda part: -abs(sizes[part]))
    return [part for part in ranked[:3] if abs(sizes[part]) >= _WORTH_NAMING * abs(sizes[ranked[0]])]


def _in(part: Part) -> str:
    return (
        "on the wire"
        if part is Part.WIRE
        else f"in the {part.value}"
        if part is Part.REQUEST
        else f"in {part.value}"
    )


def _trips(trips: int) -> str:
    count = abs(trips)
    return f"{_NUMBERS.get(count, count)} round trip{'s' * (count > 1)} {'more' if trips > 0 else 'fewer'}"


def _longer(more_ms: float) -> str:
    return f"{abs(more_ms):,.1f} ms {'longer' if more_ms > 0 else 'less'}"


def _client_overflow(side: Breakdown) -> Iterator[str]:
    """The client's last flight and its request share its first window."""
    segments, window = (
        side.typical.row["handshake_segments_up"] - side.typical.hello_segments,
        side.cell[CLIENT_INITCWND],
    )
    if segments >= window:
        yield (
            f"The request waits for the client's congestion window: its last flight has {segments} "
            f"segment{'s' * (segments > 1)}, and {_lets(CLIENT_INITCWND, window)}"
        )


def _overflows(side: Breakdown) -> tuple[str, list[str]]:
    """Which window held the handshake up, and the flights that it did not hold."""
    tcp, hello = tcp_of(side.cell), side.typical.hello_segments
    reasons: list[str] = []
    if hello > tcp.client_initcwnd:
        reasons.append(f"The hello has {hello} segments, and {_lets(CLIENT_INITCWND, tcp.client_initcwnd)}")
    if tcp.client_window_segments < tcp.initcwnd:
        if flight := list(_overflow(side, CLIENT_INITRWND, tcp.client_window_segments)):
            return "the client's receive window", reasons + flight
    else:
        reasons += _overflow(side, INITCWND, tcp.initcwnd)
    return "the congestion window" if reasons else "a window", reasons


def _overflow(side: Breakdown, axis: Axis[Any], window: int) -> Iterator[str]:
    row = side.typical.row
    if (segments := row["handshake_segments_down"]) > window:
        sent = f"{row['handshake_bytes_down']:,} bytes in {segments} segments"
        yield f"The server sends {sent}, and {_lets(axis, window)}"


def _lets(axis: Axis[Any], segments: int) -> str:
    return f"{axis.key} lets {segments} leave before an ACK."


def _weights(side: Breakdown) -> Counter[tuple[bool, str]]:
    tcp = tcp_of(side.cell)
    sizes = Counter({(is_up, part): size for is_up, part, size in side.typical.trace.message_sizes})
    for is_up, way in ((True, "up"), (False, "down")):
        segments = side.typical.row[f"handshake_segments_{way}"]
        sizes[is_up, "packet headers"] = segments * tcp.header_bytes
        sizes[is_up, "all"] = sum(size for (own, _), size in sizes.items() if own == is_up)
    return sizes
