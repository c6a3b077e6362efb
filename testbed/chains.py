"""Defines certificate chains as the TLS client and server take them. Their private keys exist only in memory
and in pipes.
"""

import ipaddress
from dataclasses import dataclass, field
from typing import Literal

HOST_NAME = "pqttlb.test"
CLIENT_NAME = "client.pqttlb.test"
# s2n-tls takes handshake messages of up to 64 KiB, of which the framing of two certificates takes 14 bytes.
MAX_CHAIN_BYTES = 65_522
# rustls follows a chain through at most six intermediates to the root.
MAX_ISSUERS = 7

# The leaf has the host as a name or an IP address in its subjectAltName, only as its common name, or nowhere.
# A hello carries no address, and s2n-tls acknowledges a name, with four bytes, only if the leaf has it.
HostKind = Literal["name", "address", "common-name", "none"]


@dataclass(frozen=True)
class ChainOutline:
    """All that a connection's sizes and work depend on in a server's chain. It holds no name and no key."""

    algorithms: tuple[str, ...]
    chain_bytes: int
    host_bytes: int
    """The length of the host's name or address, as the request's Host header has it."""
    host_kind: HostKind
    is_anchor_sent: bool
    """Whether the client trusts the highest certificate that is sent, as it does a self-signed one, and so
    checks one signature fewer.
    """


@dataclass(frozen=True)
class Chain:
    """One certificate chain, with its leaf's private key and the root that its peer is to trust."""

    chain_bytes: int
    algorithms: tuple[str, ...]
    """The algorithm of each certificate's key, from the leaf's to the root's."""
    chain_pem: str = field(repr=False)
    key_pem: str = field(repr=False)
    root_pem: str = field(repr=False)
    host: str = HOST_NAME
    lists_host: bool = True
    """Whether the leaf's subjectAltName lists `host`. If it does not, the peer verifies the chain but no
    name.
    """
    is_stand_in: bool = False
    """Whether the chain is a stand-in, which is a copy of a user's chain with new keys."""
    is_rebuilt: bool = False
    """Whether that stand-in was made from a `ChainOutline`, without the user's file."""
    notes: tuple[str, ...] = ()
    """Notes for the user on how the chain was picked out of their file."""

    @property
    def outline(self) -> ChainOutline:
        try:
            ipaddress.ip_address(self.host)
            kind = "address"
        except ValueError:
            kind = "name" if self.lists_host else "none" if self.host == HOST_NAME else "common-name"
        host_bytes = len(f"[{self.host}]" if ":" in self.host else self.host)
        is_anchor_sent = self.chain_pem.endswith(self.root_pem)
        return ChainOutline(self.algorithms, self.chain_bytes, host_bytes, kind, is_anchor_sent)


@dataclass(frozen=True)
class Chains:
    """The server's chain, and with mutual TLS the client's."""

    server: Chain
    client: Chain | None


@dataclass(frozen=True)
class Flight:
    """All that one side sends in one turn of the handshake. The first flight is the client's hello, and the
    last has the server's tickets.
    """

    size_bytes: int
    cpu_ns: int
