"""Tests both roles of both stacks against OpenSSL, which shares neither their TLS nor their post-quantum
code.
"""

import base64
import itertools
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
from loopback import GROUPS, SIGNATURES, STACKS, client_of, profile_of, save, server_of, tool

PAYLOAD_BYTES = 50_000
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 50000\r\n\r\n" + b"x" * PAYLOAD_BYTES
# These patterns match the names by which OpenSSL reports the server's signature.
SCHEMES = {
    "RSA": "RSA-PSS|rsa_pss_rsae_sha",
    "ECDSA-P256": "ecdsa_secp256r1_sha256",
    "ECDSA-P384": "ecdsa_secp384r1_sha384",
    "ECDSA-P521": "ecdsa_secp521r1_sha512",
    "Ed25519": "ed25519",
    "ML-DSA-44": "mldsa44",
    "ML-DSA-65": "mldsa65",
    "ML-DSA-87": "mldsa87",
}
HYBRID = "X25519MLKEM768"
RUSTLS_GROUPS = [*(group for group in GROUPS if group != "secp521r1"), "MLKEM768"]
PROFILES = [
    *({"group": group, "signature": name} for group, name in itertools.product(GROUPS, SIGNATURES)),
    *(
        {"group": group, "signature": name, "stack": "rustls"}
        for group, name in zip(RUSTLS_GROUPS, [*SIGNATURES, "Ed25519", "ECDSA-P521"], strict=True)
    ),
    *({"group": group, "x25519": "core", "stack": stack} for group in ("x25519", HYBRID) for stack in STACKS),
    {"signature": "ECDSA-P521", "issuers": ("RSA-3072", "RSA-4096")},
    *(
        {"issuers": issuers, "stack": stack}
        for issuers in [("ML-DSA-44",), ("ML-DSA-65", "ML-DSA-87"), ("ECDSA-P384",) * 7]
        for stack in STACKS
    ),
]
each_profile = pytest.mark.parametrize("keys", PROFILES, ids=lambda keys: str(list(keys.values())))
each_stack = pytest.mark.parametrize("stack", STACKS)


@pytest.fixture(scope="module")
def openssl():
    return tool("openssl", "openssl")


def identity_flags(chain, folder, prefix=""):
    """Saves a chain, and returns the flags that make OpenSSL present it."""
    save(chain, folder, prefix)
    rest = ["-cert_chain", f"{prefix}issuers.pem"] if len(chain.algorithms) > 2 else []
    return ["-cert", f"{prefix}leaf.pem", "-key", f"{prefix}key.pem", *rest]


@pytest.fixture
def s_server(openssl, tmp_path):
    @contextmanager
    def start(profile, *options):
        for size in (0, PAYLOAD_BYTES):
            (tmp_path / str(size)).write_bytes(bytes(size))
        command = [
            openssl,
            "s_server",
            "-accept",
            "127.0.0.1:0",
            "-tls1_3",
            "-groups",
            profile.tls.group,
            "-WWW",
        ]
        command += [*identity_flags(profile.chains.server, tmp_path), *options]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield next(line.split()[1] for line in server.stdout if line.startswith("ACCEPT"))
            finally:
                server.kill()

    return start


@pytest.fixture
def s_client(openssl, tmp_path):
    """Returns a function that connects, and returns the response, OpenSSL's report and the handshake's
    messages.
    """

    def connect(address, profile, *options, with_messages=True):
        chain = profile.chains.server
        save(chain, tmp_path)
        checks = f"-CAfile root.pem -verify_return_error -x509_strict -verify_hostname {chain.host}"
        flags = f"-connect {address} -tls1_3 -groups {profile.tls.group} -brief -nocommands {checks}"
        command = [
            "timeout",
            "30",
            openssl,
            "s_client",
            *flags.split(),
            "-msg",
            "-msgfile",
            "trace",
            *options,
        ]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as client:
            client.stdin.write(b"GET /50000 HTTP/1.1\r\n\r\n")
            client.stdin.flush()
            response = client.stdout.read(len(RESPONSE))
            if not with_messages:
                # s_client lingers for half a second, and flushes its list of messages only at its exit.
                client.terminate()
            output = client.communicate()[1].decode()
        return (
            response,
            output,
            re.findall(r"Handshake \[length \w+\], (\w+)", (tmp_path / "trace").read_text()),
        )

    return connect


@each_profile
def test_our_client_fetches_from_openssl(s_server, keys):
    profile = profile_of(chain_bytes=16_384, **keys)
    with s_server(profile) as address, client_of(profile) as connect:
        outcome, report = connect(address, PAYLOAD_BYTES)
    assert outcome == "ok", report
    assert report["handshake_bytes_down"] > 16_384
    assert report["core_shared_secrets"] == (profile.tls.x25519 == "core")


@each_profile
def test_openssl_fetches_from_our_server(s_client, keys):
    profile, usage = profile_of(chain_bytes=16_384, **keys), {}
    with server_of(profile) as listening, listening(usage) as address:
        response, output, _ = s_client(address, profile, with_messages=False)
    assert response == RESPONSE, output
    assert "Verification: OK" in output
    scheme = SCHEMES.get(profile.chains.server.algorithms[0], SCHEMES["RSA"])
    assert re.search(f"Signature type: ({scheme})", output)
    assert usage["core_shared_secrets"] == (profile.tls.x25519 == "core")


@each_stack
@pytest.mark.parametrize(("options", "outcome"), [([], "ok"), (["-num_tickets", "0"], "negotiation")])
def test_our_client_resumes_with_openssl_or_fails(s_server, stack, options, outcome):
    profile = profile_of(HYBRID, chain_bytes=16_384, handshake="resumed", stack=stack)
    with s_server(profile, *options) as address, client_of(profile) as connect:
        assert connect(address, for_ticket=True)[0] == "ok"
        found, report = connect(address, PAYLOAD_BYTES)
    assert (found, report["ttlb_ns"] is None) == (outcome, outcome != "ok")
    # A fresh key share holds an ML-KEM-768 ciphertext of 1,088 bytes.
    assert (1088 < report["handshake_bytes_down"] < 2000) == (outcome == "ok")


@each_stack
def test_openssl_resumes_with_our_server(s_client, stack):
    profile = profile_of(HYBRID, handshake="resumed", stack=stack)
    with server_of(profile) as listening:
        for options, has_certificate in ((["-sess_out", "ticket"], True), (["-sess_in", "ticket"], False)):
            with listening() as address:
                response, output, messages = s_client(address, profile, *options)
            assert response == RESPONSE, output
            assert ("Certificate" in messages, messages.count("NewSessionTicket")) == (has_certificate, 1)


@each_stack
@pytest.mark.parametrize("group", ["x25519", "secp384r1", HYBRID])
def test_openssl_makes_our_client_retry(s_server, stack, group):
    profile = profile_of(group, handshake="retry", stack=stack)
    with s_server(profile) as address, client_of(profile) as connect:
        assert connect(address, PAYLOAD_BYTES)[0] == "ok"


@each_stack
def test_a_server_that_takes_the_first_share_gives_no_retry_sample(s_server, stack):
    profile = profile_of(HYBRID, handshake="retry", stack=stack)
    with s_server(profile.but(group="x25519")) as address, client_of(profile) as connect:
        assert connect(address)[0] == "negotiation"


@each_stack
def test_our_server_makes_openssl_retry(s_client, stack):
    profile = profile_of(HYBRID, handshake="retry", stack=stack)
    with server_of(profile) as listening, listening() as address:
        response, output, messages = s_client(address, profile.but(group=f"x25519:{HYBRID}"))
    assert (response, messages.count("ClientHello")) == (RESPONSE, 2), output


@each_stack
@pytest.mark.parametrize("fallback", ["x25519", "secp256r1"])
def test_openssl_can_take_either_share_of_our_hello_with_no_retry(s_server, stack, fallback):
    profile = profile_of(HYBRID, fallback_group=fallback, stack=stack)
    with s_server(profile) as address, client_of(profile) as connect:
        assert connect(address)[0] == "ok"
    with s_server(profile.but(group=fallback)) as address, client_of(profile) as connect:
        outcome, report = connect(address)
    assert (outcome, report["error"].lower()) == (
        "negotiation",
        f"the server chose {fallback}, not {HYBRID.lower()}",
    )
    # A second ClientHello would take the client's bytes past this bound.
    assert report["handshake_bytes_up"] < 1600


@each_stack
@pytest.mark.parametrize("signature", ["RSA-2048", "ECDSA-P256", "ML-DSA-65"])
@pytest.mark.parametrize(("root", "outcome"), [("client-root.pem", "ok"), ("root.pem", "certificate")])
def test_openssl_judges_our_clients_chain_even_with_no_payload(
    s_server, tmp_path, stack, signature, root, outcome
):
    profile = profile_of(client_signature=signature, client_chain_bytes=16_384, stack=stack)
    save(profile.chains.client, tmp_path, "client-")
    options = "-Verify", "3", "-verify_return_error", "-x509_strict", "-verifyCAfile", root
    with s_server(profile, *options) as address, client_of(profile) as connect:
        found, report = connect(address)
    assert (found, report["ttlb_ns"]) == (outcome, report["handshake_ns"] if outcome == "ok" else None)
    assert report["handshake_bytes_up"] > 16_384


@each_stack
def test_a_server_that_asks_for_no_certificate_gives_no_mutual_sample(s_server, stack):
    profile = profile_of(client_signature="ECDSA-P256", stack=stack)
    with s_server(profile) as address, client_of(profile) as connect:
        assert connect(address, PAYLOAD_BYTES)[0] == "negotiation"


@each_stack
@pytest.mark.parametrize("sent", ["client", "server", None])
def test_our_server_serves_openssl_only_with_the_clients_chain(s_client, tmp_path, stack, sent):
    profile = profile_of(client_signature="ML-DSA-44", stack=stack)
    identity = identity_flags(getattr(profile.chains, sent), tmp_path, "own-") if sent else []
    with server_of(profile) as listening, listening() as address:
        assert s_client(address, profile, *identity)[0] == (RESPONSE if sent == "client" else b"")


def test_a_server_that_does_not_compress_gives_no_compressed_sample(s_server):
    profile = profile_of(stack="rustls", certificate_compression="zlib")
    with s_server(profile, "-no_tx_cert_comp") as address, client_of(profile) as connect:
        assert connect(address)[1]["error"] == "the server did not compress its chain"


@each_stack
@pytest.mark.parametrize("signature", ["ECDSA-P256", "RSA-2048", "ML-DSA-44"])
def test_openssl_reads_our_scts_and_verifies_our_staple(openssl, tmp_path, stack, signature):
    profile = profile_of(signature=signature, stack=stack, scts=2, is_stapled=True)
    chain, logs = profile.chains.server, profile.chains.server.trust.ct_logs
    save(chain, tmp_path)
    (tmp_path / "staple.der").write_bytes(chain.staple)
    keys = [base64.b64encode(bytes.fromhex(log.spki_hex)).decode() for log in logs]
    sections = (
        f"[{name}]\ndescription = log {name}\nkey = {key}\n" for name, key in zip("ab", keys, strict=True)
    )
    (tmp_path / "logs.cnf").write_text("enabled_logs = a,b\n" + "".join(sections))

    def output_of(words):
        options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "timeout": 30}
        return subprocess.run([openssl, *words.split()], input="", text=True, **options).stdout

    def seen_with(served, flags):
        with server_of(served) as listening, listening() as address:
            return output_of(f"s_client -connect {address} -CAfile root.pem {flags}")

    assert "Cert Status: good" in seen_with(profile, "-status")
    # OpenSSL 4.0 lists no SCTs at all if a staple comes that has none of its own.
    unstapled = replace(profile, chains=replace(profile.chains, server=replace(chain, staple=None)))
    seen = seen_with(unstapled, "-ct -ctlogfile logs.cnf")
    assert "Verify return code: 0" in seen
    # OpenSSL parses only the SCTs of RSA and ECDSA logs, which are all that RFC 6962 has.
    assert seen.count("SCT validation status: valid") == (0 if signature == "ML-DSA-44" else 2)
    checked = output_of(
        "ocsp -respin staple.der -issuer issuers.pem -cert leaf.pem -CAfile root.pem -no_nonce"
    )
    assert "Response verify OK" in checked
    assert "leaf.pem: good" in checked
