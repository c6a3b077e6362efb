"""Damages bytes and documents by seeded random draws, for the tests of parsers."""

import copy
import os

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
