"""This module defines `pqttlb run`: it loads a sweep, measures it into a folder, and prints a summary."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from ..experiments import InputError
from . import options
from .host_messages import make_host_announcer
from .output import print_data, print_message, print_warning

_MAX_SUMMARY_ROWS = 60


@options.with_sweep_flags
def run(
    overrides: Mapping[str, object],
    source: options.SweepArgument = None,
    out: options.OutOption = None,
    backend: options.BackendOption = "auto",
    lanes: options.LanesOption = None,
    resume: options.ResumeOption = False,
    cluster: options.ClusterOption = None,
    capture: options.CaptureOption = 0,
    dry_run: options.DryRunOption = False,
) -> None:
    """Measure a sweep and store its samples.

    A flag overrides its key everywhere in the sweep, and takes a list with commas.

    Example: pqttlb run quick --loss 0%,3% --set tls.pq.chain=16KiB
    """
    from ..experiments.sweep_loader import load_sweep

    # The shell does not expand the tilde in --out=~/x.
    out = out and Path(os.path.expanduser(out))  # noqa: PTH111
    if resume and not out:
        raise InputError("--resume: name the results to go on with, as in --out DIR")
    sweep = load_sweep(source, overrides, out if resume else None)

    # These imports are slow, so they come after the sweep is loaded, and a mistake in it is reported at once.
    from ..analysis.summaries.comparison import Weighting, read_comparison
    from ..analysis.summaries.formats import as_plain_text
    from ..analysis.summaries.summary_table import short_summary_table
    from ..experiments.dry_run import estimate_run
    from ..experiments.runner import measure_pending_samples
    from ..experiments.scheduling.testbed_config import RunOptions
    from .dry_run import print_run_estimate
    from .progress import show_progress
    from .results_folder import default_folder, folder_for_run

    run_options = RunOptions(backend, lanes, resume, cluster, capture)
    if dry_run:
        print_run_estimate(sweep, estimate_run(sweep, out or default_folder(sweep), run_options))
        return
    with folder_for_run(sweep, out) as folder, show_progress() as on_progress:
        measure_pending_samples(
            sweep, folder, run_options, print_warning, print_message, make_host_announcer(sweep), on_progress
        )
    comparison = read_comparison(folder, weighting=Weighting(is_overall=bool(sweep.weights.shares)))
    print_data(as_plain_text(short_summary_table(comparison, _MAX_SUMMARY_ROWS)))
    print_message(f"\nResults are in {folder}. For figures: pqttlb report {shlex.quote(str(folder))}")
