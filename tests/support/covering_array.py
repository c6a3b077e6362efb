"""A small set of cells that has every possible pair among the `examples` of the axes."""

import itertools
import random

from pqttlb.analysis.simulation.prediction import scenario_for, why_outside_model
from pqttlb.experiments import InputError
from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.values.axes import AXES, AXIS_BY_KEY

VALUES = [(axis.key, value) for axis in AXES for value in axis.examples]
PAIRS = [(one, other) for one, other in itertools.combinations(VALUES, 2) if one[0] != other[0]]
MILDEST = {axis.key: axis.examples[0] for axis in AXES}
# The usual builds of OpenSSL, which is the test's own server, compress no certificates.
_NOT_BY_OPENSSL = {"server_command": "./serve", "certificate_compression": "zlib"}


def can_run(chosen):
    """Their sweep, if `run` takes these values and each has its effect. Paths start at the working folder."""
    if (MILDEST | chosen).items() >= _NOT_BY_OPENSSL.items():
        return None
    try:
        sweep = load_sweep(None, MILDEST | chosen)
        config_for(sweep, "auto", 1)
    except InputError:
        return None
    (cell,) = sweep.cells
    axes = {AXIS_BY_KEY[key]: text for key, text in chosen.items() if not AXIS_BY_KEY[key].is_path}
    return sweep if all(cell[axis] == axis.parse(text) for axis, text in axes.items()) else None


def is_modelled(chosen):
    return (sweep := can_run(chosen)) and not why_outside_model(
        sweep, scenario_for(sweep.cells[0], flights=[None])
    )


def completed(chosen, is_possible):
    """With at most one further value that makes them possible, as rustls does for compression."""
    candidates = [chosen, *({key: value} | chosen for key, value in VALUES if key not in chosen)]
    return next(filter(is_possible, candidates), None)


def cover(pairs, is_possible, draws):
    """Greedily. Returns the cells, and the pairs that no cell can have."""
    needs = {value: completed(dict([value]), is_possible) for value in VALUES}
    left, cells, impossible = dict.fromkeys(draws.sample(pairs, len(pairs))), [], []
    while left:
        one, other = pair = next(iter(left))
        chosen = (
            needs[one] and needs[other] and completed(needs[one] | needs[other] | dict(pair), is_possible)
        )
        if not chosen:
            impossible.append(pair)
            del left[pair]
            continue

        def gain(value, chosen=chosen, left=left):
            """The pairs that it makes now, and to break a tie, those that it may yet make."""
            partners = [b if a == value else a for a, b in left if value in (a, b)]
            return sum(chosen.get(key) == text for key, text in partners), len(partners)

        for axis in draws.sample(AXES, len(AXES)):
            values = [(axis.key, text) for text in axis.examples if axis.key not in chosen]
            additions = (
                needs[value] | chosen for value in sorted(values, key=gain, reverse=True) if needs[value]
            )
            chosen |= next((more for more in additions if is_possible(more)), {})
        cells.append(cell := MILDEST | chosen)
        left = {pair: None for pair in left if not all(cell[key] == text for key, text in pair)}
    return cells, impossible


def covering_cells(seed):
    """The model declines most random cells. So each pair that it covers is in a cell that it covers."""
    draws = random.Random(seed)
    modelled, rest = cover(PAIRS, is_modelled, draws)
    others, impossible = cover(rest, can_run, draws)
    return modelled + others, impossible
