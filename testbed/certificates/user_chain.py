"""Picks out, from the certificates in a user's file, the chain that a server would send, and reads the key
that belongs to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import PublicKeyAlgorithmOID

from ..chains import HOST_NAME, MAX_ISSUERS
from ..errors import ProfileError
from . import algorithms
from .fields import (
    extensions_of,
    host_in_common_name,
    host_in_subject_alt_name,
    is_ca_without_host_name,
    quoted_name,
)
from .file_formats import read_certificates, read_private_key

_MAX_CERTIFICATES = 64
_PARSE_ERRORS = (ValueError, TypeError, KeyError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)

Certificates = Sequence[x509.Certificate]


@dataclass(frozen=True)
class UserChain:
    """The chain in a user's `chain_file`, in order from the leaf upwards."""

    sent: tuple[x509.Certificate, ...]
    """The certificates that a server sends, which do not include the root."""
    anchor: x509.Certificate
    """The root, or the highest certificate in the file if it has no root."""
    algorithms: tuple[str, ...]
    """The algorithm of each certificate's key, from the leaf's to the root's."""
    host: str
    lists_host: bool
    """Whether the leaf's subjectAltName lists `host`, so that a client can verify that name."""
    notes: tuple[str, ...] = field(compare=False)
    """Notes for the user on any reordering or omission that was needed to get this chain from the file."""

    @property
    def is_self_signed(self) -> bool:
        return _is_root(self.sent[0])


def read_chain(path: Path) -> UserChain:
    in_file = read_certificates(path)
    if len(distinct := list(dict.fromkeys(in_file))) > _MAX_CERTIFICATES:
        raise _file_error(path, f"it has over {_MAX_CERTIFICATES} certificates: keep only the server's chain")
    try:
        for certificate in distinct:
            # `cryptography` parses these fields on first use, so they are touched here to catch a malformed
            # one.
            _ = certificate.subject, certificate.issuer, extensions_of(certificate)
        taken = _path_to_root(_find_leaf(distinct, path), distinct, path)
        sent = taken[:-1] if len(taken) > 1 and _is_root(taken[-1]) else taken
        names = (*map(algorithms.key_algorithm, sent), algorithms.signer_algorithm(sent[-1]))
    except _PARSE_ERRORS as error:
        raise _file_error(
            path, f"a field of a certificate is malformed ({error}): have it issued again"
        ) from None
    if len(sent) > MAX_ISSUERS:
        raise _file_error(
            path, f"it has {len(sent)} certificates below its root: keep the lowest {MAX_ISSUERS}"
        )
    listed = host_in_subject_alt_name(sent[0])
    host = listed or host_in_common_name(sent[0]) or HOST_NAME
    return UserChain(tuple(sent), taken[-1], names, host, bool(listed), _chain_file_notes(in_file, taken))


def _file_error(path: Path, why: str) -> ProfileError:
    return ProfileError("chain_file", f"{path}: {why}")


def _find_leaf(certificates: Certificates, path: Path) -> x509.Certificate:
    """Returns the certificate that has issued none of the others. A CA's certificate qualifies only if it is
    a lone self-signed one.
    """
    lowest = [
        certificate
        for certificate in certificates
        if not any(
            other.subject != certificate.subject and other.issuer == certificate.subject
            for other in certificates
        )
    ]
    leaves = [certificate for certificate in lowest if not is_ca_without_host_name(certificate)]
    if len(leaves) > 1:
        raise _file_error(
            path, f"it has the certificates of several servers, {_subject_names(leaves)}: keep one of those"
        )
    if leaves or (len(certificates) == 1 and _is_root(certificates[0])):
        return (leaves or certificates)[0]
    raise _file_error(
        path,
        f"it has only authorities, {_subject_names(certificates)}, and no server's certificate: give the "
        "file that has both, such as certbot's fullchain.pem",
    )


def _path_to_root(leaf: x509.Certificate, certificates: Certificates, path: Path) -> list[x509.Certificate]:
    """Returns the shortest path from the leaf to a root in the file, or the longest path if there is no root.
    Ties go by file order.
    """
    paths = {leaf: [leaf]}
    # The list grows while it is walked, which makes this a breadth-first search.
    for lower in (reached := [leaf]):
        for upper in certificates:
            if upper not in paths and _is_issued_by(lower, upper):
                paths[upper] = [*paths[lower], upper]
                reached.append(upper)
    rooted = (path_to_top for top, path_to_top in paths.items() if _is_root(top))
    taken = next(rooted, None) or max(paths.values(), key=len)
    if unrelated := [certificate for certificate in certificates if certificate not in paths]:
        missing = f"add {quoted_name(taken[-1].issuer)}, which issued {_subject_names(taken[-1:])}, or "
        raise _file_error(
            path,
            f"no chain leads from {_subject_names([leaf])} to {_subject_names(unrelated)}: "
            f"{'' if _is_root(taken[-1]) else missing}remove {_subject_names(unrelated)}",
        )
    return taken


def _chain_file_notes(in_file: Certificates, taken: Certificates) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(in_file))
    top = "" if _is_root(taken[-1]) else f", under {quoted_name(taken[-1].issuer)}"
    is_reordered = [certificate for certificate in distinct if certificate in taken] != taken
    names, has_host = _subject_names(taken), host_in_subject_alt_name(taken[0])
    notes = {
        "a certificate that it repeats is sent once": len(distinct) < len(in_file),
        f"of its several paths, that of {names}{top} is taken": len(taken) < len(distinct),
        f"its certificates are taken in the order {names}": is_reordered,
        "it has a leaf alone, where servers send an intermediate too, as in certbot's fullchain.pem": (
            len(taken) == 1 and bool(top)
        ),
        "its leaf lists no host name, so the client verifies the chain and no name": not has_host,
    }
    return tuple(note for note, holds in notes.items() if holds)


def read_key(path: Path, chain: UserChain) -> PrivateKeyTypes:
    key, leaf = read_private_key(path), chain.sent[0]
    if leaf.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS:
        fault = "is for RSA-PSS alone, and neither stack signs with such a key: "
    elif key.public_key() != leaf.public_key():
        fault = f"is not the key of the leaf, {_subject_names([leaf])}: give that one's, or "
    else:
        return key
    raise ProfileError("key_file", f"{path} {fault}leave key_file out, to measure a stand-in")


def _is_issued_by(lower: x509.Certificate, upper: x509.Certificate) -> bool:
    if lower.issuer != upper.subject:
        return False
    try:
        lower.verify_directly_issued_by(upper)
    except InvalidSignature:
        return False
    except (ValueError, TypeError, UnsupportedAlgorithm):
        # The signature of an algorithm such as SHA-1 cannot be verified here, so matching names suffice. A
        # stand-in replaces that signature.
        return True
    return True


def _is_root(certificate: x509.Certificate) -> bool:
    return _is_issued_by(certificate, certificate)


def _subject_names(certificates: Certificates) -> str:
    return ", ".join(quoted_name(certificate.subject) for certificate in certificates)
