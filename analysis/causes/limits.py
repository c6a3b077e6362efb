"""This module says in numbers how a flight met the limit that held it back."""

from ...experiments.trials.from_cells import transport_of
from ...experiments.values.axes import INITIAL_RTT
from ...testbed.transports.quic import AMPLIFICATION_FACTOR, DATAGRAM_BYTES
from .breakdown import DelayBreakdown
from .timeline import DelayCause


def describe_handshake_limit(side: DelayBreakdown, cause: DelayCause) -> tuple[str, list[str]]:
    """Names a limit that delayed a handshake, and gives a sentence for each flight that met it."""
    if cause is DelayCause.AMPLIFICATION:
        hello = side.median_sample.client_hello_segments
        return "the amplification limit", [
            f"The server sends {_server_flight(side)}. Until it has validated the client's address, "
            "it may send "
            f"{AMPLIFICATION_FACTOR * hello * DATAGRAM_BYTES:,} bytes, three times the hello's "
            f"{_count(hello, 'datagram')}."
        ]
    if cause is DelayCause.PACING:
        initial_rtt = INITIAL_RTT.format(side.cell[INITIAL_RTT]).replace("ms", " ms")
        return "pacing", [
            f"The server sends {_server_flight(side)}. After a burst of ten, it spreads its window "
            "over the RTT, "
            f"which it takes to be {initial_rtt} until an ACK has come."
        ]
    return _describe_flights_over_window(side)


def describe_request_over_initcwnd(side: DelayBreakdown) -> list[str]:
    """Returns a sentence if the client's last flight fills its initcwnd, so that the request has to wait."""
    sample, transport = side.median_sample, transport_of(side.cell)
    packets = sample.row["handshake_segments_up"] - sample.client_hello_segments
    burst = transport.first_burst(transport.client_initcwnd)
    sentence = (
        "The request waits for the client's congestion window: its last flight has "
        f"{_count(packets, transport.packet_name)}, and {_window_limit_phrase('client_initcwnd', burst)}"
    )
    return [sentence] if packets >= burst else []


def _describe_flights_over_window(side: DelayBreakdown) -> tuple[str, list[str]]:
    transport, hello = transport_of(side.cell), side.median_sample.client_hello_segments
    reasons: list[str] = []
    if hello > (burst := transport.first_burst(transport.client_initcwnd)):
        limit = _window_limit_phrase("client_initcwnd", burst)
        reasons.append(f"The hello has {_count(hello, transport.packet_name)}, and {limit}")
    burst = transport.first_burst(transport.initcwnd)
    window = min(transport.client_window_segments, burst)
    if side.median_sample.row["handshake_segments_down"] > window:
        limit = _window_limit_phrase("initcwnd" if window == burst else "client_initrwnd", window)
        reasons.append(f"The server sends {_server_flight(side)}, and {limit}")
        if window < burst:
            return "the client's receive window", reasons
    return "the congestion window" if reasons else "a window", reasons


def _server_flight(side: DelayBreakdown) -> str:
    row, name = side.median_sample.row, transport_of(side.cell).packet_name
    return f"{row['handshake_bytes_down']:,} bytes in {_count(row['handshake_segments_down'], name)}"


def _count(number: int, name: str) -> str:
    return f"{number} {name}{'s' * (number != 1)}"


def _window_limit_phrase(key: str, packets: int) -> str:
    return f"{key} lets {packets} leave before an ACK."
