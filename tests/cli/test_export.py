"""Tests the CSV that `export` streams, against the whole frame as pandas writes it."""

import io
import random

import numpy as np
import pandas as pd
import pytest
from command import pqttlb_in_process
from made_up import measurement, pretend_run

from pqttlb.analysis import export
from pqttlb.analysis.summaries.csv_text import as_csv
from pqttlb.experiments import ResultWarning
from pqttlb.experiments.storage import cell_groups, parts, writer
from pqttlb.experiments.storage.results import open_results

SWEEP = 'samples = 12\nrtt = "10ms to 50ms step 10ms"\npayload = [0, "1KiB"]\n[tls.a]\n[tls."b, é"]'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Returns an unfinished run with failures, whose parts are read in several chunks and groups."""
    add_sample, draws = writer.ResultsWriter.add_sample, random.Random(1)

    def add_and_flush(self, sample):
        add_sample(self, sample._replace(measurement=measurement(None)) if draws.random() < 0.1 else sample)
        if draws.random() < 0.1:
            self.flush()

    monkeypatch.setattr(writer.ResultsWriter, "add_sample", add_and_flush)
    monkeypatch.setattr(parts, "_PARTS_PER_CHUNK", 4)
    monkeypatch.setattr(cell_groups, "_SAMPLES_PER_GROUP", 50)
    pretend_run(tmp_path, SWEEP, lambda job: draws.uniform(10, 20), lose=lambda job: draws.random() < 0.05)
    return next(tmp_path.rglob("manifest.json")).parent


@pytest.mark.parametrize("where", [{}, {"profile": "a"}, {"rtt": "30ms"}])
def test_the_streamed_rows_and_warnings_are_those_of_the_whole_frame(folder, where):
    with pytest.warns(ResultWarning) as warned:
        frame = export(folder, where=where)
    done = pqttlb_in_process("export", folder, *(f"--where={key}={value}" for key, value in where.items()))
    assert done.stdout == frame.to_csv(index=False, lineterminator="\n")
    assert done.stderr.splitlines() == [f"Warning: {warning.message}" for warning in warned]


def test_a_group_holds_a_bounded_number_of_samples(folder):
    stored = open_results(folder)
    sizes = [len(results.measured) for results, _ in cell_groups.read_in_groups(stored, stored.sweep.cells)]
    assert max(sizes) <= 50 < sum(sizes) / 4


def test_every_number_and_text_is_read_back_as_it_was():
    draws = np.random.default_rng(1)
    numbers = [0.0, -3.0, 1e10, 9999999999.0, 1e-7, np.inf, np.nan, *draws.lognormal(0, 20, 993)]
    texts = ['a "b"', "c,d", "e\nf", "g\rh", None] * 200
    frame = pd.DataFrame({"x,y": numbers, "whole": 35.0, "text": texts, "flag": [True, False] * 500})
    read = pd.read_csv(io.StringIO(as_csv(frame)), converters={"x,y": lambda text: float(text or "nan")})
    pd.testing.assert_frame_equal(read, frame, check_exact=True)
