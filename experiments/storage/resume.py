"""Works out where a run begins: in a new folder, in the middle of an interrupted batch, or with a new batch
that extends the last.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ..cells.cell import Cell
from ..cells.chain_info import ChainInfo
from ..errors import InputError
from ..sweeps.document import sweep_to_document
from ..sweeps.schemes import scheme_to_table
from ..sweeps.sweep import Sweep
from ..trials.programs import program_digests
from ..values.axes import AXES, CHAIN_FILE, PLACEMENT, POPULATION, SAMPLES, SEED, TIMEOUT
from ..values.commands_and_paths import path_digest_note
from .folder import check_folder_is_unused
from .manifest import FORMAT_VERSION, Manifest, ProfileChains, profile_chains_key
from .pending import PendingSamples, find_pending_samples
from .results import Results, read_results


@dataclass(frozen=True)
class ResumeState:
    """The starting point of a run: its manifest, and the samples that each cell still needs."""

    manifest: Manifest
    """The manifest that the run is going to write."""
    pending_by_cell: Mapping[Cell, PendingSamples]


def find_resume_state(
    folder: Path, sweep: Sweep, chain_info: Mapping[Cell, ChainInfo], *, resume: bool
) -> ResumeState:
    """Compares the sweep with the results in `folder`, and refuses a change that would mix unlike samples. It
    writes nothing.
    """
    by_variant = {profile_chains_key(cell): cell for cell in chain_info}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=sweep.name,
        started=datetime.now(UTC).replace(microsecond=0),
        finished=False,
        sweep=sweep_to_document(sweep),
        earlier_sweeps=[],
        chains=[ProfileChains.from_cell(cell, chain_info[cell]) for cell in by_variant.values()],
        hosts=[],
        programs=program_digests(sweep),
    )
    if not resume:
        check_folder_is_unused(folder)
        return ResumeState(manifest, find_pending_samples(sweep, 0, None))
    stored = read_results(folder)
    old = stored.manifest
    difference = _describe_sweep_change(stored.sweep, sweep) or _describe_chain_change(stored, chain_info)
    if difference := difference or _describe_program_change(old, manifest):
        raise InputError(f"--resume: {difference}, or choose another --out")
    ended_batches = (
        [] if _settings_that_define_batch(stored.sweep) == _settings_that_define_batch(sweep) else [old.sweep]
    )
    kept = {"started": old.started, "hosts": old.hosts, "earlier_sweeps": old.earlier_sweeps + ended_batches}
    kept |= {"programs": manifest.programs | old.programs, "format_1_parts": old.format_1_parts}
    # A rebuilt stand-in stays on record once it has samples, and the writer records it with the first one.
    was = {cell.resume_key: info for cell, info in stored.chain_info.items()}
    recorded = {
        profile_chains_key(cell): ProfileChains.from_cell(cell, earlier)
        for cell, info in chain_info.items()
        if (earlier := was.get(cell.resume_key)) and (earlier.is_rebuilt or info.is_rebuilt)
    }
    kept |= {"chains": [recorded.get(chains.key, chains) for chains in manifest.chains]}
    manifest = manifest.model_copy(update=kept)
    return ResumeState(manifest, find_pending_samples(sweep, manifest.batch, stored))


def _settings_that_define_batch(sweep: Sweep) -> object:
    """Returns all that decides which samples a batch takes. A change in it begins a new batch, and a change
    of labels does not.
    """
    return (
        sweep.samples,
        sweep.precision and (sweep.precision, sweep.percentiles),
        set(sweep.cells),
        sweep.default_baselines,
    )


def _describe_sweep_change(old: Sweep, new: Sweep) -> str | None:
    was, now = sweep_to_document(old), sweep_to_document(new)
    for key in (SEED.key, TIMEOUT.key, PLACEMENT.key):
        if was[key] != now[key]:
            return f"{key} was {was[key]} and is now {now[key]}: put it back"
    for name in dict.fromkeys(name for cell in old.cells for name in cell.scheme_names):
        stored, asked = (scheme_to_table(sweep.schemes.get(name, old.schemes[name])) for sweep in (old, new))
        if key := next((key for key in stored if stored[key] != asked.get(key)), None):
            return f"scheme.{name}.{key} was {stored[key]} and is now {asked.get(key, 'gone')}: put it back"
    for (axis, name), contents in old.recordings.items():
        given = new.recordings.get((axis, name), contents)
        if (
            given.first(old.samples) if axis is POPULATION else given
        ) != contents and new.samples >= old.samples:
            return f"the {axis.key} {name} has changed: use what began the run"
    if new.samples < old.samples:
        return f"{SAMPLES.key} was {old.samples} and is now {new.samples}: ask for no fewer"
    kept = {cell.resume_key for cell in new.cells}
    if (dropped := next((cell for cell in old.cells if cell.resume_key not in kept), None)) is None:
        return None
    name = f"profile {dropped.profile}" + (f" on link {dropped.link_name}" if dropped.link_name else "")
    same_name_cells = [
        c for c in new.cells if (c.profile, c.link_name) == (dropped.profile, dropped.link_name)
    ]
    if not same_name_cells:
        return f"the results have {name}, and the sweep does not: put it back"
    nearest = min(same_name_cells, key=lambda cell: sum(cell[axis] != dropped[axis] for axis in AXES))
    changes = [
        f"{axis.key} was {axis.format(dropped[axis])} and is now {axis.format(nearest[axis])}"
        for axis in AXES
        if nearest[axis] != dropped[axis]
    ]
    listed = ", ".join(changes)
    return f"for {name}, {listed}: list the old value beside the new one{path_digest_note(listed)}"


def _describe_program_change(old: Manifest, new: Manifest) -> str | None:
    for name, hashes in old.programs.items():
        if not set(hashes) <= set(new.programs.get(name, ())):
            return f"{name} is now another program, or its script has changed: use the one that began the run"
    return None


def _describe_chain_change(stored: Results, chain_info: Mapping[Cell, ChainInfo]) -> str | None:
    now = {cell.resume_key: info for cell, info in chain_info.items()}
    for cell, was in stored.chain_info.items():
        info = now[cell.resume_key]
        # A rebuilt stand-in may follow or precede any chain of the same algorithms and size.
        if info.is_rebuilt or was.is_rebuilt:
            info = replace(info, is_stand_in=was.is_stand_in, is_rebuilt=was.is_rebuilt)
        if info != was:
            remedy = "the chain_file" if cell[CHAIN_FILE] else "the version of pqttlb"
            return (
                f"profile {cell.profile} had {was}, and now has {now[cell.resume_key]}: "
                f"use {remedy} that began the run"
            )
    return None
