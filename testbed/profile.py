"""x"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from .server_specs import BUILT_IN, ServerSpec


@dataclass(frozen=True)
class TlsSettings:
    group: str
    handshake: str = "full"
    fallback_group: str | None = None
    certificate_compression: str | None = None
    stack: str = "s2n-tls"
    x25519: str = "aws-lc"

    @property
    def other_group(self) -> str | None:
        guesses = ("x25519", "secp256r1") if self.handshake == "retry" else ()
        return next(
            (group for group in (self.fallback_group, *guesses) if group not in (None, self.group)), None
        )

    @property
    def runs_core(self) -> bool:
        return self.x25519 == "core" and has_x25519(self.group)


@dataclass(frozen=True)
class CertificateSpec:
    signature: str | None = "ECDSA-P256"
    chain_bytes: int | None = None
    issuers: tuple[str, ...] | None = None
    chain_file: Path | None = None
    key_file: Path | None = None
    client_signature: str | None = None
    client_chain_bytes: int | None = None


@dataclass(frozen=True)
class Profile:
    tls: TlsSettings
    certificates: CertificateSpec = CertificateSpec()
    endpoint: Path | None = None
    server: ServerSpec = BUILT_IN

    def with_built_in_server(self) -> Self:
        return replace(self, server=BUILT_IN)

    def with_chain_sizes(self, **sizes_bytes: int) -> Self:
        return replace(self, certificates=replace(self.certificates, **sizes_bytes))


def has_x25519(group: str) -> bool:
    return group.lower().startswith("x25519")


def is_post_quantum(group: str) -> bool:
    return "MLKEM" in group
