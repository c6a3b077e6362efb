"""Certificate chains, ready for use. Their keys live in memory and in pipes."""

from dataclasses import dataclass, field

HOST_NAME = "pqttlb.test"
CLIENT_NAME = "client.pqttlb.test"
# s2n-tls takes handshake messages of up to 64 KiB, and framing two certificates takes 14 bytes.
MAX_CHAIN_BYTES = 65_522
# rustls follows a chain through six intermediates.
MAX_ISSUERS = 7


@dataclass(frozen=True)
class Chain:
    chain_bytes: int
    algorithms: tuple[str, ...]
    """Of the keys, from the leaf's to the root's."""
    chain_pem: str = field(repr=False)
    key_pem: str = field(repr=False)
    root_pem: str = field(repr=False)
    host: str = HOST_NAME
    lists_host: bool = True
    """Whether the leaf's subjectAltName has the host. If not, the peer verifies no name."""
    is_stand_in: bool = False
    """Whether it is a copy of a user's chain, with new keys."""
    notes: tuple[str, ...] = ()
    """What a user should know of how it was taken from their file."""


@dataclass(frozen=True)
class Chains:
    server: Chain
    client: Chain | None


@dataclass(frozen=True)
class Flight:
    """What one end sends in a turn of the handshake. The client begins, and the server ends with tickets."""

    size_bytes: int
    cpu_ns: int
