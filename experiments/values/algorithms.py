"""Names the algorithms that the TLS libraries have. Any other name in a sweep is that of a scheme."""

from collections.abc import Iterable

# These are the key exchange groups by their IANA names, each with its accepted aliases.
GROUPS: dict[str, tuple[str, ...]] = {
    "x25519": ("curve25519",),
    "secp256r1": ("P-256", "prime256v1", "CurveP256"),
    "secp384r1": ("P-384", "CurveP384"),
    "secp521r1": ("P-521", "CurveP521"),
    "X25519MLKEM768": (),
    "SecP256r1MLKEM768": ("P256-MLKEM768",),
    "SecP384r1MLKEM1024": ("P384-MLKEM1024",),
    "MLKEM768": (),
    "MLKEM1024": (),
}
SIGNATURES: dict[str, tuple[str, ...]] = {
    "RSA-2048": (),
    "RSA-3072": (),
    "RSA-4096": (),
    "ECDSA-P256": ("P-256", "prime256v1", "secp256r1", "ecdsa_secp256r1_sha256"),
    "ECDSA-P384": ("P-384", "secp384r1", "ecdsa_secp384r1_sha384"),
    "ECDSA-P521": ("P-521", "secp521r1", "ecdsa_secp521r1_sha512"),
    "Ed25519": (),
    "ML-DSA-44": (),
    "ML-DSA-65": (),
    "ML-DSA-87": (),
}


def scheme_names(values: Iterable[str | tuple[str, ...] | None]) -> list[str]:
    """Returns the names of the schemes among groups, signatures and lists of issuers, each once. A hybrid is
    written as its classical group, a `+` and its KEM.
    """
    names = (name for value in values if value for name in ([value] if isinstance(value, str) else value))
    kems_and_signatures = (name.rpartition("+")[2] for name in names)
    return list(dict.fromkeys(n for n in kems_and_signatures if n not in GROUPS and n not in SIGNATURES))
