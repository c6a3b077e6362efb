"""Converts the text of a command-line flag to the value that a sweep file would hold."""

import os
from collections.abc import Iterable
from typing import cast

from .axes import COMMAND_AXES

# In the values of these keys, a comma is ordinary text and does not separate list items.
UNSPLIT_KEYS = ("label", *(axis.key for axis in COMMAND_AXES))


def split_commas(key: str, value: object) -> object:
    """Turns text with commas, or any other collection, into a list. A single value is returned as it is."""
    if isinstance(value, str):
        return value.split(",") if "," in value and key not in UNSPLIT_KEYS else value
    return list(cast(Iterable[object], value)) if isinstance(value, Iterable) else value


def absolute_path(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path.strip()))  # noqa: PTH100, PTH111
