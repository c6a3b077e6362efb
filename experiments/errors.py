"""The error for anything that a user can put right by asking differently, and the warning about results."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A sweep, a flag or a results folder is wrong. The message says where, and what to do."""


class ResultWarning(UserWarning):
    """What a reader must know before trusting some results. The commands print the same text."""


def emit_result_warnings(texts: Iterable[str]) -> None:
    """For a public function to call. They point past `checked_arguments`, at the line that called that."""
    for text in texts:
        warnings.warn(text, ResultWarning, stacklevel=4)


def suggestion(given: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: its likely meaning, or else the choices."""
    by_lower_case = {name.lower(): name for name in known}
    if close := get_close_matches(given.lower(), by_lower_case, n=1, cutoff=0.65):
        return f"did you mean {by_lower_case[close[0]]}?"
    if not by_lower_case:
        return "there are none"
    return "choose from " + ", ".join(by_lower_case.values())
