"""Network, backend and endpoints put together: the steps of one sample."""

from dataclasses import dataclass

from .backend import Backend
from .endpoints import Endpoints, Usage
from .errors import HostError, InstrumentError
from .network import Lane, Network
from .round_trips import count_round_trips
from .shape import shapes
from .trial import Link, Measurement, Tcp, Tls, Trial


@dataclass(frozen=True)
class Rig:
    network: Network
    backend: Backend
    endpoints: Endpoints

    async def open(self, lane: Lane, link: Link, tcp: Tcp, seed: int) -> None:
        await lane.set_tcp(tcp)
        await self.backend.open(lane, *shapes(link, seed))

    async def measure(self, lane: Lane, trial: Trial) -> Measurement:
        await self.open(lane, trial.link, trial.tcp, trial.seed)
        connection = await self.endpoints.pair_of(trial.tls).connect(lane, trial)
        link = await self.backend.close(lane)

        client, server = connection.client, connection.server
        # Only a connected socket has taken its route's settings, and both are once TLS has finished.
        if connection.outcome == "ok":
            _check(
                trial.tcp, {client.congestion_control, server.congestion_control}, client.first_window_bytes
            )
            _check_core(trial.tls, client, server)
        core_ran = client.core_public_keys or server.core_public_keys
        late_ns = link.late_ns + (client.late_ns or 0) + (server.late_ns or 0)
        return Measurement(
            outcome=connection.outcome,
            error=connection.error,
            **vars(connection.progress),
            retransmits=client.retransmits + server.retransmits,
            queue_drops=link.queue_drops,
            client_cpu_ns=client.cpu_ns,
            server_cpu_ns=server.cpu_ns,
            distortion_ns=None if client.late_ns is None or server.late_ns is None else late_ns,
            handshake_round_trips=count_round_trips(trial, connection, late_ns),
            client_handshake_cpu_ns=client.handshake_cpu_ns,
            server_handshake_cpu_ns=server.handshake_cpu_ns,
            yardstick_ns=client.yardstick_ns + server.yardstick_ns,
            x25519_backend=self.endpoints.pair_of(trial.tls).libraries["core25519"] if core_ran else None,
        )


def _check(tcp: Tcp, congestion_controls: set[str], window_bytes: int) -> None:
    if congestion_controls != {tcp.congestion_control}:
        used = " and ".join(sorted(congestion_controls))
        raise HostError(f"asked for {tcp.congestion_control}, but the kernel used {used}")
    if window_bytes < tcp.client_window_segments * tcp.segment_bytes:
        raise HostError(
            f"this kernel opens the client's first window to {window_bytes // tcp.mss_bytes} segments, not "
            f"{tcp.client_window_segments}: lower client_initrwnd, or use a newer kernel or a larger tcp_rmem"
        )


def _check_core(tls: Tls, *ends: Usage) -> None:
    """The core comes in by way of the linker, which a new AWS-LC could bypass without a word."""
    if any((end.core_public_keys > 0, end.core_shared_secrets > 0) != (tls.runs_core,) * 2 for end in ends):
        raise InstrumentError(f"asked for x25519 by {tls.x25519}, but {tls.group} ran on other code")
