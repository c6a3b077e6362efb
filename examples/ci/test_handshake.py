"""Checks the handshake's cost against a committed baseline and against the sweep's budgets.

To accept a change, renew the baseline:
    pqttlb run handshake.toml --out new && pqttlb summary new --format json > baseline.json
"""

from pathlib import Path

import pytest

from pqttlb.analysis import check
from pqttlb.experiments import run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    run(HERE / "handshake.toml", out=folder)
    return folder


def objections(found):
    """Lists each verdict other than `pass`. Improvements and new cells count, to keep baselines current."""
    odd = found[found["verdict"] != "pass"]
    return [
        f"{row.profile} {row.variant}, {row.metric}: {row.verdict}: {row.message}" for row in odd.itertuples()
    ]


def test_bytes_segments_and_round_trips_are_the_baselines(results):
    # Only counts are compared, because the baseline's times were measured on another machine.
    assert objections(check(results, against=HERE / "baseline.json", counts_only=True)) == []


def test_the_budgets_hold(results):
    assert objections(check(results)) == []
