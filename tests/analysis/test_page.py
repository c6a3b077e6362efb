"""Tests `report.html` in headless Chromium, with 1,000 cells, after the page has been moved out of its
folder.
"""

import shlex
import shutil

import pytest
from in_process import invoke
from made_up import results_of, sweep_of
from needs import need
from playwright.sync_api import sync_playwright

from pqttlb.analysis import report
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import PAYLOAD, RTT

pytestmark = pytest.mark.slow

MARKUP_NAMES = ["<b>&$x_1$%", "=1+1", "</script><img src=x>"]
SWEEP = f"""
samples = 8
rtt = {[f"{10 * n}ms" for n in range(1, 26)]}
payload = {[f"{10 * n}KiB" for n in range(10)]}
[tls.base]
[tls.'{MARKUP_NAMES[0]}']
[tls.'{MARKUP_NAMES[1]}']
[tls.'{MARKUP_NAMES[2]}']

[[figure]]
kind = "cdf"
where = {{ rtt = "10ms", payload = "0KiB" }}
"""


def ttlbs_ms(cell):
    """Returns a cell's made-up times. In one of the cells, every sample fails."""
    if (cell.profile, cell[RTT], cell[PAYLOAD]) == (MARKUP_NAMES[1], 20e6, 10240):
        return [None] * 8
    return [5 * cell[RTT] / 1e6 + cell[PAYLOAD] / 1024 + 40 * (cell.profile != "base")] * 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("page"), SWEEP, ttlbs_ms)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    need(program, "needs chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser


@pytest.fixture(scope="module")
def report_url(browser, folder):
    return report(folder).rename(folder.parent / "alone.html").as_uri()


@pytest.fixture
def page(browser, report_url):
    with browser.new_page(offline=True, viewport={"width": 1200, "height": 800}) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(report_url)
        yield page
        assert (requests, errors) == ([report_url], [])


def visible_column(page, heading):
    number = page.locator("#table th").all_text_contents().index(heading) + 1
    return page.locator(f"#table tbody tr:not([hidden]) td:nth-child({number})").all_text_contents()


def test_findings_come_first_and_the_figures_are_in_the_file(page):
    order = page.eval_on_selector_all("section", "all => all.map(node => node.id)")
    assert order == ["findings", "figures", "why", "model", "table", "warnings", "method"]
    assert page.eval_on_selector_all("img", "all => all.map(node => node.naturalWidth > 0)") == [True]
    assert "8 of 8,000 connections failed" in page.inner_text("#warnings")


def test_names_are_text(page):
    assert set(visible_column(page, "profile")) == {"base", *MARKUP_NAMES}
    assert all(name in page.text_content("#findings") for name in MARKUP_NAMES)
    assert page.locator("b").count() == 0


@pytest.mark.parametrize("width", [400, 1200])
def test_a_thousand_cells_take_a_few_screens_and_no_sideways_scrolling(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert len(visible_column(page, "profile")) == 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("document.documentElement.scrollHeight") < 10 * 800


def test_the_table_sorts_by_number_and_what_is_unknown_comes_last(page):
    for descending in (False, True):
        page.get_by_role("button", name="TTLB p90").click()
        *known, last = visible_column(page, "TTLB p90")
        values = [float(text.split()[0].replace(",", "")) for text in known]
        assert values == sorted(values, reverse=descending)
        assert (max(values), last) == (1380, "–")


def test_the_table_filters_by_whole_values(page):
    page.get_by_role("searchbox").fill("10kib base")
    assert visible_column(page, "payload") == ["10KiB"] * 25


def test_the_method_has_the_versions_and_a_command_and_a_sweep_that_repeat_the_run(page, folder, tmp_path):
    assert "s2n-tls 0" in page.inner_text("#method")
    arguments = shlex.split(page.inner_text("#command"))[1:]
    assert "1,000 cells, 8,000 samples" in invoke(*arguments, "--dry-run", cwd=folder).stdout
    saved = sweep_of(tmp_path, page.text_content("#sweep"))
    assert saved.cells == load_sweep(folder.parent / "sweep.toml", {}).cells
