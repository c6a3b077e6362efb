"""Describes each kind of server that a profile can ask for, with all that must be known about it before it
runs.

The interface of a running server is in `peers/server.py`.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BuiltInServerSpec:
    """The server that is built into pqttlb-endpoint. One process serves all lanes, with a thread for each."""

    default_lanes = 1000
    cpu_cost_multiplier = 1
    """The factor by which this server multiplies the estimated CPU time of setting up a connection."""
    description = ""
    """The line that a run prints before it starts such a server. It is empty if nothing needs showing."""
    outside_model = ""
    """The reason why `predict` declines such a server. It is empty if the model covers it."""


@dataclass(frozen=True)
class UserServerSpec:
    """A user's own server, given as `server_command`. It needs one process for each connection in flight."""

    text: str
    """The shell command that starts the server."""
    folder: Path

    default_lanes = 32
    # Resetting the server's socket after a connection costs about as much CPU time as the connection did.
    cpu_cost_multiplier = 2
    outside_model = "it has a server_command"

    @property
    def description(self) -> str:
        return f"server_command, in {self.folder}: {self.text}"


ServerSpec = BuiltInServerSpec | UserServerSpec
BUILT_IN = BuiltInServerSpec()
