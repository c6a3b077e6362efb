"""Where a run begins: in a new folder, in the middle of a batch, or with a batch that extends the last."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..errors import InputError
from ..sweeps.axes import AXES, CHAIN_FILE, PLACEMENT, SAMPLES, SEED, TIMEOUT
from ..sweeps.document import write_sweep
from ..sweeps.minted import Minted
from ..sweeps.programs import fingerprints
from ..sweeps.sweep import Cell, Sweep
from .debts import Debt, default_baselines, find_debts
from .folder import check_unused
from .manifest import FORMAT_VERSION, Manifest, ProfileChains, chains_key
from .results import Results, read_results


@dataclass(frozen=True)
class Outset:
    manifest: Manifest
    """As it is to be written."""
    debts: Mapping[Cell, Debt]


def find_outset(folder: Path, sweep: Sweep, minted: Mapping[Cell, Minted], *, resume: bool) -> Outset:
    """Writes nothing."""
    by_variant = {chains_key(cell): cell for cell in minted}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=sweep.name,
        started=datetime.now(UTC).replace(microsecond=0),
        finished=False,
        sweep=write_sweep(sweep),
        earlier_sweeps=[],
        chains=[ProfileChains.of(cell, minted[cell]) for cell in by_variant.values()],
        hosts=[],
        programs=fingerprints(sweep),
    )
    if not resume:
        check_unused(folder)
        return Outset(manifest, find_debts(sweep, 0, None))
    stored = read_results(folder)
    old = stored.manifest
    if difference := (
        _difference(stored.sweep, sweep)
        or _chain_difference(stored, minted)
        or _program_difference(old, manifest)
    ):
        raise InputError(f"--resume: {difference}, or choose another --out")
    ended = [] if _asked(stored.sweep) == _asked(sweep) else [old.sweep]
    kept = {"started": old.started, "hosts": old.hosts, "earlier_sweeps": old.earlier_sweeps + ended}
    kept |= {"programs": manifest.programs | old.programs, "format_1_parts": old.format_1_parts}
    manifest = manifest.model_copy(update=kept)
    return Outset(manifest, find_debts(sweep, manifest.batch, stored))


def _asked(sweep: Sweep) -> object:
    """What decides a batch's samples. Labels and the order of values do not."""
    return sweep.samples, sweep.precision, default_baselines(sweep)


def _difference(old: Sweep, new: Sweep) -> str | None:
    was, now = write_sweep(old), write_sweep(new)
    for key in (SEED.key, TIMEOUT.key, PLACEMENT.key):
        if was[key] != now[key]:
            return f"{key} was {was[key]} and is now {now[key]}: put it back"
    if new.samples < old.samples:
        return f"{SAMPLES.key} was {old.samples} and is now {new.samples}: ask for no fewer"
    kept = {cell.meaning for cell in new.cells}
    if (lost := next((cell for cell in old.cells if cell.meaning not in kept), None)) is None:
        return None
    name = f"profile {lost.profile}" + (f" on link {lost.link_name}" if lost.link_name else "")
    namesakes = [c for c in new.cells if (c.profile, c.link_name) == (lost.profile, lost.link_name)]
    if not namesakes:
        return f"the results have {name}, and the sweep does not: put it back"
    nearest = min(namesakes, key=lambda cell: sum(cell[axis] != lost[axis] for axis in AXES))
    changes = [
        f"{axis.key} was {axis.kind.spell(lost[axis])} and is now {axis.kind.spell(nearest[axis])}"
        for axis in AXES
        if nearest[axis] != lost[axis]
    ]
    return f"for {name}, {', '.join(changes)}: list the old value beside the new one"


def _program_difference(old: Manifest, new: Manifest) -> str | None:
    for name, hashes in old.programs.items():
        if not set(hashes) <= set(new.programs.get(name, ())):
            return f"{name} is now another program, or its script has changed: use the one that began the run"
    return None


def _chain_difference(stored: Results, minted: Mapping[Cell, Minted]) -> str | None:
    now = {cell.meaning: own for cell, own in minted.items()}
    for cell, was in stored.minted.items():
        if now[cell.meaning] != was:
            remedy = "the chain_file" if cell[CHAIN_FILE] else "the version of pqttlb"
            return (
                f"profile {cell.profile} had {was}, and now has {now[cell.meaning]}: "
                f"use {remedy} that began the run"
            )
    return None
