"""`report.html` in headless Chromium, with 1,000 cells, and away from its folder."""

import shlex
import shutil

import pytest
from command import pqttlb
from made_up import results_of, sweep_of
from needs import need
from playwright.sync_api import sync_playwright

from pqttlb.analysis import report
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import PAYLOAD, RTT

ODD = ["<b>&$x_1$%", "=1+1", "</script><img src=x>"]
SWEEP = f"""
samples = 8
rtt = {[f"{10 * n}ms" for n in range(1, 26)]}
payload = {[f"{10 * n}KiB" for n in range(10)]}
[tls.base]
[tls.'{ODD[0]}']
[tls.'{ODD[1]}']
[tls.'{ODD[2]}']

[[figure]]
kind = "cdf"
where = {{ rtt = "10ms", payload = "0KiB" }}
"""


def times(cell):
    """One cell has no success."""
    if (cell.profile, cell[RTT], cell[PAYLOAD]) == (ODD[1], 20e6, 10240):
        return [None] * 8
    return [5 * cell[RTT] / 1e6 + cell[PAYLOAD] / 1024 + 40 * (cell.profile != "base")] * 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("page"), SWEEP, times)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "needs chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(scope="module")
def address(browser, folder):
    return report(folder).rename(folder.parent / "alone.html").as_uri()


@pytest.fixture
def page(browser, address):
    with browser.new_page(offline=True, viewport={"width": 1200, "height": 800}) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        yield page
        assert (requests, errors) == ([address], [])


def column(page, heading):
    number = page.locator("#table th").all_text_contents().index(heading) + 1
    return page.locator(f"#table tbody tr:not([hidden]) td:nth-child({number})").all_text_contents()


def test_findings_come_first_and_the_figures_are_in_the_file(page):
    order = page.eval_on_selector_all("section", "all => all.map(one => one.id)")
    assert order == ["findings", "figures", "why", "model", "table", "warnings", "method"]
    assert page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth > 0)") == [True]
    assert "8 of 8,000 connections failed" in page.inner_text("#warnings")


def test_names_are_text(page):
    assert set(column(page, "profile")) == {"base", *ODD}
    assert all(name in page.text_content("#findings") for name in ODD)
    assert page.locator("b").count() == 0


@pytest.mark.parametrize("width", [400, 1200])
def test_a_thousand_cells_take_a_few_screens_and_no_sideways_scrolling(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert len(column(page, "profile")) == 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("document.documentElement.scrollHeight") < 10 * 800


def test_the_table_sorts_by_number_and_what_is_unknown_comes_last(page):
    for descending in (False, True):
        page.get_by_role("button", name="TTLB p90").click()
        *known, last = column(page, "TTLB p90")
        values = [float(text.split()[0].replace(",", "")) for text in known]
        assert values == sorted(values, reverse=descending)
        assert (max(values), last) == (1380, "–")


def test_the_table_filters_by_whole_values(page):
    page.get_by_role("searchbox").fill("10kib base")
    assert column(page, "payload") == ["10KiB"] * 25


def test_the_method_has_the_versions_and_a_command_and_a_sweep_that_repeat_the_run(page, folder, tmp_path):
    assert "s2n-tls 0" in page.inner_text("#method")
    arguments = shlex.split(page.inner_text("#command"))[1:]
    assert "1,000 cells, 8,000 samples" in pqttlb(*arguments, "--dry-run", cwd=folder).stdout
    saved = sweep_of(tmp_path, page.text_content("#sweep"))
    assert saved.cells == load_sweep(folder.parent / "sweep.toml", {}).cells
