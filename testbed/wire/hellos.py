"""Parses a ClientHello or a ServerHello (RFC 8446, section 4.1), and names what it holds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from ..certificates.encoding import split_tls_vector

CLIENT_HELLO, SERVER_HELLO = 1, 2
STATUS_REQUEST, ALPN, PRE_SHARED_KEY, KEY_SHARE = 5, 16, 41, 51
_SUPPORTED_GROUPS, _SIGNATURE_ALGORITHMS, _SUPPORTED_VERSIONS = 10, 13, 43
_TLS_1_3 = b"\x03\x04"
_SESSION_ID_OFFSET = 34
# A HelloRetryRequest is a ServerHello whose random number begins with these bytes.
_RETRY_RANDOM = bytes.fromhex("cf21ad74e59a6111")
# These names are IANA's.
_GROUPS = {
    **{23: "secp256r1", 24: "secp384r1", 25: "secp521r1", 29: "x25519", 30: "x448"},
    **{256 + index: f"ffdhe{bits}" for index, bits in enumerate((2048, 3072, 4096, 6144, 8192))},
    **{512: "MLKEM512", 513: "MLKEM768", 514: "MLKEM1024", 0x6399: "X25519Kyber768Draft00"},
    **{0x11EB: "SecP256r1MLKEM768", 0x11EC: "X25519MLKEM768", 0x11ED: "SecP384r1MLKEM1024"},
}
_SIGNATURE_FAMILIES = {
    **dict.fromkeys((0x0201, 0x0301, 0x0401, 0x0501, 0x0601), "RSA PKCS#1"),
    **dict.fromkeys((0x0804, 0x0805, 0x0806, 0x0809, 0x080A, 0x080B), "RSA-PSS"),
    **{0x0403: "ECDSA-P256", 0x0503: "ECDSA-P384", 0x0603: "ECDSA-P521", 0x0807: "Ed25519", 0x0808: "Ed448"},
    **{0x0904: "ML-DSA-44", 0x0905: "ML-DSA-65", 0x0906: "ML-DSA-87"},
}
_CIPHER_SUITES = {
    0x1301: "TLS_AES_128_GCM_SHA256",
    0x1302: "TLS_AES_256_GCM_SHA384",
    0x1303: "TLS_CHACHA20_POLY1305_SHA256",
}
_FEATURES = {
    STATUS_REQUEST: "a staple",
    18: "SCTs",
    27: "certificate compression",
    PRE_SHARED_KEY: "a ticket",
    0xFE0D: "encrypted client hello",
}
# Any other protocol's name is the program's own text, which must not reach the results.
_PROTOCOLS = ("h3", "h2", "http/1.1", "http/1.0")


def parse_tlvs(data: bytes, type_bytes: int, length_bytes: int) -> Iterator[tuple[int, bytes]]:
    while data:
        body, rest = split_tls_vector(data[type_bytes:], length_bytes)
        yield int.from_bytes(data[:type_bytes]), body
        data = rest


@dataclass(frozen=True)
class Hello:
    """One hello of the client's or of the server's. A field that its bytes lack is empty."""

    is_clients: bool
    size_bytes: int
    is_retry_request: bool
    suite: int
    """The cipher suite that a server chose."""
    extensions: Mapping[int, bytes]

    @classmethod
    def parse(cls, kind: int, body: bytes) -> Self:
        _, rest = split_tls_vector(body[_SESSION_ID_OFFSET:], 1)
        # A client sends a list of cipher suites and one of compression methods, and a server one of each.
        tail = split_tls_vector(split_tls_vector(rest, 2)[1], 1)[1] if kind == CLIENT_HELLO else rest[3:]
        extensions = dict(parse_tlvs(split_tls_vector(tail, 2)[0], 2, 2))
        is_retry_request = body.startswith(_RETRY_RANDOM, 2)
        return cls(
            kind == CLIENT_HELLO, 4 + len(body), is_retry_request, int.from_bytes(rest[:2]), extensions
        )

    @property
    def is_tls_1_3(self) -> bool:
        return self.extensions.get(_SUPPORTED_VERSIONS) == _TLS_1_3

    @property
    def suite_name(self) -> str:
        return _CIPHER_SUITES.get(self.suite, f"{self.suite:#06x}")

    @property
    def key_shares(self) -> list[str]:
        data = self.extensions.get(KEY_SHARE, b"")
        return _names(_GROUPS, (group for group, _ in parse_tlvs(data[2 * self.is_clients :], 2, 2)))

    def describe_offer(self) -> list[str]:
        """Lists what a client's hello offers, as lines such as "groups: x25519, secp256r1"."""
        protocols = {name for _, name in parse_tlvs(self.extensions.get(ALPN, b"")[2:], 0, 1)}
        offered = {
            "key shares": self.key_shares,
            "groups": _names(_GROUPS, self._codes(_SUPPORTED_GROUPS)),
            "signatures": _names(_SIGNATURE_FAMILIES, self._codes(_SIGNATURE_ALGORITHMS)),
            "protocols": [name for name in _PROTOCOLS if name.encode() in protocols],
            "also": [name for number, name in _FEATURES.items() if number in self.extensions],
        }
        return [f"{what}: {', '.join(names)}" for what, names in offered.items() if names]

    def _codes(self, extension: int) -> Iterator[int]:
        data = self.extensions.get(extension, b"")
        return (int.from_bytes(data[start : start + 2]) for start in range(2, len(data), 2))


def _names(known: Mapping[int, str], codes: Iterable[int]) -> list[str]:
    """Names code points, and leaves out the GREASE values that a client draws at random (RFC 8701)."""
    return list(dict.fromkeys(known.get(code, f"{code:#06x}") for code in codes if code & 0x0F0F != 0x0A0A))
