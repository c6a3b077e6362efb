"""Reads the names and extensions of a user's certificate."""

import re
from typing import Any, TypeVar

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

T = TypeVar("T", bound=x509.ExtensionType)

_HOST_NAME = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*", re.ASCII)
# This matches basic constraints that encode `cA FALSE` explicitly. DER forbids that and `cryptography`
# refuses it, but TLS libraries accept it. The regex's group is the last byte of the extension's OID.
_EXPLICIT_CA_FALSE = re.compile(
    rb"(?<=\x06\x03\x55\x1d)(\x13)(?=(?:\x01\x01\xff)?\x04\x05\x30\x03\x01\x01\x00)"
)
_UNASSIGNED_OID = x509.ObjectIdentifier("2.5.29.127")


def extensions_of(certificate: x509.Certificate) -> tuple[x509.Extension[Any], ...]:
    """Returns a certificate's extensions.

    Basic constraints that `cryptography` refuses are parsed under an unassigned OID, and returned as raw
    bytes.
    """
    der, count = _EXPLICIT_CA_FALSE.subn(b"\x7f", certificate.public_bytes(Encoding.DER))
    if not count:
        return tuple(certificate.extensions)
    oid = x509.BasicConstraints.oid
    return tuple(
        x509.Extension(oid, item.critical, x509.UnrecognizedExtension(oid, item.value.public_bytes()))
        if item.oid == _UNASSIGNED_OID
        else item
        for item in x509.load_der_x509_certificate(der).extensions
    )


def _find_extension(certificate: x509.Certificate, kind: type[T]) -> T | None:
    return next((item.value for item in extensions_of(certificate) if isinstance(item.value, kind)), None)


def _common_names(name: x509.Name) -> list[str]:
    return [str(item.value) for item in name.get_attributes_for_oid(NameOID.COMMON_NAME)]


def host_in_subject_alt_name(leaf: x509.Certificate) -> str | None:
    """Returns a host name or IP address from the leaf's subjectAltName that a client can verify, or None."""
    listed = list(_find_extension(leaf, x509.SubjectAlternativeName) or ())
    names = [
        item.value for item in listed if isinstance(item, x509.DNSName) and _HOST_NAME.fullmatch(item.value)
    ]
    # No verifier accepts a wildcard that has only one label after it, such as *.local.
    hosts = [name.replace("*", "www") for name in names if "*" not in name or name.count(".") > 1]
    hosts += [str(item.value) for item in listed if isinstance(item, x509.IPAddress)]
    return next(iter(hosts), None)


def host_in_common_name(leaf: x509.Certificate) -> str | None:
    """Returns the common name if it is clearly a host name. A single word, such as R11, is more likely to
    name a CA.
    """
    names = (name for name in _common_names(leaf.subject) if "." in name or name == "localhost")
    return next((name.replace("*", "www") for name in names if _HOST_NAME.fullmatch(name)), None)


def is_ca_without_host_name(certificate: x509.Certificate) -> bool:
    """Tells whether a certificate is a CA's and names no host. `openssl req -x509` marks even a server's
    certificate as a CA.
    """
    constraints = _find_extension(certificate, x509.BasicConstraints)
    is_named = _find_extension(certificate, x509.SubjectAlternativeName) or host_in_common_name(certificate)
    return bool(constraints and constraints.ca and not is_named)


def quoted_name(name: x509.Name) -> str:
    return repr(next(iter(_common_names(name)), name.rfc4514_string()))
