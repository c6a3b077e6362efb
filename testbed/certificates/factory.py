"""Gives each profile its chains: test chains, a user's own, or a stand-in for that."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from ..chains import CLIENT_NAME, HOST_NAME, Chain, Chains
from ..errors import ProfileError
from ..profile import CertificateSpec
from . import templates
from .algorithms import KEY_GENERATORS
from .issuer import ChainIssuer, Key, der_bytes
from .user_chain import UserChain, read_chain, read_key


class ChainFactory:
    """Chains share their keys where they can: RSA's are slow to make."""

    def __init__(self) -> None:
        self._read_chain, self._read_key = cache(read_chain), cache(read_key)
        self._key, self._test_chain = cache(self._new_key), cache(self._new_test_chain)
        self._test_authority, self._copier = cache(self._new_test_authority), cache(self._new_copier)

    def chains(self, spec: CertificateSpec) -> Chains:
        if spec.chain_file:
            # The library warns of what real certificates have, such as a long name or a serial number of 0.
            with warnings.catch_warnings(action="ignore"):
                server = self._from_file(spec, spec.chain_file)
        elif spec.key_file:
            raise ProfileError("key_file", "it needs a chain_file, with the key's certificate")
        else:
            assert spec.signature
            algorithms = spec.signature, *(spec.issuers or [spec.signature] * 2)
            server = self._test_chain(HOST_NAME, algorithms, spec.chain_bytes)
        if spec.client_signature is None:
            return Chains(server, None)
        return Chains(
            server, self._test_chain(CLIENT_NAME, (spec.client_signature,) * 3, spec.client_chain_bytes)
        )

    def _new_key(self, host: str, level: int, algorithm: str) -> Key:
        return Key(algorithm, KEY_GENERATORS[algorithm]())

    def _keys(self, host: str, algorithms: Sequence[str]) -> list[Key]:
        return [self._key(host, level, algorithm) for level, algorithm in enumerate(algorithms)]

    def _new_test_authority(self, host: str, algorithms: tuple[str, ...]) -> ChainIssuer:
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if host == HOST_NAME else ExtendedKeyUsageOID.CLIENT_AUTH
        return ChainIssuer(
            templates.made_up(host, purpose, len(algorithms) - 2), self._keys(host, algorithms)
        )

    def _new_test_chain(self, host: str, algorithms: tuple[str, ...], size_bytes: int | None) -> Chain:
        authority = self._test_authority(host, algorithms)
        sent = _padded(authority, size_bytes, algorithms[0], "chain" if host == HOST_NAME else "client_chain")
        return replace(
            _chain(sent, authority.root, self._key(host, 0, algorithms[0]).private, algorithms), host=host
        )

    def _from_file(self, spec: CertificateSpec, path: Path) -> Chain:
        own = self._read_chain(path)
        algorithms = _algorithms_for(spec, own, path)
        is_unchanged = algorithms == own.algorithms and spec.chain_bytes in (None, der_bytes(own.sent))
        # With its key, an RSA chain of any size can be tried as it is.
        is_sent_whole = is_unchanged and spec.key_file
        for name in algorithms:
            if name not in KEY_GENERATORS and not (is_sent_whole and name.startswith("RSA-")):
                raise ProfileError(
                    "chain_file",
                    f'{path} uses {name}, which pqttlb lacks: set signature = "ECDSA-P256", or another, to '
                    "measure a stand-in",
                )
        facts = {"host": own.host, "lists_host": own.lists_host, "notes": own.notes}
        if is_unchanged and spec.key_file:
            return replace(
                _chain(own.sent, own.anchor, self._read_key(spec.key_file, own), algorithms), **facts
            )
        authority = self._copier(own, algorithms)
        if is_unchanged:
            sent = authority.fitted(der_bytes(own.sent))
        else:
            sent = _padded(authority, spec.chain_bytes, algorithms[0], "chain")
        root, key = sent[0] if own.is_self_signed else authority.root, self._key(own.host, 0, algorithms[0])
        return replace(_chain(sent, root, key.private, algorithms), is_stand_in=True, **facts)

    def _new_copier(self, own: UserChain, algorithms: tuple[str, ...]) -> ChainIssuer:
        copies = [
            form if old == new else form.signed_otherwise()
            for form, old, new in zip(
                map(templates.copy_of, own.sent), own.algorithms[1:], algorithms[1:], strict=True
            )
        ]
        copies = [
            form if old == new or new.startswith("RSA-") else form.for_a_signing_key()
            for form, old, new in zip(copies, own.algorithms, algorithms, strict=False)
        ]
        keys = self._keys(own.host, algorithms)
        return ChainIssuer(copies, keys[:1] * 2 if own.is_self_signed else keys)


def _algorithms_for(spec: CertificateSpec, own: UserChain, path: Path) -> tuple[str, ...]:
    """A `signature` is every key's, but for those that `issuers` names."""
    leaf, *issuers = [spec.signature] * len(own.algorithms) if spec.signature else own.algorithms
    if spec.issuers and own.is_self_signed:
        raise ProfileError("issuers", f"{path} is self-signed, and so has none: leave issuers out")
    if spec.issuers and len(spec.issuers) != len(issuers):
        raise ProfileError(
            "issuers", f"{path} has {' > '.join(own.algorithms[1:])} above its leaf: name {len(issuers)} too"
        )
    return leaf, *(spec.issuers or issuers)


def _padded(
    authority: ChainIssuer, size_bytes: int | None, algorithm: str, key: str
) -> list[x509.Certificate]:
    if size_bytes is None:
        return authority.natural
    if size_bytes < (smallest := der_bytes(authority.natural)):
        raise ProfileError(
            key,
            f"{size_bytes:,} bytes are too few for {algorithm}: "
            f'the smallest possible is "{smallest}B", or "natural"',
        )
    return authority.fitted(size_bytes)


def _chain(
    sent: Sequence[x509.Certificate],
    root: x509.Certificate,
    key: PrivateKeyTypes,
    algorithms: tuple[str, ...],
) -> Chain:
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return Chain(der_bytes(sent), algorithms, _pem(sent), key_pem, _pem([root]))


def _pem(certificates: Iterable[x509.Certificate]) -> str:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates).decode()
