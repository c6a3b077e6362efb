"""Builds the chains that a profile asks for: a generated test chain, a user's own chain, or a stand-in for
that.
"""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from ..chains import CLIENT_NAME, HOST_NAME, Chain, ChainOutline, Chains, Trust
from ..errors import ProfileError
from ..profile import CertificateSpec, CredentialSpec
from ..schemes.scheme import Scheme
from .algorithms import KEY_GENERATORS
from .credential import Credential, LeafIssuer, total_der_bytes
from .merkle_authority import MerkleAuthority
from .rebuilt import placeholder_host, rebuild_credential
from .scheme_keys import generate_scheme_key
from .scheme_sizes import check_schemes_fit
from .scts import CtLog, SctTemplate, new_sct_templates, sct_templates_of
from .signing import NativeKey, SigningKey
from .stand_in import stand_in_algorithms, stand_in_templates
from .staple import good_ocsp_response
from .templates import CertificateTemplate, template_from_certificate, test_chain_templates
from .user_chain import UserChain, read_chain, read_key
from .x509_authority import X509Authority


class ChainFactory:
    """Builds and caches certificate chains. Chains share their keys where they can, because RSA keys are slow
    to generate.
    """

    def __init__(self) -> None:
        self._builder = cache(partial(_ChainBuilder, cache(_new_key)))

    def chains(self, spec: CertificateSpec) -> Chains:
        return self._builder(spec.schemes).chains(spec)


def _new_key(owner: str, number: int, algorithm: str | Scheme) -> SigningKey:
    if isinstance(algorithm, Scheme):
        return generate_scheme_key(algorithm)
    return NativeKey(algorithm, KEY_GENERATORS[algorithm]())


class _ChainBuilder:
    """Builds the chains of the profiles in which the names of schemes stand for the same schemes."""

    def __init__(
        self, key: Callable[[str, int, str | Scheme], SigningKey], schemes: Iterable[Scheme]
    ) -> None:
        self._shared_key, self._schemes = key, {scheme.name: scheme for scheme in schemes}
        self._read_chain, self._read_key = cache(read_chain), cache(read_key)
        self._test_chain, self._test_issuer = cache(self._new_test_chain), cache(self._new_test_issuer)
        self._stand_in_issuer = cache(self._new_stand_in_issuer)

    def chains(self, spec: CertificateSpec) -> Chains:
        if spec.outline:
            server = self._rebuilt_chain(spec, spec.outline)
        elif spec.chain_file:
            # `cryptography` warns of flaws that real certificates have, such as an overlong name or a serial
            # number of 0.
            with warnings.catch_warnings(action="ignore"):
                server = self._chain_from_file(spec, spec.chain_file)
        elif spec.key_file:
            raise ProfileError("key_file", "it needs a chain_file, with the key's certificate")
        else:
            assert spec.signature
            algorithms = spec.credential.levels(spec.signature, spec.issuers or [spec.signature] * 2)
            server = self._test_chain(HOST_NAME, algorithms, spec.credential, spec.chain_bytes)
        if (algorithm := spec.client_signature) is None:
            return Chains(server, None)
        client = self._test_chain(CLIENT_NAME, (algorithm,) * 3, CredentialSpec(), spec.client_chain_bytes)
        return Chains(server, client)

    def _key(self, owner: str, number: int, algorithm: str) -> SigningKey:
        return self._shared_key(owner, number, self._schemes.get(algorithm, algorithm))

    def _new_issuer(
        self,
        host: str,
        algorithms: Sequence[str],
        spec: CredentialSpec,
        scts: Sequence[SctTemplate],
        templates: Sequence[CertificateTemplate],
    ) -> LeafIssuer:
        """Returns the issuer of the first template, under the kind of authority that `spec` asks for."""
        check_schemes_fit(self._schemes, algorithms, spec, len(scts), is_clients=host == CLIENT_NAME)
        key, *keys = (self._key(host, level, algorithm) for level, algorithm in enumerate(algorithms))
        if spec.proof_hashes is not None:
            cosigners = [self._key("cosigner", n, algorithms[1]) for n in range(spec.cosigners or 1)]
            authority = MerkleAuthority(cosigners, spec.proof_hashes, is_landmark=not spec.cosigners)
        else:
            logs = [CtLog(self._key("CT log", n, sct.algorithm), sct) for n, sct in enumerate(scts)]
            signers = [key] if templates[0].is_self_signed else keys
            authority = X509Authority(templates, signers, logs, sends_intermediates=spec.sends_intermediates)
        return LeafIssuer(authority, templates[0], key)

    def _new_test_issuer(self, host: str, algorithms: tuple[str, ...], spec: CredentialSpec) -> LeafIssuer:
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if host == HOST_NAME else ExtendedKeyUsageOID.CLIENT_AUTH
        templates = test_chain_templates(host, purpose, len(algorithms) - 2)
        return self._new_issuer(
            host, algorithms, spec, new_sct_templates(spec.scts or 0, algorithms[1]), templates
        )

    def _new_test_chain(
        self, host: str, algorithms: tuple[str, ...], spec: CredentialSpec, size_bytes: int | None
    ) -> Chain:
        issuer = self._test_issuer(host, algorithms, spec)
        credential = _padded(issuer, size_bytes, "chain" if host == HOST_NAME else "client_chain")
        return replace(_issued_chain(issuer, credential, algorithms, spec), host=host)

    def _rebuilt_chain(self, spec: CertificateSpec, outline: ChainOutline) -> Chain:
        scts = [SctTemplate(algorithm) for algorithm in outline.sct_algorithms]
        new_issuer = partial(self._new_issuer, HOST_NAME, outline.algorithms, spec.credential, scts)
        issuer, credential = rebuild_credential(outline, spec.chain_bytes or outline.chain_bytes, new_issuer)
        chain = _issued_chain(issuer, credential, outline.algorithms, spec.credential)
        trust = chain.trust if outline.are_scts_checked else replace(chain.trust, ct_logs=())
        host, lists_host = placeholder_host(outline), outline.host_kind in ("name", "address")
        return replace(
            chain, trust=trust, host=host, lists_host=lists_host, is_stand_in=True, is_rebuilt=True
        )

    def _chain_from_file(self, spec: CertificateSpec, path: Path) -> Chain:
        original, form = self._read_chain(path), spec.credential
        algorithms = stand_in_algorithms(spec, original, path)
        own_scts = sct_templates_of(template_from_certificate(original.sent[0]))
        scts = own_scts if form.scts is None else new_sct_templates(form.scts, algorithms[1])
        has_own_scts = [sct.algorithm for sct in scts] == [sct.algorithm for sct in own_scts]
        sent = original.sent if form.sends_intermediates else original.sent[:1]
        size_bytes = total_der_bytes(sent)
        is_unchanged = (
            algorithms == original.algorithms
            and not form.is_merkle_tree
            and has_own_scts
            and spec.chain_bytes in (None, size_bytes)
        )
        # Only the issuer can sign a staple, and a user has no more than the leaf's key.
        key_file = spec.key_file if is_unchanged and not form.is_stapled else None
        for name in algorithms:
            # A chain that comes with its key needs no new keys, so it may use an RSA size that pqttlb cannot
            # generate.
            if (
                name not in KEY_GENERATORS
                and name not in self._schemes
                and not (key_file and name.startswith("RSA-"))
            ):
                raise ProfileError(
                    "chain_file",
                    f'{path} uses {name}, which pqttlb lacks: set signature = "ECDSA-P256", or another, to '
                    "measure a stand-in",
                )
        if key_file:
            anchor = [*original.sent[len(sent) :], original.anchor][0]
            key_pem = self._read_key(key_file, original).private_bytes(
                Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
            )
            chain = _encode_chain(Credential(sent, anchor), key_pem.decode(), algorithms)
            chain = replace(chain, sct_algorithms=tuple(sct.algorithm for sct in own_scts))
        else:
            issuer = self._stand_in_issuer(original, algorithms, form, own_scts if has_own_scts else scts)
            credential = (
                issuer.credential_of_size(size_bytes)
                if is_unchanged
                else _padded(issuer, spec.chain_bytes, "chain")
            )
            if original.is_self_signed and not credential.merkle_tree:
                credential = replace(credential, anchor=credential.sent[0])
            chain = replace(_issued_chain(issuer, credential, algorithms, form), is_stand_in=True)
        return replace(chain, host=original.host, lists_host=original.lists_host, notes=original.notes)

    def _new_stand_in_issuer(
        self,
        original: UserChain,
        algorithms: tuple[str, ...],
        spec: CredentialSpec,
        scts: tuple[SctTemplate, ...],
    ) -> LeafIssuer:
        return self._new_issuer(
            original.host, algorithms, spec, scts, stand_in_templates(original, algorithms)
        )


def _padded(issuer: LeafIssuer, size_bytes: int | None, key: str) -> Credential:
    if size_bytes is None:
        return issuer.natural
    if size_bytes < (smallest := issuer.natural.size_bytes):
        raise ProfileError(
            key,
            f"{size_bytes:,} bytes are too few for {issuer.key.algorithm}: "
            f'the smallest possible is "{smallest}B", or "natural"',
        )
    credential = issuer.credential_of_size(size_bytes)
    if credential.merkle_tree and credential.size_bytes != size_bytes:
        raise ProfileError(
            key,
            f"no padding takes a Merkle Tree Certificate from {smallest:,} to exactly {size_bytes:,} bytes: "
            'ask for up to ten more, or "natural"',
        )
    return credential


def _issued_chain(
    issuer: LeafIssuer, credential: Credential, algorithms: tuple[str, ...], spec: CredentialSpec
) -> Chain:
    chain, logs = _encode_chain(credential, issuer.key.private_pem, algorithms), credential.ct_logs
    verifiers = [key.verifying_key.verifier for key in (issuer.key, *issuer.authority.path_keys)]
    trust = replace(
        chain.trust,
        issuer_key=issuer.authority.key.verifying_key,
        ct_logs=tuple(log.verifying_key for log in logs),
        merkle_tree=credential.merkle_tree,
        schemes=tuple(filter(None, verifiers)),
    )
    staple = good_ocsp_response(credential.sent[0], issuer.authority) if spec.is_stapled else None
    chain = replace(chain, key_provider=verifiers[0].provider) if verifiers[0] else chain
    return replace(chain, trust=trust, staple=staple, sct_algorithms=tuple(log.algorithm for log in logs))


def _encode_chain(credential: Credential, key_pem: str, algorithms: tuple[str, ...]) -> Chain:
    trust = Trust(_encode_pem([credential.anchor]))
    return Chain(credential.size_bytes, algorithms, _encode_pem(credential.sent), key_pem, trust)


def _encode_pem(certificates: Iterable[x509.Certificate]) -> str:
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates).decode()
