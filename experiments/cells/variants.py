"""Reads the text of a variant, as `--where` takes it and as results of format 1 hold it."""

import re
from contextlib import suppress
from typing import Any

from ..errors import InputError
from ..values.axes import AXIS_BY_KEY, PROFILE_AXES, SERVER_COMMAND, Axis

_KEY = re.compile(f"(?:^| )({'|'.join(axis.key for axis in PROFILE_AXES)})=")


def parse_variant(text: str) -> dict[Axis[Any], Any]:
    """As in `group=x25519 chain=8KiB`. A command comes last, and may hold anything."""
    others, *command = re.split(f"(?:^| ){SERVER_COMMAND.key}=", text, maxsplit=1)
    before, *parts = _KEY.split(others)
    if before:
        raise InputError("a variant is written as KEY=VALUE")
    texts = [*zip(parts[::2], parts[1::2], strict=True), *((SERVER_COMMAND.key, own) for own in command)]
    return {AXIS_BY_KEY[key]: AXIS_BY_KEY[key].value_type.parse(value) for key, value in texts}


def format_variant(values: dict[Axis[Any], Any]) -> str:
    return " ".join(f"{axis.key}={axis.value_type.format(value)}" for axis, value in values.items())


def public_variant(text: str) -> str:
    """With public names for its commands and paths. Text that is no variant stays as it is."""
    with suppress(InputError):
        return format_variant(parse_variant(text))
    return text
