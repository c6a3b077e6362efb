import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import sweep_of

from pqttlb.experiments import InputError
from pqttlb.experiments.recordings.population_file import draw_rows
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of

CLEAN = "rtt_ms,bandwidth_mbps,loss_pct,weight,country\n12.5,100,0,3,DE\n80,1.5,2.5,1,Côte d'Ivoire\n"


def drawn(content, count=50):
    return draw_rows(content if isinstance(content, bytes) else content.encode(), ["country"], count, 1)[0]


def test_rows_are_drawn_by_their_weights():
    draws = drawn(f"{CLEAN}9,9,9,0,XX\n", 4000)
    rows = list(zip(*draws.values.values(), draws.columns["country"], strict=True))
    assert set(rows) == {(12_500_000, 10**8, 0, "DE"), (80_000_000, 1_500_000, 0.025, "Côte d'Ivoire")}
    assert draws.columns["country"].count("DE") == pytest.approx(3000, abs=100)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        f'RTT, by country\n"Exported, in March",,,,\n\n{CLEAN}',
        CLEAN.replace("12.5", '"12,5"').replace("1.5", '"1,5"').replace("2.5,", '"2,5",'),
        "Country,RTT (ms),Bandwidth [Mbit/s],Loss %,Share\nDE,12.5,100,0,75%\nCôte d'Ivoire,80,1.5,2.5,25%\n",
        "RTT,Bandwidth,Loss,Count,COUNTRY\n12.5 ms,100Mbit,0,30,DE\n0.08s,1500 kbps,2.5%,10,Côte d'Ivoire\n",
        ",min_rtt_us,delivery_rate_bps,loss (fraction),weight,country\n"
        "0,12500,1e8,0.0,3.0,DE\n1,80000,1.5E+06,0.025,1.0,Côte d'Ivoire\n",
    ],
    ids=range(16),
)
def test_each_way_to_save_a_file_gives_the_clean_files_draws(content):
    assert drawn(content) == drawn(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("rtt_ms", "rtt"), r'line 2, "rtt": 12.5 has no unit: .*"rtt \(ms\)"'),
        (CLEAN.replace("loss_pct", "loss"), 'line 3, "loss": 2.5 has no unit'),
        ("payload,country\n100,DE", "has no unit"),
        ("Title\n\n" + CLEAN.replace("80", "fast"), 'line 5, "rtt_ms": cannot read "fast"'),
        (CLEAN.replace("80", ""), "line 3, .* it is empty"),
        (CLEAN.replace("80", "-1"), "line 3, .* out of range"),
        (CLEAN + "1,1,101,0,XX", "line 4, .* out of range"),
        (CLEAN.replace(",3,", ",-3,"), "line 2, .* no weight"),
        (CLEAN.replace(",3,", ",0,").replace(",1,", ",0,"), "all of its weights are 0"),
        (CLEAN.replace(",3,", ',"1,500",'), 'line 2, "weight": "1,500" is ambiguous'),
        ("rtt_ms;weight;country\n12,5;1.500;DE", '"1.500" is ambiguous'),
        (CLEAN.replace("12.5", "12,5"), "line 2 has 6 cells"),
        (CLEAN + "(2 rows)", "line 4 has 1 cells"),
        (CLEAN.replace("DE", '"DE'), "after line 1 is not CSV"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("12,100\n80,2\n", "names an axis"),
        ("", "names an axis"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("rtt_ms", "latency_ms"), '"latency_ms" may be its rtt'),
        (CLEAN.replace("weight", "Active Users"), "may be its weight"),
        (CLEAN.replace("loss_pct", "srtt_us"), "are both its rtt"),
        (CLEAN.replace("country", "contry"), 'no column "country"'),
        (CLEAN.replace("mbps", "MBps"), "ambiguous"),
    ],
    ids=range(24),
)
def test_a_bad_file_is_refused_with_the_cause_and_the_line(content, message):
    with pytest.raises(InputError, match=message):
        drawn(content)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*',;"\n\0.-e9% ', "9e99", "ms"])), max_size=4
    )
)
def test_any_edit_gives_draws_or_a_message(edits):
    content = CLEAN
    for at, text in edits:
        content = content[:at] + text + content[at + 1 :]
    try:
        draws = drawn(content, 5)
    except InputError:
        return
    assert draws.count == 5


def population(tmp_path, text, **overrides):
    (tmp_path / "c.csv").write_text(text)
    return load_sweep("internet", {"population": tmp_path / "c.csv", "samples": 20, **overrides})


def test_a_population_takes_the_place_of_named_links_and_of_its_own_axes(tmp_path):
    sweep = population(tmp_path, "rtt_ms,payload_kB,transport,initcwnd\n10,1,TCP,10\n90,2,quic,32\n")
    assert (len(sweep.cells), set(sweep.weights.shares)) == (2 + 2 + 4, {"handshake", "certificate"})
    trials = [trial_of(sweep, sweep.cells[0], number) for number in range(20)]
    seen = {
        (t.link.rtt_ns, t.payload_bytes, t.transport.name, t.profile.tls.transport, t.transport.initcwnd)
        for t in trials
    }
    assert seen == {(10**7, 1000, "tcp", "tcp", 10), (9 * 10**7, 2000, "quic", "quic", 32)}
    assert [trial.seed for trial in trials] == [trial_of(sweep, sweep.cells[-1], n).seed for n in range(20)]
    assert {t.profile for t in trials} <= build_testbed_config(sweep, "auto", 1).chains.keys()


def test_a_row_that_cannot_be_measured_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match="--population, line 3, mtu: QUIC needs"):
        population(tmp_path, "rtt_ms,mtu\n10,1500\n10,576\n")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rtt": "5ms"}, "--rtt: the population has a column for that"),
        ({"population_columns": "host"}, "a column host of their own"),
        ({"samples": 100_001}, "at most 100,000 samples"),
    ],
)
def test_what_conflicts_with_a_population_is_refused(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        population(tmp_path, "rtt_ms,host\n10,a\n", **overrides)


def test_columns_without_a_population_are_refused(tmp_path):
    with pytest.raises(InputError, match="there is no population"):
        sweep_of(tmp_path, 'population_columns = ["country"]')
