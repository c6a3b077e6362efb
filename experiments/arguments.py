"""Checks the arguments of a public function, as the command line checks its flags."""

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

# For each type of an annotation: what passes for it, and its name in a message.
_KINDS: dict[object, tuple[type, str]] = {
    int: (Integral, "a whole number"),
    str: (str, "text"),
    os.PathLike: (os.PathLike, "a path"),
    Mapping: (Mapping, "a dictionary"),
    type(None): (type(None), "None"),
}


def validate_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """An argument of the wrong type raises InputError. A path may begin with ~, as it may in a shell."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> T:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            bound.arguments[name] = _checked(name, value, signature.parameters[name].annotation)
        return function(*bound.args, **bound.kwargs)

    return checked


def _checked(name: str, value: Any, annotation: object) -> object:  # noqa: ANN401
    kinds = [get_origin(one) or one for one in get_args(annotation) or [annotation]]
    if not all(kind in _KINDS for kind in kinds):
        return value
    if not isinstance(value, tuple(_KINDS[kind][0] for kind in kinds)):
        raise InputError(f"{name} = {value!r}: give {' or '.join(_KINDS[kind][1] for kind in kinds)}")
    return _plain(name, value, is_path=os.PathLike in kinds)


def _plain(name: str, value: Any, *, is_path: bool) -> object:  # noqa: ANN401
    if is_path and value is not None:
        # A built-in sweep is named by text, and never by a Path.
        expanded = os.path.expanduser(os.fsdecode(value))  # noqa: PTH111
        return expanded if isinstance(value, str) else Path(expanded)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in cast(Mapping[object, object], value)):
            raise InputError(f"{name}: its keys must be text")
        return cast(object, value)
    return int(value) if isinstance(value, Integral) else value
