"""Steers the endpoint on loopback, where any other TLS program can take the other side."""

import json
import subprocess
from contextlib import contextmanager

from pqttlb.experiments.axes import SIGNATURE
from pqttlb.testbed.binaries import installed_binaries
from pqttlb.testbed.chains import HOST_NAME, mint
from pqttlb.testbed.trial import Tls

ENDPOINT = installed_binaries().endpoint
GROUPS = [
    "x25519",
    "secp256r1",
    "secp384r1",
    "secp521r1",
    "X25519MLKEM768",
    "SecP256r1MLKEM768",
    "SecP384r1MLKEM1024",
    "MLKEM1024",
]
SIGNATURES = ["RSA-2048", "ECDSA-P256", "ECDSA-P384", "ML-DSA-44", "ML-DSA-65", "ML-DSA-87"]


def chain_of(signature=SIGNATURE.default, chain_bytes=None):
    (chain,) = mint(ENDPOINT, [Tls("x25519", signature, chain_bytes)]).values()
    return chain


def save(chain, folder):
    """As the files that other programs want: the leaf, the intermediate, both, the key and the root."""
    leaf, end, intermediate = chain.chain_pem.partition("-----END CERTIFICATE-----\n")
    contents = {"leaf": leaf + end, "intermediate": intermediate, "chain": chain.chain_pem}
    for name, content in {**contents, "key": chain.key_pem, "root": chain.root_pem}.items():
        (folder / f"{name}.pem").write_text(content)


@contextmanager
def _endpoint(role, profile):
    with subprocess.Popen(
        [ENDPOINT, role], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def ask(**request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        ask(profiles=[profile])
        yield ask


@contextmanager
def serving(chain, group="x25519", x25519="aws-lc", usage=None):
    """Our server, for one connection. Gives its address, and at the end fills in `usage`."""
    profile = {"group": group, "x25519": x25519, "chain_pem": chain.chain_pem, "key_pem": chain.key_pem}
    with _endpoint("server", profile) as ask:
        yield ask(op="listen", lane=0, profile=0, address="127.0.0.1:0", span_ns=10**9)["address"]
        used = ask(op="stop", lane=0)["usage"]
    if usage is not None:
        usage.update(used)


def fetch(
    address,
    chain,
    group="x25519",
    signature="ECDSA-P256",
    payload_bytes=0,
    host=HOST_NAME,
    timeout_s=30,
    x25519="aws-lc",
):
    """One connection by our client. Gives its outcome, and how far it got with what it used."""
    profile = {
        "group": group,
        "x25519": x25519,
        "signature": signature,
        "host": host,
        "root_pem": chain.root_pem,
    }
    with _endpoint("client", profile) as ask:
        report = ask(
            lane=0,
            profile=0,
            address=address,
            span_ns=10**9,
            payload_bytes=payload_bytes,
            timeout_ns=int(timeout_s * 1e9),
        )
    return report["failure"]["kind"] if report["failure"] else "ok", report["progress"] | report["usage"]
