"""Makes the OCSP response that a server staples to its leaf (RFC 6960)."""

from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import ocsp

from .algorithms import signature_hash_for
from .credential import Authority
from .signing import VALID_FROM
from .templates import LAST_UTCTIME_DATE


def good_ocsp_response(leaf: x509.Certificate, authority: Authority) -> bytes:
    """Returns the smallest response that RFC 5019 allows: the issuer signs it itself, so it carries no
    responder's certificate.
    """
    key, issuer = authority.key, authority.certificate
    status, validity = ocsp.OCSPCertStatus.GOOD, (VALID_FROM, LAST_UTCTIME_DATE)
    builder = ocsp.OCSPResponseBuilder().add_response(leaf, issuer, SHA1(), status, *validity, None, None)
    builder = builder.responder_id(ocsp.OCSPResponderEncoding.HASH, issuer)
    while True:
        response = builder.sign(key.private, signature_hash_for(key.algorithm))
        if key.has_wanted_length(response.signature):
            return response.public_bytes(Encoding.DER)
