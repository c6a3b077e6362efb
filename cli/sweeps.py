"""This module defines `pqttlb sweeps`, which lists the built-in sweeps or prints the file of one."""

from typing import Annotated

import typer

from .output import print_data


def sweeps(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The sweep to print.")] = None,
) -> None:
    """List the built-in sweeps, or print one.

    Example: pqttlb sweeps paper > mine.toml
    """
    from ..experiments.sweep_loader import built_in_sweeps
    from ..experiments.values.table import match_known_name

    texts = {name: file.read_text("utf-8") for name, file in built_in_sweeps().items()}
    if name is not None:
        print_data(texts[match_known_name(name, texts, "sweeps")])
        return
    width = max(map(len, texts))
    for name, text in texts.items():
        print_data(f"{name:{width}}  {text.splitlines()[0].removeprefix('# ')}\n")
