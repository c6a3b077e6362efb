"""Refuses a profile that its TLS library, s2n-tls or rustls, does not support, and says whether the other one
does.
"""

from collections.abc import Iterable, Iterator, Mapping

from ..chains import Chains
from ..errors import ProfileError
from ..profile import CertificateSpec, Profile, TlsSettings, is_post_quantum
from ..schemes.scheme import MAX_CERTIFICATE_MESSAGE_BYTES, MAX_FLIGHT_BYTES, MAX_KEY_SHARE_BYTES

STACKS = ("s2n-tls", "rustls")
S2N, RUSTLS = STACKS
_STACK_THAT_LACKS = {"MLKEM768": S2N, "secp521r1": RUSTLS, "Ed25519": S2N}
# These limit the body of a Certificate message.
_MAX_CERTIFICATE_MESSAGE_BYTES = {S2N: 2**16, RUSTLS: MAX_CERTIFICATE_MESSAGE_BYTES}

# A `_Lack` is a feature that a library lacks: the library, the profile's key and the feature's name.
_Lack = tuple[str, str, str]


def s2n_supports(name: str) -> bool:
    return _STACK_THAT_LACKS.get(name) != S2N


def stacks_that_can_run(profile: Profile) -> set[str]:
    """Returns the libraries that have all that the profile names, whatever its chain file may hold."""
    spec = profile.certificates
    lacking = _unsupported_settings(profile.tls, spec, spec.signature, spec.issuers or ())
    sizes = {"chain": spec.chain_bytes or 0, "client_chain": spec.client_chain_bytes or 0}
    return set[str](STACKS) - {stack for stack, _, _ in (*lacking, *_oversized_messages(sizes, sizes))}


def check_stack_supports_profile(profile: Profile, chains: Chains) -> None:
    _check_schemes_fit_flights(profile, chains)
    leaf, *issuers = chains.server.algorithms
    sent = {key: chain for key, chain in (("chain", chains.server), ("client_chain", chains.client)) if chain}
    unsupported = [
        *_unsupported_settings(profile.tls, profile.certificates, leaf, issuers),
        *_oversized_messages(
            {key: chain.chain_bytes for key, chain in sent.items()},
            {key: chain.message_bytes for key, chain in sent.items()},
        ),
    ]
    for stack, key, what in unsupported:
        if stack == profile.tls.stack:
            (other,) = set(STACKS) - {stack}
            theirs = next((what for stack, _, what in unsupported if stack == other), None)
            remedy = f"{other} has no {theirs}" if theirs else f'{other} has: set stack = "{other}"'
            raise ProfileError(key, f"{stack} has no {what}, and {remedy}")


def _check_schemes_fit_flights(profile: Profile, chains: Chains) -> None:
    kem, schemes = profile.tls.kem, {scheme.name: scheme for scheme in profile.certificates.schemes}
    if kem and (share_bytes := max(kem.public_key_bytes, kem.output_bytes)) > MAX_KEY_SHARE_BYTES:
        raise ProfileError(
            "group",
            f"{kem.name} needs a key share of {share_bytes:,} bytes, and rustls takes up to "
            f"{MAX_KEY_SHARE_BYTES:,}, of the 65,535 that TLS allows",
        )
    for key, chain in (("signature", chains.server), ("client_signature", chains.client)):
        leaf = chain and schemes.get(chain.algorithms[0])
        if chain and leaf and (size_bytes := chain.message_bytes + leaf.output_bytes) > MAX_FLIGHT_BYTES:
            raise ProfileError(
                key,
                f"with {leaf.name}, the chain and the handshake's signature take {size_bytes:,} bytes, and "
                f"rustls takes up to {MAX_FLIGHT_BYTES:,} in a flight: use it at fewer levels of the chain",
            )


def _unsupported_settings(
    tls: TlsSettings, spec: CertificateSpec, leaf: str | None, issuers: Iterable[str]
) -> Iterator[_Lack]:
    from_file = "chain_file" if (spec.chain_file or spec.outline) and not spec.signature else "signature"
    named = [("group", tls.group), ("fallback_group", tls.fallback_group), (from_file, leaf)]
    named += [("issuers" if spec.issuers else from_file, issuer) for issuer in issuers]
    for key, name in (*named, ("client_signature", spec.client_signature)):
        if name in _STACK_THAT_LACKS:
            yield _STACK_THAT_LACKS[name], key, name
        if name in [scheme.name for scheme in spec.schemes]:
            yield S2N, key, str(name)
    if tls.private_group_parts:
        yield S2N, "group", tls.group
    if tls.transport != "tcp":
        yield S2N, "transport", "QUIC"
    if spec.credential.is_merkle_tree:
        yield S2N, "certificate", "Merkle Tree Certificates"
    # s2n-tls verifies a staple's signer anew, and for that accepts only a path that ends at a root.
    if spec.credential.is_stapled and not spec.credential.sends_intermediates:
        yield S2N, "ocsp", "way to verify a staple from a known intermediate"
    if tls.certificate_compression:
        yield S2N, "certificate_compression", "certificate compression"
    if tls.handshake == "resumed" and spec.client_signature:
        yield S2N, "handshake", "resumption with client certificates"
    if tls.second_key_share_group and tls.handshake != "retry" and not is_post_quantum(tls.group):
        yield S2N, "fallback_group", "hello with two classical key shares"


def _oversized_messages(chain_bytes: Mapping[str, int], message_bytes: Mapping[str, int]) -> Iterator[_Lack]:
    for key, size_bytes in message_bytes.items():
        for stack, max_bytes in _MAX_CERTIFICATE_MESSAGE_BYTES.items():
            if size_bytes > max_bytes:
                yield (
                    stack,
                    key,
                    f"room for a chain of {chain_bytes[key]:,} bytes (its limit is {max_bytes:,}, "
                    "with the framing)",
                )
