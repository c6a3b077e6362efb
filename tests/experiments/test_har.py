import gzip
import json
import os

import pytest
from har_files import entry, write_har
from hypothesis import given, settings
from hypothesis import strategies as st

from pqttlb.experiments import InputError
from pqttlb.experiments.recordings.har import MAX_FILE_BYTES, read_har
from pqttlb.experiments.recordings.median_page import median_page
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import PAYLOAD, REQUESTS

A, B, C = (f"https://{name}.example/" for name in "abc")


def read(tmp_path, entries, number=1, **options):
    return read_har(write_har(tmp_path / "page.har", entries, **options), number)


def waits(tmp_path, entries, **options):
    return [request.waits_for for request in read(tmp_path, entries, **options).page.requests]


@pytest.mark.parametrize(
    "initiator",
    [
        A,
        f"{A}#top",
        {"type": "parser", "url": A},
        {"stack": {"callFrames": [], "parent": {"callFrames": [{"url": A}]}}},
    ],
)
def test_a_request_waits_for_its_initiator_and_not_for_a_later_response(tmp_path, initiator):
    entries = [entry(C, 50, _initiator=initiator), entry(A), entry(B, 20)]
    assert waits(tmp_path, entries) == [None, 0, 0]


def test_without_an_initiator_it_waits_for_the_last_response_that_had_ended(tmp_path):
    entries = [entry(A), entry(B, 20, 100), entry(B + "1", 21, 5), entry(C, 60), entry(C + "1", 130)]
    assert waits(tmp_path, entries) == [None, 0, 0, 2, 1]


def test_a_request_that_began_while_the_document_was_arriving_waits_for_it(tmp_path):
    entries = [entry(A, 0, 100, timings={"receive": 40}), entry(B, 30, 200), entry(C, 70)]
    assert waits(tmp_path, entries) == [None, None, 0]


def test_requests_that_began_together_wait_for_nothing(tmp_path):
    assert waits(tmp_path, [entry(A, 0, 0), entry(B, 0, -1), entry(C, 0, 0)]) == [None] * 3


def test_playwrights_time_counts_the_handshake_twice(tmp_path):
    entries = [entry(A), entry(B, 20, 150, timings={"connect": 100, "ssl": 50}), entry(C, 130)]
    assert [waits(tmp_path, entries, creator=name)[2] for name in ("Playwright", "WebInspector")] == [1, 0]


def test_the_target_of_a_redirect_waits_for_the_redirect(tmp_path):
    redirect = entry(B + "old", 20, status=302, response={"redirectURL": "/new"}, _initiator=A)
    assert waits(tmp_path, [entry(A), redirect, entry(B + "new", 30, _initiator=A)]) == [None, 0, 1]


@pytest.mark.parametrize(
    ("left_out", "creator", "reason"),
    [
        (entry(B, 20, _fromCache="disk", response={"_transferSize": 0}), "WebInspector", "from a cache"),
        (entry(B, 20, response={"_fetchedViaServiceWorker": True}), "WebInspector", "from a cache"),
        (entry(B, 20, status=307, size=-116, response={"_transferSize": 0}), "chrome-har", "from a cache"),
        (entry(B, 20, _fetchType="Memory Cache"), "WebKit Web Inspector", "from a cache"),
        (entry(B, 20, 0), "Firefox", "from a cache"),
        (entry(B, 20, response={"bodySize": 0}), "other", "from a cache"),
        (entry(B, 20, status=0, response={"_transferSize": 0}), "WebInspector", "failed"),
        (entry("data:image/png;base64,AAAA", 20), "WebInspector", "not HTTP"),
        (entry("wss://b.example/", 20, status=101), "WebInspector", "not HTTP"),
    ],
)
def test_what_did_not_cross_the_network_is_left_out_and_passes_its_wait_on(
    tmp_path, left_out, creator, reason
):
    entries = [entry(A), entry(A + "1", 12), left_out | {"_initiator": A}]
    entries.append(entry(C, 40, _initiator=left_out["request"]["url"]))
    page, remarks = read(tmp_path, entries, creator=creator)
    assert [request.waits_for for request in page.requests] == [None, 0, 0]
    assert remarks == [f"Entries left out: 1 {reason}."]


@pytest.mark.parametrize(
    ("options", "creator", "size_bytes"),
    [
        ({"response": {"_transferSize": 700, "bodySize": -1}}, "WebInspector", 700),
        ({"_bytesIn": "800", "response": {"bodySize": 0}}, "WebPagetest", 800),
        ({"version": "1.1", "response": {"headersSize": 200}}, "other", 1200),
        ({"version": "1.1", "response": {"headersSize": 200}}, "Firefox", 1000),
        ({"response": {"bodySize": -1}}, "other", 3000),
        ({"response": {"bodySize": -1, "content": {"size": 900, "compression": 500}}}, "other", 400),
        ({"status": 304, "version": "1.1", "response": {"bodySize": -1, "headersSize": 150}}, "other", 150),
    ],
)
def test_a_response_has_its_size_on_the_wire(tmp_path, options, creator, size_bytes):
    assert read(tmp_path, [entry(A, **options)], creator=creator).page.payload_bytes == size_bytes


def test_only_http1_sends_a_repeated_header_again(tmp_path):
    request = {"headers": [{"name": "cookie", "value": "x" * 1000}], "bodySize": 5000}
    for version, (first, second) in {"h2": (5753, 5001), "http/1.1": (6010, 6010)}.items():
        page, _ = read(tmp_path, [entry(A + n, version=version, request=request) for n in "12"])
        assert [each.upload_bytes for each in page.requests] == [first, second]


@pytest.mark.parametrize(
    ("url", "versions", "connections"),
    [
        (A, ("h2", "HTTP/2.0", "http/2", "h3", "h3-29", "HTTP/3", "spdy/3.1", "unknown", "", "2 2", None), 1),
        (A, ("http/1.1", "HTTP/1.0", "1.1"), 6),
        ("http://a.example/", ("unknown",), 6),
    ],
)
def test_an_origin_gets_as_many_connections_as_a_browser_would_open(tmp_path, url, versions, connections):
    for version in versions:
        page, _ = read(tmp_path, [entry(f"{url}{n}", version=version) for n in range(9)])
        assert page.max_connections == connections, version


def test_origins_differ_in_scheme_host_and_port_but_not_in_spelling(tmp_path):
    urls = (A, "https://u:p@A.example:443/x", "http://a.example/", "https://a.example:8443/", B)
    assert [r.origin for r in read(tmp_path, [entry(url) for url in urls]).page.requests] == [0, 0, 1, 2, 3]


def test_one_of_several_pages_is_taken(tmp_path):
    entries = [entry(B, 900, size=7, pageref="two"), entry(A, size=5, pageref="one"), entry(C, 950, size=1)]
    path = write_har(tmp_path / "page.har", entries)
    first, second = (load_sweep(None, {"page": f"{path}{suffix}"}) for suffix in ("", "#2"))
    assert [sweep.cells[0][PAYLOAD] for sweep in (first, second)] == [5, 8]
    assert "page 1 of the file's 2" in first.notes[0]
    with pytest.raises(InputError, match="no page 3: choose from 1 to 2"):
        load_sweep(None, {"page": f"{path}#3"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_encoding_makes_no_difference(tmp_path, encoding):
    assert read(tmp_path, [entry(A)], encoding=encoding) == read(tmp_path, [entry(A)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b'{"log": {"entries": [{"secret": ', "cut short"),
        (gzip.compress(b"{}", mtime=0), "unpack it"),
        (b"[" * 10**5, "not JSON"),
        (b'["secret"]', "no log.entries"),
        (b'{"log": {"entries": [{"startedDateTime": "secret"}]}}', "entry 1 has no startedDateTime"),
        ([entry("data:,secret")], "no request of its page crossed the network"),
        ([entry(A, size=0)], "none of its responses has a size"),
        ([entry(A, size=2**31)], "may have 1,073,741,824"),
        ([entry(f"https://secret{n}.example/") for n in range(1001)], "1,001 connections"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_without_a_word_of_its_content(tmp_path, content, message):
    path = tmp_path / "page.har"
    path.write_bytes(content) if isinstance(content, bytes) else write_har(path, content)
    with pytest.raises(InputError, match=message) as raised:
        load_sweep(None, {"page": path})
    assert "secret" not in str(raised.value)


def test_a_file_past_the_limit_and_a_pipe_are_refused_unread(tmp_path):
    (huge := tmp_path / "huge.har").touch()
    os.truncate(huge, MAX_FILE_BYTES + 1)
    os.mkfifo(pipe := tmp_path / "pipe.har")
    for path, message in ((huge, "larger than 2,048 MiB"), (pipe, "not a file")):
        with pytest.raises(InputError, match=message):
            read_har(path, 1)


def fields_of(value):
    for key, item in value.items():
        yield value, key
        yield from fields_of(item) if isinstance(item, dict) else ()


ODD_VALUES = (
    st.none() | st.integers() | st.floats() | st.text(max_size=6) | st.just([[1]]) | st.just({"a": {}})
)
ODD_VALUES |= st.sampled_from(
    ["https://[", "https://a:99999/", "9" * 5000, "0001-01-01T00:00:00+23:00", "\ud800"]
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 99), ODD_VALUES), max_size=4))
def test_any_value_in_any_field_gives_a_page_or_a_message(tmp_path_factory, edits):
    response = {"redirectURL": "/", "headers": [{"name": "content-length", "value": "9"}], "_transferSize": 5}
    entries = [
        entry(A, status=302, response=response, timings={"receive": 1}),
        entry(A, 20, _initiator={"url": A}),
    ]
    fields = [field for each in entries for field in fields_of(each)]
    for index, value in edits:
        table, key = fields[index % len(fields)]
        table[key] = value
    path = tmp_path_factory.getbasetemp() / "odd.har"
    path.write_text(json.dumps({"log": {"entries": entries}}))
    try:
        page, _ = read_har(path, 1)
    except InputError:
        return
    assert all(r.waits_for is None or r.waits_for < number for number, r in enumerate(page.requests))
    assert min(min(request[2:]) for request in page.requests) >= 0


def test_the_median_page_has_the_published_totals_and_takes_the_place_of_the_payloads():
    page = median_page()
    assert (len(page.requests), page.payload_bytes, page.max_connections) == (66, 2_311_000, 12)
    cells = load_sweep("mobile", {"page": "Median"}).cells
    assert (len(cells), {(cell[REQUESTS], cell[PAYLOAD]) for cell in cells}) == (5 * 4, {(66, 2_311_000)})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"page": "median", "client_command": "curl"}, "fetches one URL"),
        ({"requests": 2, "client_command": "curl"}, "fetches one URL"),
        ({"page": "median", "server_command": "nginx"}, "a port for each connection"),
        ({"page": "median", "requests": 2}, "payload 0 or a page"),
        ({"payload": 0, "requests": 2}, "payload 0 or a page"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_reason(overrides, message):
    with pytest.raises(InputError, match=message):
        load_sweep(None, overrides)
