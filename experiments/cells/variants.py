"""Parses and formats a variant's text, such as `group=x25519 chain=8KiB`, which `--where` takes and format 1
stores.
"""

import re
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..values.axes import AXIS_BY_KEY, COMMAND_AXES, PROFILE_AXES, Axis

_KEY_PATTERN = re.compile(f"(?:^| )({'|'.join(axis.key for axis in PROFILE_AXES)})=")
_COMMAND_PATTERN = re.compile(f"(?:^| )({'|'.join(axis.key for axis in COMMAND_AXES)})=")


def parse_variant(text: str) -> dict[Axis[Any], Any]:
    """Returns the values in a variant's text by axis. Commands come last, and may contain any other key."""
    others, *commands = _COMMAND_PATTERN.split(text)
    before, *parts = *_KEY_PATTERN.split(others), *commands
    if before:
        raise InputError("a variant is written as KEY=VALUE")
    texts = zip(parts[::2], parts[1::2], strict=True)
    return {AXIS_BY_KEY[key]: AXIS_BY_KEY[key].parse(value) for key, value in texts}


def format_variant(values: dict[Axis[Any], Any]) -> str:
    return " ".join(f"{axis.key}={axis.format(value)}" for axis, value in values.items())


def variant_with_public_names(text: str) -> str:
    """Replaces the commands and paths in a variant's text by their public names. Any other text is returned
    unchanged.
    """
    with suppress(InputError):
        return format_variant(parse_variant(text))
    return text
