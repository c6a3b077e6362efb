"""Finds the chain that a server would send among a user's certificates, and the key that belongs to it."""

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
from .fields import common_host, extensions_of, is_only_an_authority, listed_host, quoted_name
from .file_formats import read_certificates, read_private_key

_MOST_CERTIFICATES = 64
_UNREADABLE = (ValueError, TypeError, KeyError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)

Certificates = Sequence[x509.Certificate]


@dataclass(frozen=True)
class UserChain:
    """A user's chain, from the leaf up."""

    sent: tuple[x509.Certificate, ...]
    """Without the root."""
    anchor: x509.Certificate
    """The root, or the highest certificate that the file has."""
    algorithms: tuple[str, ...]
    """Of the keys, from the leaf's to the root's."""
    host: str
    lists_host: bool
    """Whether the leaf's subjectAltName has that name, so that a client can verify it."""
    notes: tuple[str, ...] = field(compare=False)
    """Whatever was done to the file's certificates to get this chain."""

    @property
    def is_self_signed(self) -> bool:
        return _is_root(self.sent[0])


def read_chain(path: Path) -> UserChain:
    in_file = read_certificates(path)
    if len(distinct := list(dict.fromkeys(in_file))) > _MOST_CERTIFICATES:
        raise _refusal(path, f"it has over {_MOST_CERTIFICATES} certificates: keep only the server's chain")
    try:
        for certificate in distinct:
            # The library parses these on first use.
            _ = certificate.subject, certificate.issuer, extensions_of(certificate)
        taken = _path_from(_leaf(distinct, path), distinct, path)
        sent = taken[:-1] if len(taken) > 1 and _is_root(taken[-1]) else taken
        names = (*map(algorithms.of_key, sent), algorithms.of_signer(sent[-1]))
    except _UNREADABLE as error:
        raise _refusal(
            path, f"a field of a certificate is malformed ({error}): have it issued again"
        ) from None
    if len(sent) > MAX_ISSUERS:
        raise _refusal(path, f"it has {len(sent)} certificates below its root: keep the lowest {MAX_ISSUERS}")
    listed = listed_host(sent[0])
    host = listed or common_host(sent[0]) or HOST_NAME
    return UserChain(tuple(sent), taken[-1], names, host, bool(listed), _notes(in_file, taken))


def _refusal(path: Path, why: str) -> ProfileError:
    return ProfileError("chain_file", f"{path}: {why}")


def _leaf(certificates: Certificates, path: Path) -> x509.Certificate:
    """The one that has issued none of the others. An authority counts only as a lone root."""
    lowest = [
        one
        for one in certificates
        if not any(other.subject != one.subject and other.issuer == one.subject for other in certificates)
    ]
    leaves = [one for one in lowest if not is_only_an_authority(one)]
    if len(leaves) > 1:
        raise _refusal(
            path, f"it has the certificates of several servers, {_named(leaves)}: keep one of those"
        )
    if leaves or (len(certificates) == 1 and _is_root(certificates[0])):
        return (leaves or certificates)[0]
    raise _refusal(
        path,
        f"it has only authorities, {_named(certificates)}, and no server's certificate: give the file that "
        "has both, such as certbot's fullchain.pem",
    )


def _path_from(leaf: x509.Certificate, certificates: Certificates, path: Path) -> list[x509.Certificate]:
    """The shortest to a root in the file, or else the longest. Of equals, it is the file's first."""
    paths = {leaf: [leaf]}
    # The list grows while it is walked, which makes this a breadth-first search.
    for lower in (reached := [leaf]):
        for upper in certificates:
            if upper not in paths and _issued(lower, upper):
                paths[upper] = [*paths[lower], upper]
                reached.append(upper)
    rooted = (own for top, own in paths.items() if _is_root(top))
    taken = next(rooted, None) or max(paths.values(), key=len)
    if strangers := [one for one in certificates if one not in paths]:
        missing = f"add {quoted_name(taken[-1].issuer)}, which issued {_named(taken[-1:])}, or "
        raise _refusal(
            path,
            f"no chain leads from {_named([leaf])} to {_named(strangers)}: "
            f"{'' if _is_root(taken[-1]) else missing}remove {_named(strangers)}",
        )
    return taken


def _notes(in_file: Certificates, taken: Certificates) -> tuple[str, ...]:
    distinct = list(dict.fromkeys(in_file))
    top = "" if _is_root(taken[-1]) else f", under {quoted_name(taken[-1].issuer)}"
    notes = {
        "a certificate that it repeats is sent once": len(distinct) < len(in_file),
        f"of its several paths, that of {_named(taken)}{top} is taken": len(taken) < len(distinct),
        f"its certificates are taken in the order {_named(taken)}": [c for c in distinct if c in taken]
        != taken,
        "it has a leaf alone, where servers send an intermediate too, as in certbot's fullchain.pem": (
            len(taken) == 1 and bool(top)
        ),
        "its leaf lists no host name, so the client verifies the chain and no name": not listed_host(
            taken[0]
        ),
    }
    return tuple(note for note, holds in notes.items() if holds)


def read_key(path: Path, chain: UserChain) -> PrivateKeyTypes:
    key, leaf = read_private_key(path), chain.sent[0]
    if leaf.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS:
        fault = "is for RSA-PSS alone, and neither stack signs with such a key: "
    elif key.public_key() != leaf.public_key():
        fault = f"is not the key of the leaf, {_named([leaf])}: give that one's, or "
    else:
        return key
    raise ProfileError("key_file", f"{path} {fault}leave key_file out, to measure a stand-in")


def _issued(lower: x509.Certificate, upper: x509.Certificate) -> bool:
    if lower.issuer != upper.subject:
        return False
    try:
        lower.verify_directly_issued_by(upper)
    except InvalidSignature:
        return False
    except (ValueError, TypeError, UnsupportedAlgorithm):
        # The names must do for an algorithm such as SHA-1, which a stand-in replaces.
        return True
    return True


def _is_root(certificate: x509.Certificate) -> bool:
    return _issued(certificate, certificate)


def _named(certificates: Certificates) -> str:
    return ", ".join(quoted_name(certificate.subject) for certificate in certificates)
