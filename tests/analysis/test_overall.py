"""Holds overall numbers to counting, on results whose times the tests choose."""

import html
import re

import pandas as pd
import pytest
from command import csv_of, pqttlb_in_process
from made_up import measurement, pretend_run, results_of, sweep_of

from pqttlb.analysis import check, export, report, summary
from pqttlb.experiments import InputError
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.values.axes import HANDSHAKE, PAYLOAD, RTT

pytestmark = pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")

LINKS = '[link.near]\nrtt = "10ms"\n[link.mid]\nrtt = "50ms"\n[link.far]\nrtt = "200ms"\n'
PROFILES = '[tls.old]\n[tls.new]\nchain = "16KiB"\n'
WEIGHTS = "[weights]\nlink = { near = 60, MID = 30, far = 10 }\n"
PERCENTILES = ["ttlb_p50_ms", "ttlb_p75_ms", "ttlb_p90_ms", "ttlb_p95_ms"]


def ttlb_ms(cell):
    round_trips = 3 + (cell.profile == "new" and cell[HANDSHAKE] == "full") + cell[PAYLOAD] // 50_000
    return round_trips * cell[RTT] / 1e6


def counted(ms):
    return [
        measurement(ms, handshake_segments_up=1, handshake_segments_down=1, handshake_round_trips=2)
    ] * 100


def stored(folder, text, samples_of=lambda cell: counted(ttlb_ms(cell))):
    folder.mkdir(exist_ok=True)
    return results_of(folder, text, samples_of)


@pytest.fixture
def weighted(tmp_path):
    return stored(tmp_path, f'payload = "1kB"\n{WEIGHTS}{LINKS}{PROFILES}')


def test_percentiles_are_those_of_the_mixture_and_tight_where_no_link_ends(weighted):
    rows = summary(weighted, overall=True).set_index("profile")
    assert rows[PERCENTILES].to_numpy().tolist() == [[30, 150, 150, 600], [40, 200, 200, 800]]
    assert rows.loc["new", [f"ttlb_p95_increase_ms{end}" for end in ("", "_lo", "_hi")]].tolist() == [200] * 3
    assert (rows["ttlb_p90_ms_hi"]["old"], set(rows["link"]), rows["rtt_ms"].isna().all()) == (
        600,
        {"overall 100Mbit"},
        True,
    )


def test_a_cell_counts_by_its_weight_and_not_by_its_samples_and_so_do_its_failures(tmp_path):
    def samples_of(cell):
        return [None] * 40 + [600] * 10 if cell.link == "far" else [ttlb_ms(cell)] * 50

    results = stored(tmp_path, f'payload = "1kB"\n{WEIGHTS}{LINKS}[tls.old]', samples_of)
    row = summary(results, overall=True, columns="failures_pct,failures,ttlb_p91_ms,ttlb_p93_ms").iloc[0]
    assert (row["failures_pct"], row["failures"], row["ttlb_p91_ms"], pd.isna(row["ttlb_p93_ms"])) == (
        8,
        40,
        600,
        True,
    )


def test_weights_multiply_and_an_axis_without_any_keeps_its_rows(tmp_path):
    text = f'payload = ["1kB", "100kB"]\ninitcwnd = [10, 20]\n{WEIGHTS}'
    text += 'payload = { 1000B = "50%", 100kB = "50%" }\n'
    rows = summary(stored(tmp_path, f"{text}{LINKS}[tls.old]"), overall=True)
    # The shares of 30, 50, 150, 250, 600 and 1000 ms are 30, 30, 15, 15, 5 and 5 in 100.
    assert rows[["initcwnd", *PERCENTILES]].to_numpy().tolist() == [[w, 50, 150, 250, 600] for w in (10, 20)]


def test_a_profile_that_has_several_values_is_a_mix_and_can_be_a_baseline(tmp_path):
    text = 'payload = "1kB"\n[weights]\nhandshake = { full = 2, resumed = 3 }\n'
    text += f'{PROFILES}handshake = ["full", "resumed"]'
    results = stored(tmp_path, text)
    assert summary(results, overall=True)[PERCENTILES[:2]].to_numpy().tolist() == [[105, 105], [105, 140]]
    rows = summary(results, overall=True, baseline={"profile": "new"})
    assert (rows["ttlb_p75_increase_ms"].tolist(), rows["handshake"].tolist()) == (
        [-35, 0],
        ["full", "mixed"],
    )


def test_a_selection_is_mixed_among_itself_and_keeps_its_baseline(weighted):
    (row,) = summary(weighted, overall=True, where={"link": "mid,far", "profile": "new"}).itertuples()
    assert (row.ttlb_p75_ms, row.ttlb_p90_ms, row.ttlb_p90_increase_ms) == (200, 800, 200)
    assert len(summary(weighted, by="link")) == 6


def test_a_file_weighs_stored_results_anew_and_a_link_without_a_weight_is_named(weighted, tmp_path):
    (path := tmp_path / "w.toml").write_text("[weights]\nlink = { far = 3, mid = 1 }")
    assert csv_of("summary", weighted, "--weights", path, "--format", "csv")["ttlb_p50_ms"].tolist() == [
        600,
        800,
    ]
    assert (
        "far 75%, mid 25%; none for near" in pqttlb_in_process("summary", weighted, "--weights", path).stdout
    )


def test_a_profile_that_lacks_a_weighted_cell_has_no_number(tmp_path):
    grids = '[[grid]]\nprofiles = ["old"]\n[[grid]]\nlinks = ["near", "mid"]\n'
    rows = summary(stored(tmp_path, f"{WEIGHTS}{LINKS}{PROFILES}{grids}"), overall=True)
    assert rows["ttlb_p50_ms"].isna().tolist() == [False, True]
    assert "no cell for 10% of the weights" in rows["warnings"][1]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("link = { nera = 1 }", 'weights.link: no cell has "nera": .*near'),
        ("rtt = { 11ms = 1 }", 'no cell has "11ms"'),
        ("link = { near = -1, far = 2 }", "no share"),
        ("link = { near = nan }", "no share"),
        ("link = { near = 0 }", "a share above 0"),
        ('link = { near = "50%", far = 0.5 }', "all shares with % or none"),
        ("link = { near = 1, NEAR = 2 }", "given twice"),
        ("bandwidth = { 1.5Mbit = 1 }", "needs quotes"),
        ("link = 3", "as in link = "),
        ("links = { near = 1 }", "unknown key"),
    ],
)
def test_a_bad_weight_is_refused(tmp_path, weights, message):
    with pytest.raises(InputError, match=message):
        sweep_of(tmp_path, f"[weights]\n{weights}\n{LINKS}")


def test_a_flag_drops_the_weights_of_what_it_has_removed(tmp_path):
    assert sweep_of(tmp_path, WEIGHTS + LINKS, links="mid,far").weights.shares == {
        "link": {"mid": 30, "far": 10}
    }


def test_results_without_weights_have_no_overall_row(tmp_path):
    with pytest.raises(InputError, match="no weights and no population"):
        summary(stored(tmp_path, LINKS), overall=True)


def test_budgets_and_check_take_the_overall_numbers(weighted, tmp_path):
    budget = '[[budget]]\nmetric = "ttlb_p50_increase_ms"\nmax = 20\n'
    text = f'payload = "1kB"\n{WEIGHTS}{LINKS}{PROFILES}{budget}'
    plain, marked = stored(tmp_path / "a", text), stored(tmp_path / "b", f"{text}overall = true")
    assert set(check(plain)["verdict"]) == {"pass", "regression"}
    assert check(plain, overall=True)["verdict"].tolist() == check(marked)["verdict"].tolist() == ["pass"]
    (baseline := tmp_path / "b.json").write_text(
        pqttlb_in_process("summary", weighted, "--overall", "--format=json").stdout
    )
    for link, status in (("far", 0), ("near", 1)):
        slower = stored(
            tmp_path / link, text, lambda c, link=link: counted(ttlb_ms(c) * (1 + (c.link == link)))
        )
        for earlier in (weighted, baseline):
            pqttlb_in_process("check", earlier, slower, "--overall", "--tolerance", "50%,5ms", status=status)


@pytest.mark.slow
def test_the_report_opens_with_the_overall_numbers(weighted):
    page = html.unescape(report(weighted).read_text())
    assert "over all clients with 1 kB, the median TTLB takes 40.0 ms, which is 10.0 ms longer" in page
    assert sorted(pd.read_csv(weighted / "figures/overall.csv").iloc[:, 3]) == [30, 40, 600, 800]


CLIENTS = "secret_id,rtt_ms,weight,Country\nid-1,10,60,DE\nid-2,50,30,DE\nid-3,200,10,=IN\n"
POPULATION = f'payload = "1kB"\npopulation = "c.csv"\npopulation_columns = "country"\n{PROFILES}'


def run_population(folder, samples, text=POPULATION, lose=lambda job: False):
    pretend_run(folder, f"samples = {samples}\n{text}", lambda job: ttlb_ms(job.sampled_cell), lose=lose)
    return folder / "results"


@pytest.fixture
def drawn(tmp_path):
    (tmp_path / "c.csv").write_text(CLIENTS)
    return run_population(tmp_path, 1000)


def test_a_population_gives_what_its_shares_give_and_every_profile_meets_the_same_rows(drawn):
    assert summary(drawn)[["ttlb_p50_ms", "ttlb_p75_ms", "ttlb_p95_ms"]].to_numpy().tolist() == [
        [30, 150, 600],
        [40, 200, 800],
    ]
    for samples in (export(drawn), pd.read_parquet(drawn / "samples")):
        assert (samples.groupby("sample")["rtt_ms"].nunique() == 1).all()
        assert (samples["ttlb_ms"] / samples["rtt_ms"]).groupby(samples["profile"]).max().to_dict() == {
            "new": 4,
            "old": 3,
        }
        assert ((samples["country"] == "=IN") == (samples["rtt_ms"] == 200)).all()
    assert not any(
        b"id-" in path.read_bytes() or b"secret" in path.read_bytes() for path in drawn.rglob("*.*")
    )


def test_by_says_who_pays(drawn):
    rows = csv_of("summary", drawn, "--by", "Country", "--format", "csv").query("profile == 'new'")
    assert rows[["country", "ttlb_p50_increase_ms"]].to_numpy().tolist() == [["DE", 10], ["'=IN", 200]]
    assert rows["share"].tolist() == pytest.approx([0.9, 0.1], abs=0.03)
    with pytest.raises(InputError, match="no kept column"):
        summary(drawn, by="secret_id")
    with pytest.raises(InputError, match="differs among the samples"):
        summary(drawn, where={"rtt": "35ms"})


def test_a_paired_interval_is_narrower_than_that_of_the_two_percentiles(tmp_path):
    (tmp_path / "c.csv").write_text("rtt_ms,country\n" + "".join(f"{ms},DE\n" for ms in range(10, 300)))
    row = summary(run_population(tmp_path, 400)).iloc[1]
    paired_ms, alone_ms = (
        row[f"ttlb_p50_{name}_hi"] - row[f"ttlb_p50_{name}_lo"] for name in ("increase_ms", "ms")
    )
    assert 0 < paired_ms < alone_ms / 3


@pytest.mark.slow
def test_the_report_gives_the_shares_of_clients_that_wait_longer(drawn):
    far_pct = 100 * export(drawn)["rtt_ms"].eq(200).mean()
    page = html.unescape(report(drawn).read_text())
    assert "100.0% (interval 99.6 to 100.0) wait at least 10 ms longer" in page
    assert f"longer, {far_pct:.1f}% (interval" in page
    assert set(pd.read_csv(drawn / "figures/increase-cdf.csv").iloc[:, 2]) == {10, 50, 200}
    assert "rises most for =IN +200.0 ms" in page


@pytest.mark.slow
def test_a_client_has_the_same_payload_and_kind_of_handshake_with_both_profiles(tmp_path):
    (tmp_path / "c.csv").write_text("rtt_ms\n20\n")
    weights = "[weights]\npayload = { 1kB = 1, 100kB = 1 }\nhandshake = { full = 3, resumed = 1 }\n"
    both = 'handshake = ["full", "resumed"]\n'
    text = f'population = "c.csv"\npayload = ["1kB", "100kB"]\n{weights}[tls.old]\n{both}[tls.new]\n{both}'
    page = html.unescape(report(run_population(tmp_path, 50, text)).read_text())
    assert re.search(r"75\.0% \([^)]*\) wait at least 10 ms longer", page)
    assert " 0.0% gain 10 ms or more.<" in page


def test_more_samples_and_profiles_go_on_with_the_same_rows_and_a_changed_file_is_refused(tmp_path):
    (tmp_path / "c.csv").write_text(CLIENTS)
    first = export(run_population(tmp_path, 20, lose=lambda job: job.sample == 7))
    samples = export(run_population(tmp_path, 30, f"{POPULATION}[tls.third]"))
    assert samples.groupby("profile")["sample"].agg(list).tolist() == [list(range(30))] * 3
    assert len(first.merge(samples, on=["profile", "sample", "rtt_ms"])) == len(first) == 38
    assert read_results(tmp_path / "results").sweep.cells[0].draws.count == 30
    (tmp_path / "c.csv").write_text(CLIENTS.replace("50", "51"))
    with pytest.raises(InputError, match=r"the population c\.csv has changed"):
        run_population(tmp_path, 40, f"{POPULATION}[tls.third]")
