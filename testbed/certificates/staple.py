"""Makes the OCSP response that a server staples to its leaf (RFC 6960)."""

from hashlib import sha1

from cryptography import x509
from cryptography.hazmat import asn1

from .credential import Authority
from .encoding import SEQUENCE, der_children, der_contents, der_element, der_oid
from .signing import VALID_FROM, TbsCertificate
from .templates import LAST_UTCTIME_DATE

_SHA1 = der_element(SEQUENCE, der_oid("1.3.14.3.2.26"), asn1.encode_der(asn1.Null()))
_BASIC_RESPONSE = der_oid("1.3.6.1.5.5.7.48.1.1")
_SUCCESSFUL, _GOOD = der_element(0x0A, b"\0"), der_element(0x80)
_TAG_0, _TAG_2 = 0xA0, 0xA2


def good_ocsp_response(leaf: x509.Certificate, authority: Authority) -> bytes:
    """Returns the smallest response that RFC 5019 allows: the issuer signs it itself, so it carries no
    responder's certificate. It is encoded here, because `cryptography` signs only with its own algorithms.
    """
    key, fields = authority.key, TbsCertificate(*der_children(leaf.tbs_certificate_bytes))
    # The contents of a BIT STRING begin with its number of unused bits.
    issuer_key = der_contents(der_children(key.spki)[1])[1:]
    name_hash, key_hash = (asn1.encode_der(sha1(part).digest()) for part in (fields.issuer, issuer_key))
    start, end = (asn1.encode_der(asn1.GeneralizedTime(time)) for time in (VALID_FROM, LAST_UTCTIME_DATE))
    certificate_id = der_element(SEQUENCE, _SHA1, name_hash, key_hash, fields.serial)
    status = der_element(SEQUENCE, certificate_id, _GOOD, start, der_element(_TAG_0, end))
    data = der_element(SEQUENCE, der_element(_TAG_2, key_hash), start, der_element(SEQUENCE, status))
    signature = asn1.encode_der(asn1.BitString(key.sign(data), 0))
    basic = der_element(SEQUENCE, data, key.signature_algorithm_id(), signature)
    response = der_element(SEQUENCE, _BASIC_RESPONSE, asn1.encode_der(basic))
    return der_element(SEQUENCE, _SUCCESSFUL, der_element(_TAG_0, response))
