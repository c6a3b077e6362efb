"""Sweep files, cells, scheduling and the results folder."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..testbed.errors import HostError, InstrumentError
from .errors import InputError, ResultWarning

if TYPE_CHECKING:
    from .benchmark import bench
    from .runner import run

__all__ = ["HostError", "InputError", "InstrumentError", "ResultWarning", "bench", "run"]

_MODULES = {"bench": ".benchmark", "run": ".runner"}


def __getattr__(name: str) -> object:
    # On demand, so that the command line can list the axes without waiting for pandas.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
