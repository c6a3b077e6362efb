"""Holds the handshake's cost to a committed baseline and to the sweep's budgets.

To accept a change:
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
    """An improvement or a new cell counts too, so that the baseline is kept up to date."""
    odd = found[found["verdict"] != "pass"]
    return [
        f"{row.profile} {row.variant}, {row.metric}: {row.verdict}: {row.message}" for row in odd.itertuples()
    ]


def test_bytes_segments_and_round_trips_are_the_baselines(results):
    # The baseline's times are another machine's.
    assert objections(check(results, against=HERE / "baseline.json", counts_only=True)) == []


def test_the_budgets_hold(results):
    assert objections(check(results)) == []
