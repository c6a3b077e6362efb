"""Shows how far a run is and how long it has left: a bar on a terminal, a line now and then in a log."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from .output import say

_BAR_EVERY_S = 0.5
_LINE_EVERY_S = 10.0
# A log of a long run gets its lines ever further apart.
_LINE_GROWTH = 0.2


class Pace:
    """Every round of a run holds the same cells, so the rate so far is the rate to come.

    It counts from the first sample's end: until then the lanes were only filling.
    """

    def __init__(self, total: int) -> None:
        self._total = total
        self._first_s: float | None = None

    def status(self, done: int, now_s: float) -> str:
        if done and self._first_s is None:
            self._first_s = now_s
        text = f"{done:,} of {self._total:,} samples"
        if self._first_s is None or done < 2 or now_s - self._first_s < 1:
            return text
        left_s = (now_s - self._first_s) / (done - 1) * (self._total - done)
        return f"{text}, {timedelta(seconds=round(left_s))} left"


@contextmanager
def show_progress(total: int) -> Generator[Callable[[int], None]]:
    """Shows nothing until the first call, so that an error in the set-up stands alone."""
    console, pace = Console(stderr=True), Pace(total)
    # No thread of its own: the samples need the processor more than the bar does.
    bar = Progress(
        BarColumn(), TextColumn("{task.description}"), console=console, auto_refresh=False, transient=True
    )
    task = bar.add_task("", total=total)
    started_s: float | None = None
    next_s = 0.0

    def update(done: int) -> None:
        nonlocal started_s, next_s
        now_s = time.monotonic()
        status = pace.status(done, now_s)
        if started_s is None:
            started_s, next_s = now_s, now_s + (0 if console.is_interactive else _LINE_EVERY_S / 2)
        if now_s < next_s:
            return
        if console.is_interactive:
            bar.start()
            bar.update(task, completed=done, description=status, refresh=True)
            next_s = now_s + _BAR_EVERY_S
        else:
            say(status)
            next_s = now_s + max(_LINE_EVERY_S, _LINE_GROWTH * (now_s - started_s))

    try:
        yield update
    finally:
        if console.is_interactive:
            bar.stop()
