"""Tests resumption, retries, fallback key shares, client certificates and compression, across a lane."""

import dataclasses

import pandas as pd
import pytest
from loopback import STACKS
from made_up import sweep_of

from pqttlb.analysis import summary
from pqttlb.experiments import InputError, run
from pqttlb.experiments.storage.stored_traces import read_traces
from pqttlb.experiments.sweeps.document import read_sweep, sweep_to_document
from pqttlb.experiments.trials import sweep_chains
from pqttlb.experiments.values.axes import CLIENT_CHAIN, CLIENT_SIGNATURE, ISSUERS, PAYLOAD, SIGNATURE
from pqttlb.experiments.values.table import Table
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.traces import Packet

RTT_MS = 300
ON_BOTH_STACKS = {
    "stack": STACKS,
    "group": "X25519MLKEM768",
    "rtt": f"{RTT_MS}ms",
    "bandwidth": "1Gbit",
    "samples": 3,
}


def minimum_by(samples, axis, column):
    """Returns the smallest value of a column, for each value of the axis (rows) and each stack (columns)."""
    return samples.groupby([axis, "stack"])[column].min().unstack()


def waits_for_an_ack(packets, ttfb_ms):
    """Tells whether the client sent the end of its second flight only after an ACK of that flight's start."""
    before_response = [packet for packet in packets if packet.sent_ns < ttfb_ms * 1e6]
    _syn, _hello, *segments = [packet for packet in before_response if packet.is_up and packet.data_bytes]
    ack = next(packet for packet in packets if not packet.is_up and packet.sent_ns > segments[0].arrived_ns)
    return segments[-1].sent_ns > ack.arrived_ns


def samples_with_packets(folder):
    """Yields the stored row and the packets of each sample that has a trace."""
    for part in (folder / "samples").iterdir():
        rows = pd.read_parquet(part)
        for index, trace in read_traces(part, rows.index, has_checksum=True).items():
            yield rows.loc[index], [Packet(*fields) for fields in trace.packets]


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_retry_takes_a_round_trip_and_a_resumption_sends_no_chain(tmp_path):
    axes = {"handshake": ["full", "retry", "resumed"], "chain": ["2KiB", "8KiB"], "payload": [0, 100]}
    samples = run(out=tmp_path, overrides=ON_BOTH_STACKS | axes)
    assert set(samples["outcome"]) == {"ok"}
    assert (samples["handshake_ms"] > samples["handshake_round_trips"] * RTT_MS).all()
    round_trips = minimum_by(samples, "handshake", "handshake_round_trips")
    assert round_trips.to_dict() == {stack: {"full": 2, "resumed": 2, "retry": 3} for stack in STACKS}
    resumed = samples[samples["handshake"] == "resumed"].groupby("stack")
    assert resumed[["handshake_bytes_up", "handshake_bytes_down"]].nunique().eq(1).all(axis=None)
    assert resumed["handshake_bytes_down"].max().between(1088, 2048).all()


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_round_trips_are_the_same_at_any_rtt_and_bandwidth(tmp_path):
    """The flights have 1, 15 and 36 segments, and slow start sends 10, 20 and 40."""
    links = {"rtt": [0, "5ms", "35ms"], "bandwidth": ["512kbit", "100Mbit"], "samples": 2}
    samples = run(out=tmp_path, overrides=links | {"chain": ["natural", "20KiB", "50KiB"]})
    assert samples.groupby("chain_bytes")["handshake_round_trips"].agg(set).tolist() == [{2}, {3}, {4}]


@pytest.mark.parametrize(
    ("text", "payloads"),
    [
        ("[tls.a]", {0}),
        ('[tls.a]\n[tls.b]\nclient_signature = "ML-DSA-87"', {1}),
        ('payload = 0\n[tls.a]\nclient_chain = "4KiB"', {0}),
    ],
)
def test_any_client_certificate_makes_the_whole_sweeps_default_payload_a_byte(tmp_path, text, payloads):
    sweep = sweep_of(tmp_path, text)
    assert {cell[PAYLOAD] for cell in sweep.cells} == payloads
    assert read_sweep("", Table(sweep_to_document(sweep), ""), tmp_path).cells == sweep.cells


@pytest.mark.usefixtures("namespaces")
def test_a_fallback_adds_its_name_and_its_share_to_the_hello(tmp_path):
    samples = run(
        out=tmp_path, overrides=ON_BOTH_STACKS | {"fallback_group": ["none", "x25519", "P-256"], "rtt": 0}
    )
    sent, segments = (
        minimum_by(samples, "fallback_group", f"handshake_{unit}_up") for unit in ("bytes", "segments")
    )
    for stack in STACKS:
        # By RFC 8446, a fallback adds its group's id twice, a length, and the public key.
        assert (sent[stack] - sent[stack]["none"]).to_dict() == {"none": 0, "x25519": 38, "secp256r1": 71}
        assert segments[stack].to_dict() == {"none": 2, "x25519": 2, "secp256r1": 3}


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_clients_chain_past_its_window_delays_the_first_byte_and_not_the_handshake(tmp_path):
    axes = {"client_chain": "16KiB", "client_initcwnd": [10, 24], "payload": "1KiB"}
    samples = run(out=tmp_path, overrides=ON_BOTH_STACKS | axes)
    assert set(samples["client_chain_bytes"]) == {16_384}
    # The hello takes one segment, and the chain with its signature takes twelve. They are counted whether or
    # not the congestion window has let them go.
    assert set(samples["handshake_segments_up"]) == {13}
    assert set(samples["handshake_round_trips"]) == {2}
    assert (samples["ttfb_ms"] > samples["client_initcwnd"].map({10: 4, 24: 3}) * RTT_MS).all()
    # The larger window lets the chain and the request go at once, so the first byte waits for no ACK.
    fitting = {
        (row["stack"], row["client_initcwnd"])
        for row, packets in samples_with_packets(tmp_path)
        if not waits_for_an_ack(packets, row["ttfb_ms"])
    }
    assert fitting == {(stack, 24) for stack in STACKS}


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_rejected_client_is_a_failure_with_or_without_a_payload(tmp_path, monkeypatch):
    class WrongRootFactory(ChainFactory):
        def chains(self, spec):
            chains, trust = super().chains(spec), ChainFactory().chains(spec).client.trust
            return dataclasses.replace(chains, client=dataclasses.replace(chains.client, trust=trust))

    monkeypatch.setattr(sweep_chains, "ChainFactory", WrongRootFactory)
    axes = {"client_signature": "P-256", "payload": [0, 100], "rtt": "20ms"}
    samples = run(out=tmp_path, overrides=ON_BOTH_STACKS | axes)
    assert samples["outcome"].tolist() == ["certificate"] * 12
    assert samples["ttlb_ms"].isna().all()


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_compression_shrinks_names_and_not_padding(tmp_path):
    axes = {"certificate_compression": ["none", "zlib", "brotli"], "issuers": " > ".join(["P-256"] * 7)}
    axes |= {"chain": "8KiB", "stack": "rustls", "rtt": 0, "client_signature": "Ed25519"}
    run(out=tmp_path, overrides=ON_BOTH_STACKS | axes)
    rows = summary(tmp_path).set_index("certificate_compression")
    saved = rows["handshake_bytes_down"]["none"] - rows["handshake_bytes_down"]
    assert not rows["failures"].any()
    assert saved[["zlib", "brotli"]].between(500, 2900).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"signature": "ed25519"},
            '--signature: s2n-tls has no Ed25519, and rustls has: set stack = "rustls"',
        ),
        ({"issuers": "P-256 > Ed25519"}, "--issuers: s2n-tls has no Ed25519"),
        ({"group": "mlkem768"}, "--group: s2n-tls has no MLKEM768, and rustls has"),
        ({"certificate_compression": "zlib"}, "no certificate compression, and rustls has"),
        (
            {"handshake": "resumed", "client_chain": "2KiB"},
            "--handshake: .* client certificates, and rustls has",
        ),
        ({"fallback_group": "P-256"}, "two classical key shares, and rustls has"),
        ({"group": "P-521", "stack": "rustls"}, 'rustls has no secp521r1, .* set stack = "s2n-tls"'),
        ({"group": "P-521", "signature": "Ed25519"}, "s2n-tls has no Ed25519, and rustls has no secp521r1"),
        ({"client_chain": "100B"}, "--client-chain: 100 bytes are too few"),
        ({"key_file": "key.pem"}, "--key-file: it needs a chain_file"),
        ({"fallback_group": "X25519MLKEM768"}, "--fallback-group: unknown name"),
        ({"issuers": ">".join(["P-256"] * 8)}, "at most 7"),
        ({"issuers": "P-256 >"}, "unknown name"),
    ],
)
def test_what_cannot_be_is_refused_before_the_run(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        run(out=tmp_path / "out", overrides={"stack": "s2n-tls"} | keys)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["ML-DSA-65 > ML-DSA-87", "mldsa65>mldsa87", " ml-dsa-65 -> ML-DSA-87 "])
def test_issuers_read_as_people_type_them(text):
    assert ISSUERS.parse(text) == ("ML-DSA-65", "ML-DSA-87")


def test_defaults_that_follow_another_key_do_so_cell_by_cell_and_in_a_stored_sweep(tmp_path):
    sweep = sweep_of(
        tmp_path,
        """
        [tls.left-out]
        [tls.given]
        signature = "RSA-2048"
        client_signature = "none"
        [[grid]]
        [[grid]]
        chain_file = "mine.pem"
        client_chain = "4KiB"
        """,
    )
    assert [(c[SIGNATURE], c[CLIENT_SIGNATURE], c[CLIENT_CHAIN]) for c in sweep.cells] == [
        ("ECDSA-P256", None, None),
        ("RSA-2048", None, None),
        (None, "ECDSA-P256", 4096),
        ("RSA-2048", None, None),
    ]
    assert read_sweep("", Table(sweep_to_document(sweep), ""), tmp_path).cells == sweep.cells
