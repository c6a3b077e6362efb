"""This module draws a report's charts on all CPUs, in forked processes, while the caller goes on.

matplotlib is bound to one CPU by the interpreter's lock. A forked process has the charts and the imported
libraries already, so only the finished files cross a pipe.
"""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import ceil

from ...testbed.errors import InstrumentError
from ...testbed.hosts.cpus import usable_cpus
from .charts import Chart, ModelCurve
from .drawing import draw_chart, load_renderers, render_formats
from .layout import magnification_of
from .model_curves import with_model_curves
from .report_charts import ChartOfComparison

_charts_of_worker: list[ChartOfComparison] = []
_CurvesAndFiles = tuple[Sequence[ModelCurve], dict[str, bytes]]


@contextmanager
def render_charts(charts: Sequence[ChartOfComparison]) -> Generator[Iterator[tuple[Chart, dict[str, bytes]]]]:
    """Yields an iterator over each chart, with the model's curves, and the files of `render_formats`."""
    with _start_rendering(charts) as rendered:
        pairs = zip(charts, rendered, strict=True)
        yield ((replace(chart, curves=curves), files) for (chart, _), (curves, files) in pairs)


@contextmanager
def _start_rendering(charts: Sequence[ChartOfComparison]) -> Generator[Iterator[_CurvesAndFiles]]:
    workers = min(len(charts), ceil(usable_cpus()))
    # A daemonic process, such as a worker of Dask, may have no children.
    if workers < 2 or multiprocessing.current_process().daemon:
        yield map(_render, charts)
        return
    load_renderers()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (charts,))
    try:
        # Python warns of forking beside other threads. Those are the idle pools of Arrow and BLAS.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            largest_first = sorted(range(len(charts)), key=lambda index: -len(charts[index][0].panels))
            futures = {index: pool.submit(_render_in_worker, index) for index in largest_first}
        yield (futures[index].result() for index in range(len(charts)))
    except BrokenProcessPool:
        raise InstrumentError("a process that draws figures was killed, perhaps for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _render(chart_of_comparison: ChartOfComparison) -> _CurvesAndFiles:
    chart = with_model_curves(*chart_of_comparison)
    return chart.curves, render_formats(partial(draw_chart, chart), magnification_of(chart))


def _start_worker(charts: Sequence[ChartOfComparison]) -> None:
    _charts_of_worker[:] = charts
    # A terminal's signals reach the workers too, but it is the parent that ends the command.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _render_in_worker(index: int) -> _CurvesAndFiles:
    return _render(_charts_of_worker[index])
