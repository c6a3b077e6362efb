"""`pqttlb export`"""

from .options import Folder, Where, pairs
from .output import warn, write


def export(folder: Folder, where: Where = None) -> None:
    """Print one CSV row a sample.

    Example: pqttlb export DIR --where profile=pq > pq.csv
    """
    from ..analysis.summaries.formats import as_csv
    from ..experiments.cells.selection import select
    from ..experiments.storage.caveats import sample_warnings
    from ..experiments.storage.results import read_results

    results = read_results(folder)
    cells = select(results.chain_info, pairs("--where", where))
    write(as_csv(results.samples_of(cells)))
    for warning in sample_warnings(results, cells):
        warn(warning)
