"""Lets Python handle the steps of several samples each time that it wakes up.

A process that has slept finds the CPU's caches cold, and takes several times as long for its first step as
for the following ones. None of Python's steps is timed, so they can wait for each other. The client still
spaces the starts of the connections, by each trial's `start_gap_ns`.
"""

import selectors
import time

# With fewer samples in flight, the lanes would stand idle for a large part of their time.
_MIN_RUNNING = 16
_INTERVAL_S_PER_RUNNING, _MAX_INTERVAL_S = 1e-4, 0.025


def batch_interval_s(running: int) -> float:
    """Returns how long Python may sleep through events while this many samples are in flight."""
    return min(running * _INTERVAL_S_PER_RUNNING, _MAX_INTERVAL_S) if running >= _MIN_RUNNING else 0


class BatchingSelector(selectors.DefaultSelector):
    """A selector that sleeps for at least `interval_s` whenever its event loop has nothing to do."""

    interval_s: float = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if not self.interval_s or timeout == 0:
            return super().select(timeout)
        if events := super().select(0):
            return events
        time.sleep(self.interval_s)
        return super().select(timeout and max(0, timeout - self.interval_s))
