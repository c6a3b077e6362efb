"""This module defines `pqttlb schemes`, which lists the catalogue of signatures and KEMs."""

from typing import Annotated

import typer

from .options import FormatOption
from .output import print_data


def schemes(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAMES", help="Only these schemes.")] = None,
    liboqs: Annotated[bool, typer.Option("--liboqs", help="Measure liboqs's code for them instead.")] = False,
    output_format: FormatOption = "table",
) -> None:
    """List the signatures and KEMs that a sweep can name beside the TLS libraries' own.

    Example: pqttlb schemes FN-DSA-512 HQC-128
    """
    from ..analysis.summaries.formats import format_frame, format_table
    from ..analysis.summaries.scheme_tables import scheme_tables
    from ..experiments.scheme_listing import list_schemes

    frame = list_schemes([name for text in names or () for name in text.split(",")], in_liboqs=liboqs)
    if output_format in ("csv", "json"):
        print_data(format_frame(output_format, frame))
    else:
        print_data(
            "\n".join(
                format_table(output_format, table) for table in scheme_tables(frame, is_measured=liboqs)
            )
        )
