"""Deals a sweep's rounds out to the workers of a Dask cluster, and gathers what they measure.

A task for each round would hold a worker's thread while it waits. So each worker keeps a testbed going
(see `outpost`), and its tasks are short visits to that.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from distributed import Client

from ...testbed.errors import HostError
from ...testbed.hosts.host import Host
from ...testbed.messages import TestbedConfig
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..scheduling.round_queue import RoundQueue
from ..storage.writer import CompletedSample
from ..sweeps.document import write_sweep
from ..sweeps.sweep import Sweep
from .in_flight import InFlightRounds
from .worker_proxy import WorkerLostError, WorkerProxy, WorkerUnusableError
from .worker_tasks import WorkerConfig

_CONNECT_S = 10
_LOOK_EVERY_S = 0.1
_CENSUS_EVERY_S = 1.0
_NO_WORKER_S = 60.0


class _Crew:
    def __init__(self, client: Any, sweep: Sweep, config: TestbedConfig, warn: Callable[[str], None]) -> None:  # noqa: ANN401
        self._client, self._sweep, self._warn = client, sweep, warn
        chain_info = frozenset(map(ChainInfo.of, config.chains.values()))
        self._order = WorkerConfig(
            write_sweep(sweep, is_public=False),
            sweep.folder,
            config.backend,
            config.lanes,
            config.captures,
            chain_info,
        )
        self._unfit: dict[str, str] = {}
        self._manned_s = time.monotonic()
        self.posts: dict[str, WorkerProxy] = {}

    def take_census(self, round_queue: RoundQueue) -> None:
        present: set[str] = set(self._client.nthreads())
        for worker in self.posts.keys() - present:
            self._dismiss(worker, "it has gone", round_queue)
        for worker in present - self.posts.keys() - self._unfit.keys():
            self.posts[worker] = WorkerProxy(self._client, worker, self._order, InFlightRounds(self._sweep))
        if self.posts:
            self._manned_s = time.monotonic()
        elif present:
            raise HostError(f"no worker can run the sweep. {min(present)}: {self._unfit[min(present)]}")
        elif time.monotonic() - self._manned_s > _NO_WORKER_S:
            raise HostError("the cluster has had no worker for a minute: start one with `dask worker`")

    def advance(self, round_queue: RoundQueue, join: Callable[[Host], str]) -> list[CompletedSample]:
        machines = Counter(post.machine for post in self.posts.values())
        finished: list[CompletedSample] = []
        for worker, post in list(self.posts.items()):
            try:
                finished += post.advance(round_queue, join, sharers=machines[post.machine])
            except (WorkerLostError, WorkerUnusableError) as error:
                if isinstance(error, WorkerUnusableError):
                    self._unfit[worker] = str(error)
                self._dismiss(worker, str(error), round_queue)
        return finished

    def _dismiss(self, worker: str, why: str, round_queue: RoundQueue) -> None:
        self._warn(f"going on without worker {worker}: {why}")
        self.posts.pop(worker).in_flight.requeue(round_queue)


def run_on_cluster(
    address: str,
    sweep: Sweep,
    config: TestbedConfig,
    round_queue: RoundQueue,
    join: Callable[[Host], str],
    warn: Callable[[str], None],
) -> Generator[list[CompletedSample]]:
    """Yields several times a second, from the first host until the caller has recorded the last sample."""
    with _connected(address) as client:
        crew, census_s, begun = _Crew(client, sweep, config, warn), 0.0, False
        try:
            while round_queue.left:
                if client.status == "closed":
                    raise ConnectionError("it does not answer")
                if time.monotonic() >= census_s:
                    crew.take_census(round_queue)
                    census_s = time.monotonic() + _CENSUS_EVERY_S
                finished = crew.advance(round_queue, join)
                if begun := begun or any(post.host_name for post in crew.posts.values()):
                    yield finished
                time.sleep(_LOOK_EVERY_S)
        except (OSError, RuntimeError) as error:
            raise HostError(
                f"lost the scheduler at {address} ({error}): restart it, and add --resume"
            ) from None
        finally:
            for post in crew.posts.values():
                post.leave()


@contextmanager
def _connected(address: str) -> Generator[Any]:
    # It would log a traceback for each thing that is reported here in a line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    if not address.strip():
        raise InputError("--cluster: give the scheduler's address, as in tcp://HOST:8786")
    try:
        client: Any = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--cluster: {error}: write the address like tcp://HOST:8786") from None
    except (OSError, TypeError):
        raise HostError(f"no Dask scheduler answers at {address}: start one with `dask scheduler`") from None
    with client:
        _check_scheduler(client)
        yield client


def _check_scheduler(client: Any) -> None:  # noqa: ANN401
    """It unpickles every task, and so needs the package as a worker does."""
    if client.run_on_scheduler(lambda: find_spec("pqttlb") is None):
        raise HostError("the Dask scheduler lacks pqttlb: install it there, and start it again")
