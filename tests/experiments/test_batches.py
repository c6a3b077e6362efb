"""Tests how results are resumed and extended, with made-up samples and no testbed."""

import dataclasses

import pytest
from command import pqttlb_in_process
from made_up import HOST, pretend_run, sizes_of, sweep_of

from pqttlb.analysis import export, summary
from pqttlb.experiments import InputError
from pqttlb.experiments.storage.writer import open_results_writer

TOP_LEVEL_KEYS = 'samples = 10\nloss = "1%"\n'
PROFILES = '[tls.old]\n[tls.pq]\nchain = "8KiB"\n'
SWEEP = TOP_LEVEL_KEYS + PROFILES


def samples_by_batch(folder):
    return export(folder / "results").groupby(["profile", "batch"]).size().to_dict()


def test_a_resumed_run_takes_just_what_is_missing_and_marks_what_was_in_flight(tmp_path):
    pretend_run(
        tmp_path, SWEEP, lose=lambda job: (job.cell.profile, job.sample) == ("pq", 2) or job.sample > 7
    )
    again = pretend_run(tmp_path, SWEEP)
    assert sorted((job.sample, job.redone) for job in again) == [
        (2, True),
        *[(8, False)] * 2,
        *[(9, False)] * 2,
    ]
    assert samples_by_batch(tmp_path) == {("old", 0): 10, ("pq", 0): 10}
    assert summary(tmp_path / "results")["warnings"].tolist() == ["", ""]


def test_redone_samples_are_warned_of_where_their_draws_were_new(tmp_path):
    unseeded = dataclasses.replace(HOST, seeded=False)
    pretend_run(tmp_path, SWEEP, lose=lambda job: (job.cell.profile, job.sample) == ("pq", 2), host=unseeded)
    pretend_run(tmp_path, SWEEP, host=unseeded)
    assert summary(tmp_path / "results")["warnings"].str.contains("redone").tolist() == [False, True]


def test_more_samples_are_a_new_batch_that_first_fills_the_holes(tmp_path):
    pretend_run(tmp_path, SWEEP, lose=lambda job: job.sample == 4)
    larger = SWEEP.replace("10", "15")
    pretend_run(tmp_path, larger, lose=lambda job: job.sample in (4, 12))
    pretend_run(tmp_path, larger)
    assert export(tmp_path / "results")["sample"].tolist() == list(range(15)) * 2
    assert samples_by_batch(tmp_path) == {("old", 0): 9, ("old", 1): 6, ("pq", 0): 9, ("pq", 1): 6}


def test_a_new_profile_is_compared_with_fresh_baseline_samples(tmp_path):
    """The host has become twice as slow between the batches."""
    pretend_run(tmp_path, SWEEP, lambda job: 110 if job.cell.profile == "pq" else 100)
    pretend_run(tmp_path, SWEEP + "[tls.new]", lambda job: 260 if job.cell.profile == "new" else 200)
    assert samples_by_batch(tmp_path) == {("old", 0): 10, ("old", 1): 10, ("pq", 0): 10, ("new", 1): 10}
    cells = summary(tmp_path / "results")
    assert cells["ttlb_p50_increase_pct"].tolist() == [0, 10, 30]
    assert cells["warnings"].tolist() == [""] * 3
    apart = summary(tmp_path / "results", baseline={"profile": "pq"})["warnings"].str.contains(
        "another batch"
    )
    assert apart.tolist() == [False, False, True]


def test_a_new_baseline_gets_fresh_samples_of_the_others(tmp_path):
    pretend_run(tmp_path, SWEEP)
    pretend_run(tmp_path, TOP_LEVEL_KEYS + "[tls.first]\n" + PROFILES)
    assert [count for (_, batch), count in samples_by_batch(tmp_path).items() if batch] == [10] * 3


def test_a_new_axis_value_leaves_the_old_cells_alone(tmp_path):
    pretend_run(tmp_path, SWEEP)
    pretend_run(tmp_path, SWEEP.replace('"1%"', '["2%", "1%"]'))
    sizes = export(tmp_path / "results").groupby(["loss", "batch"]).size()
    assert sizes.to_dict() == {(0.01, 0): 20, (0.02, 1): 20}


def test_a_profiles_value_can_become_a_list(tmp_path):
    pretend_run(tmp_path, SWEEP)
    pretend_run(tmp_path, SWEEP.replace('"8KiB"', '["16KiB", "8KiB"]'))
    sizes = export(tmp_path / "results").groupby(["variant", "batch"]).size()
    assert sizes.to_dict() == {("", 0): 10, ("", 1): 10, ("chain=8KiB", 0): 10, ("chain=16KiB", 1): 10}


def test_a_new_label_takes_no_sample(tmp_path):
    pretend_run(tmp_path, SWEEP)
    assert pretend_run(tmp_path, SWEEP + 'label = "Post-quantum"') == []
    assert '"earlier_sweeps": []' in (tmp_path / "results/manifest.json").read_text()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (SWEEP.replace("8KiB", "9KiB"), "for profile pq, chain was 8KiB and is now 9KiB"),
        (SWEEP.replace("1%", "2%"), "loss was 1% and is now 2%"),
        (SWEEP.replace("10", "9"), "samples was 10 and is now 9"),
        (SWEEP.replace("[tls.old]", ""), "the results have profile old"),
        ("seed = 2\n" + SWEEP, "seed was 1 and is now 2"),
        ('timeout = "5s"\n' + SWEEP, "timeout was auto and is now 5s"),
        ('placement = "sender"\n' + SWEEP, "placement was router and is now sender"),
    ],
)
def test_a_change_to_an_existing_cell_is_refused_with_the_difference(tmp_path, changed, message):
    pretend_run(tmp_path, SWEEP)
    before = (tmp_path / "results/manifest.json").read_bytes()
    with pytest.raises(InputError, match=message):
        pretend_run(tmp_path, changed)
    assert (tmp_path / "results/manifest.json").read_bytes() == before


def test_unlike_hosts_are_reported_and_like_ones_are_not(tmp_path):
    def warnings_after(samples, **traits):
        pretend_run(tmp_path, SWEEP.replace("10", str(samples)), host=dataclasses.replace(HOST, **traits))
        return set(summary(tmp_path / "results")["warnings"])

    assert (
        warnings_after(10)
        == warnings_after(11, relay_top_bps=10**8)
        == warnings_after(12, name="twin")
        == {""}
    )
    (output,) = warnings_after(13, kernel="7.0")
    assert "hosts that differ in kernel (host-1, host-2, host-3)" in output
    assert export(tmp_path / "results")["host"].tolist()[10:13] == ["host-1", "host-2", "host-3"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    sweep = sweep_of(tmp_path, SWEEP)
    with open_results_writer(tmp_path / "results", sweep, sizes_of(sweep)) as writer:
        writer.add_host(HOST)
        assert (
            "another run is writing"
            in pqttlb_in_process("run", "--resume", "--out", tmp_path / "results", status=2).stderr
        )


def test_of_two_runs_that_found_a_folder_unused_only_one_gets_it(tmp_path):
    sweep = sweep_of(tmp_path, SWEEP)
    with open_results_writer(tmp_path / "results", sweep, sizes_of(sweep)) as slower:
        pretend_run(tmp_path, SWEEP)
        with pytest.raises(InputError, match="never overwritten"):
            slower.add_host(HOST)


def test_a_dry_run_lists_the_pending_samples_and_writes_nothing(tmp_path):
    output = pqttlb_in_process("run", "quick", "--dry-run", "--lanes", 1, cwd=tmp_path).stdout
    assert output.count(" classical ") == output.count(" pq ") == 12
    assert "24 cells, 1,440 samples" in output
    # The measured medians add up to 19 minutes.
    assert 15 <= int(output.partition("about 0:")[2][:2]) <= 23
    assert list(tmp_path.iterdir()) == []
