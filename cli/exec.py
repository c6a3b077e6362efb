"""This module defines `pqttlb exec`, which runs any client and server program across one shaped link."""

from collections.abc import Mapping
from typing import Annotated

import typer

from .host_messages import announce_backend
from .options import BackendOption, with_top_level_flags
from .output import print_warning


@with_top_level_flags
def execute(
    overrides: Mapping[str, object],
    client: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The client, with its arguments.")
    ],
    server: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="The server, for the shell. Its output goes to standard error."),
    ] = None,
    backend: BackendOption = "auto",
) -> None:
    """Run any client and server across one shaped lane.

    Both find the server's address in PQTTLB_SERVER. The client's output and exit status are passed on,
    and the server is ended with it. Each flag takes one value; --timeout applies only if it is given.

    Example: pqttlb exec --rtt 80ms --loss 2% -- sh -c 'ping -c 10 $PQTTLB_SERVER'
    """
    from ..experiments import exec_programs

    status = exec_programs.run_programs_on_lane(
        overrides,
        backend=backend,
        server=server,
        client=client,
        on_start=announce_backend,
        warn=print_warning,
    )
    raise typer.Exit(status)
