"""This module builds the typer application from the subcommands, and adds `--version`."""

from typing import Annotated

import typer

from .bench import bench
from .check import check
from .doctor import doctor
from .exec import execute
from .explain import explain
from .export import export
from .output import print_data
from .predict import predict
from .report import report
from .run import run
from .schemes import schemes
from .summary import summary
from .sweeps import sweeps

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (run, summary, export, report, check, explain, predict, sweeps, schemes, bench, doctor):
    app.command()(command)
# `exec` stops parsing flags at the name of the client program, because all later flags are the client's.
app.command("exec", context_settings={"allow_interspersed_args": False})(execute)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_data(f"pqttlb {version('pqttlb')}\n")
        raise typer.Exit


@app.callback()
def pqttlb(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure what post-quantum TLS 1.3 costs real connections. Start with: pqttlb run quick"""
