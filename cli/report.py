"""`pqttlb report`"""

from .options import Baseline, Folder, Where, pairs
from .output import say


def report(folder: Folder, where: Where = None, baseline: Baseline = None) -> None:
    """Write DIR/report.html and DIR/figures/.

    Example: pqttlb report DIR --where link=slow
    """
    from .. import analysis

    page = analysis.report(folder, where=pairs("--where", where), baseline=pairs("--baseline", baseline))
    say(f"Wrote {page}, and its figures in {folder / 'figures'}")
