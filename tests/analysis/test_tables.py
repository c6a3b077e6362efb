"""Tests `summary --columns` and `--pivot`, and that LaTeX fits its width."""

import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
from in_process import invoke, invoke_for_csv
from made_up import measurement, results_of
from needs import need

from pqttlb.analysis import summary
from pqttlb.experiments.values.axes import PAYLOAD, RTT

SWEEP = """
percentiles = [50, 95]
payload = ["9kB", "64kB"]
[link.near]
label = "Same city"
rtt = "10ms"
[link.far]
label = "Across an ocean"
rtt = "100ms"
[tls.base]
label = "Today"
[tls.pq]
label = "X25519MLKEM768 + ML-DSA-65"
group = "X25519MLKEM768"
"""
PQ = "X25519MLKEM768 + ML-DSA-65"


def ttlbs_ms(cell):
    """Gives 100 samples, so that the Nth percentile is N ms above the cell's least time."""
    return [
        4 * cell[RTT] / 1e6 + cell[PAYLOAD] / 1000 + 50 * (cell.profile == "pq") + n for n in range(1, 101)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("tables"), SWEEP, ttlbs_ms)


def table_of(*arguments):
    heading, _, *lines = invoke("summary", *arguments).stdout.splitlines()
    return [re.split(r"\s{2,}", line.strip()) for line in [heading, *lines[: lines.index("")]]]


def test_columns_come_in_the_order_named_after_the_keys_that_tell_rows_apart(folder):
    frame = summary(
        folder, columns=["server_cpu_ms,ttlb_p80_ms", "TTLB p80 ms", "ttlb_p80_ms_hi", "failures"]
    )
    assert list(frame) == [
        "link",
        "payload_bytes",
        "profile",
        "server_cpu_ms",
        "ttlb_p80_ms",
        "ttlb_p80_ms_hi",
        "failures",
    ]
    # The interval of p80 of 100 samples ends at the 89th.
    assert frame.iloc[0].tolist() == ["near", 9000, "base", 2, 129, 138, 0]


def test_every_column_of_the_summary_can_be_chosen_and_has_the_same_values(folder):
    whole = summary(folder, where={"link": "near", "payload": "9kB"})
    chosen = summary(folder, where={"link": "near", "payload": "9kB"}, columns=list(whole))
    pd.testing.assert_frame_equal(chosen, whole, check_dtype=False)


def test_a_named_key_takes_the_place_of_one_that_says_the_same(folder):
    assert list(summary(folder, columns="rtt,group,ttlb_ms")) == [
        "payload_bytes",
        "rtt_ms",
        "group",
        "ttlb_p50_ms",
        "ttlb_p95_ms",
    ]


def test_a_pivot_has_labels_and_the_users_units_in_every_format(folder):
    flags = [folder, "--columns", "ttlb_p95_ms", "--pivot", "profile"]
    assert table_of(*flags, "--no-intervals")[::4] == [
        ["Link", "Payload", "Today", PQ],
        ["Across an ocean", "64 kB", "559.0", "609.0"],
    ]
    row = {"link": "far", "payload_bytes": 64_000, "Today": 559, PQ: 609}
    assert json.loads(invoke("summary", *flags, "--format", "json").stdout)[-1] == row
    assert invoke_for_csv("summary", *flags, "--format", "csv").iloc[-1].to_dict() == row
    for name in ("markdown", "latex"):
        text = invoke("summary", *flags, "--format", name).stdout
        assert all(part in text for part in ("Today", "64 kB", "609.0", "TTLB p95 (ms)"))


def test_a_pivot_shows_no_profile_beside_its_group_and_no_increase_of_the_baseline(folder):
    heading, first, *others = table_of(
        folder, "--columns", "ttlb_p50_ms,ttlb_p50_increase_ms", "--pivot", "group"
    )
    assert heading[2:] == [
        "TTLB p50 (ms): x25519",
        "TTLB p50 (ms): X25519MLKEM768",
        "TTLB p50 increase (ms): X25519MLKEM768",
    ]
    assert (first[-1].split()[0], len(others)) == ("+50.0", 3)


@pytest.mark.parametrize("pivot", ["profile", "variant", "link", "rtt", "chain", "loss", "payload", "group"])
@pytest.mark.parametrize("named", ["", "rtt,", "link,", "variant,", "chain,", "profile,"])
def test_a_pivot_loses_no_cell(pivot, named, ragged):
    frame = summary(ragged, columns=f"{named}ttlb_p50_ms", pivot=pivot)
    assert sorted(v for v in frame.to_numpy().ravel() if isinstance(v, float) and v % 1 == 0.5) == sorted(
        summary(ragged)["ttlb_p50_ms"]
    )


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    text = """
        rtt = ["1ms", "2ms"]
        loss = ["0%", "1%"]
        [tls.a]
        [tls.twin]
        [tls.b]
        chain = ["8KiB", "9KiB"]
        [[grid]]
        [[grid]]
        profiles = ["b"]
        payload = "1KiB"
        rtt = "3ms"
    """
    times = iter(range(100, 1000))
    return results_of(tmp_path_factory.mktemp("ragged"), text, lambda cell: [next(times) + 0.5])


def test_with_no_payload_the_handshake_is_not_shown_again_as_the_ttlb(tmp_path):
    heading = table_of(results_of(tmp_path, "percentiles = [50, 99]", lambda cell: [10] * 9))[0]
    assert heading[4:] == [
        "handshake p50",
        "handshake p99",
        "handshake p50 increase",
        "handshake p99 increase",
    ]


def test_the_tls_handshake_leaves_out_each_samples_own_wait_for_a_syn(tmp_path):
    def samples(cell):
        waits_ns = [0] * 4 + [10**9] * 6
        return [
            measurement(2000, connect_ns=wait + 10**7, handshake_ns=wait + 25 * 10**6) for wait in waits_ns
        ]

    row = summary(results_of(tmp_path, "[tls.a]", samples)).iloc[0]
    assert (row["handshake_p50_ms"], row["tls_handshake_p50_ms"], row["tls_handshake_p90_ms"]) == (
        1025,
        15,
        15,
    )


def test_a_label_is_no_formula_in_a_heading_and_warnings_are_not_lost(tmp_path):
    folder = results_of(tmp_path, '[tls.a]\nlabel = "=1+1"\n[tls.b]', lambda cell: [10, 10, None])
    done = invoke("summary", folder, "--pivot", "profile", "--format", "csv")
    assert done.stdout.splitlines()[0] == "'=1+1,b"
    assert "1 of 3 samples failed" in done.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--columns", "ttlb_p95_sm"], "did you mean ttlb_p95_ms"), (["--pivot", "grup"], "did you mean group")],
)
def test_an_unknown_name_is_refused(folder, flags, message):
    assert message in invoke("summary", folder, *flags, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("width", "options"), [("column", "twocolumn"), ("auto", "12pt")])
def test_latex_fits_its_width_and_its_pages_and_loses_no_number(tmp_path, width, options):
    need(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and poppler-utils")
    folder = results_of(
        tmp_path,
        'initcwnd = "1 to 9 step 1"' + SWEEP.replace(', "64kB"', ""),
        lambda cell: [*ttlbs_ms(cell), None],
    )
    choices = [[], ["--pivot", "initcwnd"], ["--pivot", "profile", "--columns", "ttlb_ms,server_cpu_ms,n"]]
    tables = [
        invoke("summary", folder, "--format", "latex", "--width", width, *flags).stdout for flags in choices
    ]
    body = "\n\n".join(tables)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{options}]{{article}}\begin{{document}}{body}" + "\n\\end{document}"
    )
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, input="", text=True)
    assert "Overfull" not in log
    printed = subprocess.check_output(["pdftotext", "-raw", tmp_path / "paper.pdf", "-"], text=True)
    assert all(printed.count(f"{ms:,.1f}") >= 3 * 9 for ms in summary(folder)["ttlb_p50_ms"])


def test_a_table_warns_of_distortion_only_if_that_withholds_one_of_its_numbers(tmp_path):
    samples = [measurement(100)] * 97 + [measurement(150, distortion_ns=50 * 10**6)] * 3
    folder = results_of(tmp_path, "[tls.a]", lambda cell: samples)
    median, tail = (
        invoke("summary", folder, "--columns", f"ttlb_p{p}_ms", "--format", "latex").stdout for p in (50, 99)
    )
    assert ("dagger" in median, "distorted" in median) == (False, False)
    assert ("dagger" in tail, "distorted" in tail) == (True, True)


def test_a_table_of_increases_has_no_rows_for_baselines(tmp_path):
    frame = summary(results_of(tmp_path, SWEEP, ttlbs_ms), columns="ttlb_p50_increase_ms")
    assert frame["ttlb_p50_increase_ms"].tolist() == [50] * 4


def test_latex_sets_the_margins_of_a_lopsided_interval_as_scripts(tmp_path):
    folder = results_of(tmp_path, "[tls.a]", lambda cell: [100] * 45 + [104] * 7 + [1304] * 48)
    text = invoke("summary", folder, "--columns", "ttlb_p50_ms", "--format", "latex").stdout
    assert r"104.0$^{+1{,}200}_{-4.0}$" in text


def test_a_pivot_shows_a_chains_size_once_unless_its_key_changes_that(tmp_path):
    folder = results_of(tmp_path, SWEEP, ttlbs_ms)
    frame = summary(folder, columns=["chain_bytes", "ttlb_p50_ms"], pivot="payload")
    assert list(frame)[-3:] == ["chain_bytes", "9 kB payload", "64 kB payload"]
