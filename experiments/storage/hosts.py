"""Stores the hosts of a run under anonymous labels, and tells in what two hosts differ."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..values.commands_and_paths import program_name

# These fields of a host can change a timing. The binaries' hashes are left out, because two builds of one
# release differ in them.
_TIMING_RELEVANT_FIELDS = {
    "backend": "backend",
    "kernel": "kernel",
    "cpu": "CPU",
    "tcp": "TCP settings",
    "libraries": "versions",
    "instrument_version": "way of measuring",
}


@dataclass(frozen=True)
class StoredHost:
    """A host as `manifest.json` holds it. `testbed.hosts.host.Host` explains the fields.

    The field names are part of the stored format, so none may be renamed, and a new one needs a default.
    """

    name: str
    kernel: str
    cpu: str
    cpus: int
    backend: str
    seeded: bool
    realtime: bool
    relay_top_bps: int | None
    kept_awake: bool
    lanes: int
    tcp: Mapping[str, str | None]
    libraries: Mapping[str, str]
    binaries_sha256: Mapping[str, str]
    instrument_version: int = 1
    machine: str = ""


def add_stored_host(
    hosts: Sequence[StoredHost], host: StoredHost, started: datetime
) -> tuple[list[StoredHost], str]:
    """Returns the list with this host in it, made anonymous, and the host's label.

    A machine that comes back with another kernel or other settings gets a new label.
    """
    host = _anonymise(host, started)
    for known in hosts:
        if replace(host, name=known.name, lanes=known.lanes, relay_top_bps=known.relay_top_bps) == known:
            top_bps = min(known.relay_top_bps or 0, host.relay_top_bps or 0) or None
            merged = replace(known, lanes=max(known.lanes, host.lanes), relay_top_bps=top_bps)
            return [merged if other is known else other for other in hosts], known.name
    label = f"host-{len(hosts) + 1}"
    return [*hosts, replace(host, name=label)], label


def machine_digest(name: str, boot_id: str, started: datetime) -> str:
    """Identifies a machine within one results folder.

    The random boot id keeps the host name from being guessed, and the start time keeps two folders from being
    linked.
    """
    return hashlib.sha256(repr((name, boot_id, started.timestamp())).encode()).hexdigest()[:16]


def _anonymise(host: StoredHost, started: datetime) -> StoredHost:
    """Replaces the host's identity by a digest, and the path of each `endpoint` build by its file name and
    hash.
    """
    digests = host.binaries_sha256
    names = {path: f"{program_name(path)}#{digest[:12]}" for path, digest in digests.items() if "/" in path}

    def without_endpoint_path(key: str) -> str:
        library, separator, path = key.partition(" in ")
        return library + separator + names.get(path, "another build" * bool(path))

    return replace(
        host,
        machine=machine_digest(host.name, host.machine, started),
        libraries={without_endpoint_path(key): version for key, version in host.libraries.items()},
        binaries_sha256={names.get(key, key): digest for key, digest in digests.items()},
    )


def host_differences(hosts: Sequence[StoredHost]) -> list[str]:
    """Returns, in words, the timing-relevant properties in which the hosts differ."""
    return [
        words
        for name, words in _TIMING_RELEVANT_FIELDS.items()
        if any(getattr(host, name) != getattr(hosts[0], name) for host in hosts)
    ]


def describe_hosts(hosts: Sequence[StoredHost], placement: str) -> str:
    """Describes all that must be equal for the times of two runs to be comparable.

    Library versions are left out, because they may be the very thing that is being compared.
    """

    def describe(host: StoredHost) -> str:
        tcp = hashlib.sha256(repr(sorted(host.tcp.items())).encode()).hexdigest()[:6]
        where = " on the senders" * (placement == "sender")
        return f"{host.cpu}, Linux {host.kernel}, {host.backend}{where}, TCP settings {tcp}"

    return "; ".join(sorted({describe(host) for host in hosts}))
