"""Builds the chains that a profile asks for: a generated test chain, a user's own chain, or a stand-in for
that.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from ..chains import CLIENT_NAME, HOST_NAME, Chain, ChainOutline, Chains
from ..errors import ProfileError
from ..profile import CertificateSpec
from . import templates
from .algorithms import KEY_GENERATORS
from .issuer import ChainIssuer, SigningKey, total_der_bytes
from .rebuilt import placeholder_host, rebuild_chain
from .user_chain import Certificates, UserChain, read_chain, read_key


class ChainFactory:
    """Builds and caches certificate chains. Chains share their keys where they can, because RSA keys are slow
    to generate.
    """

    def __init__(self) -> None:
        self._read_chain, self._read_key = cache(read_chain), cache(read_key)
        self._key, self._test_chain = cache(self._new_key), cache(self._new_test_chain)
        self._test_issuer = cache(self._new_test_issuer)
        self._stand_in_issuer = cache(self._new_stand_in_issuer)

    def chains(self, spec: CertificateSpec) -> Chains:
        if spec.outline:
            server = self._rebuilt_chain(spec.outline, spec.chain_bytes or spec.outline.chain_bytes)
        elif spec.chain_file:
            # `cryptography` warns of flaws that real certificates have, such as an overlong name or a serial
            # number of 0.
            with warnings.catch_warnings(action="ignore"):
                server = self._chain_from_file(spec, spec.chain_file)
        elif spec.key_file:
            raise ProfileError("key_file", "it needs a chain_file, with the key's certificate")
        else:
            assert spec.signature
            algorithms = spec.signature, *(spec.issuers or [spec.signature] * 2)
            server = self._test_chain(HOST_NAME, algorithms, spec.chain_bytes)
        if (algorithm := spec.client_signature) is None:
            return Chains(server, None)
        return Chains(server, self._test_chain(CLIENT_NAME, (algorithm,) * 3, spec.client_chain_bytes))

    def _new_key(self, host: str, level: int, algorithm: str) -> SigningKey:
        return SigningKey(algorithm, KEY_GENERATORS[algorithm]())

    def _keys_for_chain(self, host: str, algorithms: Sequence[str]) -> list[SigningKey]:
        return [self._key(host, level, algorithm) for level, algorithm in enumerate(algorithms)]

    def _new_test_issuer(self, host: str, algorithms: tuple[str, ...]) -> ChainIssuer:
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if host == HOST_NAME else ExtendedKeyUsageOID.CLIENT_AUTH
        chain = templates.test_chain_templates(host, purpose, len(algorithms) - 2)
        return ChainIssuer(chain, self._keys_for_chain(host, algorithms))

    def _new_test_chain(self, host: str, algorithms: tuple[str, ...], size_bytes: int | None) -> Chain:
        issuer, key = self._test_issuer(host, algorithms), "chain" if host == HOST_NAME else "client_chain"
        sent = _padded_chain(issuer, size_bytes, key)
        return replace(_encode_chain(sent, issuer.root, issuer.leaf_key.private, algorithms), host=host)

    def _rebuilt_chain(self, outline: ChainOutline, size_bytes: int) -> Chain:
        keys = self._keys_for_chain(HOST_NAME, outline.algorithms)
        sent, anchor = rebuild_chain(outline, size_bytes, keys)
        chain = _encode_chain(sent, anchor, keys[0].private, outline.algorithms)
        host, lists_host = placeholder_host(outline), outline.host_kind in ("name", "address")
        return replace(chain, host=host, lists_host=lists_host, is_stand_in=True, is_rebuilt=True)

    def _chain_from_file(self, spec: CertificateSpec, path: Path) -> Chain:
        original = self._read_chain(path)
        algorithms, size_bytes = _stand_in_algorithms(spec, original, path), total_der_bytes(original.sent)
        is_unchanged = algorithms == original.algorithms and spec.chain_bytes in (None, size_bytes)
        # A chain that comes with its key needs no new keys, so it may use an RSA size that pqttlb cannot
        # generate.
        is_sent_as_it_is = is_unchanged and spec.key_file
        for name in algorithms:
            if name not in KEY_GENERATORS and not (is_sent_as_it_is and name.startswith("RSA-")):
                raise ProfileError(
                    "chain_file",
                    f'{path} uses {name}, which pqttlb lacks: set signature = "ECDSA-P256", or another, to '
                    "measure a stand-in",
                )
        identity = {"host": original.host, "lists_host": original.lists_host, "notes": original.notes}
        if is_unchanged and spec.key_file:
            key = self._read_key(spec.key_file, original)
            return replace(_encode_chain(original.sent, original.anchor, key, algorithms), **identity)
        issuer = self._stand_in_issuer(original, algorithms)
        sent = (
            issuer.chain_of_size(size_bytes)
            if is_unchanged
            else _padded_chain(issuer, spec.chain_bytes, "chain")
        )
        root, key = sent[0] if original.is_self_signed else issuer.root, issuer.leaf_key
        return replace(_encode_chain(sent, root, key.private, algorithms), is_stand_in=True, **identity)

    def _new_stand_in_issuer(self, original: UserChain, algorithms: tuple[str, ...]) -> ChainIssuer:
        copies = [
            template if old == new else template.for_another_signer()
            for template, old, new in zip(
                map(templates.template_from_certificate, original.sent),
                original.algorithms[1:],
                algorithms[1:],
                strict=True,
            )
        ]
        copies = [
            template if old == new or new.startswith("RSA-") else template.with_signing_key_usage()
            for template, old, new in zip(copies, original.algorithms, algorithms, strict=False)
        ]
        keys = self._keys_for_chain(original.host, algorithms)
        return ChainIssuer(copies, keys[:1] * 2 if original.is_self_signed else keys)


def _stand_in_algorithms(spec: CertificateSpec, original: UserChain, path: Path) -> tuple[str, ...]:
    """Returns the algorithms for a copy of a user's chain. `signature` replaces all of them, and `issuers`
    those above the leaf.
    """
    leaf, *issuers = [spec.signature] * len(original.algorithms) if spec.signature else original.algorithms
    if spec.issuers and original.is_self_signed:
        raise ProfileError("issuers", f"{path} is self-signed, and so has none: leave issuers out")
    if spec.issuers and len(spec.issuers) != len(issuers):
        raise ProfileError(
            "issuers",
            f"{path} has {' > '.join(original.algorithms[1:])} above its leaf: name {len(issuers)} too",
        )
    return leaf, *(spec.issuers or issuers)


def _padded_chain(issuer: ChainIssuer, size_bytes: int | None, key: str) -> list[x509.Certificate]:
    if size_bytes is None:
        return issuer.natural
    if size_bytes < (smallest := total_der_bytes(issuer.natural)):
        raise ProfileError(
            key,
            f"{size_bytes:,} bytes are too few for {issuer.leaf_key.algorithm}: "
            f'the smallest possible is "{smallest}B", or "natural"',
        )
    return issuer.chain_of_size(size_bytes)


def _encode_chain(
    sent: Certificates, root: x509.Certificate, key: PrivateKeyTypes, algorithms: tuple[str, ...]
) -> Chain:
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    return Chain(total_der_bytes(sent), algorithms, _encode_pem(sent), key_pem, _encode_pem([root]))


def _encode_pem(certificates: Iterable[x509.Certificate]) -> str:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates).decode()
