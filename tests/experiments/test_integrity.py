"""Tests that stored results are either intact or reported as damaged."""

import json
import random
import shutil
import subprocess

import pytest
from command import PQTTLB, ROOT, pqttlb_in_process
from made_up import measurement, results_of
from needs import need

from pqttlb.analysis import check, explain, export, summary
from pqttlb.analysis.summaries.formats import frame_records
from pqttlb.experiments import InputError
from pqttlb.experiments.cells.cell import Cell
from pqttlb.experiments.storage import stored_file
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.testbed.traces import Trace

FORMAT_1 = ROOT / "tests/released/format-1"


@pytest.fixture
def folder(tmp_path):
    traced = measurement(10, trace=Trace([(True, 0, 10, 0, 1, 74)], []))
    return results_of(tmp_path, 'loss_burst = 2\n[tls.a]\nchain = ["8KiB"]', lambda cell: [traced, 11])


def flipped(content, bit):
    changed = bytearray(content)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


@pytest.mark.parametrize(("kind", "read"), [("samples", export), ("traces", explain)])
def test_every_flipped_bit_of_a_part_is_noticed(folder, monkeypatch, kind, read):
    path = folder / kind / "part-000000.parquet"
    content = path.read_bytes()
    assert len(read(folder)) > 0
    for bit in random.Random(1).sample(range(8 * len(content)), 20):
        path.write_bytes(flipped(content, bit))
        with pytest.raises(InputError, match=f"{kind}/part-000000.parquet is damaged"):
            read(folder)
    # Every bit is now flipped in memory, and given to the function that made those refusals.
    monkeypatch.setattr(stored_file, "read_stored_file", lambda bit: flipped(content, bit))

    def error_with_flipped(bit):
        try:
            stored_file.read_table(bit, has_checksum=True)
        except ValueError as error:
            return str(error)

    assert set(map(error_with_flipped, range(8 * len(content)))) == {"its checksum is wrong"}


def test_rows_and_baselines_match_however_links_and_variants_are_worded(folder, tmp_path, monkeypatch):
    (tmp_path / "baseline.json").write_text(json.dumps(frame_records(summary(folder))))
    counts = [len(export(results)) for results in (folder, FORMAT_1 / "results")]
    monkeypatch.setattr(Cell, "link", property(lambda cell: f"the link {cell.link_key}"))
    monkeypatch.setattr(Cell, "variant", property(lambda cell: str([*cell.variant_values.values()])))
    assert [len(export(results)) for results in (folder, FORMAT_1 / "results")] == counts
    for results, baseline in (
        (folder, tmp_path / "baseline.json"),
        (FORMAT_1 / "results", FORMAT_1 / "summary.json"),
    ):
        found = check(results, against=baseline, counts_only=True)
        assert found["link"].str.startswith("the link").all()
        assert "unmatched" not in set(found["verdict"])


def test_a_cells_id_stays_what_it_is():
    """Stored results hold cell ids. This one is from sha256sum of `["pq", "slow", {...}, {"chain_bytes":
    8192.0}]`.
    """
    cell = load_sweep("quick", {"tls.pq.chain": ["8KiB"]}).cells[-1]
    assert cell.id == "cf735be323927337"


@pytest.mark.slow
def test_a_report_on_a_full_disk_leaves_the_old_one_and_is_status_3(folder, tmp_path):
    need(shutil.which("unshare"), "needs util-linux's unshare")
    pqttlb_in_process("report", folder)
    script = """
        mkdir small && mount -t tmpfs -o size=4M none small && cp -r results small || exit
        head -c 100000 /dev/zero >small/room; cat /dev/zero >small/filler; rm small/room
        "$0" report small/results; echo "status $?"
        diff -r results small/results && echo same
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, PQTTLB]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout.split() == ["status", "3", "same"], done.stderr
