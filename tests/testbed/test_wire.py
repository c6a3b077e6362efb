"""Reads captures of the built-in client as if it were a user's, and compares that with its own report."""

import random
import struct

import pytest
from mangling import FUZZ, mangled

from pqttlb.experiments import run
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.testbed.wire.connection import Frame
from pqttlb.testbed.wire.quic import observe_quic
from pqttlb.testbed.wire.quic_packets import CLOSE, _read_frames, _Reader
from pqttlb.testbed.wire.tcp import observe_tcp

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]

RTT_MS = 100
OBSERVERS = {"tcp": observe_tcp, "quic": observe_quic}
SWEEP = f"""
samples = 3
rtt = "{RTT_MS}ms"
loss = ["0%", "3%"]
timeout = "10s"
payload = ["1B", "64KiB"]
[tls.plain]
stack = "s2n-tls"
[tls.large]
stack = "rustls"
group = "X25519MLKEM768"
signature = "ML-DSA-44"
handshake = ["full", "retry"]
[tls.mutual]
stack = ["s2n-tls", "rustls"]
client_signature = "ECDSA-P256"
[[grid]]
[[grid]]
profiles = "large"
transport = "quic"
address_validation = ["none", "retry"]
[[grid]]
profiles = "large"
transport = "quic"
loss = "0%"
payload = "2MiB"
"""


def read_capture(path):
    """Returns the frames and the key log of a pcapng file."""
    content, frames, secrets, start = path.read_bytes(), [], "", 0
    while start < len(content):
        kind, length, _, high, low, size = struct.unpack_from(">6I", content, start)
        if kind == 10:
            secrets = content[start + 16 : start + 16 + high].decode()
        if kind == 6:
            frame = content[start + 28 : start + 28 + size]
            is_up, is_udp, header = frame[27] == 18, frame[23] == 17, frame[34:]
            port, sequence = struct.unpack_from(">H", header, 2 * (not is_up))[0], int.from_bytes(header[4:8])
            is_syn, payload = (
                not is_udp and bool(header[13] & 2),
                header[8 if is_udp else header[12] >> 4 << 2 :],
            )
            frames.append(Frame(high << 32 | low, is_up, port, is_udp, is_syn, sequence, payload))
        start += length
    return frames, secrets


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """Returns each successful sample's row, frames, chains and secrets."""
    folder = tmp_path_factory.mktemp("wire")
    (folder / "s.toml").write_text(SWEEP)
    samples = run(folder / "s.toml", out=folder / "out", capture=3, backend="relay").query("outcome == 'ok'")
    chains = SweepChains(load_sweep(folder / "s.toml", {}))
    by_profile = {cell.profile: chains.chains(profile) for cell, profile in chains.profiles.items()}
    rows = list(samples.itertuples())
    return [(row, *read_capture(folder / "out" / row.capture), by_profile[row.profile]) for row in rows]


@pytest.mark.parametrize("has_secrets", [True, False])
def test_the_wire_shows_the_clients_own_stages_and_sizes(captured, has_secrets):
    for row, frames, secrets, chains in captured:
        seen = OBSERVERS[row.transport](frames, chains, row.payload_bytes, secrets * has_secrets)
        assert seen.transcript.server_hello.key_shares == [row.group]
        assert len(seen.transcript.server_hellos) == 1 + (row.handshake == "retry")
        if row.transport == "quic" and not has_secrets and row.payload_bytes == 1:
            continue
        # The client takes its times after the packets have come, and a busy host can make that much later.
        handshake_ms, ttlb_ms = (
            (ns - frames[0].unix_ns) / 1e6 for ns in (seen.handshake_unix_ns, seen.last_byte_unix_ns)
        )
        allowed_ms = RTT_MS / 2 + row.distortion_ms
        assert abs(row.handshake_ms - handshake_ms) < allowed_ms, row
        assert abs(row.ttlb_ms - ttlb_ms) < allowed_ms, row
        assert seen.hello_bytes == row.client_hello_bytes
        assert seen.is_transcript_whole == (has_secrets or row.transport == "tcp")
        if seen.is_transcript_whole:
            sizes = len(seen.transcript.up), len(seen.transcript.down)
            assert sizes == (row.handshake_bytes_up, row.handshake_bytes_down), row
        if has_secrets:
            assert sum(map(len, seen.transcript.server_certificates)) == row.chain_bytes


def test_a_response_that_lacks_its_last_packet_has_no_last_byte(captured):
    for row, frames, secrets, chains in captured:
        if not row.loss and row.payload_bytes > 1:
            last = max(i for i, frame in enumerate(frames) if not frame.is_up and len(frame.payload) > 100)
            assert not OBSERVERS[row.transport](
                frames[:last], chains, row.payload_bytes, secrets
            ).last_byte_unix_ns


def test_whatever_the_frames_hold_they_are_read_without_an_error(captured):
    small = [sample for sample in captured if sample[0].payload_bytes == 1]
    has_ended = set()
    for seed in range(FUZZ * 1500):
        draws = random.Random(seed)
        row, frames, secrets, chains = draws.choice(small)
        frames, index = list(frames), draws.choice([i for i, frame in enumerate(frames) if frame.payload])
        head, rest = frames[index].payload[:60], frames[index].payload[60:]
        frames[index] = frames[index]._replace(payload=mangled(head, draws) + rest * (draws.random() < 0.9))
        seen = OBSERVERS[row.transport](frames, chains, 1, secrets)
        has_ended.add(bool(seen.last_byte_unix_ns))
        seen.transcript.message_sizes()
        for hello in seen.transcript.client_hellos:
            hello.describe_offer()
    assert has_ended == {True, False}


def test_whatever_a_decrypted_packet_holds_its_frames_are_read_to_an_end():
    """Damage to a datagram fails its authentication, and so never reaches this parser."""
    # These are an ACK with two ranges, CRYPTO, NEW_CONNECTION_ID, STREAM with an offset and a length, and
    # PING.
    clean = bytes.fromhex("020a000200010101010600036162631801000401020304" + "00" * 16 + "0e04020378797a01")
    assert [piece.data for piece in _read_frames(_Reader(clean))] == [b"abc", b"xyz"]
    counts = set()
    for seed in range(FUZZ * 3000):
        payload = mangled(clean, random.Random(seed))
        pieces = list(_read_frames(_Reader(payload)))
        assert sum(len(piece.data) for piece in pieces) <= len(payload)
        counts.add(len(pieces))
    assert counts >= {0, 1, 2}


@pytest.mark.parametrize(("frames", "closes"), [("1c000000", True), ("011d410000", True), ("0100", False)])
def test_both_types_of_connection_close_are_found(frames, closes):
    assert (CLOSE in _read_frames(_Reader(bytes.fromhex(frames)))) == closes
