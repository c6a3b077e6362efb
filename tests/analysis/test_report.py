"""Tests the files that `report` writes."""

import shutil
import subprocess

import matplotlib as mpl
import pandas as pd
import pytest
from command import pqttlb
from in_process import invoke
from made_up import results_of
from needs import need

from pqttlb.analysis import report

MARKUP_NAMES = ["<b>&$x_1$%", "=1+1", r"_$\nonsense$"]
SWEEP = "\n".join(
    [
        "samples = 10",
        "[tls.base]",
        *(f"[tls.'{name}']" for name in MARKUP_NAMES),
        '[[figure]]\nname = "by legend"\nkind = "cdf"',
        '[[figure]]\nname = "by-tick"\nkind = "bar"\nx = "profile"',
    ]
)
EXTENSIONS = ("pdf", "svg", "png", "csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = results_of(tmp_path_factory.mktemp("report"), SWEEP, lambda cell: range(100, 110))
    pqttlb("report", folder)
    return folder


def run_poppler(program, *arguments):
    need(shutil.which(program), "needs poppler-utils")
    return subprocess.check_output([program, *arguments], text=True)


@pytest.mark.slow
def test_each_figure_comes_in_four_forms(folder):
    assert {path.name for path in (folder / "figures").iterdir()} == {
        f"{figure}.{extension}" for figure in ("by legend", "by-tick") for extension in EXTENSIONS
    }


@pytest.mark.parametrize(("figure", "column"), [("by legend", "series"), ("by-tick", "x")])
def test_names_are_text_in_figures_and_in_their_spreadsheets(folder, figure, column):
    words = run_poppler("pdftotext", "-raw", folder / "figures" / f"{figure}.pdf", "-").split()
    assert set(MARKUP_NAMES) <= set(words)
    table = pd.read_csv(folder / "figures" / f"{figure}.csv")
    assert set(table[column]) == {"base", MARKUP_NAMES[0], "'=1+1", MARKUP_NAMES[2]}


def test_a_pdf_fits_a_column_and_embeds_truetype_fonts(folder):
    pdf = folder / "figures" / "by-tick.pdf"
    assert f" {3.3 * 72:g} x " in run_poppler("pdfinfo", pdf)
    fonts = run_poppler("pdffonts", pdf).splitlines()[2:]
    assert fonts
    assert all("TrueType" in font and font.split()[-5] == "yes" for font in fonts)


def test_the_same_results_give_the_same_bytes_whatever_the_users_style(folder):
    before = {path: path.read_bytes() for path in [folder / "report.html", *(folder / "figures").iterdir()]}
    with mpl.rc_context({"font.size": 20, "axes.facecolor": "red"}):
        assert report(folder) == folder / "report.html"
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


def test_a_run_with_no_success_still_has_a_report_and_follows_no_link(tmp_path):
    folder = results_of(tmp_path, "samples = 2", lambda cell: [None, None])
    (folder / "report.html").symlink_to(tmp_path / "outside")
    assert "2 of 2 samples failed (2 timeout)" in report(folder).read_text()
    assert not (tmp_path / "outside").exists()


def test_new_figures_from_old_results_leave_other_files_alone(tmp_path):
    folder = results_of(tmp_path, "samples = 1\n[tls.a]", lambda cell: [10])
    (folder / "figures").mkdir()
    (folder / "figures" / "older.pdf").touch()
    (tmp_path / "mine.toml").write_text('[[figure]]\nname = "mine"\nkind = "cdf"')
    invoke("report", folder, "--figures", tmp_path / "mine.toml")
    names = {path.name for path in (folder / "figures").iterdir()}
    assert names == {"older.pdf", *(f"mine.{extension}" for extension in EXTENSIONS)}


def test_a_figures_name_cannot_write_outside_the_folder(tmp_path):
    folder = results_of(tmp_path, "samples = 1\n[tls.a]", lambda cell: [10])
    (tmp_path / "mine.toml").write_text('[[figure]]\nname = "../../up"\nkind = "cdf"')
    before = set(tmp_path.rglob("*"))
    message = invoke("report", folder, "--figures", tmp_path / "mine.toml", status=2).stderr
    assert "cannot name a file" in message
    assert set(tmp_path.rglob("*")) == before


def test_a_figure_whose_cells_are_filtered_out_is_left_out_with_the_reason(tmp_path):
    text = 'rtt = ["1ms", "2ms"]\n[[figure]]\nname = "near"\nkind = "cdf"\nwhere = { rtt = "1ms" }'
    folder = results_of(tmp_path, text, lambda cell: [10])
    assert "near is left out" in invoke("report", folder, "--where", "rtt=2ms").stderr
    assert "near is left out" in (folder / "report.html").read_text()


def test_a_warning_prints_in_a_figure_that_has_no_title(tmp_path):
    text = '[tls.a]\n[[figure]]\nname = "bare"\nkind = "cdf"\ntitle = ""'
    report(folder := results_of(tmp_path, text, lambda cell: [10, 11, None]))
    assert "Warning: some connections failed." in run_poppler("pdftotext", folder / "figures/bare.pdf", "-")


def test_the_method_says_that_a_chain_is_padded_and_that_the_queue_dropped_nothing(tmp_path):
    folder = results_of(
        tmp_path, '[tls.a]\n[tls.b]\nchain = "8KiB"\n[[figure]]\nkind = "cdf"', lambda cell: [10]
    )
    method = report(folder).read_text().partition('id="method"')[2]
    assert method.count("chain padded with random bytes") == 1
    assert "queue held 100,000 packets, and dropped nothing" in method
