"""Loads pages and repeats requests on real lanes. Times are held only to round trips and to lower bounds."""

import html
import json
import re
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import csv_of, pqttlb_in_process
from har_files import entry, write_har
from mangling import fuzz, with_an_odd_value

from pqttlb.analysis import check, explain, export, predict, report, summary
from pqttlb.experiments import InputError, run
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.storage.stored_file import encode_table
from pqttlb.testbed.page_load import LoadedConnection, LoadedRequest, PageLoad, PagePhase
from pqttlb.testbed.workloads import Page, PageRequest

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")]

RTT_MS, MARKER = 200, "m4rk3r"
A, B, C = (f"https://{MARKER}-{name}.example/{MARKER}" for name in "abc")
SECRETS = {"headers": [{"name": "Cookie", "value": MARKER}], "cookies": [{"name": MARKER, "value": MARKER}]}
PAGES = {
    "chain": [
        entry(A, request=SECRETS, response={"content": {"size": 9, "text": MARKER}}, pageref=MARKER),
        entry(B, 20),
        entry(C, 40),
    ],
    "second": [entry(A), entry(A + "2", 20)],
    "seven": [entry(f"{A}{number}", version="http/1.1") for number in range(7)],
    "many": [entry(A), *(entry(f"{A}{number}", 20, size=10) for number in range(30))],
}


@pytest.fixture(scope="module")
def small(tmp_path_factory, namespaces):
    home = tmp_path_factory.mktemp("pages")
    for name, entries in PAGES.items():
        write_har(home / f"{name}.har", entries)
    (home / "s.toml").write_text(
        f'samples = 7\nrtt = "{RTT_MS}ms"\npage = {json.dumps([f"{name}.har" for name in PAGES])}\n'
        'transport = ["tcp", "quic"]\n[tls.small]\n[tls.padded]\nchain = "16KiB"\n'
        '[[figure]]\nname = "along"\nx = "payload"\n'
        '[[budget]]\nmetric = "connections"\nmax = 3\n'
    )
    done = pqttlb_in_process("run", home / "s.toml", "--out", home / "out", "--capture", 1)
    (home / "printed").write_text(done.stdout + done.stderr)
    return home / "out"


@pytest.mark.parametrize(
    ("page", "transport", "round_trips", "connections"),
    [
        *(("chain", "tcp", 9, 3), ("second", "tcp", 4, 1), ("seven", "tcp", 4, 6), ("many", "tcp", 4, 1)),
        *(("chain", "quic", 6, 3), ("second", "quic", 3, 1), ("seven", "quic", 2, 1), ("many", "quic", 3, 1)),
    ],
)
def test_a_small_page_takes_the_round_trips_that_arithmetic_gives(
    small, page, transport, round_trips, connections
):
    samples = export(small, where={"page": f"{page}.har", "transport": transport, "profile": "small"})
    assert samples["ttlb_ms"].min() // RTT_MS == round_trips
    assert samples["ttfb_ms"].min() // RTT_MS == (3 if transport == "tcp" else 2)
    assert (set(samples["connections"]), set(samples["requests"])) == ({connections}, {len(PAGES[page])})


def test_each_connection_has_a_row_and_the_last_ends_with_the_page(small):
    rows, samples = export(small, connections=True), export(small).set_index(["cell_id", "sample"])
    loads = rows.assign(end_ms=rows["start_ms"] + rows["ttlb_ms"]).groupby(["cell_id", "sample"])
    assert loads.size().to_dict() == samples["connections"].to_dict()
    assert loads["requests_served"].sum().to_dict() == samples["requests"].to_dict()
    assert loads["end_ms"].max().to_dict() == pytest.approx(samples["ttlb_ms"].to_dict())
    assert (rows["handshake_bytes_down"] > 16 * 1024).equals((rows["profile"] == "padded").astype("boolean"))


def test_a_lost_file_of_connections_is_warned_of_and_a_misplaced_one_refused(small, tmp_path):
    copy = shutil.copytree(small, tmp_path / "copy")
    first, *_, last = sorted((copy / "connections").iterdir())
    shutil.copy(first, last)
    with pytest.raises(InputError, match=r"belongs to other samples|a request that its page lacks"):
        export(copy, connections=True)
    last.unlink()
    assert (
        "of 112 page loads have no stored connections"
        in pqttlb_in_process("export", copy, "--connections").stderr
    )


def test_whatever_the_stored_connections_hold_they_are_read_or_refused(small, tmp_path):
    copy = shutil.copytree(small, tmp_path / "copy")
    path, results = min((copy / "connections").iterdir()), read_results(copy)
    stored = pq.read_table(path)

    def attempt(draws):
        try:
            table = pa.Table.from_pylist(
                with_an_odd_value(stored.to_pylist()[:9], draws), stored.schema.remove_metadata()
            )
        except (pa.ArrowException, OverflowError, TypeError, AttributeError):
            return
        path.write_bytes(encode_table(table))
        results.page_loads_of(results.sweep.cells)

    fuzz(100, attempt)


@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_a_server_answers_in_order_and_allows_a_hundred_open_requests(tmp_path, namespaces, transport):
    """The last request of the first page waits only for a small response, which two large ones follow."""
    pages = {
        "order": ["1 0 0 100", "1 1 0 12000", "1 1 0 50000", "1 1 0 50000", "2 2 0 100"],
        "crowd": ["1 0 0 1", *["1 1 0 1"] * 130],
    }
    tables = "".join(f"[replay.{name}]\nrequests = {json.dumps(lines)}\n" for name, lines in pages.items())
    keys = (
        f'samples = 1\nrtt = "{RTT_MS}ms"\nbandwidth = "500kbit"\ninitcwnd = 100\ntransport = "{transport}"'
    )
    (tmp_path / "s.toml").write_text(f'{keys}\npage = ["order", "crowd"]\n[tls.one]\n{tables}')
    samples = run(tmp_path / "s.toml", out=tmp_path / "out").set_index("page")
    assert samples["ttlb_ms"]["crowd"] - samples["ttfb_ms"]["crowd"] > 2 * RTT_MS
    first, second = export(tmp_path / "out", where={"page": "order"}, connections=True).itertuples()
    # The small response takes a round trip and 200 ms on the wire. Interleaved, it would take 600 ms there.
    assert second.start_ms - first.ttfb_ms < RTT_MS + 450 + samples["distortion_ms"]["order"]


def test_explain_counts_the_handshakes_on_the_critical_path(small):
    rows = explain(small, where={"transport": "tcp"}).set_index(["profile", "page"])
    assert rows["critical_handshakes"]["small"].tolist() == [3, 1, 1, 1]
    assert rows["critical_handshake_ms"]["padded", "chain.har"] >= 3 * 2 * RTT_MS
    text = pqttlb_in_process("explain", small, "--where", "page=chain.har", "--where", "transport=tcp").stdout
    assert text.count("3 of 3 handshakes lie on the critical path") == 2
    assert set(pd.read_csv(small / "figures/explained.csv")["phase"]) == {phase.value for phase in PagePhase}


def test_the_critical_path_goes_through_a_wait_for_a_free_connection():
    page = Page((PageRequest(0, None, 0, 1),) * 3, frozenset([0]))
    connections = [LoadedConnection(0, number, 0, 10, 20, 0, 0, 0) for number in range(2)]
    requests = [LoadedRequest(0, 20, 30, 60), LoadedRequest(1, 20, 30, 40), LoadedRequest(1, 40, 50, 70)]
    path = PageLoad(connections, requests).critical_path(page)
    assert [(span.phase.name, span.end_ns, span.request) for span in path] == [
        *(("SETUP", 10, 1), ("HANDSHAKE", 20, 1), ("FIRST_BYTE", 30, 1), ("DOWNLOAD", 40, 1)),
        *(("FIRST_BYTE", 50, 2), ("DOWNLOAD", 70, 2)),
    ]


def test_the_report_has_the_usual_figures_and_nothing_holds_the_marker(small):
    page = html.unescape(report(small).read_text())
    assert "or the whole page, the median TTLB takes" in page
    assert {"ttlb-increase.csv", "along.csv"} & {p.name for p in small.glob("figures/*")} == {
        "ttlb-increase.csv"
    }
    files = [path for path in (small.parent / "printed", *small.rglob("*")) if path.is_file()]
    texts = [
        pd.read_parquet(p).to_csv().encode() if p.suffix == ".parquet" else p.read_bytes() for p in files
    ]
    assert {path.parent.name for path in files} >= {"samples", "connections", "captures", "figures"}
    assert not any(MARKER.encode() in text for text in texts)


def test_predict_declines_and_budgets_hold(small):
    assert set(predict(small / "manifest.json")["outside_model"]) == {"it has page"}
    failed = check(small).query("verdict == 'regression'")
    assert set(failed[["page", "transport"]].itertuples(index=False)) == {("seven.har", "tcp")}


def test_results_are_extended_without_the_file_and_not_with_a_changed_one(tmp_path, namespaces):
    path = write_har(tmp_path / f"{MARKER}.har", PAGES["chain"])
    run(out=tmp_path / "out", overrides={"page": path, "samples": 1, "rtt": "10ms"})
    assert MARKER not in (tmp_path / "out/manifest.json").read_text()
    write_har(path, [*PAGES["chain"][:2], entry(C, 20)])
    with pytest.raises(InputError, match=r"the page file#\w+ has changed"):
        run(out=tmp_path / "out", resume=True, overrides={"page": path, "samples": 2})
    path.unlink()
    samples = run(out=tmp_path / "out", resume=True, overrides={"samples": 2})
    assert (samples["connections"].tolist(), samples["ttlb_ms"].min() >= 90) == ([3] * 4, True)


@pytest.mark.parametrize(("transport", "version"), [("tcp", "h2"), ("tcp", "http/1.1"), ("quic", "h2")])
def test_bodies_cross_the_link_in_both_directions_and_share_it(tmp_path, namespaces, transport, version):
    upload = entry(A, version=version, size=100_000, request={"bodySize": 100_000})
    entries = [upload, entry(A + "2", 20, size=150_000, version=version), entry(B, 20, size=150_000)]
    link = {"rtt": "10ms", "bandwidth": "8Mbit", "uplink": "2Mbit", "transport": transport, "samples": 1}
    samples = run(out=tmp_path / "out", overrides={"page": write_har(tmp_path / "p.har", entries), **link})
    assert (samples["ttfb_ms"] > 400).all()
    assert (samples["ttlb_ms"] - samples["ttfb_ms"] > 390).all()


def test_an_upload_and_a_download_past_the_sockets_room_go_on_at_once_and_in_order(tmp_path, namespaces):
    """Each large body takes 2 s. A further origin is asked as soon as the second response has come."""
    large = 5_000_000
    pages = {
        "behind_upload": ["1 0 0 1", "1 1 0 1", f"1 1 {large} 1", "2 2 0 1"],
        "both_ways": ["1 0 0 1", f"1 1 0 {large}", f"1 1 {large} 1", "2 2 0 1"],
        "in_order": ["1 0 0 1", f"1 1 0 {large}", f"1 1 0 {large}", "2 2 0 1"],
    }
    tables = "".join(f"[replay.{name}]\nrequests = {json.dumps(lines)}\n" for name, lines in pages.items())
    keys = f'samples = 1\nrtt = "10ms"\nbandwidth = "20Mbit"\nqueue = 100\npage = {json.dumps([*pages])}'
    (tmp_path / "s.toml").write_text(f"{keys}\n[tls.one]\n{tables}")
    samples = run(tmp_path / "s.toml", out=tmp_path / "out").set_index("page")
    second = export(tmp_path / "out", connections=True).query("origin == 2").set_index("page")
    share = second["start_ms"] / samples["ttlb_ms"]
    assert samples["ttlb_ms"].min() > 2000
    assert (share["behind_upload"] < 0.5, share["both_ways"] > 0.65, share["in_order"] < 0.75) == (True,) * 3


def test_a_page_that_runs_out_of_time_is_a_timeout_with_its_connections_so_far(tmp_path, namespaces):
    overrides = {"page": write_har(tmp_path / "p.har", PAGES["chain"]), "rtt": "300ms", "timeout": "1700ms"}
    samples = run(out=tmp_path / "out", overrides={**overrides, "samples": 1})
    assert (set(samples["outcome"]), samples["ttlb_ms"].isna().all()) == ({"timeout"}, True)
    assert set(export(tmp_path / "out", connections=True)["connection"]) == {1, 2}
    assert explain(tmp_path / "out")["not_explained"].str.contains("no load that succeeded").all()


def test_quic_goes_on_past_the_requests_that_it_allows_at_once(tmp_path, namespaces):
    samples = run(out=tmp_path, overrides={"transport": "quic", "requests": 250, "rtt": "1ms", "samples": 1})
    assert set(samples["outcome"]) == {"ok"}


def test_requests_in_a_row_take_a_round_trip_each_and_a_finding_says_when_the_cost_is_small(
    tmp_path, namespaces
):
    (tmp_path / "s.toml").write_text(
        'samples = 7\nrtt = "60ms"\nrequests = [1, 5, 40]\ntransport = ["tcp", "quic"]\n'
        '[tls.small]\n[tls.padded]\nchain = "16KiB"\n'
    )
    run(tmp_path / "s.toml", out=tmp_path / "out")
    rows = summary(tmp_path / "out", where={"profile": "small"})
    assert (rows["ttlb_p50_ms"] > 60 * (rows["requests"] + rows["handshake_round_trips"])).all()
    assert (set(rows["payload_bytes"]), set(rows["connections"])) == ({1}, {1})
    explained = csv_of("explain", tmp_path / "out", "--format", "csv")
    # A busy host lengthens each round trip a little, and 40 of them add that up.
    assert (explained["request_ms"] / explained["requests"] / 60).round().eq(1).all()
    page = html.unescape(report(tmp_path / "out").read_text())
    assert re.search(r"handshake's cost is (under 5% from 40 requests on one connection|not known)", page)
    assert "for one connection" in page.lower()
