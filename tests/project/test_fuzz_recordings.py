"""Whatever a HAR file, a population, a trace or a stored table holds, it is read or refused with our own
error."""

import json
import tomllib

import pytest
import tomli_w
from har_files import entry, write_har
from made_up import sweep_of
from mangling import fuzz, mangled, reads_back, with_an_odd_value

from pqttlb.experiments import InputError
from pqttlb.experiments.sweeps.document import read_sweep, sweep_to_document
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.experiments.values.table import Table

HEADERS = {"headers": [{"name": "Content-Length", "value": "900"}, {"name": "Location", "value": "/b"}]}
ENTRIES = [
    entry("https://a.example/", status=301, response={**HEADERS, "redirectURL": "/b"}, pageref="1"),
    entry("https://a.example/b", 20, response={"_transferSize": 5000}, request=HEADERS, pageref="1"),
    entry(
        "http://b.example:81/c",
        40,
        version="1.1",
        size=-1,
        response=HEADERS,
        _initiator={"url": "https://a.example/b"},
    ),
    entry(
        "https://c.example/d",
        45,
        version="h3",
        _fromCache="disk",
        _initiator={"stack": {"callFrames": [{"url": "x"}]}},
    ),
]
FILES = {
    "page": None,
    "population": b'RTT (ms);bandwidth_mbps;loss;weight;country\r\n18,5;80;0%;5;DE\r\n"95";2;0,5%;3;"I;N"',
    "bandwidth_trace": b"1\n1\n2\n5\n5\n9\n14\n",
}
TABLES = """
payload = ["1kB", "9kB"]
weights = { payload = { 1kB = 3, 9kB = "20%" } }
scheme.Sig = { public_key = "897B", signature = "666B", sign = "0.2ms", verify = "40us" }
tls.mine = { group = "Kem", signature = "Sig" }
[scheme.Kem]
public_key = "2kB"
ciphertext = "4kB"
generate = "1ms"
encapsulate = "2ms"
decapsulate = "3ms"
"""


def sweep_with(folder, key, content):
    (folder / "input").write_bytes(content or write_har(folder / "input", ENTRIES).read_bytes())
    kept = 'population_columns = ["country"]' * (key == "population")
    return sweep_of(folder, f'samples = 5\n{key} = "input"\n{kept}')


def assert_usable(sweep):
    reads_back(sweep)
    assert trial_of(sweep, sweep.cells[0], 0).timeout_ns > 0


@pytest.mark.parametrize("key", FILES)
def test_a_files_bytes(tmp_path, key):
    sweep_with(tmp_path, key, FILES[key])
    clean = (tmp_path / "input").read_bytes()
    fuzz(300, lambda draws: assert_usable(sweep_with(tmp_path, key, mangled(clean, draws))))


def test_a_har_files_values(tmp_path):
    document = {"log": {"pages": [{"id": "1"}], "creator": {"name": "Firefox"}, "entries": ENTRIES}}

    def attempt(draws):
        assert_usable(sweep_with(tmp_path, "page", json.dumps(with_an_odd_value(document, draws)).encode()))

    fuzz(200, attempt)


@pytest.mark.parametrize("key", FILES)
def test_the_table_that_results_store_in_a_files_place(tmp_path, key):
    stored = json.loads(json.dumps(sweep_to_document(sweep_with(tmp_path, key, FILES[key]))))
    (tmp_path / "input").unlink()
    (name,) = stored.keys() & {"replay", "draws", "trace"}

    def attempt(draws):
        text = mangled(json.dumps(stored[name]).encode(), draws).decode(errors="replace")
        try:
            table = json.loads(text) if draws.random() < 0.5 else with_an_odd_value(stored[name], draws)
        except ValueError:
            return
        assert_usable(read_sweep("stored", Table(stored | {name: table}, ""), tmp_path))

    fuzz(300, attempt)


@pytest.mark.parametrize("table", ["requests = []", 'requests = ["1 0 0 9"]\nhttp1_origins = ["1"]'])
def test_a_typed_table_with_no_request_or_with_an_origin_as_text_is_refused(tmp_path, table):
    with pytest.raises(InputError, match="numbers of their origins"):
        sweep_of(tmp_path, f'page = "p"\n[replay.p]\n{table}')


def test_declared_schemes_and_weights(tmp_path):
    def attempt(draws):
        document = json.dumps(with_an_odd_value(tomllib.loads(TABLES), draws)).replace("null", "[]")
        assert_usable(sweep_of(tmp_path, tomli_w.dumps(json.loads(document))))

    fuzz(300, attempt)
