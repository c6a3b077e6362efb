"""Runs every command on cells that cover all pairs of the axes' `examples`, and checks what is true of any
cell.

A new axis joins through its declaration. If one of its examples names a file, the fixture `home` must create
it. A flight's size varies by a few bytes from run to run, so no example may put a cell that close to a cliff.
"""

import html
import os
import re
import shlex
import struct
from itertools import pairwise
from pathlib import Path

import pytest
import tomli_w
from command import ROOT, csv_of, pqttlb_in_process
from covering_array import PAIRS, covering_cells
from har_files import write_example_recordings
from loopback import ENDPOINT, FACTORY, profile_of, tool

from pqttlb.analysis import export, summary
from pqttlb.analysis.causes.timeline import DelayCause
from pqttlb.experiments.trials import sweep_chains
from pqttlb.experiments.values.axes import POPULATION, PROFILE_AXES, TOP_LEVEL_AXES

pytestmark = pytest.mark.slow

# On this link, nothing but a round trip takes as long as half of one.
LONG_RTT_MS = 300
LONG_LINK_FLAGS = [
    "--rtt",
    f"{LONG_RTT_MS}ms",
    "--bandwidth",
    "1Gbit",
    "--uplink",
    "same",
    "--loss",
    "0",
    "--jitter",
    "0",
]
SEED_THAT_DRAWS_BOTH_ROWS = 6
STAGES = ("handshake", "ttfb", "ttlb")
# This client verifies nothing, so that it takes Merkle Tree Certificates too.
FETCH = """#!/bin/sh
url=${PQTTLB_URL#https://} && origin=${url%/*}
case $origin in *:*) ;; *) origin=$origin:443 ;; esac
[ -z "$PQTTLB_CHAIN" ] || set -- -cert "$PQTTLB_CHAIN" -key "$PQTTLB_KEY" -cert_chain "$PQTTLB_CHAIN"
printf 'GET /%s HTTP/1.0\\r\\n\\r\\n' "${url#*/}" |
    OPENSSL s_client -quiet -ignore_unexpected_eof -connect "$origin" -groups "$PQTTLB_GROUP" "$@"
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory, namespaces):
    home, chain = tmp_path_factory.mktemp("pairwise"), profile_of().chains.server
    (home / "chain.pem").write_text(chain.chain_pem + chain.trust.root_pem)
    (home / "key.pem").write_text(chain.key_pem)
    write_example_recordings(home)
    (home / "endpoint").symlink_to(ENDPOINT)
    path = shlex.quote(os.pathsep.join([str(Path(tool("openssl", "openssl")).parent), os.defpath]))
    script = shlex.quote(str(ROOT / "examples/servers/s_server.sh"))
    (home / "serve").write_text(f"#!/bin/sh\nPATH={path} exec {script}\n")
    (home / "fetch").write_text(FETCH.replace("OPENSSL", shlex.quote(tool("openssl", "openssl"))))
    for name in ("serve", "fetch"):
        (home / name).chmod(0o755)
    return home


@pytest.fixture(scope="module")
def covering_array(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setattr(sweep_chains, "ChainFactory", lambda: FACTORY)
        return covering_cells(seed=1)


@pytest.fixture(scope="module")
def near(home, covering_array):
    """Measures the covering cells as they are. Each has a profile of its own, and a plain baseline on its
    link.
    """
    cells = {f"cell{number}": cell for number, cell in enumerate(covering_array[0])}
    profiles = {name: {axis.key: cell[axis.key] for axis in PROFILE_AXES} for name, cell in cells.items()}
    grids = [
        {
            "profiles": ["base", name],
            **{axis.key: cell[axis.key] for axis in TOP_LEVEL_AXES if axis.key in cell},
        }
        for name, cell in cells.items()
    ]
    (home / "s.toml").write_text(
        tomli_w.dumps({"samples": 7, "tls": {"base": {}, **profiles}, "grid": grids})
    )
    pqttlb_in_process("run", home / "s.toml", "--out", home / "near")
    return home / "near"


@pytest.fixture(scope="module")
def far(home, near):
    """Measures and captures the covering cells on a long, fast and lossless link."""
    pqttlb_in_process(
        "run", home / "s.toml", *LONG_LINK_FLAGS, "--samples", 3, "--capture", 3, "--out", home / "far"
    )
    return home / "far"


@pytest.fixture(scope="module")
def drawn(home, near):
    """Measures the covering cells with RTTs that a population gives."""
    flags = [
        "--population",
        home / POPULATION.examples[1],
        "--samples",
        2,
        "--seed",
        SEED_THAT_DRAWS_BOTH_ROWS,
    ]
    pqttlb_in_process("run", home / "s.toml", *flags, "--out", home / "drawn")
    return home / "drawn"


def without_baselines(rows):
    return rows[rows["profile"] != "base"]


def without_retransmissions(rows, folder):
    """A lossless link has them too, if a stall of the host, or computing at a short RTT, outlasts a timer."""
    return rows[~rows["profile"].isin(export(folder).query("retransmits > 0")["profile"])]


def test_the_cells_are_few_and_lack_only_pairs_that_cannot_be(covering_array):
    cells, impossible = covering_array
    lacking = {pair for pair in PAIRS if not any(all(cell[k] == text for k, text in pair) for cell in cells)}
    assert lacking <= set(impossible)
    assert len(impossible) < len(PAIRS) / 50
    assert len(cells) < 60


def test_every_sample_succeeds_and_every_number_lies_in_its_interval(near):
    samples, rows = export(near), summary(near)
    assert samples["error"].dropna().tolist() == []
    assert samples[["handshake_round_trips", "cipher_suite", "server_cpu_ms"]].notna().all(axis=None)
    for earlier, later in pairwise(("connect", *STAGES)):
        assert not (samples[f"{earlier}_ms"] > samples[f"{later}_ms"]).any()
    assert samples.query("client_command == 'built-in'")["ttfb_ms"].notna().all()
    assert samples["connect_ms"].isna().equals(samples["transport"].eq("quic"))
    for name in (column.removesuffix("_lo") for column in rows if column.endswith("_lo")):
        assert not ((rows[f"{name}_lo"] > rows[name]) | (rows[f"{name}_hi"] < rows[name])).any(), name
    assert (rows["ttlb_p50_ms"].notna() | rows["warnings"].ne("")).all()


def test_every_cell_takes_the_values_that_it_draws_from_a_population(near, drawn):
    samples = export(drawn)
    assert set(samples["profile"]) == set(export(near)["profile"])
    assert samples["error"].dropna().tolist() == []
    assert set(samples["rtt_ms"]) == {10, 30}
    assert (samples["handshake_ms"] > samples["rtt_ms"] - 4 * samples["jitter_ms"]).all()
    assert len(without_baselines(summary(drawn))) == len(without_baselines(summary(near)))


def bursts_down(path, handshake_bytes):
    """Counts the bursts in which the server's packets come in a capture, from the SYN-ACK to its Finished."""
    content, times_ms, first = path.read_bytes(), [], None
    while content:
        kind, length, _, high, low = struct.unpack_from(">5I", content)
        frame, content = content[28:length], content[length:]
        if kind == 6 and frame[26:28] == bytes([198, 19]):
            (size,), (sequence,) = struct.unpack_from(">H", frame, 16), struct.unpack_from(">I", frame, 38)
            data_bytes, first = size - 20 - 4 * (frame[46] >> 4), sequence if first is None else first
            times_ms.append((high << 32 | low) / 1e6)
            if (sequence - first) % 2**32 + data_bytes > handshake_bytes:
                return 1 + sum(later - earlier > LONG_RTT_MS / 2 for earlier, later in pairwise(times_ms))
    return None


def flights_down(path, handshake_ms):
    """Counts the round trips in a QUIC capture: the multiples of the RTT at which the server's datagrams
    come.
    """
    content, times_ms, start_ms = path.read_bytes(), [], None
    while content:
        kind, length, _, high, low = struct.unpack_from(">5I", content)
        frame, content = content[28:length], content[length:]
        if kind == 6:
            start_ms = start_ms or (high << 32 | low) / 1e6
            times_ms += [(high << 32 | low) / 1e6 - start_ms] * (frame[26:28] == bytes([198, 19]))
    return len({round(ms / LONG_RTT_MS) for ms in times_ms if ms <= handshake_ms})


def test_round_trips_are_those_that_a_capture_shows_on_a_long_link(near, far):
    captured = without_baselines(export(far))
    # A wait for QUIC's pacer is no round trip, and a capture cannot tell the two apart.
    paced = csv_of("explain", far, "--format", "csv").query("pacing_ms > 0 and transport == 'quic'")[
        "profile"
    ]
    seen = [
        bursts_down(far / row.capture, row.handshake_bytes_down)
        if row.transport == "tcp"
        else flights_down(far / row.capture, row.handshake_ms)
        for row in captured.itertuples()
    ]
    expected = captured.assign(seen=seen).groupby("profile")["seen"].min()
    assert set(expected) >= {2, 3, 4}
    for folder in (far, near):
        counted = (
            without_retransmissions(without_baselines(summary(folder)), folder)
            .query(f"loss == 0 and profile not in {list(paced)}")
            .set_index("profile")["handshake_round_trips"]
        )
        assert len(counted) > 15
        assert counted.to_dict() == expected[counted.index].to_dict()


@pytest.mark.parametrize(("link", "flags"), [("near", []), ("far", LONG_LINK_FLAGS)], ids=["near", "far"])
def test_the_model_agrees_or_declines(request, home, link, flags):
    """A busy host can slow every sample down, so it takes half a round trip for the model to be too fast.

    The model times its computing later than the run did, when a shared core may be half as fast.
    """
    folder = request.getfixturevalue(link)
    rows = without_baselines(csv_of("predict", home / "s.toml", *flags, "--format", "csv")).set_index(
        "profile"
    )
    assert rows["ttlb_ms"].isna().equals(rows["outside_model"].notna())
    rows, samples = rows.dropna(subset="ttlb_ms"), without_baselines(export(folder))
    assert len(rows) > 10
    cpu_ms = samples[["client_cpu_ms", "server_cpu_ms"]].sum(axis=1)
    spent_ms = cpu_ms + samples["distortion_ms"].fillna(0)
    for stage in STAGES:
        predicted, measured = rows[f"{stage}_ms"], samples[f"{stage}_ms"]
        slowest = (measured + cpu_ms).groupby(samples["profile"]).max()[rows.index]
        fastest = (measured - spent_ms).groupby(samples["profile"]).min()[rows.index]
        assert rows.index[slowest < 0.98 * predicted - 8].tolist() == [], stage
        assert rows.index[fastest > predicted + rows["rtt_ms"].clip(lower=20) / 2].tolist() == [], stage


def test_explain_books_no_round_trip_as_computing_and_no_loss_where_there_is_none(near, far):
    rows = csv_of("explain", far, "--format", "csv")
    pages, rows = rows.query("page != 'none'"), rows.query("page == 'none'")
    assert set(pages["critical_handshakes"]) == {2}
    assert (rows["computing_ms"] < LONG_RTT_MS / 2).all()
    assert without_retransmissions(rows, far)[["recovery_ms", "timeouts_ms"]].eq(0).all(axis=None)
    rows = rows[rows["handshake"] != "0-rtt"]
    assert (rows["request_ms"] > LONG_RTT_MS / 2).equals(rows["payload_bytes"] > 0)
    rows = csv_of("explain", near, "--format", "csv")
    assert rows["ttlb_ms"].isna().equals(rows["not_explained"].notna())
    assert not rows[[cause.column for cause in DelayCause]].lt(0).any(axis=None)
    assert "time to last byte" in pqttlb_in_process("explain", far).stdout


def test_a_clients_chain_that_no_time_includes_has_no_increase(far):
    rows = without_baselines(summary(far))
    is_untimed = rows["client_signature"].ne("none") & rows["payload_bytes"].eq(0)
    assert is_untimed.any()
    assert rows["ttlb_p50_increase_pct"].isna().equals(is_untimed)


def test_a_run_passes_against_its_own_repeat(home, near):
    pqttlb_in_process("run", home / "s.toml", "--out", home / "again")
    pqttlb_in_process("check", near, home / "again", "--counts-only")


def test_no_finding_contradicts_the_table(home, near):
    (home / "one.toml").write_text('[[figure]]\nkind = "cdf"\nwhere = { profile = "cell0" }')
    pqttlb_in_process("report", near, "--figures", home / "one.toml")
    page = html.unescape((near / "report.html").read_text())
    findings = dict(
        re.findall(r"<strong>(cell\d+)\b[^<]*</strong> (.*)</(?:li|p)>", page.partition('id="figures"')[0])
    )
    rows = without_baselines(summary(near)).set_index("profile")
    assert findings
    for name, row in rows.iterrows():
        for stage in ("handshake", "ttlb")[: 1 + bool(row["payload_bytes"])]:
            ms, percent, lo, hi = row[
                [f"{stage}_p50_increase_{end}" for end in ("ms", "pct", "pct_lo", "pct_hi")]
            ]
            subject = f"median {stage.replace('ttlb', 'TTLB')}"
            stated = re.search(
                rf"{subject} takes \S+ ms, which is (\S+) ms (\w+)[^(]*\((\S+)%", findings.get(name, "")
            )
            if stated:
                assert lo > 0 or hi < 0
                assert float(stated[1].replace(",", "")) == pytest.approx(abs(ms), abs=0.051)
                assert stated.groups()[1:] == ("longer" if lo > 0 else "shorter", f"{percent:+,.1f}")
            elif not (row["loss"] or row["jitter_ms"] or "link.trace" in row.dropna().tolist()):
                assert not max(lo, -hi) > 1
            if same := re.search(rf"{subject} is the same to within (\d+)%", findings.get(name, "")):
                assert max(-lo, hi) <= int(same[1])
        payloads = set(re.findall(r"[\d,.]+ (?:KiB|B)\b", findings.get(name, "")))
        assert payloads <= {f"{row['payload_bytes']} B", f"{row['payload_bytes'] // 1024} KiB"}
    assert ("<strong>Receive window" in page) == summary(near)["warnings"].str.contains(
        "holds the server back"
    ).any()
