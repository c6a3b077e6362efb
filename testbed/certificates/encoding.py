"""Encodes and splits the DER elements and the TLS vectors of which certificates are made."""

from cryptography import x509
from cryptography.hazmat import asn1

RELATIVE_OID, SEQUENCE, SET, EXTENSIONS = 0x0D, 0x30, 0x31, 0xA3


def der_element(tag: int, *contents: bytes) -> bytes:
    # Every element has the length field that an OCTET STRING of the same contents would have.
    return bytes([tag]) + asn1.encode_der(b"".join(contents))[1:]


def der_oid(dotted: str) -> bytes:
    return asn1.encode_der(x509.ObjectIdentifier(dotted))


def der_contents(element: bytes) -> bytes:
    return bytes(asn1.decode_der(asn1.TLV, element).data)


def der_children(element: bytes) -> list[bytes]:
    """Returns the encoding of each element within a constructed one."""
    as_sequence = bytes([SEQUENCE]) + element[1:]
    return [asn1.encode_der(child) for child in asn1.decode_der(list[asn1.TLV], as_sequence)]


def tls_vector(length_bytes: int, *contents: bytes) -> bytes:
    """Returns the contents behind their length, as in RFC 8446, section 3.4."""
    return sum(map(len, contents)).to_bytes(length_bytes) + b"".join(contents)


def split_tls_vector(data: bytes, length_bytes: int) -> tuple[bytes, bytes]:
    """Returns the contents of the TLS vector with which `data` begins, and the bytes that follow it."""
    end = length_bytes + int.from_bytes(data[:length_bytes])
    return data[length_bytes:end], data[end:]
