"""Tests that, at print size, no text of a figure overlaps other text or runs off the paper."""

import random
from itertools import combinations

import pytest
from command import ROOT
from made_up import results_of
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from pqttlb.analysis.figures.drawing import draw_chart
from pqttlb.analysis.figures.layout import magnification_of
from pqttlb.analysis.figures.model_curves import with_model_curves
from pqttlb.analysis.figures.report_charts import report_charts
from pqttlb.analysis.figures.styles import report_style
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments.values.axes import BANDWIDTH, PAYLOAD, RTT

pytestmark = pytest.mark.slow

SWEEPS = {
    **{path.stem: path.read_text() for path in sorted(ROOT.glob("configs/*.toml"))},
    "four axes": """
        rtt = ["20ms", "80ms", "200ms"]
        bandwidth = ["2Mbit", "50Mbit"]
        loss = ["0%", "3%"]
        payload = ["0KiB", "20KiB", "1MiB"]
    """,
    "a slide and a grid": """
        rtt = ["2ms", "70ms"]
        initcwnd = [10, 20]
        [tls.today]
        [tls.ml-kem]
        [tls.ml-dsa-65]
        [[figure]]
        kind = "bar"
        metric = ["ttlb_p90_ms", "server_cpu_ms"]
        x = "rtt"
        where = { initcwnd = 10 }
        values = true
        width = "slide"
        [[figure]]
        kind = "bar"
        x = "profile"
        row = "initcwnd"
        column = "rtt"
        values = true
    """,
    "long numbers": """
        rtt = "3s"
        bandwidth = "100kbit"
        payload = ["0KiB", "100KiB", "1MiB"]
        [tls.a]
        [tls.a-profile-that-takes-longer]
        [[figure]]
        kind = "cdf"
        xscale = "log"
        xlim = ["90s", "2000s"]
    """,
    "long names": f"""
        [link.near]
        label = "{"A link with a very long name " * 3}"
        [link.far]
        rtt = "300ms"
        [tls.a]
        [tls.b]
        label = "{"A profile with a very long name " * 3}"
    """,
}


def drawn_texts(figure, monkeypatch):
    """Returns each text that a figure really draws, with its bounding box.

    The drawing is watched, because ticks outside an axis's limits have texts too, which are never drawn.
    """
    canvas, boxes, draw = FigureCanvasAgg(figure), {}, Text.draw

    def watch(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer).frozen()

    figure.get_layout_engine().execute(figure)
    figure.set_layout_engine("none")
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", watch)
        canvas.draw()
    return [(text.get_text(), box) for text, box in boxes.items()]


@pytest.mark.parametrize("name", SWEEPS)
def test_nothing_overlaps_and_nothing_is_cut_off(tmp_path, monkeypatch, name):
    draws = random.Random(1)

    def times(cell):
        least_ms = 3 * cell[RTT] / 1e6 + 8000 * (cell[PAYLOAD] + 3000 * len(cell.profile)) / cell[BANDWIDTH]
        return [least_ms * draws.paretovariate(8) for _ in range(20)]

    comparison = read_comparison(results_of(tmp_path, SWEEPS[name], times))
    charts, omissions = report_charts(comparison, (), has_baseline=False)
    assert charts
    assert omissions == []
    for chart in (with_model_curves(*each) for each in charts):
        with report_style(magnification_of(chart)):
            figure = draw_chart(chart)
            texts = drawn_texts(figure, monkeypatch)
        assert figure.get_figwidth() in (3.3, 7) or list(figure.get_size_inches()) == pytest.approx(
            [40 / 3, 7.5]
        )
        assert figure.get_figheight() < 9
        assert len(texts) > 4
        off = [text for text, box in texts if not all(figure.bbox.contains(*at) for at in box.corners())]
        overlapping = [(a, b) for (a, box), (b, other) in combinations(texts, 2) if box.overlaps(other)]
        assert (chart.name, off, overlapping) == (chart.name, [], [])
