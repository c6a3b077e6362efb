"""What a user's certificate says of itself."""

import re
from typing import Any, TypeVar

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

T = TypeVar("T", bound=x509.ExtensionType)

_HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*", re.ASCII)
# Basic constraints that spell out `cA FALSE`. DER forbids that, and `cryptography` refuses it, but TLS
# libraries take it. The group is the last byte of the extension's OID.
_EXPLICIT_FALSE = re.compile(rb"(?<=\x06\x03\x55\x1d)(\x13)(?=(?:\x01\x01\xff)?\x04\x05\x30\x03\x01\x01\x00)")
_UNASSIGNED = x509.ObjectIdentifier("2.5.29.127")


def extensions_of(certificate: x509.Certificate) -> tuple[x509.Extension[Any], ...]:
    """Basic constraints that cannot be parsed are read under another OID, and kept as their bytes."""
    der, count = _EXPLICIT_FALSE.subn(b"\x7f", certificate.public_bytes(Encoding.DER))
    if not count:
        return tuple(certificate.extensions)
    oid = x509.BasicConstraints.oid
    return tuple(
        x509.Extension(oid, own.critical, x509.UnrecognizedExtension(oid, own.value.public_bytes()))
        if own.oid == _UNASSIGNED
        else own
        for own in x509.load_der_x509_certificate(der).extensions
    )


def _extension(certificate: x509.Certificate, kind: type[T]) -> T | None:
    return next((own.value for own in extensions_of(certificate) if isinstance(own.value, kind)), None)


def _common_names(name: x509.Name) -> list[str]:
    return [str(own.value) for own in name.get_attributes_for_oid(NameOID.COMMON_NAME)]


def listed_host(leaf: x509.Certificate) -> str | None:
    """A name or an address in its subjectAltName that a client can verify."""
    listed = list(_extension(leaf, x509.SubjectAlternativeName) or ())
    names = [own.value for own in listed if isinstance(own, x509.DNSName) and _HOST.fullmatch(own.value)]
    # No verifier takes a wildcard with a single label after it, such as *.local.
    hosts = [name.replace("*", "www") for name in names if "*" not in name or name.count(".") > 1]
    hosts += [str(own.value) for own in listed if isinstance(own, x509.IPAddress)]
    return next(iter(hosts), None)


def common_host(leaf: x509.Certificate) -> str | None:
    """Its common name, if that is plainly a host's. An authority's may be one word, such as R11."""
    names = (name for name in _common_names(leaf.subject) if "." in name or name == "localhost")
    return next((name.replace("*", "www") for name in names if _HOST.fullmatch(name)), None)


def is_only_an_authority(certificate: x509.Certificate) -> bool:
    """`openssl req -x509` makes every certificate an authority, so one that names a host may be a leaf."""
    constraints = _extension(certificate, x509.BasicConstraints)
    is_named = _extension(certificate, x509.SubjectAlternativeName) or common_host(certificate)
    return bool(constraints and constraints.ca and not is_named)


def quoted_name(name: x509.Name) -> str:
    return repr(next(iter(_common_names(name)), name.rfc4514_string()))
