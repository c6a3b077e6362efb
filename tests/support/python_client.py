"""Fetches $PQTTLB_URL as a user's client would, or misbehaves in the manner that its argument names.

A manner other than `broken` and `any-group` behaves for the first, untimed connection, which asks for another
size than a test does.
"""

import contextlib
import os
import socket
import ssl
import sys
import time
from urllib.parse import urlsplit

url = urlsplit(os.environ["PQTTLB_URL"])
manner = "plain" if url.path == "/20000" and sys.argv[1] not in ("broken", "any-group") else sys.argv[1]
context = ssl.create_default_context(cafile=os.environ["PQTTLB_ROOT"])
context.keylog_filename = None
if manner not in ("any-group", "tls-1.2"):
    # Some builds of Python refuse this name. Their OpenSSL has no ML-KEM, and so it offers x25519 first.
    with contextlib.suppress(ssl.SSLError):
        context.set_ecdh_curve("X25519")
if manner == "other-group":
    context.set_ecdh_curve("secp384r1")
if manner == "tls-1.2":
    context.maximum_version = ssl.TLSVersion.TLSv1_2
if os.environ["PQTTLB_CHAIN"] and manner != "anonymous":
    context.load_cert_chain(os.environ["PQTTLB_CHAIN"], os.environ["PQTTLB_KEY"])


def fetch(session=None):
    tcp = socket.create_connection((url.hostname, url.port or 443))
    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if manner == "no-hello":
        return None
    tls = context.wrap_socket(tcp, server_hostname=url.hostname, session=session)
    if manner == "no-request":
        return None
    time.sleep(0.3 * (manner == "slow-request"))
    tls.sendall(f"GET {url.path} HTTP/1.0\r\n\r\n".encode())
    while tls.recv(2**16) and manner != "stops-early":
        pass
    return tls.session


if manner == "broken":
    sys.exit("x" * 10**7 + "\nno such option")
time.sleep(0.3 * (manner == "sleeps"))
if manner != "never-connects":
    session = fetch()
if manner in ("twice", "resumes"):
    fetch(session if manner == "resumes" else None)
time.sleep(600 * (manner == "lingers"))
sys.exit("zebrafinch" if manner == "fails" else 0)
