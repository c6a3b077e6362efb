"""Which samples are taken next, and when a link has had enough. It is told the time, and reads no clock.

The unit of work is a round: one sample of each cell of one link, in seeded random order. Whatever the host
does over time then falls on all the cells of a link alike.
"""

import heapq
import random
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import replace
from math import inf

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..statistics.precision import checkpoint_after, may_be_precise
from ..storage.pending import PendingSamples
from ..sweeps.sweep import Sweep
from ..trials import cost_estimates
from ..trials.timeouts import timeout_ns
from .jobs import Job, Round

# With more than so many still to come, a cell is not yet worth judging.
_MOST_AWAITED = 30
# A later sample may be slower than the slowest so far, and the pace may rise.
_LEAD = 1.5


class _Link:
    def __init__(self, sweep: Sweep, pending_by_cell: Mapping[Cell, PendingSamples]) -> None:
        self._sweep, self._debts = sweep, pending_by_cell
        self.cells = list(pending_by_cell)
        self._reached = max(pending.reached for pending in pending_by_cell.values())
        self._times = {cell: list(pending.times) for cell, pending in pending_by_cell.items()}
        self._awaited = dict.fromkeys(pending_by_cell, 0)
        self._next = min(min(pending.gaps, default=pending.reached) for pending in pending_by_cell.values())
        self._allowed = 0
        self.end = max(pending.rounds for pending in pending_by_cell.values())
        self.owed = sum(pending.count_before(self.end) for pending in pending_by_cell.values())
        """Samples not yet finished, should it go to its end."""
        self.cpu_s = sum(
            cost_estimates.cpu_s(cell) for cell, pending in pending_by_cell.items() if pending.rounds
        )
        self.longest_s = max(cost_estimates.duration_s(sweep, cell) for cell in pending_by_cell)
        if not sweep.precision:
            self._allow(self.end)
        elif started := max(self._reached, *(len(pending.holes) for pending in pending_by_cell.values())):
            self._allow(checkpoint_after(started - 1))
        self._review(self.cells)

    @property
    def ready(self) -> bool:
        return self._next < self._allowed

    @property
    def rounds_left(self) -> int:
        return self.end - self._next

    @property
    def settled(self) -> bool:
        return not any(self._awaited.values())

    def take(self) -> Round:
        """Empty if this round is stored already."""
        now, self._next = self._next, self._next + 1
        jobs = [
            Job(cell, pending.number(now), redone=now < max(self._reached, len(pending.holes)))
            for cell, pending in self._debts.items()
            if pending.is_pending(now)
        ]
        random.Random(repr((self._sweep.seed, self.cells[0].link, now))).shuffle(jobs)
        return jobs

    def record(self, cell: Cell, ttlb_ns: int | None) -> None:
        self.owed -= 1
        self._awaited[cell] -= 1
        self.longest_s = max(self.longest_s, (ttlb_ns or timeout_ns(self._sweep, cell)) / 1e9)
        if self._sweep.precision:
            self._times[cell].append(ttlb_ns / 1e6 if ttlb_ns else inf)
            self._review([cell])

    def _allow(self, rounds: int) -> None:
        for cell, pending in self._debts.items():
            self._awaited[cell] += pending.count_before(rounds) - pending.count_before(self._allowed)
        self._allowed = min(rounds, self.end)

    def _review(self, cells: list[Cell]) -> None:
        """Passes each checkpoint at which a cell is sure to fall short. To stop is to pass no more."""
        while self._allowed < self.end and any(map(self._falls_short, cells)):
            self._allow(checkpoint_after(self._allowed))
            cells = self.cells

    def _falls_short(self, cell: Cell) -> bool:
        awaited, precision = self._awaited[cell], self._sweep.precision or 0
        return awaited <= _MOST_AWAITED and not may_be_precise(self._times[cell], awaited, precision)


class RoundQueue:
    """Spreads each link's rounds over the run, so that slow links mix with fast ones.

    A link is through its starts sooner by the time of its slowest sample, so that none holds up the end.
    """

    def __init__(self, sweep: Sweep, pending_by_cell: Mapping[Cell, PendingSamples]) -> None:
        by_link: dict[Hashable, dict[Cell, PendingSamples]] = {}
        for cell, pending in pending_by_cell.items():
            by_link.setdefault(cell.link_key, {})[cell] = pending
        links = (_Link(sweep, own) for own in by_link.values())
        self._links = [link for link in links if not link.settled]
        self._numbers = {cell: n for n, link in enumerate(self._links) for cell in link.cells}
        self._draws = random.Random(sweep.seed)
        self._returned: deque[Round] = deque()
        self._first_s: float | None = None
        # The guessed CPU time that has been handed out is the clock by which rounds fall due.
        self._given_s = 0.0
        self._to_give_s = sum(link.cpu_s * link.rounds_left for link in self._links)
        self._due: list[tuple[float, int]] = []
        for number in range(len(self._links)):
            self._queue(number, speed=1)
        self.left = sum(link.owed for link in self._links)
        """Samples still to finish. With a precision, at most."""

    def take(self, now_s: float) -> Round | None:
        """None if no round can start before another sample has finished."""
        if self._returned:
            return self._returned.popleft()
        self._first_s = now_s if self._first_s is None else self._first_s
        while self._due:
            link = self._links[number := heapq.heappop(self._due)[1]]
            self._to_give_s -= link.cpu_s
            if jobs := link.take():
                self._given_s += link.cpu_s
            if link.ready:
                self._queue(number, speed=self._given_s / max(now_s - self._first_s, 1))
            if jobs:
                return jobs
        return None

    def requeue(self, jobs: Round) -> None:
        """For a round that was taken, and of which nothing will come."""
        self._returned.append([replace(job, redone=True) for job in jobs])

    def record(self, cell: Cell, measurement: Measurement) -> None:
        link = self._links[number := self._numbers[cell]]
        was_ready = link.ready
        link.record(cell, measurement.ttlb_ns)
        self.left -= 1
        if link.ready and not was_ready:
            heapq.heappush(self._due, (self._given_s, number))
        elif link.settled:
            self.left -= link.owed
            self._to_give_s -= link.cpu_s * link.rounds_left

    def _queue(self, number: int, speed: float) -> None:
        link = self._links[number]
        span_s = self._to_give_s - _LEAD * link.longest_s * speed
        # At uneven steps, or a link would always follow the same other one.
        step_s = max(span_s, 0) / (link.rounds_left + 1) * self._draws.uniform(0.5, 1.5)
        heapq.heappush(self._due, (self._given_s + step_s, number))
