"""Rebuilds a stand-in for a user's chain from its outline, which has algorithms and sizes but no names."""

import ipaddress
from collections.abc import Callable, Sequence
from dataclasses import replace

from cryptography import x509
from cryptography.x509.oid import NameOID

from ..chains import HOST_NAME, ChainOutline
from ..errors import ProfileError
from .algorithms import COMMON_SIGNATURE_BYTES
from .credential import Credential, LeafIssuer
from .templates import LAST_UTCTIME_DATE, CertificateTemplate, make_extension, random_serial

# RFC 5280 sets this limit, and `cryptography` enforces it.
_MAX_COMMON_NAME_BYTES = 64


def placeholder_host(outline: ChainOutline) -> str:
    """Returns a name or an address that takes as many bytes in the hello and the request as the user's did.

    The client only verifies it, and never resolves it or connects to it.
    """

    def joined(length: int, parts: int, character: str, separator: str) -> str:
        return separator.join(character * ((length - parts + 1 + part) // parts) for part in range(parts))

    if outline.host_kind == "none":
        return HOST_NAME
    length = outline.host_bytes
    if outline.host_kind != "address":
        # A DNS label has at most 63 characters.
        return joined(length, length // 64 + 1, "x", ".")
    if len("1.1.1.1") <= length <= len("111.111.111.111"):
        return joined(length, 4, "1", ".")
    # The request puts an IPv6 address in brackets, and an address of fewer than eight groups needs "::".
    prefix = "::" if length < len("[1111:1111:1111:1111:111:111:111:111]") else ""
    length -= len(f"[{prefix}]")
    return prefix + joined(length, length // 5 + 1, "1", ":")


def rebuild_credential(
    outline: ChainOutline, size_bytes: int, new_issuer: Callable[[Sequence[CertificateTemplate]], LeafIssuer]
) -> tuple[LeafIssuer, Credential]:
    """Returns a credential that sends exactly `size_bytes`, and its issuer."""
    # A DER length takes one more byte from 128 and from 256 on, so padding the leaf misses a few sizes. Those
    # are reached by aiming a byte lower, or with other lengths of serial numbers and of an ECDSA signature.
    for more_bytes in (0, -1, 1):
        issuer = new_issuer(_smallest_templates(outline, more_bytes))
        for credential in map(issuer.credential_of_size, (size_bytes, size_bytes - 1)):
            if credential.size_bytes == size_bytes:
                anchor = credential.sent[-1] if outline.is_anchor_sent else credential.anchor
                return issuer, replace(credential, anchor=anchor)
    raise ProfileError(
        "chain_file",
        f"no stand-in with {' > '.join(outline.algorithms)} can be rebuilt in {size_bytes:,} bytes: "
        "give the file with --chain-file PATH",
    )


def _smallest_templates(outline: ChainOutline, more_bytes: int) -> list[CertificateTemplate]:
    """Returns templates with only what both TLS libraries require, because a user's chain may be smaller than
    a test chain.
    """
    is_self_signed = outline.is_anchor_sent and outline.algorithms[:1] == outline.algorithms[1:]
    host, kind, levels = placeholder_host(outline), outline.host_kind, range(len(outline.algorithms))
    texts = [host[:_MAX_COMMON_NAME_BYTES] if kind == "common-name" else "0", *map(str, levels[1:])]
    names = [x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)]) for text in texts]
    listed = x509.IPAddress(ipaddress.ip_address(host)) if kind == "address" else x509.DNSName(host)
    leaf = (make_extension(x509.SubjectAlternativeName([listed])),) if kind in ("name", "address") else ()
    authority = (make_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True),)
    signature_bytes = COMMON_SIGNATURE_BYTES.get(outline.algorithms[1])
    return [
        CertificateTemplate(
            names[level],
            names[0 if is_self_signed else level + 1],
            random_serial(2 + more_bytes if level else 1),
            authority if level else leaf,
            LAST_UTCTIME_DATE,
            signature_bytes + more_bytes if signature_bytes and not level else None,
            is_self_signed=is_self_signed,
        )
        for level in levels[:-1]
    ]
