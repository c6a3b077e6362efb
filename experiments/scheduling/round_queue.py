"""Decides which round is measured next, and when a link has had enough samples.

The unit of work is a round: one sample of each cell of one link, in seeded random order. Any drift of the
host therefore affects all cells of a link alike, and cancels out of their comparison.
"""

import heapq
import random
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import replace
from math import inf

from ...testbed.measurement import Measurement
from ..cells.cell import Cell
from ..statistics.precision import can_still_reach_precision, next_precision_checkpoint
from ..storage.pending import PendingSamples
from ..sweeps.sweep import Sweep
from ..trials.cost_estimates import estimated_cpu_s, estimated_duration_s
from ..trials.timeouts import timeout_ns
from .jobs import Job, Round

# A cell's precision is not evaluated while more than this many of its samples are still outstanding, because
# the answer would rarely be certain.
_MAX_OUTSTANDING_TO_DECIDE = 30
# A link's last round should start early enough to end with the rest of the run. The time left for it is that
# of the link's slowest sample so far, times this factor: a later sample may be slower, or the run speed up.
_SLOWEST_SAMPLE_SAFETY_FACTOR = 1.5


class _LinkRounds:
    """The rounds of one link, and how many of them have been released for measuring.

    Without a `precision`, all rounds are released at once. With one, they are released up to the next
    checkpoint (80, 160, 320, ...), and further only if some cell of the link is then not precise enough.
    """

    def __init__(self, sweep: Sweep, by_cell: Mapping[Cell, PendingSamples]) -> None:
        self._sweep, self._pending = sweep, by_cell
        self.cells = list(by_cell)
        self._first_new_round = max(pending.next_round for pending in by_cell.values())
        self._times = {cell: list(pending.times) for cell, pending in by_cell.items()}
        self._outstanding = dict.fromkeys(by_cell, 0)
        self._next_round = min(
            min(pending.interrupted_rounds, default=pending.next_round) for pending in by_cell.values()
        )
        self._released = 0
        self.total_rounds = max(pending.rounds for pending in by_cell.values())
        self.samples_left = sum(pending.count_before_round(self.total_rounds) for pending in by_cell.values())
        """The number of samples that have not finished, if the link does not stop early."""
        self.cpu_s = sum(estimated_cpu_s(cell) for cell, pending in by_cell.items() if pending.rounds)
        self.longest_s = max(estimated_duration_s(sweep, cell) for cell in by_cell)
        if not sweep.precision:
            self._release_rounds_up_to(self.total_rounds)
        elif started := max(
            self._first_new_round, *(len(pending.skipped_sample_numbers) for pending in by_cell.values())
        ):
            self._release_rounds_up_to(next_precision_checkpoint(started - 1))
        self._release_more_rounds_if_imprecise(self.cells)

    @property
    def has_round_ready(self) -> bool:
        return self._next_round < self._released

    @property
    def rounds_left(self) -> int:
        return self.total_rounds - self._next_round

    @property
    def is_finished(self) -> bool:
        return not any(self._outstanding.values())

    def take_round(self) -> Round:
        """Returns the jobs of the link's next round. The list is empty if an earlier run has stored
        them all.
        """
        round_, self._next_round = self._next_round, self._next_round + 1
        jobs = [
            Job(
                cell,
                pending.sample_number_in_round(round_),
                redone=round_ < max(self._first_new_round, len(pending.skipped_sample_numbers)),
            )
            for cell, pending in self._pending.items()
            if pending.is_pending(round_)
        ]
        random.Random(repr((self._sweep.seed, self.cells[0].link, round_))).shuffle(jobs)
        return jobs

    def record_sample(self, cell: Cell, ttlb_ns: int | None) -> None:
        self.samples_left -= 1
        self._outstanding[cell] -= 1
        self.longest_s = max(self.longest_s, (ttlb_ns or timeout_ns(self._sweep, cell.for_sample(0))) / 1e9)
        if self._sweep.precision:
            self._times[cell].append(ttlb_ns / 1e6 if ttlb_ns else inf)
            self._release_more_rounds_if_imprecise([cell])

    def _release_rounds_up_to(self, rounds: int) -> None:
        for cell, pending in self._pending.items():
            self._outstanding[cell] += pending.count_before_round(rounds) - pending.count_before_round(
                self._released
            )
        self._released = min(rounds, self.total_rounds)

    def _release_more_rounds_if_imprecise(self, cells: list[Cell]) -> None:
        """Releases rounds up to the next checkpoint for as long as some cell is certain to miss the
        precision.

        A link stops early simply because no further rounds are released.
        """
        while self._released < self.total_rounds and any(map(self._is_sure_to_miss_precision, cells)):
            self._release_rounds_up_to(next_precision_checkpoint(self._released))
            cells = self.cells

    def _is_sure_to_miss_precision(self, cell: Cell) -> bool:
        count, precision = self._outstanding[cell], self._sweep.precision or 0
        return count <= _MAX_OUTSTANDING_TO_DECIDE and not can_still_reach_precision(
            self._times[cell], count, precision, self._sweep.percentiles
        )


class RoundQueue:
    """Hands out the rounds of all links, each link's spread evenly over the whole run.

    Slow links need many lanes and little CPU, and fast links the opposite, so a mix of both makes the best
    use of the host. To get that mix, the queue keeps a virtual clock: the estimated CPU time of all rounds
    issued so far. Each link's next round falls due after an equal share of the CPU time that remains, and the
    round that is due first is issued. A link aims to issue its last round early, by the duration of its
    slowest sample, so that a slow link does not hold up the end of the run.
    """

    def __init__(self, sweep: Sweep, pending_by_cell: Mapping[Cell, PendingSamples]) -> None:
        by_link: dict[Hashable, dict[Cell, PendingSamples]] = {}
        for cell, pending in pending_by_cell.items():
            by_link.setdefault(cell.link_key, {})[cell] = pending
        links = (_LinkRounds(sweep, link_pending) for link_pending in by_link.values())
        self._links = [link for link in links if not link.is_finished]
        self._link_indexes = {cell: n for n, link in enumerate(self._links) for cell in link.cells}
        self._rng = random.Random(sweep.seed)
        self._requeued: deque[Round] = deque()
        self._started_s: float | None = None
        # The estimated CPU time that has been issued is the virtual clock by which rounds fall due.
        self._issued_cpu_s = 0.0
        self._remaining_cpu_s = sum(link.cpu_s * link.rounds_left for link in self._links)
        self._due: list[tuple[float, int]] = []
        for number in range(len(self._links)):
            self._schedule_next_round(number, cpu_s_per_wall_s=1)
        self.left = sum(link.samples_left for link in self._links)
        """The number of samples that have not finished. With a `precision`, it is an upper limit."""

    def take_round(self, now_s: float) -> Round | None:
        """Returns the round that is due next, or None if no round can start until another sample has
        finished.
        """
        if self._requeued:
            return self._requeued.popleft()
        self._started_s = now_s if self._started_s is None else self._started_s
        while self._due:
            link = self._links[number := heapq.heappop(self._due)[1]]
            self._remaining_cpu_s -= link.cpu_s
            if jobs := link.take_round():
                self._issued_cpu_s += link.cpu_s
            if link.has_round_ready:
                self._schedule_next_round(number, self._issued_cpu_s / max(now_s - self._started_s, 1))
            if jobs:
                return jobs
        return None

    def requeue(self, jobs: Round) -> None:
        """Takes back a round whose worker was lost. Its jobs are issued again before all others, marked as
        redone.
        """
        self._requeued.append([replace(job, redone=True) for job in jobs])

    def record_sample(self, cell: Cell, measurement: Measurement) -> None:
        link = self._links[number := self._link_indexes[cell]]
        was_ready = link.has_round_ready
        link.record_sample(cell, measurement.ttlb_ns)
        self.left -= 1
        if link.has_round_ready and not was_ready:
            heapq.heappush(self._due, (self._issued_cpu_s, number))
        elif link.is_finished:
            self.left -= link.samples_left
            self._remaining_cpu_s -= link.cpu_s * link.rounds_left

    def _schedule_next_round(self, number: int, cpu_s_per_wall_s: float) -> None:
        """Sets when a link's next round falls due, on the virtual clock. `cpu_s_per_wall_s` is how fast that
        clock runs: the estimated CPU seconds of work that are issued in one real second.
        """
        link = self._links[number]
        last_round_cpu_s = _SLOWEST_SAMPLE_SAFETY_FACTOR * link.longest_s * cpu_s_per_wall_s
        cpu_s_until_last_round = self._remaining_cpu_s - last_round_cpu_s
        # The step is randomised, or a link's rounds would always follow those of the same other link.
        step_s = max(cpu_s_until_last_round, 0) / (link.rounds_left + 1) * self._rng.uniform(0.5, 1.5)
        heapq.heappush(self._due, (self._issued_cpu_s + step_s, number))
