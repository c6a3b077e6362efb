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
from ...testbed.testbed import Plan
from ..errors import InputError
from ..scheduling.agenda import Agenda
from ..scheduling.station import Yield
from ..sweeps.document import write_sweep
from ..sweeps.minted import Minted
from ..sweeps.sweep import Sweep
from .ledger import Ledger
from .outpost import Order
from .post import LostError, Post, UnfitError

_CONNECT_S = 10
_LOOK_EVERY_S = 0.1
_CENSUS_EVERY_S = 1.0
_NO_WORKER_S = 60.0


class _Crew:
    def __init__(self, client: Any, sweep: Sweep, plan: Plan, warn: Callable[[str], None]) -> None:  # noqa: ANN401
        self._client, self._sweep, self._warn = client, sweep, warn
        minted = frozenset(map(Minted.of, plan.chains.values()))
        self._order = Order(
            write_sweep(sweep, is_public=False), sweep.folder, plan.backend, plan.lanes, plan.captures, minted
        )
        self._unfit: dict[str, str] = {}
        self._manned_s = time.monotonic()
        self.posts: dict[str, Post] = {}

    def take_census(self, agenda: Agenda) -> None:
        present: set[str] = set(self._client.nthreads())
        for worker in self.posts.keys() - present:
            self._dismiss(worker, "it has gone", agenda)
        for worker in present - self.posts.keys() - self._unfit.keys():
            self.posts[worker] = Post(self._client, worker, self._order, Ledger(self._sweep))
        if self.posts:
            self._manned_s = time.monotonic()
        elif present:
            raise HostError(f"no worker can run the sweep. {min(present)}: {self._unfit[min(present)]}")
        elif time.monotonic() - self._manned_s > _NO_WORKER_S:
            raise HostError("the cluster has had no worker for a minute: start one with `dask worker`")

    def advance(self, agenda: Agenda, join: Callable[[Host], str]) -> Yield:
        machines = Counter(post.machine for post in self.posts.values())
        finished: Yield = []
        for worker, post in list(self.posts.items()):
            try:
                finished += post.advance(agenda, join, sharers=machines[post.machine])
            except (LostError, UnfitError) as error:
                if isinstance(error, UnfitError):
                    self._unfit[worker] = str(error)
                self._dismiss(worker, str(error), agenda)
        return finished

    def _dismiss(self, worker: str, why: str, agenda: Agenda) -> None:
        self._warn(f"going on without worker {worker}: {why}")
        self.posts.pop(worker).ledger.give_back(agenda)


def work_on_cluster(
    address: str,
    sweep: Sweep,
    plan: Plan,
    agenda: Agenda,
    join: Callable[[Host], str],
    warn: Callable[[str], None],
) -> Generator[Yield]:
    """Yields several times a second, from the first host until the caller has recorded the last sample."""
    with _connected(address) as client:
        crew, census_s, begun = _Crew(client, sweep, plan, warn), 0.0, False
        try:
            while agenda.left:
                if client.status == "closed":
                    raise ConnectionError("it does not answer")
                if time.monotonic() >= census_s:
                    crew.take_census(agenda)
                    census_s = time.monotonic() + _CENSUS_EVERY_S
                finished = crew.advance(agenda, join)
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
