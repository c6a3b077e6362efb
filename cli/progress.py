"""This module shows a run's progress and remaining time, as a bar on a terminal or as lines in a log."""

import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .output import print_message

_BAR_REFRESH_INTERVAL_S = 0.5
_MIN_LOG_INTERVAL_S = 10.0
# The time between two log lines grows to this share of the elapsed time, so that a long run has a short log.
_LOG_INTERVAL_SHARE = 0.2
# The estimate of the remaining time takes a new checkpoint each time the finished samples grow by this
# factor.
_CHECKPOINT_GROWTH = 1.6


class EtaEstimator:
    """An `EtaEstimator` predicts a run's remaining time from the rate of about its last half.

    The rate since the start would mislead, because the rate changes as a run goes on.
    """

    def __init__(self) -> None:
        self._checkpoints: deque[tuple[float, int]] = deque(maxlen=2)

    def progress_text(self, done: int, left: int, now_s: float) -> str:
        # The first checkpoint is at the end of the first sample, because until then the lanes were only
        # filling.
        if done and (not self._checkpoints or done >= _CHECKPOINT_GROWTH * self._checkpoints[-1][1]):
            self._checkpoints.append((now_s, done))
        text = f"{done:,} of {done + left:,} samples"
        then_s, done_then = self._checkpoints[0] if self._checkpoints else (now_s, done)
        if done == done_then or now_s - then_s < 1:
            return text
        return f"{text}, {timedelta(seconds=round((now_s - then_s) / (done - done_then) * left))} left"


@contextmanager
def show_progress() -> Generator[Callable[[int, int], None]]:
    """Yields a function to call with the numbers of finished and remaining samples.

    Nothing is shown before the first call, so that an error during set-up is not mixed with a progress bar.
    """
    console, eta = Console(stderr=True), EtaEstimator()
    # The bar has no refresh thread, because that would take CPU time from the connections being measured.
    bar = Progress(
        BarColumn(), TextColumn("{task.description}"), console=console, auto_refresh=False, transient=True
    )
    task = bar.add_task("")
    started_s: float | None = None
    next_s = 0.0

    def update(done: int, left: int) -> None:
        nonlocal started_s, next_s
        now_s = time.monotonic()
        status = eta.progress_text(done, left, now_s)
        if started_s is None:
            started_s, next_s = now_s, now_s + (0 if console.is_interactive else _MIN_LOG_INTERVAL_S / 2)
        if now_s < next_s:
            return
        if console.is_interactive:
            # The terminal may have been closed, which must not end the run.
            with suppress(OSError):
                bar.start()
                bar.update(task, completed=done, total=done + left, description=status, refresh=True)
            next_s = now_s + _BAR_REFRESH_INTERVAL_S
        else:
            print_message(status)
            next_s = now_s + max(_MIN_LOG_INTERVAL_S, _LOG_INTERVAL_SHARE * (now_s - started_s))

    try:
        yield update
    finally:
        if console.is_interactive:
            with suppress(OSError):
                bar.stop()
