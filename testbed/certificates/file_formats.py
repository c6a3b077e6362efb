"""Reads the certificates or the private key in a user's file, which may be PEM, DER, PKCS#7 or PKCS#12."""

import base64
import re
import resource
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import (
    load_der_private_key,
    load_pem_private_key,
    pkcs7,
    pkcs12,
)

from ..errors import ProfileError
from . import ml_dsa_key

_MAX_FILE_BYTES = 2**20
_PARSE_ERRORS = (ValueError, UnsupportedAlgorithm, x509.InvalidVersion)
_PEM_CERTIFICATE = re.compile(rb"-----BEGIN (TRUSTED |X509 |)CERTIFICATE-----([^-]*)")
# A PKCS#12 file is an ASN.1 sequence that begins with the version number 3.
_PKCS12 = re.compile(rb"\x30(\x80|\x81.|\x82..|\x83...)\x02\x01\x03", re.DOTALL)
_STAND_IN_REMEDY = "leave key_file out, to measure a stand-in"


def read_certificates(path: Path) -> list[x509.Certificate]:
    content = _read_file(path, "chain_file")
    if blocks := _PEM_CERTIFICATE.findall(content):
        try:
            return [
                _parse_pem_block(base64.b64decode(text), is_trusted=kind == b"TRUSTED ")
                for kind, text in blocks
            ]
        except _PARSE_ERRORS:
            raise ProfileError(
                "chain_file", f"{path} has a damaged certificate: copy it again, with its lines as they were"
            ) from None
    loaders: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
        lambda der: [x509.load_der_x509_certificate(der)],
        pkcs7.load_pem_pkcs7_certificates,
        pkcs7.load_der_pkcs7_certificates,
        _certificates_in_pkcs12,
    )
    for load in loaders:
        with suppress(*_PARSE_ERRORS):
            if certificates := load(content):
                return certificates
    raise ProfileError("chain_file", f"{path} {_why_no_certificate(path, content)}")


def _parse_pem_block(der: bytes, *, is_trusted: bool) -> x509.Certificate:
    """Parses one certificate. In a TRUSTED CERTIFICATE block, OpenSSL's trust settings follow the certificate
    and are cut off.
    """
    if is_trusted and len(der) > 1:
        header_bytes = 2 + der[1] % 128
        der = der[: header_bytes + int.from_bytes(der[2:header_bytes])]
    return x509.load_der_x509_certificate(der)


def _certificates_in_pkcs12(content: bytes) -> list[x509.Certificate]:
    _, leaf, others = pkcs12.load_key_and_certificates(content, None)
    return [leaf, *others] if leaf else others


def _why_no_certificate(path: Path, content: bytes) -> str:
    if _PKCS12.match(content):
        command = f"openssl pkcs12 -nokeys -in {shlex.quote(str(path))} -out certificates.pem"
        return f"has a password, or a key that cannot be read: run `{command}`, and give certificates.pem"
    if b"PRIVATE KEY-----" in content:
        return "holds a key and no certificate: give the chain, such as certbot's fullchain.pem"
    if "-----BEGIN".encode("utf-16-le") in content:
        return "is UTF-16 text: save it as UTF-8"
    return "holds no certificate in PEM, DER, PKCS#7 or PKCS#12: give the chain that your server sends"


def read_private_key(path: Path) -> PrivateKeyTypes:
    # Core dumps are turned off, because one of this process, or of one that it starts, would write the key to
    # a disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    content = _read_file(path, "key_file")
    loaders: tuple[Callable[[], PrivateKeyTypes | None], ...] = (
        lambda: load_pem_private_key(content, None),
        lambda: load_der_private_key(content, None),
        lambda: ml_dsa_key.load_key_with_seed_and_expanded_form(content),
        lambda: pkcs12.load_key_and_certificates(content, None)[0],
    )
    try:
        for load in loaders:
            with suppress(*_PARSE_ERRORS):
                if key := load():
                    return key
    except TypeError:
        raise ProfileError("key_file", f"{path} is encrypted: {_STAND_IN_REMEDY}") from None
    raise ProfileError("key_file", f"{path} {_why_no_key(content)}")


def _why_no_key(content: bytes) -> str:
    if _PKCS12.match(content):
        return f"has a password, or no key that can be read: {_STAND_IN_REMEDY}"
    if ml_dsa_key.is_key_without_seed(content):
        return f"holds an ML-DSA key in the expanded form alone, without the seed: {_STAND_IN_REMEDY}"
    if _PEM_CERTIFICATE.search(content) and b"PRIVATE KEY-----" not in content:
        return "holds certificates and no key: give the key, such as certbot's privkey.pem"
    return f"holds no private key that can be read: {_STAND_IN_REMEDY}"


def _read_file(path: Path, key: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ProfileError(key, f"cannot read {path}: {error.strerror}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise ProfileError(key, f"{path} is larger than the 1 MiB that it may have")
    return content
