"""Both roles against OpenSSL, which shares neither the TLS code nor the post-quantum code."""

import itertools
import re
import shutil
import subprocess

import pytest
from command import ROOT
from loopback import GROUPS, SIGNATURES, chain_of, fetch, save, serving
from needs import need

from pqttlb.testbed.chains import HOST_NAME

PAYLOAD_BYTES = 50_000
# As OpenSSL reports the server's signature.
SCHEMES = {
    "RSA-2048": "RSA-PSS|rsa_pss_rsae_sha256",
    "ECDSA-P256": "ECDSA$|ecdsa_secp256r1_sha256",
    "ECDSA-P384": "ECDSA$|ecdsa_secp384r1_sha384",
    "ML-DSA-44": "mldsa44",
    "ML-DSA-65": "mldsa65",
    "ML-DSA-87": "mldsa87",
}

pytestmark = pytest.mark.parametrize(
    ("group", "signature", "x25519"),
    [
        *itertools.product(GROUPS, SIGNATURES, ["aws-lc"]),
        *itertools.product(["x25519", "X25519MLKEM768"], ["ECDSA-P256"], ["core"]),
    ],
)


@pytest.fixture(scope="module")
def chains():
    return {signature: chain_of(signature, 16_384) for signature in SIGNATURES}


@pytest.fixture
def openssl(group, signature):
    program = shutil.which("openssl", path=ROOT / ".tools/openssl/bin") or shutil.which("openssl")
    need(program, "needs the openssl command")
    if "MLKEM" in group or "ML-DSA" in signature:
        kems = subprocess.run([program, "list", "-kem-algorithms"], capture_output=True, text=True).stdout
        need("MLKEM" in kems, "needs OpenSSL 3.5 or later, on PATH or where .ci/run puts it")
    return program


def test_our_client_fetches_from_openssl(openssl, chains, tmp_path, group, signature, x25519):
    save(chains[signature], tmp_path)
    (tmp_path / str(PAYLOAD_BYTES)).write_bytes(bytes(PAYLOAD_BYTES))
    options = f"-accept 127.0.0.1:0 -naccept 1 -tls1_3 -groups {group} -WWW"
    files = "-cert leaf.pem -cert_chain intermediate.pem -key key.pem"
    command = [openssl, "s_server", *options.split(), *files.split()]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(line.split()[1] for line in server.stdout if line.startswith("ACCEPT"))
            outcome, got = fetch(address, chains[signature], group, signature, PAYLOAD_BYTES, x25519=x25519)
        finally:
            server.kill()
    assert outcome == "ok"
    assert got["handshake_bytes_down"] > 16_384
    assert got["core_shared_secrets"] == (x25519 == "core")


def test_openssl_fetches_from_our_server(openssl, chains, tmp_path, group, signature, x25519):
    save(chains[signature], tmp_path)
    checks = f"-CAfile root.pem -verify_return_error -x509_strict -verify_hostname {HOST_NAME}"
    expected = b"HTTP/1.1 200 OK\r\nContent-Length: 50000\r\n\r\n" + b"x" * PAYLOAD_BYTES
    usage = {}
    with serving(chains[signature], group, x25519, usage) as address:
        options = f"-connect {address} -tls1_3 -groups {group} -brief -nocommands {checks}"
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(
            ["timeout", "30", openssl, "s_client", *options.split()], cwd=tmp_path, **pipes
        ) as client:
            client.stdin.write(b"GET /50000 HTTP/1.1\r\n\r\n")
            client.stdin.flush()
            response = client.stdout.read(len(expected))
            told = client.communicate()[1].decode()
    assert response == expected, told
    assert "Verification: OK" in told
    assert re.search(f"Signature type: ({SCHEMES[signature]})", told, re.MULTILINE)
    assert usage["core_shared_secrets"] == (x25519 == "core")
