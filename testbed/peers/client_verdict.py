"""Turns the packets and the exit of a user's client into its report, and checks that its connection was the
one that was asked for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..chains import Chains
from ..measurement import Distortion
from ..processes.json_lines import describe_exit
from ..trial import Trial
from ..wire.connection import Frame, ObservedConnection
from ..wire.hellos import PRE_SHARED_KEY
from ..wire.quic import observe_quic
from ..wire.tcp import observe_tcp
from ..wire.transcript import Transcript
from .client_watch import Reading
from .reports import ClientReport, ConnectionProgress, ConnectionUsage, Failure

_Observer = Callable[[Sequence[Frame], Chains, int, str], ObservedConnection]
# Each transport has whether it is UDP, and the function that reads it.
_OBSERVERS: dict[str, tuple[bool, _Observer]] = {"tcp": (False, observe_tcp), "quic": (True, observe_quic)}
# A flight that is no larger than this beside its hellos has neither a certificate nor a signature.
_MAX_ANONYMOUS_FLIGHT_BYTES = 200


@dataclass(frozen=True)
class ClientRun:
    """What is known of one process of a user's client, apart from its packets."""

    status: int | None
    """The exit status, or None if the process was still running at its timeout."""
    cpu_ns: int
    readings: Sequence[Reading] | None
    """A client that had the host to itself has none. It waited only for its own threads, as it would
    anywhere.
    """
    secrets: str
    output: str


def report_on(
    run: ClientRun, frames: Sequence[Frame], trial: Trial, chains: Chains, secrets: str
) -> ClientReport:
    is_udp, observe = _OBSERVERS[trial.transport.name]
    by_port: dict[int, list[Frame]] = {
        f.client_port: [] for f in frames if f.is_up and f.payload and f.is_udp == is_udp
    }
    for frame in (f for f in frames if f.is_udp == is_udp and f.client_port in by_port):
        by_port[frame.client_port].append(frame)
    observed = {port: observe(own, chains, trial.payload_bytes, secrets) for port, own in by_port.items()}
    # A browser opens spare connections. The one that counts is the last to bring the body, or else the first.
    port = max(observed, key=lambda port: observed[port].last_byte_unix_ns or 0, default=0)
    seen = observed.get(port) or ObservedConnection(Transcript(b"", b"", ""))
    start_ns = frames[0].unix_ns if frames else 0
    return ClientReport(
        _find_failure(run, seen, bool(observed), trial, chains),
        replace(_progress(seen, start_ns, trial), connections=len(observed)),
        port,
        start_ns,
        (seen.transcript.up, seen.transcript.down),
        secrets,
        seen.close_datagram if len(observed) == 1 else None,
        _usage(run, seen, start_ns, trial.link.rtt_ns),
        other_ports=tuple({frame.client_port for frame in frames if frame.is_syn} - {port}),
    )


def _find_failure(
    run: ClientRun, seen: ObservedConnection, has_connected: bool, trial: Trial, chains: Chains
) -> Failure | None:
    """No message has any of the client's output, because messages are stored."""
    hello, group = seen.transcript.server_hello, trial.profile.tls.group
    if hello and not hello.is_tls_1_3:
        return Failure("negotiation", "the client and the server did not speak TLS 1.3")
    if hello and hello.key_shares != [group]:
        chosen = next(iter(hello.key_shares), "no group")
        return Failure(
            "negotiation",
            f"the client and the server chose {chosen}, not {group}: to measure that, set it as the "
            "profile's group",
        )
    if hello and PRE_SHARED_KEY in hello.extensions:
        return Failure("negotiation", "the client resumed an earlier session")
    if run.status:
        return Failure("client", f"the client {describe_exit(run.status)}")
    if not has_connected:
        return Failure(
            "timeout" if run.status is None else "client",
            f"the client made no {trial.transport.name.upper()} connection",
        )
    if run.status is None:
        return Failure("timeout", "the client had not exited by its timeout")
    if not seen.handshake_unix_ns:
        return Failure("client", "the client exited before its handshake had ended")
    last_flight_bytes = len(seen.transcript.up) - sum(h.size_bytes for h in seen.transcript.client_hellos)
    if chains.client and seen.is_transcript_whole and last_flight_bytes <= _MAX_ANONYMOUS_FLIGHT_BYTES:
        return Failure("negotiation", "the client sent no certificate")
    if not seen.last_byte_unix_ns:
        return Failure(
            "body_length", f"the client exited before a body of {trial.payload_bytes} bytes had reached it"
        )
    return None


def _progress(seen: ObservedConnection, start_ns: int, trial: Trial) -> ConnectionProgress:
    # A user's server may send tickets or HTTP/2's settings before its response, and they look the same.
    first_byte_ns = seen.first_byte_unix_ns if trial.profile.server.is_built_in else None
    later = (first_byte_ns, seen.last_byte_unix_ns) if trial.payload_bytes else [seen.handshake_unix_ns] * 2
    times = (ns and ns - start_ns for ns in (seen.connect_unix_ns, seen.handshake_unix_ns, *later))
    transcript, has_sizes = seen.transcript, seen.handshake_unix_ns and seen.is_transcript_whole
    return ConnectionProgress(
        *times,
        client_hello_bytes=seen.hello_bytes,
        handshake_bytes_up=len(transcript.up) if has_sizes else None,
        handshake_bytes_down=len(transcript.down) if has_sizes else None,
        handshake_segments_up=seen.segments_up,
        handshake_segments_down=seen.segments_down,
        certificates_sent=seen.certificates,
        cipher_suite=transcript.server_hello and transcript.server_hello.suite_name,
    )


def _usage(run: ClientRun, seen: ObservedConnection, start_ns: int, rtt_ns: int) -> ConnectionUsage:
    """Takes the CPU time and the waits for a CPU between the readings that followed the first packet and the
    Finished. Each reading must have come before the server could answer that packet.
    """
    if run.readings is None:
        return ConnectionUsage(
            run.cpu_ns, None, Distortion(0, 0, 0), datagrams=seen.datagrams, is_built_in=False
        )
    first, finished = (
        next((r for r in run.readings if at_ns and at_ns <= r.unix_ns < at_ns + rtt_ns), None)
        for at_ns in (start_ns, seen.handshake_unix_ns)
    )
    cpu_ns, distortion = None, None
    if first and finished and first.cpu_ns is not None and finished.cpu_ns is not None:
        cpu_ns = finished.cpu_ns - first.cpu_ns
    until_ns = max(finished.unix_ns if finished else 0, seen.last_byte_unix_ns or 2**63)
    if waits_ns := [
        r.cpu_wait_ns for r in run.readings if r.unix_ns <= until_ns and r.cpu_wait_ns is not None
    ]:
        early_ns = finished.cpu_wait_ns if finished and finished.cpu_wait_ns is not None else waits_ns[-1]
        distortion = Distortion(early_ns, waits_ns[-1], waits_ns[-1])
    return ConnectionUsage(run.cpu_ns, cpu_ns, distortion, datagrams=seen.datagrams, is_built_in=False)
