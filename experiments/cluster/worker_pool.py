"""Hands a sweep's rounds out to the workers of a Dask cluster, and collects what they measure.

A Dask task for each round would occupy a worker's thread while its connections wait on the link. So each
worker keeps one testbed running in a background thread (see `worker_tasks.py`), and the Dask tasks only poll
that thread.
"""

import logging
import time
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from distributed import Client

from ...testbed.errors import HostError
from ..errors import InputError
from ..scheduling.active_run import ActiveRun
from ..storage.writer import CompletedSample
from .in_flight import InFlightRounds
from .worker_proxy import WorkerLostError, WorkerProxy, WorkerUnusableError

_CONNECT_TIMEOUT_S = 10
_POLL_INTERVAL_S = 0.1
_REFRESH_INTERVAL_S = 1.0
_NO_WORKER_TIMEOUT_S = 60.0


class _WorkerPool:
    """The Dask workers that take part in a run. Workers may join and leave at any time."""

    def __init__(self, client: Any, run: ActiveRun) -> None:  # noqa: ANN401
        self._client, self._run = client, run
        self._unusable: dict[str, str] = {}
        self._last_had_worker_s = time.monotonic()
        self.proxies: dict[str, WorkerProxy] = {}

    def refresh_workers(self) -> None:
        """Adds the workers that have joined the cluster, and requeues the rounds of those that have
        left it.
        """
        present: set[str] = set(self._client.nthreads())
        for worker in self.proxies.keys() - present:
            self._drop_worker(worker, "it has gone")
        for worker in present - self.proxies.keys() - self._unusable.keys():
            self.proxies[worker] = WorkerProxy(
                self._client, worker, self._run, InFlightRounds(self._run.sweep)
            )
        if self.proxies:
            self._last_had_worker_s = time.monotonic()
        elif present:
            raise HostError(f"no worker can run the sweep. {min(present)}: {self._unusable[min(present)]}")
        elif time.monotonic() - self._last_had_worker_s > _NO_WORKER_TIMEOUT_S:
            raise HostError("the cluster has had no worker for a minute: start one with `dask worker`")

    def poll(self) -> list[CompletedSample]:
        """Polls every worker once, and returns the samples of all rounds that have been completed since the
        last poll.
        """
        machines = Counter(proxy.machine for proxy in self.proxies.values())
        finished: list[CompletedSample] = []
        for worker, proxy in list(self.proxies.items()):
            try:
                finished += proxy.poll(runs_on_machine=machines[proxy.machine])
            except (WorkerLostError, WorkerUnusableError) as error:
                if isinstance(error, WorkerUnusableError):
                    self._unusable[worker] = str(error)
                self._drop_worker(worker, str(error))
        return finished

    def _drop_worker(self, worker: str, reason: str) -> None:
        self._run.warn(f"going on without worker {worker}: {reason}")
        self.proxies.pop(worker).in_flight.requeue(self._run.queue)


def run_on_cluster(address: str, run: ActiveRun) -> Generator[list[CompletedSample]]:
    """Yields the newly completed samples several times a second, until the caller has recorded the last one
    in the queue.
    """
    with _connect_to_dask(address) as client:
        pool, next_refresh_s, has_started = _WorkerPool(client, run), 0.0, False
        try:
            while run.queue.left:
                if client.status == "closed":
                    raise ConnectionError("it does not answer")
                if time.monotonic() >= next_refresh_s:
                    pool.refresh_workers()
                    next_refresh_s = time.monotonic() + _REFRESH_INTERVAL_S
                finished = pool.poll()
                if has_started := has_started or any(proxy.host_name for proxy in pool.proxies.values()):
                    yield finished
                time.sleep(_POLL_INTERVAL_S)
        except (OSError, RuntimeError) as error:
            raise HostError(
                f"lost the scheduler at {address} ({error}): restart it, and add --resume"
            ) from None
        finally:
            for proxy in pool.proxies.values():
                proxy.stop()


@contextmanager
def _connect_to_dask(address: str) -> Generator[Any]:
    # Dask would log a whole traceback for each failure that this module reports in one line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    if not address.strip():
        raise InputError("--cluster: give the scheduler's address, as in tcp://HOST:8786")
    try:
        client: Any = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--cluster: {error}: write the address like tcp://HOST:8786") from None
    except (OSError, TypeError):
        raise HostError(f"no Dask scheduler answers at {address}: start one with `dask scheduler`") from None
    with client:
        _check_scheduler_has_pqttlb(client)
        yield client


def _check_scheduler_has_pqttlb(client: Any) -> None:  # noqa: ANN401
    """The Dask scheduler unpickles every task, so it needs pqttlb installed, just as the workers do."""
    if client.run_on_scheduler(lambda: find_spec("pqttlb") is None):
        raise HostError("the Dask scheduler lacks pqttlb: install it there, and start it again")
