"""Defines the error for input that the user can correct, and the warning about results."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A sweep, a flag or a results folder is wrong. The message says where, and what to do."""


class ResultWarning(UserWarning):
    """A warning that a reader must see before trusting some results. The commands print the same text."""


def emit_result_warnings(texts: Iterable[str]) -> None:
    """Issues each text as a ResultWarning. The stack level skips `validate_argument_types`, so the warning
    points at the user's own call.
    """
    for text in texts:
        warnings.warn(text, ResultWarning, stacklevel=4)


def did_you_mean(given: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown name: the closest known name, or else all the choices."""
    by_lower_case = {name.lower(): name for name in known}
    if close := get_close_matches(given.lower(), by_lower_case, n=1, cutoff=0.65):
        return f"did you mean {by_lower_case[close[0]]}?"
    if not by_lower_case:
        return "there are none"
    return "choose from " + ", ".join(by_lower_case.values())
