"""The hosts of a run: one entry and one name for each set-up, and what tells two of them apart."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from ...testbed.hosts.host import Host

# What can move a timing. Hashes are left out: two builds of one release differ in them.
_TRAITS = {
    "backend": "backend",
    "kernel": "kernel",
    "cpu": "CPU",
    "tcp": "TCP settings",
    "libraries": "versions",
    "instrument_version": "way of measuring",
}


def with_host(hosts: Sequence[Host], host: Host) -> tuple[list[Host], str]:
    """The list with this host in it, and its name there. A namesake with another set-up gets a number."""
    namesakes = [known for known in hosts if known.name.partition(" #")[0] == host.name]
    for known in namesakes:
        if replace(host, name=known.name, lanes=known.lanes, relay_top_bps=known.relay_top_bps) == known:
            top_bps = min(known.relay_top_bps or 0, host.relay_top_bps or 0) or None
            merged = replace(known, lanes=max(known.lanes, host.lanes), relay_top_bps=top_bps)
            return [merged if other is known else other for other in hosts], known.name
    name = f"{host.name} #{len(namesakes) + 1}" if namesakes else host.name
    return [*hosts, replace(host, name=name)], name


def unlikeness(hosts: Sequence[Host]) -> list[str]:
    """In words, what these differ in."""
    return [
        words
        for trait, words in _TRAITS.items()
        if any(getattr(host, trait) != getattr(hosts[0], trait) for host in hosts)
    ]


def describe_hosts(hosts: Sequence[Host], placement: str) -> str:
    """What must be the same for times to compare. Libraries are left out: they may be what is compared."""

    def described(host: Host) -> str:
        tcp = hashlib.sha256(repr(sorted(host.tcp.items())).encode()).hexdigest()[:6]
        where = " on the senders" * (placement == "sender")
        return f"{host.cpu}, Linux {host.kernel}, {host.backend}{where}, TCP settings {tcp}"

    return "; ".join(sorted({described(host) for host in hosts}))
