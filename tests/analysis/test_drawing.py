"""At print size, no text runs into other text or off the paper."""

import random
from itertools import combinations

import pytest
from command import ROOT
from made_up import results_of
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from pqttlb.analysis.figures.drawing import figure_of, house_style
from pqttlb.analysis.figures.gallery import gallery
from pqttlb.analysis.summaries.comparison import compare
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.values.axes import BANDWIDTH, PAYLOAD, RTT

SWEEPS = {
    **{path.stem: path.read_text() for path in sorted(ROOT.glob("configs/*.toml"))},
    "four axes": """
        rtt = ["20ms", "80ms", "200ms"]
        bandwidth = ["2Mbit", "50Mbit"]
        loss = ["0%", "3%"]
        payload = ["0KiB", "20KiB", "1MiB"]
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
    """Ticks outside the limits have text too, which is never drawn."""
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

    comparison = compare(read_results(results_of(tmp_path, SWEEPS[name], times)), {}, {})
    made = gallery(comparison, (), own_baselines=True)
    assert made.charts
    assert made.omissions == []
    for chart in made.charts:
        with house_style():
            figure = figure_of(chart)
            texts = drawn_texts(figure, monkeypatch)
        assert figure.get_figwidth() in (3.3, 7)
        assert figure.get_figheight() < 9
        assert len(texts) > 4
        off = [text for text, box in texts if not all(figure.bbox.contains(*at) for at in box.corners())]
        overlapping = [(a, b) for (a, one), (b, other) in combinations(texts, 2) if one.overlaps(other)]
        assert (chart.name, off, overlapping) == (chart.name, [], [])
