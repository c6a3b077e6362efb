"""Defines certificate chains as the TLS client and server take them. Their private keys exist only in memory
and in pipes.
"""

import base64
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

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
    sct_algorithms: tuple[str, ...] = ()
    are_scts_checked: bool = False


@dataclass(frozen=True)
class SchemeVerifier:
    """What a peer needs to verify the signatures of a key whose scheme the TLS library lacks."""

    provider: Mapping[str, str | int] = field(hash=False)
    oid_hex: str
    held_key_hex: str = field(repr=False)
    """The public key, if it is too large for a certificate. Otherwise it is empty."""


@dataclass(frozen=True)
class VerifyingKey:
    """A public key, with the number of the TLS SignatureScheme by which it signs."""

    scheme: int
    spki_hex: str = field(repr=False)
    verifier: SchemeVerifier | None = None


@dataclass(frozen=True)
class Cosigner:
    """A party whose signature a standalone Merkle Tree Certificate must have."""

    id: str
    key: VerifyingKey


@dataclass(frozen=True)
class Landmark:
    """The subtree [start, end) of a CA's log, whose hash a client has been given beforehand."""

    log_number: int
    start: int
    end: int
    hash_hex: str


@dataclass(frozen=True)
class MerkleTreeTrust:
    """What a client holds to verify a Merkle Tree Certificate: a landmark, or else the cosigners' keys."""

    ca_id: str
    cosigners: tuple[Cosigner, ...]
    landmark: Landmark | None


@dataclass(frozen=True)
class Trust:
    """All that a peer holds before the handshake, and verifies a chain with."""

    root_pem: str = field(repr=False)
    """The trust anchor, which is the leaf's issuer if the server leaves the intermediates out."""
    issuer_key: VerifyingKey | None = None
    """The key that SCTs name as the issuer's, and that signs a staple. A user's own chain has none."""
    ct_logs: tuple[VerifyingKey, ...] = ()
    """The logs from each of which the leaf must have a valid SCT."""
    merkle_tree: MerkleTreeTrust | None = None
    schemes: tuple[SchemeVerifier, ...] = ()
    """The verifiers of the chain's keys that need one, from the leaf up."""


@dataclass(frozen=True)
class Chain:
    """One certificate chain, with its leaf's private key and what its peer verifies it with."""

    chain_bytes: int
    algorithms: tuple[str, ...]
    """The algorithm of each certificate's key, from the leaf's to the root's."""
    chain_pem: str = field(repr=False)
    key_pem: str = field(repr=False)
    trust: Trust
    staple: bytes | None = field(default=None, repr=False)
    """The OCSP response that is sent with the leaf, in DER."""
    sct_algorithms: tuple[str, ...] = ()
    """The algorithm of each SCT that is embedded in the leaf."""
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
    key_provider: Mapping[str, str | int] | None = field(default=None, hash=False)
    """Whose code signs with the leaf's key, if the TLS library lacks its scheme."""

    @property
    def outline(self) -> ChainOutline:
        try:
            ipaddress.ip_address(self.host)
            kind = "address"
        except ValueError:
            kind = "name" if self.lists_host else "none" if self.host == HOST_NAME else "common-name"
        host_bytes = len(f"[{self.host}]" if ":" in self.host else self.host)
        is_anchor_sent, scts = self.chain_pem.endswith(self.trust.root_pem), self.sct_algorithms
        return ChainOutline(
            self.algorithms,
            self.chain_bytes,
            host_bytes,
            kind,
            is_anchor_sent,
            scts,
            bool(self.trust.ct_logs),
        )

    @property
    def certificates(self) -> list[bytes]:
        return _pem_contents(self.chain_pem)

    @property
    def root_der(self) -> bytes:
        return _pem_contents(self.trust.root_pem)[0]

    @property
    def message_bytes(self) -> int:
        """The size of the Certificate message's body, which frames each certificate and any staple."""
        staple_bytes = 8 + len(self.staple) if self.staple else 0
        return 4 + self.chain_bytes + 5 * self.chain_pem.count("-----BEGIN") + staple_bytes


def _pem_contents(pem: str) -> list[bytes]:
    return [base64.b64decode(text) for text in pem.split("-----")[2::4]]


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
    hello_bytes: int = 0
    """Over QUIC, so many of its bytes are a hello, which travels in Initial packets."""
    early_steps: tuple[tuple[int, int], ...] = ()
    """The parts of `cpu_ns` that can be done while the peer's flight is still arriving. Each has the bytes of
    that flight that it needs, and its nanoseconds.
    """

    def stretched(self, factor: float) -> Self:
        """Returns the flight with all of its computing multiplied."""
        steps = tuple((read_bytes, int(ns * factor)) for read_bytes, ns in self.early_steps)
        return replace(self, cpu_ns=int(self.cpu_ns * factor), early_steps=steps)

    def steps_after(self, received_bytes: int) -> list[tuple[int, int]]:
        """Returns all of its steps. The last needs the whole of the peer's flight, which has this size."""
        early = [(min(read_bytes, received_bytes), ns) for read_bytes, ns in self.early_steps]
        return [*early, (received_bytes, max(0, self.cpu_ns - sum(ns for _, ns in early)))]
