"""Data goes to standard output, and all else to standard error."""

import os
import sys

from ..experiments import HostError


def write(data: str) -> None:
    try:
        sys.stdout.buffer.write(data.encode())
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python would try to flush again as it ends, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has seen enough, as `head` has, is no error.
        if not isinstance(error, BrokenPipeError):
            raise HostError(f"cannot write the output: {error.strerror}") from None


def say(message: str) -> None:
    print(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"Warning: {message}")
