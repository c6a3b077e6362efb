"""Fetches a URL with Python's standard library, as a sweep's `client_command`.

ML-KEM and ML-DSA need a Python that is built with OpenSSL 3.5 or later.
"""

import contextlib
import os
import ssl
import urllib.request

context = ssl.create_default_context(cafile=os.environ["PQTTLB_ROOT"])
# Python can ask only for a classical group. Otherwise it offers OpenSSL's default ones.
if "MLKEM" not in (group := os.environ["PQTTLB_GROUP"]):
    # Debian 12's Python refuses the name X25519, which is its default key share anyway.
    with contextlib.suppress(ssl.SSLError):
        context.set_ecdh_curve({"x25519": "X25519", "secp256r1": "prime256v1"}.get(group, group))
if chain := os.environ["PQTTLB_CHAIN"]:
    context.load_cert_chain(chain, os.environ["PQTTLB_KEY"])
with urllib.request.urlopen(os.environ["PQTTLB_URL"], context=context) as response:
    response.read()
