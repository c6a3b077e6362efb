"""Tests the built-in client's checks against the built-in server, and against one that misbehaves."""

import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest
from loopback import STACKS, fetch, profile_of, save, serving

from pqttlb.testbed.certificates.factory import ChainFactory

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(params=STACKS)
def profile(request):
    return profile_of(stack=request.param)


@contextmanager
def replying(profile, folder, reply, version=ssl.TLSVersion.TLSv1_3):
    """Yields the address of a server that answers one request with the given bytes, and closes."""
    save(profile.chains.server, folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "chain.pem", folder / "key.pem")
    context.maximum_version = version

    def serve():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.recv(4096)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


@pytest.mark.parametrize("payload_bytes", [1, 8087 - 41, 8087, 5_000_000])
def test_the_clock_passes_each_stage_in_order(profile, payload_bytes):
    with serving(profile) as address:
        outcome, report = fetch(address, profile, payload_bytes=payload_bytes)
    assert outcome == "ok"
    assert 0 < report["connect_ns"] < report["handshake_ns"] < report["ttfb_ns"] <= report["ttlb_ns"]


def test_with_no_payload_the_last_byte_is_the_handshakes(profile):
    with serving(profile) as address:
        outcome, report = fetch(address, profile)
    assert outcome == "ok"
    assert report["handshake_ns"] == report["ttfb_ns"] == report["ttlb_ns"]


def test_a_server_with_another_name_is_a_failure(profile):
    other = replace(profile.chains, server=replace(profile.chains.server, host="other.test"))
    with serving(profile) as address:
        outcome, report = fetch(address, replace(profile, chains=other))
    assert (outcome, report["ttlb_ns"]) == ("certificate", None)


@pytest.mark.parametrize("changes", [{"chain_bytes": 2000}, {"signature": "ML-DSA-44"}])
def test_another_chain_from_the_same_root_is_a_failure(profile, changes):
    other = profile_of(issuers=("ECDSA-P256", "ECDSA-P256"), **changes)
    same_root = replace(
        profile.chains, server=replace(profile.chains.server, trust=other.chains.server.trust)
    )
    with serving(other) as address:
        outcome, report = fetch(address, replace(profile, chains=same_root))
    assert (outcome, report["ttlb_ns"]) == ("negotiation", None)


@pytest.mark.parametrize(("group", "calls"), [("X25519MLKEM768", 1), ("x25519", 1), ("secp256r1", 0)])
@pytest.mark.parametrize(("client", "server"), [("core", "core"), ("core", "aws-lc"), ("aws-lc", "core")])
def test_the_core_makes_one_key_and_one_secret_at_each_end_that_asks(profile, group, calls, client, server):
    served = {}
    with serving(profile.but(group=group, x25519=server), served) as address:
        outcome, fetched = fetch(address, profile.but(group=group, x25519=client), payload_bytes=100)
    assert outcome == "ok"
    for code, usage in ((client, fetched), (server, served)):
        assert usage["core_public_keys"] == usage["core_shared_secrets"] == (calls if code == "core" else 0)


def test_a_chain_from_another_root_is_a_failure(profile):
    with serving(profile_of(factory=ChainFactory())) as address:
        assert fetch(address, profile)[0] == "certificate"


@pytest.mark.parametrize(("client", "server"), [("x25519", "X25519MLKEM768"), ("X25519MLKEM768", "x25519")])
def test_a_hybrid_group_has_no_classical_fallback(profile, client, server):
    with serving(profile.but(group=server)) as address:
        assert fetch(address, profile.but(group=client))[0] == "tls"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n" + b"x" * 100, "ok"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 100, "ok"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n" + b"x" * 99, "body_length"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" + b"x" * 99, "body_length"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 99, "body_length"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 101, "body_length"),
        (CHUNKED + b"1\r\nx\r\n63;a=b\r\n" + b"x" * 99 + b"\r\n0\r\nTrailer: 1\r\n\r\n", "ok"),
        (b"HTTP/1.1 103 Early Hints\r\n\r\n" + CHUNKED + b"64\r\n" + b"x" * 100 + b"\r\n0\r\n\r\n", "ok"),
        (CHUNKED + b"63\r\n" + b"x" * 99 + b"\r\n0\r\n\r\n", "body_length"),
        (CHUNKED + b"64\r\n" + b"x" * 100 + b"\r\n1\r\nx\r\n0\r\n\r\n", "body_length"),
        (CHUNKED + b"64\r\n" + b"x" * 100 + b"\r\n", "http"),
        (CHUNKED + b"zz\r\n", "http"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", "body_length"),
        (b"HTTP/1.1 404 Not Found\r\nContent-Length: 100\r\n\r\n" + b"x" * 100, "http"),
        (b"x" * 100, "http"),
        (b"", "connection"),
    ],
    ids=lambda value: value if isinstance(value, str) else str(len(value)),
)
def test_only_the_body_that_was_asked_for_is_a_success(profile, tmp_path, reply, outcome):
    with replying(profile, tmp_path, reply) as address:
        found, report = fetch(address, profile, payload_bytes=100)
    assert (found, report["ttlb_ns"] is not None) == (outcome, outcome == "ok")


def test_tls_1_2_is_a_failure(profile, tmp_path):
    with replying(profile, tmp_path, b"", ssl.TLSVersion.TLSv1_2) as address:
        assert fetch(address, profile)[0] == "tls"


def test_a_silent_server_is_a_timeout(profile):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        outcome, report = fetch(f"127.0.0.1:{listener.getsockname()[1]}", profile, timeout_s=0.2)
    assert (outcome, report["handshake_ns"]) == ("timeout", None)
