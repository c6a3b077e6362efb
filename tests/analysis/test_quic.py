"""Tests QUIC across real lanes, and every command on its results."""

import shutil
import subprocess

import pytest
from in_process import invoke
from needs import need

from pqttlb.analysis import explain, export, predict, summary
from pqttlb.experiments import InputError, run

pytestmark = [pytest.mark.usefixtures("namespaces"), pytest.mark.slow]

RTT_MS = 200
QUIC = {"transport": "quic", "rtt": f"{RTT_MS}ms", "bandwidth": "300Mbit", "issuers": "ECDSA-P256"}
HYBRID = "X25519MLKEM768"
# The server's flight is its chain and about 450 bytes, or 1,550 with ML-KEM. By RFC 9000, it may send three
# times the hello's one or two datagrams, which hold about 3,450 or 6,900 bytes. A Retry or a token lifts that
# limit, and leaves the window's nine datagrams. Each entry has the round trips with neither, a Retry and a
# token.
ROUND_TRIPS = {
    ("x25519", 2800): (1, 2, 1),
    ("x25519", 3200): (2, 2, 1),
    (HYBRID, 5000): (1, 2, 1),
    (HYBRID, 5600): (2, 2, 1),
    (HYBRID, 9500): (2, 3, 2),
}
LIMITS_SWEEP = """
samples = 3
transport = "quic"
rtt = "200ms"
payload = "1KiB"
[tls.small]
group = "X25519MLKEM768"
[tls.large]
group = "X25519MLKEM768"
chain = 13500
[tls.early]
group = "X25519MLKEM768"
handshake = "0-rtt"
[[grid]]
[[grid]]
profiles = ["small", "large"]
address_validation = "token"
initcwnd = [10, 32]
"""


@pytest.fixture(scope="module")
def limits(tmp_path_factory):
    """Measures one flight that meets each of the three limits in turn."""
    folder = tmp_path_factory.mktemp("quic")
    (folder / "s.toml").write_text(LIMITS_SWEEP)
    run(folder / "s.toml", out=folder / "out", capture=1)
    return folder / "out"


@pytest.mark.parametrize("group", ["x25519", HYBRID])
def test_round_trips_follow_the_amplification_limit_and_the_window(tmp_path, group):
    expected = {chain: trips for (name, chain), trips in ROUND_TRIPS.items() if name == group}
    overrides = QUIC | {"group": group, "chain": list(expected), "address_validation": "none,retry,token"}
    samples = run(out=tmp_path, overrides=overrides | {"samples": 3})
    for row in samples.itertuples():
        trips = expected[row.chain_bytes][["none", "retry", "token"].index(row.address_validation)]
        assert row.handshake_round_trips == trips
        assert row.handshake_ms >= trips * RTT_MS
    # Neither a Retry nor the hello that drew it is a datagram of the handshake.
    counts = samples.groupby("chain_bytes")[["handshake_segments_up", "handshake_segments_down"]].nunique()
    assert counts["handshake_segments_up"].eq(1).all()
    assert samples["connect_ms"].isna().all()
    assert samples["retransmits"].eq(0).all()


def test_explain_tells_the_three_limits_apart(limits):
    rows = explain(limits, where={"profile": "large"}).set_index(["address_validation", "initcwnd"])
    waits = rows[["amplification_ms", "window_ms", "pacing_ms"]] > RTT_MS / 4
    assert waits.to_dict("index") == {
        key: {name: name == column for name in waits}
        for key, column in {
            ("none", 10): "amplification_ms",
            ("token", 10): "window_ms",
            ("token", 32): "pacing_ms",
        }.items()
    }
    said = invoke("explain", limits, "--where", "address_validation=none", "--where", "profile=large").stdout
    assert "its cause is the amplification limit" in said
    assert "it may send 7,200 bytes" in said


def test_early_data_brings_the_response_with_the_handshake(limits):
    rows = explain(limits, where={"address_validation": "none"}).set_index("profile")
    assert rows["request_ms"]["small"] >= 0.99 * RTT_MS
    assert rows[["round_trips_ms", "request_ms"]].loc["early"].sum() < 1.5 * RTT_MS


def test_the_model_is_never_slower_than_a_sample_and_within_half_a_round_trip(limits):
    samples, keys = export(limits), ["profile", "address_validation", "initcwnd"]
    predicted = predict(limits / "manifest.json").set_index(keys)["ttlb_ms"]
    fastest = (samples["ttlb_ms"] - samples["distortion_ms"]).groupby([samples[key] for key in keys]).min()
    assert (samples.groupby(keys)["ttlb_ms"].max() - predicted > -5).all()
    assert (fastest - predicted < RTT_MS / 2).all()


@pytest.mark.parametrize(
    ("limit", "settings"),
    [
        ("amplification", {}),
        ("window", {}),
        ("window", {"address_validation": "retry"}),
        ("pacing", {"address_validation": "token", "initcwnd": 32}),
    ],
)
def test_each_cliff_lies_between_two_chains_100_bytes_apart(tmp_path, limit, settings):
    """A flight shares its datagrams with ACKs, whose number and size depend on the timing."""
    overrides = QUIC | {"group": HYBRID, "samples": 3} | settings
    (cliff,) = predict(overrides=overrides, cliffs=True)[f"{limit}_cliff_bytes"]
    run(out=tmp_path, overrides=overrides | {"chain": [cliff - 50, cliff + 50]})
    assert (explain(tmp_path)[f"{limit}_ms"] > RTT_MS / 4).tolist() == [False, True]


def test_a_retry_moves_the_windows_cliff_by_the_parameter_that_it_adds():
    """The server then sends retry_source_connection_id: a type, a length and the ID (RFC 9000, 18.2)."""
    rows = predict(overrides=QUIC | {"group": HYBRID, "address_validation": ["retry", "token"]}, cliffs=True)
    assert 2 + 8 <= rows["window_cliff_bytes"].diff()[1] <= 2 + 20


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"payload": "64MiB"}, "too large"),
        ({"payload": "8MiB", "bandwidth": "10Gbit"}, "the CPU sets the pace"),
        ({"loss": "1%"}, "it has loss"),
        ({"payload": "1MiB", "bandwidth": "1Mbit", "queue": 5}, "its queue overflows"),
    ],
)
def test_the_model_declines_what_it_cannot_get_right(settings, reason):
    (row,) = predict(overrides=QUIC | {"group": "x25519"} | settings).itertuples()
    assert reason in row.outside_model


def test_tshark_decrypts_each_capture_and_finds_the_rows_bytes(limits):
    need(shutil.which("tshark"), "needs tshark")
    fields = [
        word for name in ("udp.srcport", "tls.handshake.length", "http3.frame_type") for word in ("-e", name)
    ]
    for row in export(limits, where={"address_validation": "none"}).dropna(subset="capture").itertuples():
        output = subprocess.check_output(
            ["tshark", "-n", "-r", limits / row.capture, "-T", "fields", *fields]
        )
        down = [line.split("\t") for line in output.decode().splitlines() if line.startswith("443\t")]
        assert sum(4 + int(size) for line in down for size in line[1].split(",") if size) == (
            row.handshake_bytes_down
        )
        # The response's HEADERS frame has the type 1.
        assert "1" in {kind for line in down for kind in line[2].split(",")}


def test_a_run_resumes_and_check_notices_a_round_trip_more(limits, tmp_path):
    shutil.copytree(limits, longer := tmp_path / "longer")
    invoke("run", "--resume", "--out", longer, "--samples", 4)
    assert set(summary(longer)["n"]) == {4}
    invoke("check", limits, longer, "--counts-only")
    run(limits / "manifest.json", out=tmp_path / "larger", overrides={"tls.small.chain": 6000})
    said = invoke("check", limits, tmp_path / "larger", "--counts-only", status=1).stdout
    assert "round trips" in said


def test_a_loss_in_a_large_flight_overruns_the_crypto_buffer(tmp_path):
    overrides = QUIC | {"group": "x25519", "chain": 50_000, "rtt": "20ms", "loss": "5%", "timeout": "5s"}
    samples = run(out=tmp_path, overrides=overrides | {"samples": 40}, backend="relay")
    assert {"ok", "crypto_buffer"} <= set(samples["outcome"])
    failed = samples.query("outcome == 'crypto_buffer'")
    assert failed["error"].str.contains("CRYPTO buffer of 16 KiB").all()
    assert failed["handshake_ms"].isna().all()
    assert samples["retransmits"].sum() > 0


def test_the_loss_of_half_a_server_hello_can_stall_a_handshake(tmp_path):
    """About one sample in ten loses that datagram, and this test waits for the idle timeout of 30 s."""
    overrides = QUIC | {"group": HYBRID, "chain": 12_000, "rtt": "20ms", "loss": "10%", "samples": 120}
    samples = run(out=tmp_path, overrides=overrides, backend="relay")
    assert samples.query("outcome == 'stalled'")["error"].str.contains("part of its ServerHello").any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"handshake": "0-rtt", "payload": 0}, "0-rtt needs a request"),
        ({"handshake": "0-rtt", "transport": "tcp"}, "only over QUIC"),
        ({"mtu": 1200}, "use 1228 or more"),
        ({"congestion_control": "bbr"}, "use cubic or reno"),
        ({"initcwnd": 1}, "never below 2"),
        ({"stack": "s2n-tls"}, "rustls"),
        ({"server_command": "true", "initcwnd": 20}, "sets its own window"),
    ],
)
def test_what_quic_cannot_do_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(out=tmp_path, overrides=QUIC | settings)


def test_the_axes_of_quic_make_no_further_tcp_cells():
    overrides = {"transport": "tcp,quic", "address_validation": "none,token", "initial_rtt": "100ms,333ms"}
    assert predict(overrides=overrides | {"group": "x25519"})["transport"].tolist() == ["tcp", *["quic"] * 4]
