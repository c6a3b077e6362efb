"""Finds the installed Rust programs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from .errors import HostError


@dataclass(frozen=True)
class Binaries:
    """The paths of the three Rust programs that are installed with pqttlb."""

    endpoint: Path
    relay: Path
    model: Path

    def sha256(self, others: Iterable[Path]) -> dict[str, str]:
        paths = vars(self) | {str(path): path for path in others}
        return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}


@cache
def installed_binaries() -> Binaries:
    return Binaries(*(_find_installed(f"pqttlb-{name}") for name in ("endpoint", "relay", "model")))


def _find_installed(name: str) -> Path:
    """Looks a program up in the package's list of installed files, because it need not be on PATH or beside
    the interpreter.
    """
    for distribution in distributions(name="pqttlb"):
        for file in distribution.files or ():
            if file.name == name and (path := Path(file.locate())).is_file():
                return path.resolve()
    raise HostError(f"{name} is missing from this installation: install pqttlb again")
