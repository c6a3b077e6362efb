"""This package turns a sweep file into cells, schedules their samples on a testbed, and stores
the results.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ..testbed.errors import HostError, InstrumentError
from .errors import InputError, ResultWarning

if TYPE_CHECKING:
    from .benchmark import bench
    from .runner import run

__all__ = ["HostError", "InputError", "InstrumentError", "ResultWarning", "bench", "run"]

_LAZY_MODULES = {"bench": ".benchmark", "run": ".runner"}


def __getattr__(name: str) -> object:
    # `run` and `bench` are imported on first use, so that `--help` can list the axes without loading pandas.
    if name in _LAZY_MODULES:
        return getattr(import_module(_LAZY_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
