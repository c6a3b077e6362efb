"""Refuses a chain whose schemes have keys and signatures that no handshake can carry, before it is built."""

from collections.abc import Mapping, Sequence

from ..errors import ProfileError
from ..profile import CredentialSpec
from ..schemes.scheme import MAX_CERTIFICATE_MESSAGE_BYTES, Scheme


def check_schemes_fit(
    schemes: Mapping[str, Scheme],
    algorithms: Sequence[str],
    spec: CredentialSpec,
    scts: int,
    *,
    is_clients: bool,
) -> None:
    """Adds up what the schemes alone put into the Certificate message. `algorithms` run from the leaf's to
    the root's.
    """
    sent = len(algorithms) - 1 if spec.sends_intermediates and not spec.is_merkle_tree else 1
    signers = (
        [algorithms[1]] * (spec.cosigners or 0) if spec.is_merkle_tree else list(algorithms[1 : sent + 1])
    )
    signers += [algorithms[1]] * (scts * (not spec.is_merkle_tree) + spec.is_stapled)
    parts = [(name, schemes[name].public_key_bytes) for name in algorithms[:sent] if name in schemes]
    parts += [(name, schemes[name].output_bytes) for name in signers if name in schemes]
    if (total_bytes := sum(size for _, size in parts)) > MAX_CERTIFICATE_MESSAGE_BYTES:
        name = max(parts, key=lambda part: part[1])[0]
        raise ProfileError(
            "client_signature" if is_clients else "signature" if name == algorithms[0] else "issuers",
            f"with {name}, the keys and signatures in the certificates take {total_bytes:,} bytes, "
            "and rustls "
            f"takes a chain of up to {MAX_CERTIFICATE_MESSAGE_BYTES:,}: use it at fewer levels of the chain",
        )
