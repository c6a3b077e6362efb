"""Replays the flights of a TLS connection between a plain TCP client and server, with no cryptography.

The real endpoints cannot be set up in ways that make one sample depend on another, such as cached TCP
metrics. The published study may have been set up in such ways, so the replay has an option for each.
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
from pqttlb.testbed.processes.namespaces import join_namespaces
from pqttlb.testbed.trial import Trial

_FINISHED_BYTES, _REQUEST_BYTES, _HTTP_HEADER_BYTES = 64, 70, 43
_RECORD_BYTES, _RECORD_OVERHEAD_BYTES = 8087, 22
# A second key share and a longer list of cipher suites add about this much to a ClientHello, which takes
# the hybrid ClientHello past one segment.
_EXTRA_HELLO_BYTES = 150
# The pause after a connection is longer than a whole response can wait in the link's queue. The pause costs
# no real time, because the guest skips idle time.
_QUEUE_DRAIN_S = 5
# The field tcpi_snd_cwnd lies at this byte offset in the kernel's struct tcp_info.
_SND_CWND_OFFSET = 80


@dataclass(frozen=True)
class ReplayOptions:
    """These options set how the replay uses TCP. The defaults match pqttlb with `placement = "sender"`."""

    disable_gso: bool = False
    write_each_record: bool = False
    autotuned_rcvbuf: bool = False
    """The client's receive buffer starts at Linux's default size, and Linux grows it on demand."""
    fixed_rcvbuf: bool = False
    """The client's receive buffer stays at Linux's default size, as it does when a client reads slowly."""
    longer_hello: bool = False
    quickack: bool = True
    delayed_acks: bool = False
    """The client clears TCP_QUICKACK when its handshake ends, which turns delayed ACKs on."""
    graceful_close: bool = False
    """A connection ends with a FIN, not a RST, and the next starts while its packets are still in flight."""
    cached_metrics: bool = False
    cached_ssthresh: bool = False
    client_netem: tuple[str, ...] = ()
    """Netem qdiscs with these arguments of `tc` replace pqttlb's. Each is the child of the one before it."""
    server_netem: tuple[str, ...] = ()


@dataclass(frozen=True)
class Flights:
    """A `Flights` holds dummy data of the size of each flight of one TLS connection."""

    client_hello: bytes
    server_handshake: bytes
    response_writes: list[bytes]


def build_flights(trial: Trial, real: Measurement, options: ReplayOptions) -> Flights:
    """Builds flights whose handshake has the sizes that were measured on the connection `real`."""
    assert real.handshake_bytes_up
    assert real.handshake_bytes_down
    plaintext_bytes = trial.payload_bytes + _HTTP_HEADER_BYTES
    response = bytes(plaintext_bytes + ceil(plaintext_bytes / _RECORD_BYTES) * _RECORD_OVERHEAD_BYTES)
    write_bytes = _RECORD_BYTES + _RECORD_OVERHEAD_BYTES if options.write_each_record else len(response)
    return Flights(
        bytes(real.handshake_bytes_up - _FINISHED_BYTES + _EXTRA_HELLO_BYTES * options.longer_hello),
        bytes(real.handshake_bytes_down),
        [response[start : start + write_bytes] for start in range(0, len(response), write_bytes)],
    )


class Replay:
    """A `Replay` makes replayed connections across a held lane. The process must be root, as in the guest."""

    def __init__(self, lane: LaneAccess, options: ReplayOptions) -> None:
        self._lane, self._options = lane, options
        self.cwnd_segments = 0
        """The server's congestion window when the last request arrived."""
        with self._in_namespace(lane.server_namespace):
            default_rmem = _sysctl_path("tcp_rmem").read_text()
            self._configure_namespace("s0", options.server_netem)
        with self._in_namespace(lane.client_namespace):
            self._configure_namespace("c0", options.client_netem)
            if options.autotuned_rcvbuf or options.fixed_rcvbuf:
                _sysctl_path("tcp_rmem").write_text(default_rmem)
            _sysctl_path("tcp_moderate_rcvbuf").write_text(str(int(not options.fixed_rcvbuf)))

    def _configure_namespace(self, interface: str, netem: tuple[str, ...]) -> None:
        _sysctl_path("tcp_no_metrics_save").write_text(str(int(not self._options.cached_metrics)))
        _sysctl_path("tcp_no_ssthresh_metrics_save").write_text(str(int(not self._options.cached_ssthresh)))
        subprocess.run(["ip", "tcp_metrics", "flush", "all"], check=True)
        if self._options.disable_gso:
            subprocess.run(["ip", "link", "set", interface, "gso_max_segs", "1"], check=True)
        if netem:
            subprocess.run(f"tc qdisc del dev {interface} root".split(), check=True)
        for depth, arguments in enumerate(netem):
            place = f"parent {depth}:1" if depth else "root"
            command = f"tc qdisc add dev {interface} {place} handle {depth + 1}: netem {arguments}"
            subprocess.run(command.split(), check=True)

    @contextmanager
    def _in_namespace(self, namespace: Path) -> Generator[None]:
        with Path("/proc/thread-self/ns/net").open("rb") as original:
            join_namespaces(self._lane.user_namespace, namespace)
            try:
                yield
            finally:
                join_namespaces(self._lane.user_namespace, Path(f"/proc/self/fd/{original.fileno()}"))

    def read_tcp_metrics(self) -> str:
        """Returns the TCP metrics that the server's kernel has cached from earlier connections."""
        with self._in_namespace(self._lane.server_namespace):
            return subprocess.check_output(["ip", "tcp_metrics"], text=True).strip()

    def read_server_counters(self) -> dict[str, int]:
        """Returns the counters of the server's network stack, by the names that `nstat` gives them."""
        with self._in_namespace(self._lane.server_namespace):
            text = "".join(Path("/proc/thread-self/net", name).read_text() for name in ("snmp", "netstat"))
        # Each protocol has a line of names and then a line of values, and both begin with the protocol.
        rows = [line.split() for line in text.splitlines()]
        return {
            names[0].removesuffix(":") + name: int(value)
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, value in zip(names[1:], values[1:], strict=True)
        }

    def _open_socket(self, namespace: Path, timeout_s: float) -> socket.socket:
        with self._in_namespace(namespace):
            sock = socket.socket()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self._options.graceful_close:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        sock.settimeout(timeout_s)
        return sock

    def measure_ttlb_ms(self, flights: Flights, timeout_s: float) -> float:
        """Replays one connection and returns its TTLB, which is infinite if the connection failed."""
        accepted: list[socket.socket] = []
        with (
            self._open_socket(self._lane.server_namespace, timeout_s) as listener,
            self._open_socket(self._lane.client_namespace, timeout_s) as client,
        ):
            listener.bind((self._lane.server_address, 0))
            listener.listen(8)
            Thread(target=self._run_server, args=(listener, flights, accepted), daemon=True).start()
            started_s = time.monotonic()
            try:
                self._run_client(client, listener.getsockname(), flights)
                elapsed_s = time.monotonic() - started_s
            except OSError:
                elapsed_s = inf
        for connection in accepted:
            connection.close()
        if not self._options.graceful_close:
            time.sleep(_QUEUE_DRAIN_S)
        return 1000 * elapsed_s if elapsed_s <= timeout_s else inf

    def _run_client(self, client: socket.socket, address: tuple[str, int], flights: Flights) -> None:
        client.connect(address)
        self._set_quickack(client)
        client.sendall(flights.client_hello)
        _receive_exactly(client, len(flights.server_handshake))
        client.sendall(bytes(_FINISHED_BYTES))
        if self._options.delayed_acks:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
        client.sendall(bytes(_REQUEST_BYTES))
        _receive_exactly(client, sum(map(len, flights.response_writes)))

    def _run_server(self, listener: socket.socket, flights: Flights, accepted: list[socket.socket]) -> None:
        # An error on the server's side is ignored, because the client notices the failure and reports it.
        with suppress(OSError):
            connection, _ = listener.accept()
            accepted.append(connection)
            connection.settimeout(listener.gettimeout())
            self._set_quickack(connection)
            _receive_exactly(connection, len(flights.client_hello))
            connection.sendall(flights.server_handshake)
            _receive_exactly(connection, _FINISHED_BYTES + _REQUEST_BYTES)
            state = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _SND_CWND_OFFSET + 4)
            (self.cwnd_segments,) = struct.unpack_from("I", state, _SND_CWND_OFFSET)
            for write in flights.response_writes:
                connection.sendall(write)

    def _set_quickack(self, sock: socket.socket) -> None:
        if self._options.quickack:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _sysctl_path(name: str) -> Path:
    return Path("/proc/sys/net/ipv4", name)


def _receive_exactly(sock: socket.socket, count: int) -> None:
    while count > 0:
        if not (data := sock.recv(min(count, 2**16))):
            raise ConnectionError
        count -= len(data)
