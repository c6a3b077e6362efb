"""`pqttlb explain`"""

from ..experiments import HostError, InputError
from .options import Baseline, Folder, Format, Where, pairs
from .output import say, warn, write


def explain(folder: Folder, form: Format = "table", where: Where = None, baseline: Baseline = None) -> None:
    """Say where a cell's time went, beside its baseline's, and draw their packets.

    Of several cells it takes the one with the largest increase. csv and json have a row for each.

    Example: pqttlb explain DIR --where link=slow --where payload=50KiB
    """
    from ..analysis.causes.breakdown import breakdown_frame
    from ..analysis.causes.explanation import explanation
    from ..analysis.causes.packet_picture import packet_figure, packet_table
    from ..analysis.figures.figure_files import replacing_files
    from ..analysis.summaries.comparison import compare
    from ..analysis.summaries.digest import warnings_of
    from ..analysis.summaries.formats import as_data, as_prose, as_text
    from ..experiments.storage.results import read_results

    comparison = compare(read_results(folder), pairs("--where", where), pairs("--baseline", baseline))
    if form in ("csv", "json"):
        for warning in warnings_of(comparison):
            warn(warning)
        return write(as_data(form, breakdown_frame(comparison)))
    if isinstance(explained := explanation(comparison), str):
        raise InputError(f"that cell cannot be explained, since {explained}. --where chooses another")
    write(as_prose(form, [explained.title, *explained.sentences()]))
    for table in (explained.time_table(), explained.byte_table()):
        write("\n" + as_text(form, table))
    if len({*comparison.cells} - {side.cell for side in explained.sides}):
        say(f"\nOf {len(comparison.cells):,} cells, this has the largest increase. --where chooses another.")
    try:
        with replacing_files(folder) as drafts:
            drafts.write_figure("explained", lambda: packet_figure(explained), packet_table(explained))
        say(f"The packets are drawn in {drafts.figures_folder / 'explained.png'}")
    except (InputError, HostError) as error:
        warn(f"no picture: {error}")
    return None
