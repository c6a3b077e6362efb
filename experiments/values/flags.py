"""x"""

import os
from collections.abc import Iterable
from typing import cast

from .axes import SERVER_COMMAND

UNSPLIT_KEYS = ("label", SERVER_COMMAND.key)
"""The keys in whose values a comma parts nothing."""


def split_commas(key: str, value: object) -> object:
    """What a file would hold: text with commas is a list, and so is any other collection."""
    if isinstance(value, str):
        return value.split(",") if "," in value and key not in UNSPLIT_KEYS else value
    return list(cast(Iterable[object], value)) if isinstance(value, Iterable) else value


def absolute_path(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path.strip()))  # noqa: PTH100, PTH111
