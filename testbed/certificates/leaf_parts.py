"""Weighs the parts of a leaf certificate that prove its issuance in public: SCTs, or a Merkle Tree proof."""

from collections import Counter
from functools import lru_cache

from cryptography.hazmat import asn1

from .encoding import EXTENSIONS, der_children, der_contents, split_tls_vector
from .merkle_authority import MTC_PROOF_ALGORITHM
from .scts import SCT_LIST_OID


def leaf_part_sizes(leaf: bytes) -> Counter[str]:
    """Returns the bytes of each such part that a leaf in DER has, with the part's own framing."""
    try:
        return _part_sizes(leaf).copy()
    except (ValueError, IndexError):
        # TLS libraries accept some certificates that are not strict DER. Those are weighed whole.
        return Counter()


@lru_cache(maxsize=256)
def _part_sizes(leaf: bytes) -> Counter[str]:
    tbs, algorithm, signature = der_children(leaf)
    sizes, last_field = Counter[str](), der_children(tbs)[-1]
    for extension in der_children(der_contents(last_field)) if last_field[0] == EXTENSIONS else ():
        if der_contents(extension).startswith(asn1.encode_der(SCT_LIST_OID)):
            sizes["SCTs"] = len(extension)
    if algorithm == MTC_PROOF_ALGORITHM:
        # A BIT STRING begins with its number of unused bits. The subtree's start and end take 12 bytes.
        proof = der_contents(signature)[1:]
        _, signatures = split_tls_vector(split_tls_vector(proof, 2)[1][12:], 2)
        cosignature_bytes = len(split_tls_vector(signatures, 3)[0])
        sizes.update({"inclusion proof": len(proof) - cosignature_bytes, "cosignatures": cosignature_bytes})
    return +sizes
