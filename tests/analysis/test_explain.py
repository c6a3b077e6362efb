"""`explain` and `--capture` on real connections."""

import re
import shutil
import subprocess
from collections import Counter

import pandas as pd
import pytest
from command import pqttlb
from needs import need

from pqttlb.analysis import explain, export, predict, report
from pqttlb.analysis.causes.breakdown import breakdowns
from pqttlb.analysis.causes.timeline import Part
from pqttlb.analysis.summaries.comparison import compare
from pqttlb.experiments import InputError, run
from pqttlb.experiments.storage.results import read_results

pytestmark = pytest.mark.usefixtures("namespaces")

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
    assert "TLS secrets" in pqttlb("run", "s.toml", "--capture", 2, "--out", "out", cwd=home).stderr
    return home / "out"


def test_the_parts_add_up_to_a_measured_ttlb_and_count_the_round_trips(folder):
    rows = explain(folder)
    assert rows[[part.column for part in Part]].sum(axis=1).tolist() == pytest.approx(
        rows["ttlb_ms"].tolist()
    )
    assert set(rows["ttlb_ms"].round(4)) <= set(export(folder)["ttlb_ms"].round(4))
    trips = (
        rows[rows["payload_bytes"] > 0].filter(regex="^(setup|round_trips|request|window)_ms$") / 300
    ).round()
    assert trips.to_numpy().tolist() == [[1, 1, 1, 0], [1, 1, 1, 1], [1, 1, 1, 0], [1, 2, 1, 0]]


def test_the_window_is_named_as_the_cause_of_the_extra_round_trip_and_drawn(folder):
    told = pqttlb("explain", folder, "--where", "profile=p<q>", "--where", "payload=0").stdout
    assert "That is one round trip more, and its cause is the congestion window." in told
    assert "in 14 segments, and initcwnd lets 10 leave" in told
    # FIPS 203 and 204, and RFC 8446's framing.
    assert re.search(rf"client +key shares +42 +{10 + 1184 + 32:,}", told)
    assert re.search(rf"server +certificates +{18 + 818} +{18 + 16_384:,}", told)
    assert re.search(rf"server +signature +\d+ +{8 + 2420:,}", told)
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
    told = " ".join(pqttlb("explain", tmp_path).stdout.split())
    assert "one round trip more" in told
    assert sentence in told
    assert " initcwnd lets" not in told


def test_a_clients_chain_waits_for_the_clients_window_under_the_default_payload(tmp_path):
    keys = {"client_signature": ["none", "ML-DSA-87"], "rtt": "300ms", "samples": 3}
    samples = run(out=tmp_path, overrides=keys)
    assert (samples.groupby("client_signature")["ttlb_ms"].min() // 300).to_dict() == {
        "none": 3,
        "ML-DSA-87": 4,
    }
    assert (explain(tmp_path)["window_ms"] / 300).round().tolist() == [0, 1]
    assert (predict(overrides=keys)["ttlb_ms"] // 300).tolist() == [3, 4]
    assert "waits for the client's congestion window" in pqttlb("explain", tmp_path).stdout


def test_the_hello_of_s2n_tls_offers_eight_signature_algorithms(folder):
    need(shutil.which("tshark"), "needs tshark")
    capture = export(folder, where={"profile": "classical"})["capture"][0]
    fields = ["-Y", "tls.handshake.type == 1", "-T", "fields", "-e", "tls.handshake.sig_hash_alg"]
    assert subprocess.check_output(["tshark", "-n", "-r", folder / capture, *fields]).count(b"0x") == 8


def test_a_capture_of_stored_samples_is_not_passed_over_in_silence(folder, tmp_path):
    shutil.copytree(folder, copy := tmp_path / "copy")
    assert "stored already get none" in pqttlb("run", "--resume", "--out", copy, "--capture", 3).stderr
    assert "out of range" in pqttlb("run", "--dry-run", "--capture", 5000, status=2).stderr


def test_the_weights_add_up_to_the_rows_bytes(folder):
    results = read_results(folder)
    for own in breakdowns(compare(results, {}, {}), results.sweep.cells).values():
        sums = Counter()
        for is_up, _, size_bytes in own.typical.trace.message_sizes:
            sums[is_up] += size_bytes
        assert [sums[True], sums[False]] == [
            own.typical.row[f"handshake_bytes_{way}"] for way in ("up", "down")
        ]


def test_the_report_has_the_picture_and_the_model(folder):
    page = report(folder, where={"payload": 0, "handshake": "full"}).read_text()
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
            # Up to the segment with that end's Finished. The request may share it, and then comes last.
            own = [line for line in everything[: everything.index(last) + 1] if line[0] == last[0]]
            sizes = [5 + int(size) for line in own for size in line[1].split(",") if size]
            wanted = row.handshake_bytes_down if last[0] == "443" else row.handshake_bytes_up
            assert wanted in (sum(sizes), sum(sizes[:-1]))
        assert len(finishing) == 2


def test_under_loss_time_goes_to_timeouts_and_with_no_capture_no_secret_is_stored(tmp_path):
    overrides = {"rtt": "20ms", "loss": "10%", "samples": 60, "timeout": "1500ms", "group": "x25519"}
    samples = run(out=tmp_path, overrides=overrides, backend="relay").query("outcome == 'ok'")
    # A lost SYN or SYN-ACK costs a second.
    least_ms = 1000 * (samples["connect_ms"] > 1000).mean()
    assert explain(tmp_path)["timeouts_ms"][0] >= 0.99 * least_ms > 0
    assert "to retransmission timeouts" in pqttlb("explain", tmp_path).stdout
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
    assert "no traced sample" in pqttlb("explain", copy, status=2).stderr
