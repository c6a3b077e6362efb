"""This module prints for all the subcommands: data to standard output, and messages to standard error."""

import os
import re
import sys
from typing import TextIO

from ..experiments import HostError


def print_data(data: str) -> None:
    print_bytes(replace_control_characters(data).encode(errors="replace"))


def print_bytes(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        redirect_to_devnull(sys.stdout)
        # A broken pipe is no error: it means that the reader, such as `head`, has seen enough.
        if not isinstance(error, BrokenPipeError):
            raise HostError(f"cannot write the output: {error.strerror}") from None


def print_message(message: str) -> None:
    try:
        print(replace_control_characters(message), file=sys.stderr)
    except OSError:
        # A failure to print a message must not end a run, so later messages are discarded.
        redirect_to_devnull(sys.stderr)


def print_warning(message: str) -> None:
    print_message(f"Warning: {message}")


def replace_control_characters(text: str) -> str:
    """Replaces control characters, which someone else's results could use to command a terminal."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", "\ufffd", text)


def redirect_to_devnull(stream: TextIO) -> None:
    """Points a failed stream at /dev/null, so that Python's last flush at exit does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
