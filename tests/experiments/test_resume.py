"""Tests real runs that are cut off and then resumed."""

import random
import shutil
import subprocess
import time

import pandas as pd
import pytest
from command import pqttlb_in_process
from needs import need
from processes import wait_until

from pqttlb.analysis import export
from pqttlb.experiments import InputError, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]

# TCP retransmits no SYN within this timeout, so the seeded loss alone decides which samples connect.
LOSSY = ["--backend", "relay", "--loss", "20%", "--rtt", "20ms", "--timeout", "900ms", "--samples", "100"]


def test_killed_again_and_again_a_run_ends_with_each_sample_once_and_the_same_losses(
    tmp_path, pqttlb_storing_often
):
    draws, stored = random.Random(1), pd.DataFrame()
    command = [pqttlb_storing_often, "run", *LOSSY, "--lanes", "10", "--resume", "--out", tmp_path / "broken"]
    for _ in range(3):
        parts = len(list(tmp_path.glob("broken/samples/part-*")))
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            wait_until(
                lambda parts=parts: (
                    len(list(tmp_path.glob("broken/samples/part-*"))) > parts or process.poll() is not None
                ),
                "another part is stored",
            )
            time.sleep(draws.uniform(0, 0.3))
            process.kill()
        stored = pd.concat([stored, export(tmp_path / "broken")])
    pqttlb_in_process("run", "--resume", "--backend", "relay", "--out", tmp_path / "broken")
    pqttlb_in_process("run", *LOSSY, "--out", tmp_path / "whole")

    broken, whole = export(tmp_path / "broken"), export(tmp_path / "whole")
    assert broken["sample"].tolist() == list(range(100)) * 2
    assert len(pd.concat([stored, broken]).drop_duplicates()) == 200
    assert broken["connect_ms"].isna().tolist() == whole["connect_ms"].isna().tolist()


def test_a_full_disk_is_status_3_and_loses_nothing_that_was_stored(tmp_path, pqttlb_storing_often):
    need(shutil.which("unshare"), "needs util-linux's unshare")
    run = '"$0" run --rtt 200ms --samples 40 --resume --out small/out'
    script = f"""
        mkdir small && mount -t tmpfs -o size=1M none small || exit
        {run} --lanes 4 &
        until [ -f small/out/samples/part-000000.parquet ] || ! kill -0 $!; do sleep 0.1; done
        cat /dev/zero >small/filler
        wait $!; echo "status $?"
        cp -r small/out before && rm small/filler && {run} && cp -r small/out after
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, pqttlb_storing_often]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert "status 3" in done.stdout, done.stderr
    assert "No space left on device. What was stored is whole" in done.stderr
    before, after = export(tmp_path / "before"), export(tmp_path / "after")
    assert 0 < len(before) < len(after) == 80
    assert len(pd.concat([before, after]).drop_duplicates()) == 80


def test_flags_extend_the_stored_sweep(tmp_path):
    pqttlb_in_process("run", "--samples", 2, "--rtt", "5ms", "--out", tmp_path)
    assert (
        "2 cells, 2 samples"
        in pqttlb_in_process("run", "--resume", "--samples", 3, "--dry-run", "--out", tmp_path).stdout
    )
    pqttlb_in_process("run", "--resume", "--samples", 3, "--rtt", "5ms,6ms", "--out", tmp_path)
    assert export(tmp_path).groupby(["rtt_ms", "batch"]).size().to_dict() == {(5, 0): 4, (5, 1): 2, (6, 1): 6}


def test_a_folder_with_no_results_does_not_resume_as_the_default_sweep(tmp_path):
    with pytest.raises(InputError, match="holds no results to resume"):
        run(out=tmp_path / "mistyped", resume=True)
