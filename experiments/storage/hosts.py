"""The hosts of a run: one entry and one anonymous label for each set-up, and what tells two of them apart."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ..values.references import program_name

# What can move a timing. Hashes are left out: two builds of one release differ in them.
_TRAITS = {
    "backend": "backend",
    "kernel": "kernel",
    "cpu": "CPU",
    "tcp": "TCP settings",
    "libraries": "versions",
    "instrument_version": "way of measuring",
}


@dataclass(frozen=True)
class StoredHost:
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
    """The list with this host in it, made anonymous, and its label there.

    A machine that comes back with another set-up gets another label.
    """
    host = _anonymous(host, started)
    for known in hosts:
        if replace(host, name=known.name, lanes=known.lanes, relay_top_bps=known.relay_top_bps) == known:
            top_bps = min(known.relay_top_bps or 0, host.relay_top_bps or 0) or None
            merged = replace(known, lanes=max(known.lanes, host.lanes), relay_top_bps=top_bps)
            return [merged if other is known else other for other in hosts], known.name
    label = f"host-{len(hosts) + 1}"
    return [*hosts, replace(host, name=label)], label


def machine_digest(name: str, boot_id: str, started: datetime) -> str:
    """With the boot's random id the name cannot be guessed, and with the start no two folders match."""
    return hashlib.sha256(repr((name, boot_id, started.timestamp())).encode()).hexdigest()[:16]


def _anonymous(host: StoredHost, started: datetime) -> StoredHost:
    """Another build of the endpoint comes under its path, and is stored under its name and its hash."""
    names = {
        path: f"{program_name(path)}#{digest[:12]}"
        for path, digest in host.binaries_sha256.items()
        if "/" in path
    }

    def public(key: str) -> str:
        library, separator, path = key.partition(" in ")
        return library + separator + names.get(path, "another build" * bool(path))

    return replace(
        host,
        machine=machine_digest(host.name, host.machine, started),
        libraries={public(key): version for key, version in host.libraries.items()},
        binaries_sha256={names.get(key, key): digest for key, digest in host.binaries_sha256.items()},
    )


def host_differences(hosts: Sequence[StoredHost]) -> list[str]:
    """In words, what these differ in."""
    return [
        words
        for trait, words in _TRAITS.items()
        if any(getattr(host, trait) != getattr(hosts[0], trait) for host in hosts)
    ]


def describe_hosts(hosts: Sequence[StoredHost], placement: str) -> str:
    """What must be the same for times to compare. Libraries are left out: they may be what is compared."""

    def described(host: StoredHost) -> str:
        tcp = hashlib.sha256(repr(sorted(host.tcp.items())).encode()).hexdigest()[:6]
        where = " on the senders" * (placement == "sender")
        return f"{host.cpu}, Linux {host.kernel}, {host.backend}{where}, TCP settings {tcp}"

    return "; ".join(sorted({described(host) for host in hosts}))
