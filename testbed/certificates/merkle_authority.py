"""Issues Merkle Tree Certificates, as in draft-ietf-plants-merkle-tree-certs-07.

Such a certificate is one X.509 leaf whose signature value proves that the leaf is in a subtree of its CA's
log. The peer either holds that subtree's hash already, as a landmark, or checks cosignatures over it.
"""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256

from cryptography import x509
from cryptography.hazmat import asn1

from ..chains import Cosigner, Landmark, MerkleTreeTrust
from .credential import Credential
from .encoding import (
    RELATIVE_OID,
    SEQUENCE,
    SET,
    der_children,
    der_contents,
    der_element,
    der_oid,
    tls_vector,
)
from .merkle_tree import inclusion_proof, subtree_hash
from .scts import SCT_LIST_OID
from .signing import SigningKey, TbsCertificate, tbs_certificate
from .templates import CertificateTemplate, ca_extensions, make_extension

MTC_PROOF_ALGORITHM = der_element(SEQUENCE, der_oid("1.3.6.1.5.5.7.6.67"))
_UNSIGNED_ALGORITHM = der_element(SEQUENCE, der_oid("1.3.6.1.5.5.7.6.36"))
_TRUST_ANCHOR_ID_ATTRIBUTE = der_oid("1.3.6.1.5.5.7.25.3")
_CA_EXTENSION_OID = x509.ObjectIdentifier("1.3.6.1.5.5.7.1.38")
# A trust anchor ID is an OID below this arc. The IDs here use the enterprise number for examples (RFC 5612).
_ENTERPRISES_ARC = "1.3.6.1.4.1"
_CA_ID, _MIRRORS_ID = "32473.1", "32473.2"
# A serial number is its log's number, followed by its entry's index in 48 bits. Each of these log
# numbers takes a byte more than the one before, which padding sometimes needs.
_LOG_NUMBERS, _INDEX_BITS = (1, 2**7, 2**15), 48
_NO_ENTRY_EXTENSIONS, _TBS_CERT_ENTRY = tls_vector(2), b"\0\1"


class MerkleAuthority:
    """A Merkle Tree CA, with its mirrors. It is an `Authority`.

    Each leaf gets a log of its own, whose other entries are null, and whose size gives the proof its length.
    """

    def __init__(self, keys: Sequence[SigningKey], proof_hashes: int, *, is_landmark: bool) -> None:
        """`keys` are those of the cosigners, of which the CA is the first."""
        self.key, self.path_keys = keys[0], ()
        # The draft wants cosignatures in the order of their IDs, with shorter IDs first.
        ids = _CA_ID, *(f"{_MIRRORS_ID}.{number}" for number in range(1, len(keys)))
        self._cosigners = {} if is_landmark else dict(zip(ids, keys, strict=True))
        # The bits of the entry's index alternate, so that the proof's hashes lie on its left and its right.
        self._end, self._index = 2**proof_hashes, 2**proof_hashes // 3

    def issue(self, leaf: CertificateTemplate, key: SigningKey, more_serial_bytes: int) -> Credential:
        log_number = _LOG_NUMBERS[min(max(0, more_serial_bytes), len(_LOG_NUMBERS) - 1)]
        template = replace(_as_merkle_leaf(leaf), serial=log_number << _INDEX_BITS | self._index)
        tbs = tbs_certificate(template, key, self.key)
        tbs = tbs._replace(signature_algorithm=MTC_PROOF_ALGORITHM, issuer=_ca_name())
        log = {self._index: _log_entry(tbs)}
        digest = subtree_hash(log, 0, self._end)
        proof = (
            _NO_ENTRY_EXTENSIONS,
            (0).to_bytes(6) + self._end.to_bytes(6),
            tls_vector(2, *inclusion_proof(log, self._index, 0, self._end)),
            tls_vector(3, *(self._cosignature(name, log_number, digest) for name in self._cosigners)),
        )
        trust = MerkleTreeTrust(
            _CA_ID,
            tuple(Cosigner(name, signer.verifying_key) for name, signer in self._cosigners.items()),
            None if self._cosigners else Landmark(log_number, 0, self._end, digest.hex()),
        )
        anchor = _ca_certificate(self.key, log_number)
        return Credential((tbs.with_signature(b"".join(proof)),), anchor, merkle_tree=trust)

    def _cosignature(self, cosigner_id: str, log_number: int, digest: bytes) -> bytes:
        name, origin = (
            tls_vector(1, f"oid/{_ENTERPRISES_ARC}.{dotted}".encode())
            for dotted in (cosigner_id, f"{_CA_ID}.0.{log_number}")
        )
        no_timestamp, subtree = bytes(8), (0).to_bytes(8) + self._end.to_bytes(8) + digest
        signature = self._cosigners[cosigner_id].sign(
            b"subtree/v1\n\0" + name + no_timestamp + origin + subtree
        )
        return tls_vector(1, _binary_id(cosigner_id)) + tls_vector(2, signature)


def _as_merkle_leaf(leaf: CertificateTemplate) -> CertificateTemplate:
    """Drops the SCTs, whose job the CA's own log does, and names the CA wherever the leaf names its issuer.

    A self-signed leaf may also call itself a CA, which it no longer is.
    """
    leaf = leaf.without_extension(SCT_LIST_OID)
    for item in leaf.extensions:
        if isinstance(item.value, x509.AuthorityKeyIdentifier):
            leaf = leaf.with_extension(
                make_extension(x509.AuthorityKeyIdentifier(_binary_id(_CA_ID), None, None))
            )
        elif isinstance(item.value, x509.BasicConstraints) and item.value.ca:
            leaf = leaf.without_extension(item.oid)
    return leaf


def _log_entry(tbs: TbsCertificate) -> bytes:
    """Returns the MTCLogEntry of a certificate, which has a hash in the place of the public key."""
    key = der_children(tbs.spki)[0] + asn1.encode_der(sha256(tbs.spki).digest())
    fields = tbs.version, tbs.issuer, tbs.validity, tbs.subject, key, tbs.extensions
    return _NO_ENTRY_EXTENSIONS + _TBS_CERT_ENTRY + b"".join(fields)


def _ca_certificate(key: SigningKey, log_number: int) -> x509.Certificate:
    """Returns the CA's certificate, which is unsigned (RFC 9925) because its key may sign only subtrees."""
    serials = map(asn1.encode_der, (log_number << _INDEX_BITS, (log_number + 1 << _INDEX_BITS) - 1))
    parameters = der_element(SEQUENCE, key.signature_algorithm_id(), *serials)
    marker = make_extension(x509.UnrecognizedExtension(_CA_EXTENSION_OID, parameters), critical=True)
    template = CertificateTemplate(
        x509.Name([]), x509.Name([]), 1, (*ca_extensions(_binary_id(_CA_ID)), marker)
    )
    tbs = tbs_certificate(template, key, key)
    name = _ca_name()
    return tbs._replace(signature_algorithm=_UNSIGNED_ALGORITHM, issuer=name, subject=name).with_signature(
        b""
    )


def _ca_name() -> bytes:
    attribute = der_element(
        SEQUENCE, _TRUST_ANCHOR_ID_ATTRIBUTE, der_element(RELATIVE_OID, _binary_id(_CA_ID))
    )
    return der_element(SEQUENCE, der_element(SET, attribute))


def _binary_id(dotted: str) -> bytes:
    whole, arc = (der_contents(der_oid(oid)) for oid in (f"{_ENTERPRISES_ARC}.{dotted}", _ENTERPRISES_ARC))
    return whole.removeprefix(arc)
