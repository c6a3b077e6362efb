"""Tests `explain` and `--capture` on real connections."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from in_process import invoke
from needs import need
from round_trips import round_trips_to_last_byte

from pqttlb.analysis import explain, export, predict, report
from pqttlb.analysis.causes.breakdown import break_down_cells
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments import InputError, run

pytestmark = [pytest.mark.usefixtures("namespaces"), pytest.mark.slow]

SWEEP = """
samples = 3
rtt = "300ms"
bandwidth = "100Mbit"
payload = [0, "1KiB"]
[tls.classical]
[tls.'p<q>']
group = "X25519MLKEM768"
signature = "ML-DSA-44"
chain = "16KiB"
[tls.others]
stack = "rustls"
group = "MLKEM1024"
client_signature = "ML-DSA-44"
handshake = ["resumed", "retry"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("explain")
    (home / "s.toml").write_text(SWEEP)
    assert "TLS secrets" in invoke("run", "s.toml", "--capture", 2, "--out", "out", cwd=home).stderr
    return home / "out"


def test_each_round_trip_of_a_real_connection_goes_to_its_cause(folder):
    """The causes share one TTLB, so a round trip under a wrong cause would leave the right cause short."""
    rows = explain(folder)
    assert set(rows["ttlb_ms"].round(4)) <= set(export(folder)["ttlb_ms"].round(4))
    delays_ms = rows.query("payload_bytes > 0")[["setup_ms", "round_trips_ms", "request_ms", "window_ms"]]
    # The rows are a classical handshake, a chain past the initial window, a resumption and a retried hello.
    round_trips = np.array([[1, 1, 1, 0], [1, 1, 1, 1], [1, 1, 1, 0], [1, 2, 1, 0]])
    assert (delays_ms >= 290 * round_trips).all(axis=None), delays_ms


def test_the_window_is_named_as_the_cause_of_the_extra_round_trip_and_drawn(folder):
    output = invoke("explain", folder, "--where", "profile=p<q>", "--where", "payload=0").stdout
    assert "That is one round trip more, and its cause is the congestion window." in output
    assert "in 14 segments, and initcwnd lets 10 leave" in output
    # The expected sizes come from FIPS 203 and FIPS 204, with the framing of RFC 8446.
    assert re.search(rf"client +key shares +42 +{10 + 1184 + 32:,}", output)
    assert re.search(rf"server +certificates +{18 + 818} +{18 + 16_384:,}", output)
    assert re.search(rf"server +signature +\d+ +{8 + 2420:,}", output)
    drawn = pd.read_csv(folder / "figures/explained.csv").query("`from` == 'server' and kind == 'data'")
    assert drawn.groupby("panel").size().to_dict() == {"classical": 2, "p<q>": 15}


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        ({"chain": ["2KiB", "16KiB"], "initcwnd": 30, "client_initrwnd": 8}, "client_initrwnd lets 8 leave"),
        (
            {"group": ["x25519", "MLKEM1024"], "client_initcwnd": 1},
            "hello has 2 segments, and client_initcwnd",
        ),
    ],
)
def test_another_window_is_named_where_it_is_the_cause(tmp_path, keys, sentence):
    run(out=tmp_path, overrides={"group": "x25519", "rtt": "300ms", "samples": 2} | keys)
    output = " ".join(invoke("explain", tmp_path).stdout.split())
    assert "one round trip more" in output
    assert sentence in output
    assert " initcwnd lets" not in output


def test_a_clients_chain_waits_for_the_clients_window_under_the_default_payload(tmp_path):
    keys = {"client_signature": ["none", "ML-DSA-87"], "rtt": "300ms", "samples": 3}
    run(out=tmp_path, overrides=keys)
    assert round_trips_to_last_byte(tmp_path) == [3, 4]
    assert explain(tmp_path)["window_ms"][1] > 250
    assert (predict(overrides=keys)["ttlb_ms"] // 300).tolist() == [3, 4]
    assert "waits for the client's congestion window" in invoke("explain", tmp_path).stdout


def test_the_hello_of_s2n_tls_offers_eight_signature_algorithms(folder):
    need(shutil.which("tshark"), "needs tshark")
    capture = export(folder, where={"profile": "classical"})["capture"][0]
    fields = ["-Y", "tls.handshake.type == 1", "-T", "fields", "-e", "tls.handshake.sig_hash_alg"]
    assert subprocess.check_output(["tshark", "-n", "-r", folder / capture, *fields]).count(b"0x") == 8


def test_a_capture_of_stored_samples_is_not_passed_over_in_silence(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    assert "stored already get none" in invoke("run", "--resume", "--out", copy, "--capture", 3).stderr
    assert "out of range" in invoke("run", "--dry-run", "--capture", 5000, status=2).stderr


def test_the_framing_of_a_handshake_has_the_sizes_that_rfc_8446_gives(folder):
    """The record overhead is what no message accounts for, so a message of the wrong size would change it."""
    comparison = read_comparison(folder, {"profile": ["classical", "p<q>"], "payload": 0})
    breakdowns = break_down_cells(comparison, comparison.cells).values()
    # Each end sends a hello with a header of 5 bytes, and a ChangeCipherSpec of 6. An encrypted record adds
    # 22. The server has four encrypted messages, and s2n-tls needs three records for a chain of 16 KiB.
    for breakdown, server_records in zip(breakdowns, (4, 6), strict=True):
        sizes = {(is_up, part): size for is_up, part, size in breakdown.median_sample.trace.message_sizes}
        assert sizes[True, "record overhead"] == 5 + 6 + 22
        assert sizes[False, "record overhead"] == 5 + 6 + 22 * server_records
        assert sizes[True, "finished"] == sizes[False, "finished"] == 4 + 32


def test_the_transcript_holds_as_many_bytes_as_the_endpoints_counted(folder):
    comparison = read_comparison(folder)
    for breakdown in break_down_cells(comparison, comparison.cells).values():
        sample = breakdown.median_sample
        for is_up, column in ((True, "handshake_bytes_up"), (False, "handshake_bytes_down")):
            assert (
                sum(size for up, _, size in sample.trace.message_sizes if up == is_up) == sample.row[column]
            )


def test_the_report_has_the_packet_diagram_and_the_model(folder, tmp_path):
    (tmp_path / "one.toml").write_text('[[figure]]\nkind = "cdf"')
    page = report(
        folder, figures=tmp_path / "one.toml", where={"payload": 0, "handshake": "full"}
    ).read_text()
    assert "its cause is the congestion window" in page
    assert "p<q>" not in page
    assert {"packets.pdf", "model.csv"} <= {path.name for path in (folder / "figures").iterdir()}


def test_tshark_decrypts_each_capture_and_finds_the_rows_bytes(folder):
    need(shutil.which("tshark"), "needs tshark")
    samples = export(folder, where={"payload": "1KiB"})
    assert (samples["capture"].notna() == (samples["sample"] < 2)).all()
    fields = [
        word for name in ("tcp.srcport", "tls.record.length", "http.response.code") for word in ("-e", name)
    ]
    for row in samples[samples["sample"] == 1].itertuples():
        command = ["tshark", "-n", "-r", folder / row.capture, "-T", "fields", *fields]
        everything, finishing = (
            [
                line.split("\t")
                for line in subprocess.check_output([*command, "-Y", shown], text=True).splitlines()
            ]
            for shown in ("tls", "tls.handshake.type == 20")
        )
        assert everything[-1][2] == "200"
        for last in finishing:
            # The records count up to the segment with this end's Finished message. The request may share that
            # segment, and is then its last record.
            sent = [line for line in everything[: everything.index(last) + 1] if line[0] == last[0]]
            sizes = [5 + int(size) for line in sent for size in line[1].split(",") if size]
            wanted = row.handshake_bytes_down if last[0] == "443" else row.handshake_bytes_up
            assert wanted in (sum(sizes), sum(sizes[:-1]))
        assert len(finishing) == 2


def test_under_loss_time_goes_to_timeouts_and_with_no_capture_no_secret_is_stored(tmp_path):
    overrides = {"rtt": "150ms", "loss": "10%", "samples": 60, "timeout": "2s", "group": "x25519"}
    samples = run(out=tmp_path, overrides=overrides, backend="relay").query("outcome == 'ok'")
    # A lost SYN or SYN-ACK costs the initial retransmission timeout of one second.
    min_timeouts_ms = 1000 * (samples["connect_ms"] > 1000).mean()
    assert explain(tmp_path)["timeouts_ms"][0] >= 0.99 * min_timeouts_ms > 0
    assert "to retransmission timeouts" in invoke("explain", tmp_path).stdout
    assert not (tmp_path / "captures").exists()
    assert samples["capture"].isna().all()


def test_a_damaged_trace_is_reported_and_a_missing_one_explains_nothing(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    for path in copy.glob("traces/*"):
        path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"traces/part-.* is damaged"):
        explain(copy)
    shutil.rmtree(copy / "traces")
    assert explain(copy)["averaged"].eq(0).all()
    assert "no traced sample" in invoke("explain", copy, status=2).stderr
