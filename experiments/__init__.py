"""Sweep files, cells, scheduling and the results folder."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..testbed.errors import HostError, InstrumentError
from .errors import InputError

if TYPE_CHECKING:
    from .runner import run

__all__ = ["HostError", "InputError", "InstrumentError", "run"]


def __getattr__(name: str) -> object:
    # On demand, so that the command line can list the axes without waiting for pandas.
    if name == "run":
        return import_module(".runner", __name__).run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
