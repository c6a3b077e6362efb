"""Validates the arguments of the public Python functions, as the command line validates its flags."""

import functools
import inspect
import os
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast, get_args, get_origin

from .errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

# For each type that an annotation can name, this holds the class that is accepted for it and its name in an
# error message.
_ACCEPTED_TYPES: dict[object, tuple[type, str]] = {
    int: (Integral, "a whole number"),
    str: (str, "text"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a dictionary"),
    type(None): (type(None), "None"),
}


def validate_argument_types(function: Callable[P, T]) -> Callable[P, T]:
    """Decorates a function so that an argument of the wrong type raises InputError, and `~` in a path is
    expanded.
    """
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_with_checked_arguments(*arguments: P.args, **keywords: P.kwargs) -> T:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            bound.arguments[name] = _validate_argument(name, value, signature.parameters[name].annotation)
        return function(*bound.args, **bound.kwargs)

    return call_with_checked_arguments


def _validate_argument(name: str, value: Any, annotation: object) -> object:  # noqa: ANN401
    kinds = [get_origin(member) or member for member in get_args(annotation) or [annotation]]
    if not all(kind in _ACCEPTED_TYPES for kind in kinds):
        return value
    if not isinstance(value, tuple(_ACCEPTED_TYPES[kind][0] for kind in kinds)):
        raise InputError(
            f"{name} = {value!r}: give {' or '.join(_ACCEPTED_TYPES[kind][1] for kind in kinds)}"
        )
    return _normalise_argument(name, value, is_path=os.PathLike in kinds)


def _normalise_argument(name: str, value: Any, *, is_path: bool) -> object:  # noqa: ANN401
    if is_path and value is not None:
        # Only a `str` can name a built-in sweep, so a `str` must stay a `str` and a `Path` a `Path`.
        expanded = os.path.expanduser(os.fsdecode(value))  # noqa: PTH111
        return expanded if isinstance(value, str) else Path(expanded)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in cast(Mapping[object, object], value)):
            raise InputError(f"{name}: its keys must be text")
        return cast(object, value)
    return int(value) if isinstance(value, Integral) else value
