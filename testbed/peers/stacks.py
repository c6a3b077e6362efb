"""Refuses a profile that its TLS library, s2n-tls or rustls, does not support, and says whether the other one
does.
"""

from collections.abc import Iterator

from ..chains import Chains
from ..errors import ProfileError
from ..profile import CertificateSpec, Profile, TlsSettings, is_post_quantum

STACKS = ("s2n-tls", "rustls")
_S2N, _RUSTLS = STACKS
_STACK_THAT_LACKS = {"MLKEM768": _S2N, "secp521r1": _RUSTLS, "Ed25519": _S2N}
# These limit the body of a Certificate message. rustls buffers 64 KiB, which must hold the rest of the flight
# too.
_MAX_CERTIFICATE_MESSAGE_BYTES = {_S2N: 2**16, _RUSTLS: 60_000}


def s2n_supports(name: str) -> bool:
    return _STACK_THAT_LACKS.get(name) != _S2N


def check_stack_supports_profile(profile: Profile, chains: Chains) -> None:
    unsupported = list(_unsupported_features(profile.tls, profile.certificates, chains))
    for stack, key, what in unsupported:
        if stack == profile.tls.stack:
            (other,) = set(STACKS) - {stack}
            theirs = next((what for stack, _, what in unsupported if stack == other), None)
            remedy = f"{other} has no {theirs}" if theirs else f'{other} has: set stack = "{other}"'
            raise ProfileError(key, f"{stack} has no {what}, and {remedy}")


def _unsupported_features(
    tls: TlsSettings, spec: CertificateSpec, chains: Chains
) -> Iterator[tuple[str, str, str]]:
    """Yields each feature of the profile that a library lacks, as the library, the profile's key and the
    feature's name.
    """
    leaf, *issuers = chains.server.algorithms
    from_file = "chain_file" if (spec.chain_file or spec.outline) and not spec.signature else "signature"
    named = [("group", tls.group), ("fallback_group", tls.fallback_group), (from_file, leaf)]
    named += [("issuers" if spec.issuers else from_file, issuer) for issuer in issuers]
    for key, name in (*named, ("client_signature", spec.client_signature)):
        if name in _STACK_THAT_LACKS:
            yield _STACK_THAT_LACKS[name], key, name
    if tls.certificate_compression:
        yield _S2N, "certificate_compression", "certificate compression"
    if tls.handshake == "resumed" and chains.client:
        yield _S2N, "handshake", "resumption with client certificates"
    if tls.second_key_share_group and tls.handshake != "retry" and not is_post_quantum(tls.group):
        yield _S2N, "fallback_group", "hello with two classical key shares"
    for key, chain in (("chain", chains.server), ("client_chain", chains.client)):
        for stack, max_bytes in _MAX_CERTIFICATE_MESSAGE_BYTES.items():
            # A Certificate message has 4 bytes of framing, and 5 more for each certificate.
            if chain and chain.chain_bytes + 4 + 5 * (len(chain.algorithms) - 1) > max_bytes:
                yield stack, key, f"room for a chain of {chain.chain_bytes:,} bytes"
