"""Tests how a results folder is written and read, also when it is damaged or comes from a stranger."""

import json
import os
import shutil

import pandas as pd
import pytest
from command import pqttlb_in_process
from made_up import HOST, measurement, results_of, sizes_of, sweep_of

from pqttlb.analysis import export
from pqttlb.experiments import InputError
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.storage import writer


@pytest.fixture
def folder(tmp_path):
    return results_of(tmp_path, "samples = 2", lambda cell: [10, None])


def test_pandas_opens_the_samples_and_passes_over_a_half_written_part(folder):
    (folder / "samples" / ".part-000001.parquet.draft").write_bytes(b"PAR1")
    assert pd.read_parquet(folder / "samples")["outcome"].tolist() == ["ok", "timeout"] * 2
    assert len(export(folder)) == 4


def test_a_damaged_part_is_named_and_not_skipped(folder):
    part = folder / "samples" / "part-000000.parquet"
    part.write_bytes(part.read_bytes()[:-20])
    assert f"{part} is damaged" in pqttlb_in_process("summary", folder, status=2).stderr


@pytest.mark.parametrize("name", ["manifest.json", "samples/part-000000.parquet"])
@pytest.mark.parametrize(
    "plant", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")], ids=["pipe", "device"]
)
def test_what_would_never_end_is_not_read(folder, name, plant):
    (folder / name).unlink()
    plant(folder / name)
    with pytest.raises(InputError, match="not a plain file"):
        export(folder)


def test_a_strangers_results_run_nothing_and_reach_nothing_outside(tmp_path):
    sweep = 'samples = 2\n[tls.only]\nserver_command = "touch ran"\nendpoint = "./program"'
    folder = results_of(tmp_path, sweep, lambda cell: [10, measurement(None, outcome="\x1b]0;title\x07")])
    (tmp_path / "program").write_text("#!/bin/sh\ntouch ran\n")
    (tmp_path / "program").chmod(0o755)
    (tmp_path / "precious").write_text("kept")
    (folder / "figures").mkdir()
    for name in ("report.html", "figures/ttlb-cdf.csv"):
        (folder / name).symlink_to(tmp_path / "precious")
    before = set(tmp_path.iterdir())
    output = [
        pqttlb_in_process(command, folder, cwd=tmp_path).stdout for command in ("summary", "export", "report")
    ]
    assert "]0;title" in output[0]
    assert "\x1b" not in "".join(output)
    assert (set(tmp_path.iterdir()), (tmp_path / "precious").read_text()) == (before, "kept")
    assert not (folder / "figures/ttlb-cdf.csv").is_symlink()


def test_a_copied_part_is_not_counted_twice(folder):
    shutil.copy(folder / "samples" / "part-000000.parquet", folder / "samples" / "part-000000 (1).parquet")
    with pytest.raises(InputError, match="twice"):
        export(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: {"format_version": 3}, "upgrade pqttlb"),
        (lambda manifest: {**manifest, "sweep": {**manifest["sweep"], "new": 1}}, "upgrade this one"),
        (lambda manifest: {**manifest, "hosts": 3}, "damaged: hosts"),
        (lambda manifest: {**manifest, "chains": []}, "damaged"),
        (lambda manifest: {**manifest, "sweep": {**manifest["sweep"], "rtt": "1ms"}}, "two runs mixed"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(folder, change, message):
    path = folder / "manifest.json"
    path.write_text(json.dumps(change(json.loads(path.read_text()))))
    with pytest.raises(InputError, match=message):
        export(folder)


def test_a_folder_without_results_is_bad_input(tmp_path):
    assert "is not a results folder" in pqttlb_in_process("export", tmp_path, status=2).stderr


def test_two_runs_cannot_take_one_folder(folder):
    with pytest.raises(InputError, match="never overwritten"):
        results_of(folder.parent, "", lambda cell: [])


def test_an_interruption_just_after_a_part_is_written_doubles_nothing(tmp_path, monkeypatch):
    sweep, write_atomically = sweep_of(tmp_path, "[tls.only]"), writer.write_atomically

    def interrupted(path, content):
        monkeypatch.undo()
        write_atomically(path, content)
        raise KeyboardInterrupt

    def run():
        with writer.open_results_writer(tmp_path / "out", sweep, sizes_of(sweep)) as writing:
            writing.add_sample(
                Job(sweep.cells[0], 0).to_completed_sample(measurement(10), writing.add_host(HOST))
            )
            monkeypatch.setattr(writer, "write_atomically", interrupted)
            writing.flush()

    with pytest.raises(KeyboardInterrupt):
        run()
    assert len(pd.read_parquet(tmp_path / "out" / "samples")) == 1
