"""Tests how sweep files and flags become cells, and how their errors are reported."""

import dataclasses
import json

import numpy as np
import pytest
from har_files import write_example_recordings
from made_up import sweep_of

from pqttlb.experiments import InputError
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.sweeps.document import read_sweep, sweep_to_document
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.experiments.values import axes
from pqttlb.experiments.values.axes import BANDWIDTH, CHAIN, GROUP, INITCWND, LOSS, PAYLOAD, RTT
from pqttlb.experiments.values.table import Table

MS = 10**6
PLAIN = """
rtt = ["35ms", "200ms"]
loss = ["0%", "3%"]
jitter = "0ms"

[tls.classical]

[tls.pq]
group = "X25519MLKEM768"
chain = ["8KiB", "16KiB"]
"""
GRIDS = """
payload = ["0KiB", "1KiB"]
rtt = "10ms"

[link.lan]
bandwidth = "1Gbit"

[link.lte]
label = "4G"
rtt = "60ms"
loss = "1%"

[tls.a]
[tls.b]

[[grid]]
profiles = "a"

[[grid]]
links = ["lte"]
loss = ["1%", "5%"]
payload = "0KiB"
"""


def test_lists_multiply(tmp_path):
    cells = sweep_of(tmp_path, PLAIN).cells
    assert len(cells) == len(set(cells)) == 2 * 2 * 3
    assert [(cell.profile, cell.variant, cell.link) for cell in cells[3:6]] == [
        ("classical", "", "35ms 100Mbit 3% loss"),
        ("pq", "chain=8KiB", "35ms 100Mbit 3% loss"),
        ("pq", "chain=16KiB", "35ms 100Mbit 3% loss"),
    ]


def test_an_empty_sweep_has_the_documented_defaults(tmp_path):
    sweep = sweep_of(tmp_path, "")
    assert (sweep.samples, sweep.seed, sweep.timeout_ns) == (200, 1, None)
    assert [cell[GROUP] for cell in sweep.cells] == ["x25519", "X25519MLKEM768"]
    assert [sweep.cells[0][axis] for axis in (RTT, BANDWIDTH, LOSS, INITCWND, PAYLOAD)] == [
        35 * MS,
        10**8,
        0,
        10,
        0,
    ]


def test_a_sweep_is_the_union_of_its_grids_and_a_grid_overrides_a_link(tmp_path):
    cells = sweep_of(tmp_path, GRIDS).cells
    assert sorted((c.link, c[RTT] // MS, c[LOSS], c[PAYLOAD], c.profile) for c in cells) == [
        ("lan", 10, 0, 0, "a"),
        ("lan", 10, 0, 1024, "a"),
        ("lte", 60, 0.01, 0, "a"),
        ("lte", 60, 0.01, 0, "b"),
        ("lte", 60, 0.01, 1024, "a"),
        ("lte", 60, 0.05, 0, "a"),
        ("lte", 60, 0.05, 0, "b"),
    ]


def test_a_profile_key_in_a_grid_makes_variants(tmp_path):
    sweep = sweep_of(tmp_path, '[tls.a]\n[[grid]]\n[[grid]]\nchain = "8KiB"')
    assert [cell.variant for cell in sweep.cells] == ["chain=natural", "chain=8KiB"]


def test_a_flag_overrides_grids_and_links_too(tmp_path):
    cells = sweep_of(tmp_path, GRIDS, loss="2%", rtt="1ms,2ms", chain="4KiB").cells
    assert {(cell[LOSS], cell[RTT], cell[CHAIN]) for cell in cells} == {
        (0.02, MS, 4096),
        (0.02, 2 * MS, 4096),
    }
    assert {cell.link for cell in cells} == {"lan", "lte"}


def test_set_reaches_one_key_and_outranks_a_flag(tmp_path):
    overrides = {"tls.b.chain": "8KiB", "link.lte.rtt": "7ms", "grid.2.initcwnd": 4, "rtt": "1ms"}
    cells = sweep_of(tmp_path, GRIDS, **overrides).cells
    assert {(cell.profile, cell[CHAIN]) for cell in cells} == {("a", None), ("b", 8192)}
    assert {(cell.link, cell[RTT]) for cell in cells} == {("lan", MS), ("lte", 7 * MS)}
    assert {cell[INITCWND] for cell in cells if cell.profile == "b"} == {4}


def test_a_set_that_every_grid_overrides_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no cell would have this value"):
        sweep_of(tmp_path, '[tls.a]\n[[grid]]\nchain = "8KiB"', **{"tls.a.chain": "4KiB"})


@pytest.mark.parametrize(
    ("key", "typed"),
    [("payload", "0,50KiB"), ("payload", "1500,16KiB"), ("initcwnd", "10,20"), ("rtt", "1s,5ms")],
)
def test_a_comma_between_whole_values_makes_a_list(key, typed):
    assert len(load_sweep(None, {"group": "x25519", key: typed}).cells) == 2


def test_numpy_numbers_are_numbers():
    cells = load_sweep(None, {"initcwnd": np.arange(10, 30, 10), "group": "x25519"}).cells
    assert [cell[INITCWND] for cell in cells] == [10, 20]


def test_profile_flags_without_a_file_make_one_profile():
    cells = load_sweep(None, {"group": "x25519,mlkem1024"}).cells
    assert [cell.variant for cell in cells] == ["group=x25519", "group=MLKEM1024"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("rtt", "RTT").replace("[tls", "[TLS").replace("X25519MLKEM768", "x25519mlkem768"),
        PLAIN.replace('"200ms"', '"0.2 s", "200ms", "35 ms"'),
    ],
    ids=["byte-order mark", "CRLF", "letter case", "repeated values"],
)
def test_a_file_as_people_save_it_makes_the_same_cells(tmp_path, saved):
    assert sweep_of(tmp_path, saved).cells == sweep_of(tmp_path, PLAIN).cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bandwith = 1", "sweep.toml: bandwith: unknown key: did you mean bandwidth?"),
        ("rtt = 35", 'sweep.toml: rtt: 35 is ambiguous: write "35ms" or "35s"'),
        ("rtt = 35ms", "need quotes"),
        ("rtt = \u201c35ms\u201d", "straight quotes"),
        ('loss = "0,5%"', "write decimals with a point"),
        ("loss_burst = 2,5", "write decimals with a point"),
        (f"payload = {list(range(10_001))}", "use at most 10,000"),
        ("".join(f"[tls.p{n}]\n" for n in range(1001)), "use at most 1,000"),
        ("[[grid]]\n" * 1001, "use at most 1,000"),
        ('[[figure]]\nkind = "cdf"\nname = "Model"', "a figure of its own"),
        ("a." * 400_000 + "a = 1", "over 50 parts"),
        ("rtt = []", "sweep.toml: rtt: the list is empty"),
        ('rtt = "1ms"\nRTT = "2ms"', "sweep.toml: RTT: given twice"),
        ("samples = [1, 2]", "sweep.toml: samples: takes one value"),
        ("samples = 0", "sweep.toml: samples: 0 is out of range"),
        ('group = "x25519"', "sweep.toml: group: this key belongs in a profile"),
        ('[tls.pq]\nrtt = "1ms"', "sweep.toml: tls.pq.rtt: this key belongs at the top"),
        ('[tls.pq]\ngroup = "kyber"', "sweep.toml: tls.pq.group: unknown name"),
        ('[tls]\ngroup = "x25519"', "write [tls.NAME]"),
        ('[tls."a\\nb"]', "cannot be a name"),
        ("[link.a]\ninitcwnd = 4", "sweep.toml: link.a.initcwnd: this key belongs at the top"),
        (
            '[tls.pq]\n[[grid]]\n[[grid]]\nprofiles = ["pqq"]',
            'grid.2.profiles: unknown name "pqq": did you mean pq?',
        ),
        ('[[grid]]\nlinks = "lte"', "there are none"),
        ("grid = 3", "[[grid]]"),
        ("rtt = " + "[" * 100_000, "not valid TOML"),
        ('rtt = "1ms"'.encode("utf-16"), "save it as UTF-8"),
        ("#" * 2**20 + "\n", "1 MiB"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_error_names_the_file_the_key_and_the_remedy(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        sweep_of(tmp_path, text)
    assert message in str(raised.value)
    assert str(raised.value).startswith(str(tmp_path / "sweep.toml"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rtt": "35"}, '--rtt: "35" is ambiguous'),
        ({"payload": "1,5KiB"}, '--payload: "1,5KiB" has a comma in a number'),
        ({"loss": "1%,0,05%"}, '--loss: "0,05%" has a comma in a number'),
        ({"samples": "1,000"}, "thousands with no separator"),
        ({"rt": "35ms"}, "--set rt: unknown key: did you mean rtt?"),
        ({"tls.pqq.chain": "8KiB"}, '--set tls.pqq.chain: unknown name "pqq": did you mean pq?'),
        ({"tls.pq.chian": "8KiB"}, "--set tls.pq.chian: unknown key: did you mean chain?"),
        ({"pq.chain": "8KiB"}, "write tls.NAME.KEY"),
    ],
)
def test_an_error_in_an_override_names_the_flag(tmp_path, overrides, message):
    with pytest.raises(InputError) as raised:
        sweep_of(tmp_path, PLAIN, **overrides)
    assert message in str(raised.value)


def test_a_trillion_cells_are_refused_without_being_built(tmp_path):
    many = range(1, 1001)
    lists = {"rtt": [f"{n}ms" for n in many], "bandwidth": [f"{n}Mbit" for n in many], "payload": many}
    with pytest.raises(InputError, match="more than 100,000 cells"):
        _ = sweep_of(tmp_path, "", **lists, initcwnd=many).cells


def test_a_misspelt_built_in_name_gets_the_right_one():
    with pytest.raises(InputError, match="did you mean quick"):
        load_sweep("quik", {})


@pytest.mark.parametrize("text", [PLAIN, GRIDS, ""])
def test_the_stored_sweep_makes_the_same_cells(tmp_path, text):
    sweep = sweep_of(tmp_path, text, seed=7)
    again = read_sweep("", Table(json.loads(json.dumps(sweep_to_document(sweep))), ""), sweep.folder)
    assert (again.cells, again.seed) == (sweep.cells, 7)
    assert [link.label for link in again.links] == [link.label for link in sweep.links]


def test_a_samples_seed_depends_on_what_it_is_and_not_on_where_it_stands(tmp_path):
    def seeds(**overrides):
        sweep = sweep_of(tmp_path, PLAIN, **overrides)
        return {(cell, n): trial_of(sweep, cell, n).seed for cell in sweep.cells for n in range(3)}

    first = seeds()
    assert len(set(first.values())) == 36
    assert first.items() <= seeds(rtt="1ms,200ms,35ms").items()
    assert not set(first.values()) & set(seeds(seed=2).values())


@pytest.mark.parametrize("axis", axes.AXES, ids=lambda axis: axis.key)
def test_every_axis_changes_what_the_testbed_is_asked_to_do(axis, tmp_path, monkeypatch):
    """If an axis did not reach the testbed, cells with different labels would measure the same thing."""
    write_example_recordings(tmp_path)
    monkeypatch.chdir(tmp_path)
    fixed = {
        "chain_file": "other.pem",
        "client_signature": "FN-DSA-512" if axis is axes.SCHEMES else "Ed25519",
    }
    if axis is axes.HANDSHAKE:
        fixed["transport"] = "quic"
    if axis.only_with:
        other, values = axis.only_with
        fixed[other.key] = other.format(next(iter(values)))
    sweeps = [load_sweep(None, fixed | {axis.key: example}) for example in axis.examples]
    trials = {
        tuple(dataclasses.replace(trial_of(s, s.cells[0], n), seed=0) for n in range(190, 200))
        for s in sweeps
    }
    assert len(trials) == len(axis.examples)


def test_links_keeps_some_named_links_with_their_grids_or_none(tmp_path):
    text = '[link.a]\nloss = "1%"\n[link.b]\nrtt = "9ms"\n[[grid]]\n[[grid]]\nlinks = ["a"]\ninitcwnd = 4'
    assert [(c.link, c[INITCWND]) for c in sweep_of(tmp_path, text, links="A", group="x25519").cells] == [
        ("a", 10),
        ("a", 4),
    ]
    assert [c.link for c in sweep_of(tmp_path, text, links="b", group="x25519").cells] == ["b"]
    assert {c.link for c in sweep_of(tmp_path, text, links="none", rtt="5ms").cells} == {"5ms 100Mbit"}
    with pytest.raises(InputError, match=r"--links: .*c"):
        sweep_of(tmp_path, text, links="c")


def test_one_request_is_named_in_the_singular():
    assert [axes.REQUESTS.describe(count) for count in (1, 2)] == ["1 request", "2 requests"]
