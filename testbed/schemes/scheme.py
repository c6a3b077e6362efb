"""Defines a scheme: a signature or a KEM that the TLS libraries lack. It is emulated or run by liboqs."""

from dataclasses import dataclass, replace
from typing import Self

SIGNATURE_OPERATIONS = ("sign", "verify")
KEM_OPERATIONS = ("generate", "encapsulate", "decapsulate")
# rustls buffers 64 KiB of handshake messages, which must hold the rest of a hello or of a flight too.
MAX_KEY_SHARE_BYTES = MAX_CERTIFICATE_MESSAGE_BYTES = 60_000
MAX_FLIGHT_BYTES = 65_000


@dataclass(frozen=True)
class Scheme:
    """The sizes and the times of a signature scheme or a KEM."""

    name: str
    public_key_bytes: int
    output_bytes: int
    """The size of a signature or of a ciphertext."""
    times_ns: tuple[int, ...]
    """The time of each of its `operations`."""
    liboqs_id: str | None = None
    """If liboqs's code is to run, its name in liboqs's build. The sizes and times are then only estimates."""

    @property
    def is_kem(self) -> bool:
        return len(self.times_ns) == len(KEM_OPERATIONS)

    @property
    def operations(self) -> tuple[str, ...]:
        return KEM_OPERATIONS if self.is_kem else SIGNATURE_OPERATIONS

    @property
    def output_name(self) -> str:
        return "ciphertext" if self.is_kem else "signature"

    def scaled(self, factor: float) -> Self:
        """Returns the scheme with its times multiplied, and rounded to three digits."""
        return replace(self, times_ns=tuple(int(float(f"{ns * factor:.3g}")) for ns in self.times_ns))
