import html

import pandas as pd
import pytest
from command import pqttlb
from made_up import results_of

from pqttlb.analysis import report
from pqttlb.experiments.axes import PAYLOAD

ODD = r"_<b>$\nonsense$"
SWEEP = f"""
samples = 10
payload = ["0B", "100KiB"]
[link.'../up']
[tls.base]
[tls.'{ODD}']
"""


def times(cell):
    """The second profile takes 50 ms more, and one in five of its large transfers fails."""
    ttlb_ms = 100 + cell[PAYLOAD] / 1024 + 50 * (cell.profile == ODD)
    return [ttlb_ms] * 8 + [None if cell.profile == ODD and cell[PAYLOAD] else ttlb_ms] * 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = results_of(tmp_path_factory.mktemp("report"), SWEEP, times)
    pqttlb("report", folder)
    return folder


def test_each_figure_comes_in_four_forms_inside_the_folder(folder):
    assert {path.name for path in (folder / "figures").iterdir()} == {
        f"{figure}-up.{extension}"
        for figure in ("ttlb-increase", "ttlb-cdf", "handshake-cdf")
        for extension in ("pdf", "svg", "png", "csv")
    }


def test_the_increase_figure_shows_what_arithmetic_gives(folder):
    shown = pd.read_csv(folder / "figures" / "ttlb-increase-up.csv").set_index(["panel", "Payload (KiB)"])
    assert shown["TTLB increase (%)"].dropna().to_dict() == {
        ("p50", 0): 50,
        ("p50", 100): 25,
        ("p75", 0): 50,
        ("p75", 100): 25,
        ("p90", 0): 50,
    }


def test_each_curve_is_one_cell_and_stops_short_by_its_failures(folder):
    shown = pd.read_csv(folder / "figures" / "ttlb-cdf-up.csv")
    assert shown.groupby(["panel", "series"])["Share of connections"].max().to_dict() == {
        ("0B payload", "base"): 1,
        ("0B payload", ODD): 1,
        ("100KiB payload", "base"): 1,
        ("100KiB payload", ODD): 0.8,
    }


def test_the_page_holds_its_figures_its_warnings_and_names_as_text(folder):
    page = (folder / "report.html").read_text()
    assert page.count('src="data:image/svg+xml') == page.count("src=") == 3
    assert "2 of 10 samples failed" in page
    assert html.escape(ODD) in page
    assert "<b>" not in page


def test_the_same_results_give_the_same_bytes(folder):
    before = {path: path.read_bytes() for path in [folder / "report.html", *(folder / "figures").iterdir()]}
    assert report(folder) == folder / "report.html"
    assert [path for path, content in before.items() if path.read_bytes() != content] == []


def test_a_run_with_no_success_still_has_a_report_and_follows_no_link(tmp_path):
    folder = results_of(tmp_path, "samples = 2", lambda cell: [None, None])
    (folder / "report.html").symlink_to(tmp_path / "outside")
    assert "2 of 2 samples failed (2 timeout)" in report(folder).read_text()
    assert not (tmp_path / "outside").exists()


def test_a_new_report_removes_the_last_ones_figures_and_no_other_file(tmp_path):
    folder = results_of(tmp_path, "samples = 1\n[tls.a]\n[link.x]\n[link.y]", lambda cell: [10])
    report(folder)
    (folder / "figures" / "ttlb-cdf-mine.pdf").touch()
    report(folder, where={"link": "y"})
    names = {path.stem for path in (folder / "figures").iterdir()}
    assert names == {"ttlb-cdf-y", "handshake-cdf-y", "ttlb-cdf-mine"}
