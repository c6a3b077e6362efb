"""Describes each kind of client or server that a profile can ask for, with all that must be known about it
before it runs.

The interfaces of the running programs are in `peers/client.py` and `peers/server.py`.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BuiltInSpec:
    """The client or the server that is built into pqttlb-endpoint. One process serves all lanes."""

    is_built_in = True
    default_lanes = 1000
    cpu_s = 0.0
    """The CPU time that the program is estimated to add to each sample."""
    description = ""
    """The line that a run prints before it starts such a program. It is empty if nothing needs showing."""
    outside_model = ""
    """The reason why `predict` declines such a program. It is empty if the model covers it."""


@dataclass(frozen=True)
class CommandSpec:
    """A user's own client or server. It needs one process for each connection in flight."""

    key: str
    """The key that gave it, `client_command` or `server_command`."""
    text: str
    """The shell command that starts the program."""
    folder: Path

    is_built_in = False
    default_lanes = 32

    @property
    def cpu_s(self) -> float:
        """A server's socket must be reset after each sample, and a client must be started for each."""
        return 0.002 if self.key == "server_command" else 0.02

    @property
    def description(self) -> str:
        return f"{self.key}, in {self.folder}: {self.text}"

    @property
    def outside_model(self) -> str:
        return f"it has a {self.key}"


ProgramSpec = BuiltInSpec | CommandSpec
BUILT_IN = BuiltInSpec()
