"""A stand-in client and server: a connection's bytes in its flights, with no cryptography.

The real endpoints have no switch for habits that make samples depend on each other. These have.
"""

import socket
import struct
import subprocess
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import ceil, inf
from pathlib import Path
from threading import Thread

from pqttlb.testbed.measurement import Measurement
from pqttlb.testbed.messages import LaneAccess
from pqttlb.testbed.processes.namespaces import join
from pqttlb.testbed.trial import Trial

_FINISHED_BYTES, _REQUEST_BYTES, _HEAD_BYTES = 64, 70, 43
_RECORD_BYTES, _RECORD_OVERHEAD_BYTES = 8087, 22
# A second key share and a longer list of ciphers, which take the hybrid's hello past one segment.
_LONGER_HELLO_BYTES = 150
# Longer than a whole response can wait in the queue. The guest skips idle time.
_EMPTYING_S = 5
# Of tcpi_snd_cwnd in struct tcp_info.
_CWND_OFFSET = 80


@dataclass(frozen=True)
class Habits:
    """The defaults are those of pqttlb with `placement = "sender"`."""

    single_packets: bool = False
    write_each_record: bool = False
    growing_buffer: bool = False
    fixed_buffer: bool = False
    """Of Linux's first size, as if the client read too slowly for it to grow."""
    longer_hello: bool = False
    quickack: bool = True
    graceful_close: bool = False
    """And the next connection at once, while the last one's packets are on their way."""
    cached_metrics: bool = False
    cached_ssthresh: bool = False


@dataclass(frozen=True)
class Flights:
    hello: bytes
    handshake: bytes
    writes: list[bytes]


def flights_of(trial: Trial, real: Measurement, habits: Habits) -> Flights:
    """The handshake's sizes are those of a real connection."""
    assert real.handshake_bytes_up
    assert real.handshake_bytes_down
    plain = trial.payload_bytes + _HEAD_BYTES
    response = bytes(plain + ceil(plain / _RECORD_BYTES) * _RECORD_OVERHEAD_BYTES)
    step = _RECORD_BYTES + _RECORD_OVERHEAD_BYTES if habits.write_each_record else len(response)
    return Flights(
        bytes(real.handshake_bytes_up - _FINISHED_BYTES + _LONGER_HELLO_BYTES * habits.longer_hello),
        bytes(real.handshake_bytes_down),
        [response[start : start + step] for start in range(0, len(response), step)],
    )


class Replay:
    """It needs root, as in the guest."""

    def __init__(self, access: LaneAccess, habits: Habits) -> None:
        self._access, self._habits = access, habits
        self.window_segments = 0
        """The server's congestion window when the last request came."""
        with self._inside(access.server_namespace):
            usual_buffer = _sysctl("tcp_rmem").read_text()
            self._prepare("s0")
        with self._inside(access.client_namespace):
            self._prepare("c0")
            if habits.growing_buffer or habits.fixed_buffer:
                _sysctl("tcp_rmem").write_text(usual_buffer)
            _sysctl("tcp_moderate_rcvbuf").write_text(str(int(not habits.fixed_buffer)))

    def _prepare(self, interface: str) -> None:
        _sysctl("tcp_no_metrics_save").write_text(str(int(not self._habits.cached_metrics)))
        _sysctl("tcp_no_ssthresh_metrics_save").write_text(str(int(not self._habits.cached_ssthresh)))
        subprocess.run(["ip", "tcp_metrics", "flush", "all"], check=True)
        if self._habits.single_packets:
            subprocess.run(["ip", "link", "set", interface, "gso_max_segs", "1"], check=True)

    @contextmanager
    def _inside(self, namespace: Path) -> Generator[None]:
        with Path("/proc/thread-self/ns/net").open("rb") as home:
            join(self._access.user_namespace, namespace)
            try:
                yield
            finally:
                join(self._access.user_namespace, Path(f"/proc/self/fd/{home.fileno()}"))

    def cached(self) -> str:
        """What the server's kernel has kept of earlier connections."""
        with self._inside(self._access.server_namespace):
            return subprocess.check_output(["ip", "tcp_metrics"], text=True).strip()

    def _socket(self, namespace: Path, timeout_s: float) -> socket.socket:
        with self._inside(namespace):
            made = socket.socket()
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self._habits.graceful_close:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        made.settimeout(timeout_s)
        return made

    def ttlb_ms(self, flights: Flights, timeout_s: float) -> float:
        """Infinite for a failure."""
        accepted: list[socket.socket] = []
        with (
            self._socket(self._access.server_namespace, timeout_s) as listener,
            self._socket(self._access.client_namespace, timeout_s) as client,
        ):
            listener.bind((self._access.server_address, 0))
            listener.listen(8)
            Thread(target=self._serve, args=(listener, flights, accepted), daemon=True).start()
            started_s = time.monotonic()
            try:
                self._fetch(client, listener.getsockname(), flights)
                taken_s = time.monotonic() - started_s
            except OSError:
                taken_s = inf
        for served in accepted:
            served.close()
        if not self._habits.graceful_close:
            time.sleep(_EMPTYING_S)
        return 1000 * taken_s if taken_s <= timeout_s else inf

    def _fetch(self, client: socket.socket, address: tuple[str, int], flights: Flights) -> None:
        client.connect(address)
        self._hasten_acks(client)
        client.sendall(flights.hello)
        _receive(client, len(flights.handshake))
        client.sendall(bytes(_FINISHED_BYTES))
        client.sendall(bytes(_REQUEST_BYTES))
        _receive(client, sum(map(len, flights.writes)))

    def _serve(self, listener: socket.socket, flights: Flights, accepted: list[socket.socket]) -> None:
        # The client judges the outcome.
        with suppress(OSError):
            served, _ = listener.accept()
            accepted.append(served)
            served.settimeout(listener.gettimeout())
            self._hasten_acks(served)
            _receive(served, len(flights.hello))
            served.sendall(flights.handshake)
            _receive(served, _FINISHED_BYTES + _REQUEST_BYTES)
            state = served.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _CWND_OFFSET + 4)
            (self.window_segments,) = struct.unpack_from("I", state, _CWND_OFFSET)
            for write in flights.writes:
                served.sendall(write)

    def _hasten_acks(self, end: socket.socket) -> None:
        if self._habits.quickack:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _sysctl(name: str) -> Path:
    return Path("/proc/sys/net/ipv4", name)


def _receive(end: socket.socket, count: int) -> None:
    while count > 0:
        if not (got := end.recv(min(count, 2**16))):
            raise ConnectionError
        count -= len(got)
