"""Which kind of server a cell asks for."""

from pathlib import Path

from ...testbed.server_specs import BUILT_IN, CommandSpec, ServerSpec
from .axes import SERVER_COMMAND
from .sweep import Cell


def server_of(cell: Cell, folder: Path = Path()) -> ServerSpec:
    """The sweep's folder matters only to a server that is to be started."""
    return BUILT_IN if (command := cell[SERVER_COMMAND]) is None else CommandSpec(command.text, folder)
