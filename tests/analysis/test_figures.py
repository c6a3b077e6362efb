"""Tests what a declared figure shows, and which declarations are refused."""

import re

import pytest
from command import ROOT
from in_process import invoke
from made_up import measurement, results_of, sweep_of
from matplotlib.figure import Figure

from pqttlb.analysis import plot, summary
from pqttlb.analysis.figures.drawing import draw_chart
from pqttlb.analysis.figures.report_charts import single_chart
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments import InputError
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import PAYLOAD, RTT

SWEEP = """
rtt = ["100ms", "400ms"]
payload = ["0B", "100KiB"]
[tls.base]
[tls.pq]
"""
LINE_FIGURE = {"metric": "ttlb_increase_pct", "x": "payload"}


def ttlbs_ms(cell):
    """Makes `pq` take 50 ms longer and fail a fifth of its transfers, and gives the far link 9 times the
    samples.
    """
    ttlb_ms = cell[RTT] / 1e6 + cell[PAYLOAD] / 1024 + 50 * (cell.profile == "pq")
    last = None if cell.profile == "pq" and cell[PAYLOAD] else ttlb_ms
    return ([ttlb_ms] * 32 + [last] * 8) * (9 if cell[RTT] > 2e8 else 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return results_of(tmp_path_factory.mktemp("figures"), SWEEP, ttlbs_ms)


def plotted_frame(folder, figure, panels=1, **options):
    return plot(folder, figure, Figure().subplots(1, panels), **options)


def test_a_line_shows_what_arithmetic_gives_and_leaves_out_what_falls_among_failures(folder):
    table = plotted_frame(folder, {**LINE_FIGURE, "where": {"rtt": "100ms"}}).set_index(
        ["series", "Payload (KiB)"]
    )
    assert table["TTLB increase (%)"].dropna().to_dict() == {
        ("p50", 0): 50,
        ("p50", 100): 25,
        ("p75", 0): 50,
        ("p75", 100): 25,
        ("p90", 0): 50,
    }


def test_a_figure_has_the_summarys_values_and_intervals(tmp_path):
    folder = results_of(tmp_path, SWEEP, lambda cell: range(100, 400, 3 if cell.profile == "pq" else 5))
    table = plotted_frame(folder, {**LINE_FIGURE, "metric": "handshake_p75_increase_ms", "color": "rtt"})
    cells = summary(folder, where={"profile": "pq"})
    columns = [f"handshake_p75_increase_ms{end}" for end in ("", "_lo", "_hi")]
    assert table.iloc[:, 3:6].to_numpy() == pytest.approx(cells[columns].to_numpy(float))


def test_an_axis_with_no_place_makes_panels_and_is_never_pooled(folder):
    table = plotted_frame(folder, LINE_FIGURE, panels=2)
    assert table["panel"].unique().tolist() == ["100 ms RTT", "400 ms RTT"]
    assert set(table["cells"]) == {1}
    with pytest.raises(InputError, match="has 2 panels and got 1 axes"):
        plotted_frame(folder, LINE_FIGURE)


def test_pooled_cells_weigh_the_same_whatever_their_samples(folder):
    """If samples were pooled, the near link would have a tenth of the weight, and p40 would be the far
    link's.
    """
    figure = {"kind": "bar", "x": "percentile", "percentiles": [40, 60], "pool": "rtt"}
    where = {"payload": 0}
    assert plotted_frame(folder, figure, where=where)["TTLB (ms)"].tolist() == [100, 400, 150, 450]
    increases = plotted_frame(folder, {**figure, "metric": "ttlb_increase_ms"}, where=where)
    assert increases[["TTLB increase (ms)", "cells"]].to_numpy().tolist() == [[50, 2], [50, 2]]


def test_a_cdf_stops_short_of_1_by_its_failures(folder):
    table = plotted_frame(folder, {"kind": "cdf", "where": {"rtt": "100ms", "payload": "100KiB"}})
    assert table.groupby("series")["Share of connections"].max().to_dict() == {"base": 1, "pq": 0.8}


def test_a_heat_map_has_a_tile_for_each_cell(folder):
    table = plotted_frame(folder, {**LINE_FIGURE, "kind": "heatmap", "y": "rtt"}).set_index(
        ["Payload", "RTT"]
    )
    assert table["TTLB p50 increase (%)"].to_dict() == {
        ("0 KiB", "100 ms"): 50,
        ("100 KiB", "100 ms"): 25,
        ("0 KiB", "400 ms"): 12.5,
        ("100 KiB", "400 ms"): 10,
    }


def test_a_figure_has_its_own_baseline_unless_the_caller_names_one(folder):
    figure = {"metric": "ttlb_p50_increase_ms", "x": "rtt", "baseline": {"rtt": "100ms"}}
    where = {"profile": "pq", "payload": 0}
    assert plotted_frame(folder, figure, where=where).iloc[:, 3].tolist() == [0, 300]
    assert plotted_frame(folder, figure, where=where, baseline={"profile": "base"}).iloc[:, 3].tolist() == [
        50,
        50,
    ]


def test_plot_draws_on_the_users_axes(folder):
    axes = Figure().subplots()
    plot(folder, "ttlb-increase", axes, where={"rtt": "400ms"})
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Payload (KiB)", "TTLB p50 increase (%)")
    assert pytest.approx([12.5, 10]) in [list(line.get_ydata()) for line in axes.lines]


@pytest.mark.parametrize("inches", [(6.4, 4.8), (3.3, 2.2), (2, 1.6)])
def test_the_legend_covers_no_bar_on_axes_of_any_size(tmp_path, inches):
    text = "\n".join(f"[tls.a-long-name-{number}]" for number in range(4))
    axes = Figure(inches, layout="constrained").subplots()
    plot(results_of(tmp_path, text, lambda cell: [10] * 9), {"kind": "bar", "x": "percentile"}, axes)
    axes.figure.draw_without_rendering()
    legend = axes.get_legend().get_window_extent()
    assert len(axes.patches) == 12
    assert legend.count_overlaps([bar.get_window_extent() for bar in axes.patches]) == 0
    assert all(axes.figure.bbox.padded(1).contains(*corner) for corner in legend.corners())


def test_any_metric_of_the_summary_can_be_plotted_with_the_summarys_values(folder):
    where = {"rtt": "100ms", "payload": "100KiB"}
    metrics = [
        "ttlb_p75_ms",
        "server_cpu_ms",
        "handshake_bytes_down",
        "retransmits",
        "failures",
        "chain_bytes",
    ]
    table = plotted_frame(folder, {"kind": "bar", "x": "profile", "metric": metrics}, panels=6, where=where)
    assert table["value"].tolist() == summary(folder, where=where)[metrics].to_numpy(float).T.ravel().tolist()


def test_metrics_with_different_units_cannot_share_an_axis(folder):
    with pytest.raises(InputError, match="one axis cannot show counts and ms"):
        plotted_frame(folder, {"kind": "bar", "x": "metric", "metric": ["ttlb_p50_ms", "failures"]})


def test_scales_limits_labels_and_values_reach_the_axes(folder):
    keys = {
        "yscale": "log",
        "ylim": (50, "1s"),
        "xlim": [0, "0.25MiB"],
        "xlabel": "$x",
        "ylabel": "",
        "values": True,
    }
    plot(
        folder,
        {"x": "payload", "metric": "ttlb_p50_ms", **keys},
        axes := Figure().subplots(),
        where={"rtt": "100ms"},
    )
    assert (axes.get_yscale(), axes.get_ylim(), axes.get_xlim()) == ("log", (50, 1000), (0, 256))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$x", "")
    assert {"100", "150", "200", "250"} <= {text.get_text() for text in axes.texts}


def test_a_logarithmic_axis_keeps_a_point_at_zero(folder):
    plot(
        folder,
        {"x": "payload", "xscale": "log"},
        axes := Figure().subplots(),
        where={"rtt": "100ms", "profile": "base"},
    )
    assert axes.get_xlim()[0] < 0


@pytest.mark.parametrize("intervals", [True, False])
def test_intervals_can_be_left_out(tmp_path, intervals):
    figure = {"kind": "bar", "x": "profile", "metric": "ttlb_p50_ms", "intervals": intervals}
    plot(results_of(tmp_path, "[tls.a]", lambda cell: range(1, 41)), figure, axes := Figure().subplots())
    # The interval of the median of 40 samples ends at the 27th.
    assert any(27 in line.get_ydata() for line in axes.lines) == intervals


@pytest.mark.parametrize(
    ("payloads", "label", "ticks"),
    [
        ('["9kB", "64kB", "90kB"]', "Payload (kB)", ["9", "64", "90"]),
        ('["500B", "1500B"]', "Payload (B)", ["500", "1,500"]),
        ('"0 to 20MB step 1MB"', "Payload (MB)", ["0", "5", "10", "15", "20"]),
    ],
)
def test_ticks_are_round_in_the_unit_that_the_user_wrote(tmp_path, payloads, label, ticks):
    folder = results_of(tmp_path, f"payload = {payloads}\n[tls.a]", lambda cell: [10])
    plot(folder, {"x": "payload"}, axes := Figure((3.3, 2)).subplots())
    low, high = axes.get_xlim()
    shown = [tick.get_text() for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
    assert (axes.get_xlabel(), shown) == (label, ticks)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('name = "../up"\nx = "rtt"', "cannot name a file"),
        ('name = "/tmp/up"\nx = "rtt"', "cannot name a file"),
        ('name = ".."\nx = "rtt"', "cannot name a file"),
        ('name = "A"\nx = "rtt"\n[[figure]]\nname = "a"\nx = "rtt"', "two figures are named"),
        ('kind = "pie"', "kind"),
        ('kind = "line"', "x: a line figure needs one"),
        ('x = "paylod"', "payload"),
        ('x = "rtt"\npanel = "rtt"', "rtt is already in x"),
        ('x = "rtt"\nmetric = "speed"', "unknown metric"),
        ('x = "rtt"\npercentiles = [100]', "percentiles"),
        ('kind = "cdf"\nmetric = "ttlb_increase_pct"', "a CDF of an increase needs a population"),
        ('kind = "bar"\nx = "rtt"\nxscale = "log"', "x holds names"),
        ('x = "rtt"\nylim = [5]', "write two limits"),
        ('x = "rtt"\nylim = ["1s", 5]', "the lower limit first"),
        ('x = "rtt"\nxlim = [0, "5KiB"]', "no unit of time"),
        ('x = "rtt"\nyscale = "log"\nylim = [0, 5]', "out of range for a log scale"),
        ('x = "rtt"\nvalues = "perhaps"', "choose from true, false"),
        ('x = "rtt"\nmetric = "failures"\npercentiles = 99', "server_cpu_p99_ms"),
        ('x = "rtt"\nwhere = { rtt = "36ms" }', "35ms"),
    ],
)
def test_a_bad_figure_is_refused_before_anything_is_measured(tmp_path, table, message):
    with pytest.raises(InputError, match=re.escape(message)):
        sweep_of(tmp_path, f"[[figure]]\n{table}")


def test_a_figure_as_people_type_it_is_the_same_figure(tmp_path):
    clean = 'kind = "heatmap"\nx = "payload"\ny = ["rtt", "loss"]\npercentiles = [50, 90]'
    typed = 'kind = "Heat map"\nx = "Payload"\ny = "RTT, loss"\npercentiles = ["p90", "p50"]'
    expected, parsed = (sweep_of(tmp_path, f"[[figure]]\n{table}").figures for table in (clean, typed))
    assert expected == parsed


@pytest.mark.parametrize("name", ["paper", "ml-dsa", "loss"])
def test_a_printed_built_in_sweep_and_its_manifest_are_that_sweep(tmp_path, name):
    assert re.search(rf"^{name} +[A-Z]", invoke("sweeps").stdout, re.MULTILINE)
    text = invoke("sweeps", name).stdout
    assert text == (ROOT / "configs" / f"{name}.toml").read_text()
    stored = load_sweep(results_of(tmp_path, text, lambda cell: []) / "manifest.json", {})
    assert (stored.cells, stored.figures) == (load_sweep(name, {}).cells, load_sweep(name, {}).figures)


def test_paper_has_the_studys_cells_and_figures():
    sweep = load_sweep("paper", {})
    assert (len(sweep.cells), sweep.samples) == (55, 1000)
    assert [figure.name for figure in sweep.figures] == [f"figure-{number}" for number in range(1, 7)]


@pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")
def test_a_cdf_has_a_gap_where_it_is_distorted_and_goes_on_after_it(tmp_path):
    late = measurement(150, distortion_ns=50 * 10**6)
    samples = [measurement(100)] * 6 + [late] + [measurement(1000)] * 3
    axes = Figure().subplots()
    plot(results_of(tmp_path, "[tls.a]", lambda cell: samples), {"kind": "cdf"}, axes)
    share_by_time = dict(axes.lines[0].get_xydata())
    assert share_by_time == pytest.approx({100: 0.6, 150: float("nan"), 1000: 1}, nan_ok=True)


def test_the_increases_at_one_percentile_share_a_scale_however_small_some_are(tmp_path):
    def times(cell):
        return [1000 + (cell.profile == "pq") * (300 if cell[RTT] > 2e8 else 3)] * 20

    comparison = read_comparison(results_of(tmp_path, SWEEP, times))
    figure = draw_chart(single_chart("ttlb-increase", comparison, has_baseline=False))
    near, far = (axes.get_ylim() for axes in figure.axes)
    assert near == far
    assert near[1] > 30
