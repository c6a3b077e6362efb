"""Builds the `Trial` that the testbed runs for one sample of a cell. This is where every axis
takes effect.
"""

import hashlib
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...testbed.profile import CertificateSpec, CredentialSpec, Profile, TlsSettings
from ...testbed.rate_trace import RateTrace
from ...testbed.schemes.scheme import Scheme
from ...testbed.traces import CaptureLevel
from ...testbed.transports.quic import QuicSettings
from ...testbed.transports.tcp import TcpSettings, window_limit_bytes
from ...testbed.trial import Link, Transport, Trial
from ..cells.cell import Cell
from ..sweeps.schemes import catalogue_entry
from ..sweeps.sweep import Sweep
from ..values import axes
from ..values.commands_and_paths import CommandOrPath
from .cost_estimates import estimated_segments
from .stored_chains import outline_to_rebuild
from .timeouts import timeout_ns

MAX_TRACED_PAYLOAD_BYTES = 16 * 2**20
MAX_TRACED_SAMPLES, _TRACED_SAMPLES_WITHOUT_RANDOMNESS = 100, 5
# A whole sweep keeps the headers of about this many data segments. With their ACKs, they take about 20 MB on
# disk.
_MAX_TRACED_SEGMENTS = 10**6


def traces_of(cell: Cell) -> list[RateTrace | None]:
    """Returns the traces of the downlink and the uplink. An uplink that is `same` has the downlink's."""
    down, up = cell[axes.BANDWIDTH_TRACE], cell[axes.UPLINK_TRACE]
    return [
        named.contents if named else None for named in (down, up or (None if cell[axes.UPLINK] else down))
    ]


def link_of(cell: Cell) -> Link:
    down_trace, up_trace = (trace.key if trace else None for trace in traces_of(cell))
    return Link(
        rtt_ns=cell[axes.RTT],
        bandwidth_bps=cell[axes.BANDWIDTH],
        loss=cell[axes.LOSS],
        loss_burst=cell[axes.LOSS_BURST],
        jitter_ns=cell[axes.JITTER],
        jitter_distribution=cell[axes.JITTER_DISTRIBUTION],
        uplink_bps=cell[axes.UPLINK],
        queue_packets=cell[axes.QUEUE],
        down_trace=down_trace,
        up_trace=up_trace,
    )


@lru_cache(maxsize=4096)
def transport_of(cell: Cell) -> Transport:
    if cell.is_quic:
        return QuicSettings(
            initcwnd=cell[axes.INITCWND],
            client_initcwnd=cell[axes.CLIENT_INITCWND],
            congestion_control=cell[axes.CONGESTION_CONTROL],
            mtu=cell[axes.MTU],
            address_validation=cell[axes.ADDRESS_VALIDATION],
            initial_rtt_ns=cell[axes.INITIAL_RTT],
        )
    return TcpSettings(
        initcwnd=cell[axes.INITCWND],
        client_initcwnd=cell[axes.CLIENT_INITCWND],
        client_initrwnd=cell[axes.CLIENT_INITRWND],
        congestion_control=cell[axes.CONGESTION_CONTROL],
        mtu=cell[axes.MTU],
        window_limit_bytes=window_limit_bytes(link_of(cell), cell[axes.PAYLOAD]),
    )


def resolve_sweep_path(sweep: Sweep, path: CommandOrPath | None) -> Path | None:
    return path and sweep.folder / os.path.expanduser(path.text)  # noqa: PTH111


def schemes_of(sweep: Sweep, cell: Cell) -> list[Scheme]:
    """Returns the cell's schemes. With `schemes = "liboqs"`, each that liboqs has carries its name there."""
    schemes = [sweep.schemes[name] for name in cell.scheme_names]
    if cell[axes.SCHEMES] != axes.LIBOQS:
        return schemes
    entries = ((scheme, catalogue_entry(scheme.name)) for scheme in schemes)
    return [
        replace(entry.scheme, name=scheme.name, liboqs_id=entry.liboqs_id)
        if entry and entry.scheme.is_kem == scheme.is_kem
        else scheme
        for scheme, entry in entries
    ]


def profile_of(sweep: Sweep, cell: Cell) -> Profile:
    schemes = schemes_of(sweep, cell)
    tls = TlsSettings(
        group=cell[axes.GROUP],
        handshake=cell[axes.HANDSHAKE],
        fallback_group=cell[axes.FALLBACK_GROUP],
        certificate_compression=cell[axes.CERTIFICATE_COMPRESSION],
        stack=cell[axes.STACK],
        x25519=cell[axes.X25519],
        client_hello=cell[axes.CLIENT_HELLO],
        transport=cell[axes.TRANSPORT],
        kem=next((scheme for scheme in schemes if scheme.is_kem), None),
    )
    # `certificate` acts through the cell's `proof_hashes` and `cosigners`, which only its own forms have.
    credential = CredentialSpec(
        proof_hashes=cell[axes.PROOF_HASHES],
        cosigners=cell[axes.COSIGNERS],
        scts=cell[axes.SCTS],
        is_stapled=cell[axes.OCSP] == "stapled",
        sends_intermediates=cell[axes.INTERMEDIATES] == "sent",
    )
    outline = outline_to_rebuild(sweep, cell)
    certificates = CertificateSpec(
        signature=cell[axes.SIGNATURE],
        chain_bytes=cell[axes.CHAIN],
        issuers=cell[axes.ISSUERS],
        chain_file=None if outline else resolve_sweep_path(sweep, cell[axes.CHAIN_FILE]),
        key_file=None if outline else resolve_sweep_path(sweep, cell[axes.KEY_FILE]),
        credential=credential,
        client_signature=cell[axes.CLIENT_SIGNATURE],
        client_chain_bytes=cell[axes.CLIENT_CHAIN],
        outline=outline,
        schemes=tuple(scheme for scheme in schemes if not scheme.is_kem),
    )
    return Profile(
        tls, certificates, resolve_sweep_path(sweep, cell[axes.ENDPOINT]), *cell.programs(sweep.folder)
    )


def varies_by_chance(cell: Cell) -> bool:
    """Tells whether the cell's samples differ by chance: in loss, jitter or the link that they meet."""
    return bool(cell.mixed) or link_of(cell).is_random


def _capture_level(sweep: Sweep, cell: Cell, sample: int, captures: int) -> CaptureLevel:
    """Decides how much the tap keeps of a sample. A cell's first samples keep their packet headers, for
    `explain`, which needs none of a page.
    """
    if sample < captures:
        return CaptureLevel.FRAMES
    if sample >= MAX_TRACED_SAMPLES:
        return CaptureLevel.COUNTS
    affordable = int(_MAX_TRACED_SEGMENTS / len(sweep.cells) / estimated_segments(cell.for_sample(sample)))
    traced = max(
        1,
        min(MAX_TRACED_SAMPLES if varies_by_chance(cell) else _TRACED_SAMPLES_WITHOUT_RANDOMNESS, affordable),
    )
    return (
        CaptureLevel.HEADERS
        if sample < traced
        and not cell.page
        and cell.for_sample(sample).workload.response_bytes <= MAX_TRACED_PAYLOAD_BYTES
        else CaptureLevel.COUNTS
    )


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8])


def trial_of(sweep: Sweep, cell: Cell, sample: int, captures: int = 0, gap_s: float = 0) -> Trial:
    """`gap_s` is the time by which the next sample's start is to follow this one's."""
    # The seed depends on the cell and the sample's number, not on when or where the sample runs, so a
    # repeated sample meets the same losses.
    # Every profile meets the same part of a trace, and each client of a population the same losses.
    shared = _seed(sweep.seed, sample)
    seed = shared if cell.draws else _seed(sweep.seed, cell.random_seed_text, sample)
    level, cell = _capture_level(sweep, cell, sample, captures), cell.for_sample(sample)
    trial = _unseeded_trial(sweep, cell)
    if duration_ns := 10**6 * max(trace.duration_ms if trace else 0 for trace in traces_of(cell)):
        trial = replace(trial, link=replace(trial.link, trace_offset_ns=shared % duration_ns))
    gap_ns = round(1e9 * gap_s / (1 + trial.needs_earlier_connection))
    return replace(trial, seed=seed, capture_level=level, start_gap_ns=gap_ns)


@lru_cache(maxsize=4096)
def _unseeded_trial(sweep: Sweep, cell: Cell) -> Trial:
    return Trial(
        link=link_of(cell),
        transport=transport_of(cell),
        profile=profile_of(sweep, cell),
        workload=cell.workload,
        timeout_ns=timeout_ns(sweep, cell),
        seed=0,
        slowdowns=cell.slowdowns,
    )
