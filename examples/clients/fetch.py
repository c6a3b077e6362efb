"""Fetches a URL with Python's standard library, as a sweep's `client_command`.

Python cannot ask for every group, so `openssl.cnf` does that. ML-KEM and ML-DSA need a Python that is built
with OpenSSL 3.5 or later.
"""

import os
import ssl
import urllib.request

context = ssl.create_default_context(cafile=os.environ["PQTTLB_ROOT"])
if chain := os.environ["PQTTLB_CHAIN"]:
    context.load_cert_chain(chain, os.environ["PQTTLB_KEY"])
with urllib.request.urlopen(os.environ["PQTTLB_URL"], context=context) as response:
    response.read()
