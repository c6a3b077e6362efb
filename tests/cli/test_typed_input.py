"""Tests flags, numbers and Python arguments in the forms in which people really type them."""

import os

import numpy as np
import pytest
from command import pqttlb
from in_process import invoke
from loopback import profile_of
from made_up import results_of, sweep_of

from pqttlb.analysis import check, export, predict, summary
from pqttlb.experiments import InputError, bench, run
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import AXIS_BY_KEY


@pytest.mark.parametrize(
    ("flag", "text", "spellings"),
    [
        ("--loss", "0,5%", "write 0.5% for one value, or 0%,5% for two"),
        ("--rtt", "0,5s", "write 0.5s for one value, or 0s,5s for two"),
        ("--payload", "0,5MiB", "write 0.5MiB for one value, or 0MiB,5MiB for two"),
        ("--payload", "1,500", "write 1500 for one value, or 1B,500B for two"),
    ],
)
def test_a_comma_that_may_be_within_a_number_is_refused_with_both_spellings(flag, text, spellings):
    assert spellings in invoke("run", "--dry-run", flag, text, status=2).stderr
    single, pair = spellings.split()[1], spellings.split()[-3]
    assert [len(load_sweep(None, {"group": "x25519", flag[2:]: text}).cells) for text in (single, pair)] == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("line", "readings"),
    [
        ('payload = "1Mb"', '"1MB" or "125kB"'),
        ("samples = 10.000", '"10000" or "10"'),
        ('payload = "10.000"', '"10000B" or "10B"'),
        ("payload = 10.000", '"10000B" or "10B"'),
    ],
)
def test_an_ambiguous_number_is_refused_with_its_readings(tmp_path, line, readings):
    with pytest.raises(InputError, match=f"is ambiguous: write {readings}"):
        sweep_of(tmp_path, line)


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [("rtt", "100usec", 100_000), ("group", "CurveP256", "secp256r1"), ("mtu", 9216, 9216)],
)
def test_the_spellings_of_other_tools_are_read(key, text, value):
    assert AXIS_BY_KEY[key].parse(text) == value


@pytest.mark.usefixtures("namespaces")
def test_the_mtus_of_clouds_and_switches_are_measured(tmp_path):
    samples = run(out=tmp_path, overrides={"mtu": [9001, 9216], "chain": 8700, "samples": 1})
    # The flight has about 9,085 bytes, and a segment 52 fewer than the MTU.
    assert samples[["outcome", "handshake_segments_down"]].to_numpy().tolist() == [["ok", 2], ["ok", 1]]


@pytest.mark.parametrize(
    ("grid", "message"),
    [('profiles = "b"', r"\[tls.a\] among its profiles"), ('links = "x"', r"\[link.y\] among")],
)
def test_a_profile_or_a_link_that_no_grid_names_is_refused(tmp_path, grid, message):
    with pytest.raises(InputError, match=f"no grid has {message}"):
        sweep_of(tmp_path, f"[tls.a]\n[tls.b]\n[link.x]\n[link.y]\n[[grid]]\n{grid}")


def test_a_comma_in_a_path_parts_two_only_if_no_such_file_exists(tmp_path):
    (tmp_path / "Müller, J").mkdir()
    for name in ("Müller, J/chain.pem", "a.pem", "b.pem"):
        (tmp_path / name).write_text(profile_of().chains.server.chain_pem)
    for paths, cells in (
        (["Müller, J/chain.pem"], 1),
        (["a.pem,b.pem"], 2),
        (["Müller, J/chain.pem", "a.pem"], 2),
    ):
        flags = [word for path in paths for word in ("--chain-file", path)]
        assert f"{cells} cells" in invoke("run", "--dry-run", *flags, cwd=tmp_path).stdout


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_a_sweep_whose_path_is_not_utf_8_runs(tmp_path):
    (home := tmp_path / os.fsdecode(b"cl\xe9s")).mkdir()
    (home / "chain.pem").write_text(profile_of().chains.server.chain_pem)
    (path := home / os.fsdecode(b"r\xe9seau.toml")).write_text("samples = 1")
    pqttlb("run", path.name, "--chain-file", "chain.pem", "--out", tmp_path / "out", cwd=home)
    assert export(tmp_path / "out")["outcome"].tolist() == ["ok"]


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_a_tilde_in_python_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    run(out="~/x", overrides={"samples": 1}, lanes=np.int64(1))
    assert [path.name for path in tmp_path.iterdir()] == ["x"]
    assert len(summary("~/x")) == 2


def test_an_argument_of_the_wrong_type_is_bad_input(tmp_path):
    folder = results_of(tmp_path, "[tls.a]", lambda cell: [10])
    calls = {
        "lanes = '2': give a whole number or None": lambda: run(out=tmp_path / "out", lanes="2"),
        "tolerance = 5: give text": lambda: check(folder, against=folder, tolerance=5),
        "folder = None: give text or a path": lambda: summary(None),
        "where = .*: give a dictionary": lambda: export(folder, where=["profile=a"]),
        "overrides: its keys must be text": lambda: predict(overrides={1: 2}),
        "rounds = 7.5": lambda: bench(rounds=7.5),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()
