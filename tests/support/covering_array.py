"""Finds a small set of cells in which every possible pair among the `examples` of the axes occurs."""

import itertools
import random

from pqttlb.analysis.simulation.prediction import why_outside_model
from pqttlb.analysis.simulation.scenario import scenario_for
from pqttlb.experiments import InputError
from pqttlb.experiments.scheduling.testbed_config import build_testbed_config
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import AXIS_BY_KEY, POPULATION
from pqttlb.testbed.chains import Flight

# A population belongs to a whole sweep, so the test measures all the cells once more with one.
AXES = [axis for axis in AXIS_BY_KEY.values() if axis is not POPULATION]
VALUES = [(axis.key, value) for axis in AXES for value in axis.examples]
PAIRS = [(first, second) for first, second in itertools.combinations(VALUES, 2) if first[0] != second[0]]
MILDEST = {axis.key: axis.examples[0] for axis in AXES}
# OpenSSL is the tests' own client and server. Its usual builds compress no certificates, it has no
# HTTP/3, and it closes a connection after one response.
_NOT_BY_OPENSSL = {("certificate_compression", "zlib"), ("transport", "quic"), ("requests", "3")}
# These values need more than `completed` would find for them.
_NEEDS = {
    ("handshake", "0-rtt"): {"transport": "quic", "payload": "1B"},
    ("schemes", "liboqs"): {"signature": "FN-DSA-512", "stack": "rustls"},
}


def can_run(chosen):
    """Returns the sweep of the chosen values if `run` accepts them and each takes effect, or else None.

    Paths among the values are relative to the working directory.
    """
    if {"./serve", "./fetch"} & set(chosen.values()) and chosen.items() & _NOT_BY_OPENSSL:
        return None
    try:
        sweep = load_sweep(None, MILDEST | chosen)
        build_testbed_config(sweep, "auto", 1)
    except InputError:
        return None
    (cell,) = sweep.cells
    axes = {AXIS_BY_KEY[key]: text for key, text in chosen.items() if not AXIS_BY_KEY[key].is_path}
    return sweep if all(cell[axis] == axis.parse(text) for axis, text in axes.items()) else None


def is_modelled(chosen):
    """Tells whether the chosen values can run, and the model predicts their cell."""
    return (sweep := can_run(chosen)) and not why_outside_model(
        sweep, scenario_for(sweep.cells[0], flights=[Flight(0, 0)])
    )


def completed(chosen, is_possible):
    """Returns the chosen values with at most one more that makes them possible, as rustls does for
    compression. Before that, an axis that has a meaning only with another gets that one's value.
    """
    for axis in map(AXIS_BY_KEY.get, list(chosen)):
        chosen = _NEEDS.get((axis.key, chosen[axis.key]), {}) | chosen
        if axis.only_with and chosen[axis.key] != MILDEST[axis.key]:
            other, values = axis.only_with
            chosen = {other.key: other.format(next(iter(values)))} | chosen
    candidates = [chosen, *({key: value} | chosen for key, value in VALUES if key not in chosen)]
    return next(filter(is_possible, candidates), None)


def cover(pairs, is_possible, draws):
    """Covers the pairs greedily, and returns the cells and the pairs that no cell can have."""
    prerequisites = {value: completed(dict([value]), is_possible) for value in VALUES}
    uncovered, cells, impossible = dict.fromkeys(draws.sample(pairs, len(pairs))), [], []
    while uncovered:
        first, second = pair = next(iter(uncovered))
        chosen = (
            prerequisites[first]
            and prerequisites[second]
            and completed(prerequisites[first] | prerequisites[second] | dict(pair), is_possible)
        )
        if not chosen:
            impossible.append(pair)
            del uncovered[pair]
            continue

        def gain(value, chosen=chosen, uncovered=uncovered):
            """Counts the pairs that a value covers now and, to break a tie, those that it may yet cover."""
            partners = [b if a == value else a for a, b in uncovered if value in (a, b)]
            return sum(chosen.get(key) == text for key, text in partners), len(partners)

        for axis in draws.sample(AXES, len(AXES)):
            values = [(axis.key, text) for text in axis.examples if axis.key not in chosen]
            additions = (
                prerequisites[value] | chosen
                for value in sorted(values, key=gain, reverse=True)
                if prerequisites[value]
            )
            chosen |= next((more for more in additions if is_possible(more)), {})
        cells.append(cell := MILDEST | chosen)
        uncovered = {pair: None for pair in uncovered if not all(cell[key] == text for key, text in pair)}
    return cells, impossible


def covering_cells(seed):
    """Returns the covering cells and the impossible pairs.

    The model declines most random cells, so each pair that it can predict is first put in a cell that it
    predicts.
    """
    draws = random.Random(seed)
    modelled, rest = cover(PAIRS, is_modelled, draws)
    others, impossible = cover(rest, can_run, draws)
    return modelled + others, impossible
