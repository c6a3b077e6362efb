"""Defines certificate chains as the TLS client and server take them. Their private keys exist only in memory
and in pipes.
"""

from dataclasses import dataclass, field

HOST_NAME = "pqttlb.test"
CLIENT_NAME = "client.pqttlb.test"
# s2n-tls takes handshake messages of up to 64 KiB, of which the framing of two certificates takes 14 bytes.
MAX_CHAIN_BYTES = 65_522
# rustls follows a chain through at most six intermediates to the root.
MAX_ISSUERS = 7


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
    notes: tuple[str, ...] = ()
    """Notes for the user on how the chain was picked out of their file."""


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
