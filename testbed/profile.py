"""Defines a profile as the testbed takes it: TLS settings, certificates, and the programs that play client
and server.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from .chains import ChainOutline
from .program_specs import BUILT_IN, ProgramSpec
from .schemes.scheme import Scheme

RESUMED_HANDSHAKES = ("resumed", "0-rtt")
CLASSICAL_GROUPS = ("x25519", "secp256r1", "secp384r1", "secp521r1")


@dataclass(frozen=True)
class TlsSettings:
    """The TLS library, the key exchange and the kind of handshake that both client and server use."""

    group: str
    handshake: str = "full"
    fallback_group: str | None = None
    certificate_compression: str | None = None
    stack: str = "s2n-tls"
    x25519: str = "aws-lc"
    client_hello: int | str | None = None
    """The size to which the client's hello is padded, or the name of the client whose weight it gets."""
    transport: str = "tcp"
    """The name of the transport that carries the handshake."""
    kem: Scheme | None = None
    """The KEM that `group` names, alone or after a classical group and a `+`, if the TLS libraries lack it.
    """

    @property
    def private_group_parts(self) -> list[str | Scheme]:
        """The one or two parts of a group that the TLS libraries lack. Any other group has none."""
        *classical, last = self.group.split("+")
        return [*classical, self.kem or last] if classical or self.kem else []

    @property
    def resumes(self) -> bool:
        return self.handshake in RESUMED_HANDSHAKES

    @property
    def second_key_share_group(self) -> str | None:
        """The group of the client's second key share. For a HelloRetryRequest, it is the group that the
        server declines.
        """
        guesses = ("x25519", "secp256r1") if self.handshake == "retry" else ()
        return next(
            (group for group in (self.fallback_group, *guesses) if group not in (None, self.group)), None
        )

    @property
    def uses_core_x25519(self) -> bool:
        return self.x25519 == "core" and has_x25519(self.group)


@dataclass(frozen=True)
class CredentialSpec:
    """The form in which the server's key is certified, and what the server sends with it."""

    proof_hashes: int | None = None
    """The length of a Merkle Tree Certificate's inclusion proof, or None for an X.509 chain."""
    cosigners: int | None = None
    """The cosignatures on a standalone Merkle Tree Certificate. A landmark certificate has None."""
    scts: int | None = None
    """The number of SCTs in the leaf, or None for those of `chain_file`."""
    is_stapled: bool = False
    sends_intermediates: bool = True

    @property
    def is_merkle_tree(self) -> bool:
        return self.proof_hashes is not None

    def levels(self, leaf: str, issuers: Sequence[str]) -> tuple[str, ...]:
        """Returns the algorithms from the leaf's to the root's. A Merkle Tree CA is itself the root."""
        return leaf, *(issuers[-1:] if self.is_merkle_tree else issuers)


@dataclass(frozen=True)
class CertificateSpec:
    """The certificate chains that a profile asks for. `ChainFactory` builds them from this."""

    signature: str | None = "ECDSA-P256"
    """The algorithm of the leaf's key, or None to keep the one in `chain_file`."""
    chain_bytes: int | None = None
    """The size to which the server's chain is padded, or None for its natural size."""
    issuers: tuple[str, ...] | None = None
    """The algorithms above the leaf, up to the root. With None, they are the leaf's, or those in
    `chain_file`.
    """
    chain_file: Path | None = None
    key_file: Path | None = None
    credential: CredentialSpec = CredentialSpec()
    client_signature: str | None = None
    """The algorithm of the client's chain, or None without mutual TLS."""
    client_chain_bytes: int | None = None
    outline: ChainOutline | None = None
    """What stored results know of a chain file that is not at hand. A stand-in is rebuilt from it."""
    schemes: tuple[Scheme, ...] = ()
    """Those of its algorithms that the TLS libraries lack."""


@dataclass(frozen=True)
class Profile:
    """One TLS set-up that a sweep measures."""

    tls: TlsSettings
    certificates: CertificateSpec = CertificateSpec()
    endpoint: Path | None = None
    """The path of another build of pqttlb-endpoint to use at both ends, or None for the installed one."""
    client: ProgramSpec = BUILT_IN
    server: ProgramSpec = BUILT_IN

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Callable[[bytes], "Profile"], tuple[bytes]]:
        """Every trial carries its profile to the supervisor, which looks it up several times. So a profile is
        pickled, unpickled and hashed only once.
        """
        return _unpickle_profile, (self._pickled,)

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(getattr(self, field.name) for field in fields(self)))

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, field.name) for field in fields(self)])

    @property
    def schemes(self) -> tuple[Scheme, ...]:
        return *filter(None, [self.tls.kem]), *self.certificates.schemes

    def with_built_in_programs(self) -> Self:
        return replace(self, client=BUILT_IN, server=BUILT_IN)

    def with_chain_sizes(self, **sizes_bytes: int) -> Self:
        return replace(self, certificates=replace(self.certificates, **sizes_bytes))


@cache
def _unpickle_profile(pickled: bytes) -> Profile:
    return Profile(*pickle.loads(pickled))


def has_x25519(group: str) -> bool:
    return group.partition("+")[0] in ("x25519", "X25519MLKEM768")


def is_post_quantum(group: str) -> bool:
    return group not in CLASSICAL_GROUPS
