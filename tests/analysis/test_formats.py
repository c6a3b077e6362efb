"""Tests the formats of `summary` and `export`, and that a profile's name stays plain text in each of them."""

import csv
import io
import json
import re
import shutil
import subprocess

import pandas as pd
import pytest
from command import PQTTLB
from in_process import invoke, invoke_for_csv
from made_up import results_of
from markdown_it import MarkdownIt
from needs import need

from pqttlb import analysis
from pqttlb.analysis.summaries.text_table import format_margins
from pqttlb.experiments.statistics.estimates import Estimate

MARKUP_NAME = r"<b>&$x_1$%|[red]*\{a,b}"
SWEEP = f"samples = 40\npayload = 1\n[tls.base]\n[tls.'{MARKUP_NAME}']\n[tls.'=1+1']\n[tls.dead]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    times = {
        "base": range(1001, 1041),
        MARKUP_NAME: range(2001, 2041),
        "=1+1": range(1002, 1042),
        "dead": [None] * 40,
    }
    return results_of(tmp_path_factory.mktemp("formats"), SWEEP, lambda cell: times[cell.profile])


def test_the_table_shows_margins_noise_and_gaps(folder):
    lines = invoke("summary", folder).stdout.splitlines()
    base, odd, same, dead = (re.split(r"\s{2,}", line.strip())[2:] for line in lines[2:6])
    # The median of 40 samples is the 20th, and its 95% interval runs from the 14th to the 27th.
    assert base == ["base", "40", "0", "510.0 ±3.5", "1,020.0 ±7.0", "1,036.0 ±4.0", "baseline"]
    assert (odd[0], odd[-1]) == (MARKUP_NAME, "+98.0% ±1.5")
    assert same[-1] == "(+0.1% ±0.9)"
    assert dead == ["dead", "40", "40", "–", "–", "–", "–"]
    assert lines[7:9] == ["Set-up: initcwnd 10.", "Increases are over base."]
    assert "An increase in brackets has an interval that includes 0, so its sign is not known." in lines
    assert lines[-1] == "Warning: 40 of 40 samples failed (40 timeout) [35ms 100Mbit, dead]"


def test_a_lopsided_interval_shows_both_its_sides(tmp_path):
    lopsided = results_of(
        tmp_path, "samples = 40\npayload = 1\n[tls.a]", lambda cell: [20] * 22 + [1020] * 18
    )
    assert "20.0 +1,000.0/-0.1" in invoke("summary", lopsided).stdout


def test_a_lopsided_increase_shows_both_its_ends():
    """An interval of 0.4 to 12.8 would seem to include 0 if it were written as `+5.8% ±7.0`."""
    assert format_margins(Estimate(5.8, 0.4, 12.8)) == "+7.0/-5.4"


def test_json_and_csv_hold_the_frame_that_python_returns(folder):
    frame = analysis.summary(folder)
    rows = json.loads(invoke("summary", folder, "--format", "json").stdout)
    assert [row["profile"] for row in rows] == ["base", MARKUP_NAME, "=1+1", "dead"]
    assert [row["ttlb_p50_ms"] for row in rows] == [1020, 2020, 1021, None]
    assert list(rows[0]) == list(frame)
    numbers = frame.select_dtypes("number")
    from_csv = invoke_for_csv("summary", folder, "--format", "csv")[list(numbers)]
    pd.testing.assert_frame_equal(from_csv.astype(float), numbers.astype(float))


@pytest.mark.parametrize("command", [["summary", "--format", "csv"], ["export"]])
def test_a_name_is_no_formula_in_a_spreadsheet(folder, command):
    rows = csv.DictReader(io.StringIO(invoke(*command, folder).stdout))
    assert {row["profile"] for row in rows} == {"base", MARKUP_NAME, "'=1+1", "dead"}


def test_a_name_is_text_in_markdown(folder):
    tokens = MarkdownIt("js-default", {"html": True}).parse(
        invoke("summary", folder, "--format", "markdown").stdout
    )
    inline = [[(child.type, child.content) for child in token.children] for token in tokens if token.children]
    assert [("text", MARKUP_NAME)] in inline
    assert sum(token.type == "tr_open" for token in tokens) == 5


def test_a_name_is_text_in_latex(folder):
    text = invoke("summary", folder, "--format", "latex").stdout
    assert r"\textless{}b\textgreater{}\&\$x\_1\$\%\textbar{}{[}red{]}{*}\textbackslash{}\{a,b\} &" in text
    assert r"& +98.0\% $\pm$1.5 \\" in text


def test_latex_compiles_and_prints_the_names_and_the_warnings(folder, tmp_path):
    need(shutil.which("pdflatex") and shutil.which("pdftotext"), "needs pdflatex and poppler-utils")
    (tmp_path / "table.tex").write_text(
        invoke("summary", folder, "--format", "latex", "--width", "page").stdout
    )
    # The Latin Modern font draws an underscore as a character, not as a rule, so `pdftotext` can find it.
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[landscape,margin=0pt]{geometry}\usepackage[T1]{fontenc}"
        r"\usepackage{lmodern}\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, input="", text=True, check=True)
    words = subprocess.check_output(["pdftotext", "-raw", tmp_path / "paper.pdf", "-"], text=True).split()
    assert {MARKUP_NAME, "=1+1"} <= set(words)
    assert "Warning: 40 of 40 samples failed" in " ".join(words)
    assert "".join(words).count("†") == 2


def test_flags_repeat_and_a_name_may_hold_a_comma(folder):
    flags = [
        "--where",
        f"profile={MARKUP_NAME}",
        "--where",
        "profile=base,dead",
        "--baseline",
        f"profile={MARKUP_NAME}",
    ]
    assert invoke_for_csv("summary", folder, "--format", "csv", *flags)["ttlb_p50_increase_ms"].tolist()[
        :2
    ] == [
        -1000,
        0,
    ]


def test_export_has_a_row_for_every_attempt(folder):
    rows = invoke_for_csv("export", folder, "--where", "profile=dead,base")
    assert rows["outcome"].value_counts().to_dict() == {"ok": 40, "timeout": 40}
    assert rows["sample"].tolist() == [*range(40)] * 2
    assert rows["ttlb_ms"].isna().sum() == 40


def test_a_reader_that_leaves_early_is_no_error(folder):
    with subprocess.Popen(
        [PQTTLB, "export", folder, "--where", "profile=base"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
