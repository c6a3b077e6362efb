"""Damages bytes and documents by seeded random draws, for the tests of parsers."""

import copy
import json
import os
import random
from collections import Counter

from pqttlb.experiments import InputError
from pqttlb.experiments.sweeps.document import read_sweep, sweep_to_document
from pqttlb.experiments.values.table import Table

# The environment variable FUZZ multiplies the number of rounds in every fuzz test.
FUZZ = int(os.environ.get("FUZZ", 1))
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    2**70,
    1e308,
    0.5,
    "",
    "x",
    "$\\x$",
    "../x",
    "9" * 5000,
    "1e99ms",
    [],
    [[]],
    {},
]


def mangled(content, draws):
    """Returns the content with a few bytes changed, dropped or doubled."""
    start = draws.randrange(len(content))
    end = start + draws.choice([1, 1, 1, 2, 9])
    old = content[start:end]
    new = draws.choice([b"", 2 * old, draws.randbytes(len(old)), bytes(draws.choices(content, k=len(old)))])
    return content[:start] + new + content[end:]


def with_an_odd_value(document, draws):
    """Returns a copy of nested lists and dictionaries in which one value is replaced or removed."""
    document, places = copy.deepcopy(document), []

    def gather(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            if isinstance(node[key], dict | list):
                gather(node[key])

    gather(document)
    (node, key), (other, other_key) = draws.choices(places, k=2)
    if draws.random() < 0.1:
        del node[key]
    else:
        node[key] = copy.deepcopy(draws.choice([*ODD_VALUES, other[other_key]]))
    return document


def fuzz(rounds, attempt, refusal=InputError):
    """Both outcomes must occur, or the damage never got past the first check, or never reached one."""
    outcomes = Counter()
    for seed in range(FUZZ * rounds):
        try:
            attempt(random.Random(seed))
            outcomes["taken"] += 1
        except refusal:
            outcomes["refused"] += 1
    assert len(outcomes) == 2, outcomes


def reads_back(sweep):
    stored = json.loads(json.dumps(sweep_to_document(sweep)))
    assert read_sweep("stored", Table(stored, ""), sweep.folder).cells == sweep.cells
