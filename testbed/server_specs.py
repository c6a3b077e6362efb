"""The kinds of server that a profile can ask for, with all that must be known of one before it runs.

`ends/server.py` has the interface of a server that is running.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BuiltInServerSpec:
    """The endpoint's own server, which has a thread for each lane."""

    default_lanes = 1000
    connections_per_sample = 1
    """How many connections' worth of CPU time the testbed spends on one that is measured."""
    description = ""
    """What a run shows of such a server before it starts one."""
    outside_model = ""
    """Why the model cannot say what such a server does."""


@dataclass(frozen=True)
class UserServerSpec:
    """A user's server, which is a process for each connection in flight."""

    text: str
    """For the shell."""
    folder: Path

    default_lanes = 32
    # Resetting what is left of a connection costs about as much as making it.
    connections_per_sample = 2
    outside_model = "it has a server_command"

    @property
    def description(self) -> str:
        return f"server_command, in {self.folder}: {self.text}"


ServerSpec = BuiltInServerSpec | UserServerSpec
BUILT_IN = BuiltInServerSpec()
