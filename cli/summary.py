"""`pqttlb summary`"""

from typing import Annotated, Literal

import typer

from .options import Baseline, Folder, Where, pairs
from .output import write


def summary(
    folder: Folder,
    form: Annotated[
        Literal["table", "csv", "json", "markdown", "latex"],
        typer.Option(
            "--format", case_sensitive=False, help="csv and json hold every column, the others a few."
        ),
    ] = "table",
    where: Where = None,
    baseline: Baseline = None,
) -> None:
    """Print each cell's percentiles and increases.

    Example: pqttlb summary DIR --where payload=200KiB --format markdown
    """
    from ..analysis.comparison import compare
    from ..analysis.formats import FORMATS
    from ..experiments.results import read_results

    write(
        FORMATS[form](compare(read_results(folder), pairs("--where", where), pairs("--baseline", baseline)))
    )
