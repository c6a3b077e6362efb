"""Tests users' own chains, as the openssl command makes them and as people then save them."""

import itertools
import re
import shlex
import socket
import ssl
import subprocess
import threading
import zlib
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from command import pqttlb_in_process
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from loopback import STACKS, fetch, profile_of, save, serving, tool

from pqttlb.analysis import export, predict, summary
from pqttlb.experiments import InputError, ResultWarning, run
from pqttlb.testbed.certificates.algorithms import KEY_GENERATORS
from pqttlb.testbed.certificates.factory import ChainFactory

LEAF_FLAGS = "-addext basicConstraints=CA:FALSE -addext subjectAltName="
ODD_LEAVES = ("uri", "ipv6", "local", "false", "long")


@pytest.fixture(scope="module", autouse=True)
def _reuse_rsa_keys():
    """Deals each size of RSA key out from a ring of three, because nearly every stand-in needs a new root.

    No chain here has more than three keys, and two stand-ins made in a row still get different roots.
    """

    def ring_of(generate):
        return itertools.cycle(generate() for _ in range(3)).__next__

    with pytest.MonkeyPatch.context() as patch:
        for name in ("RSA-2048", "RSA-3072"):
            patch.setitem(KEY_GENERATORS, name, ring_of(KEY_GENERATORS[name]))
        yield


@pytest.fixture(scope="module")
def read_files(tmp_path_factory):
    """Makes many certificates and keys, and returns a function that concatenates those of the given names."""
    folder, program = tmp_path_factory.mktemp("certificates"), tool("openssl", "openssl")

    def openssl(words):
        subprocess.run([program, *words.split()], cwd=folder, check=True, capture_output=True)

    def cross_sign(name, issuer):
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key"
        openssl(f"req -x509 -key {name}.key -out {name}-by-{issuer}.pem -subj /O=Acme/CN={name} {signer}")

    def issue(name, key, issuer, more="", common_name=None):
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
        named = f"-keyout {name}.key -out {name}.pem -subj /O=Acme/CN={common_name or name}"
        openssl(f"req -x509 -newkey {key} -nodes {named} {signer} {more}")

    p256, p384 = (f"ec -pkeyopt ec_paramgen_curve:P-{bits}" for bits in (256, 384))
    issue("root", "rsa:3072", None)
    issue("middle", p384, "root", "-sha384")
    issue("ec", p256, "middle", f"{LEAF_FLAGS}DNS:*.example.com,DNS:example.com")
    issue("rsa", "rsa:2048", "middle", f"{LEAF_FLAGS}IP:192.0.2.1")
    issue("ml-dsa", "mldsa44", "middle", f"{LEAF_FLAGS}DNS:example.com")
    issue("ed448", "ed448", "middle", f"{LEAF_FLAGS}DNS:example.com")
    issue("client", p256, "middle", f"{LEAF_FLAGS}DNS:example.com -addext extendedKeyUsage=clientAuth")
    issue("localhost", p256, None)
    issue("no@host", "mldsa44", None)
    issue("old", p256, None)
    cross_sign("root", "old")
    cross_sign("middle", "old")
    issue("uri", p256, "middle", f"{LEAF_FLAGS}URI:spiffe://example.org/a")
    issue("ipv6", p256, "middle", f"{LEAF_FLAGS}IP:2001:db8::7")
    issue("local", p256, "middle", f"{LEAF_FLAGS}DNS:*.local,DNS:localhost")
    issue(
        "false",
        p256,
        "middle",
        "-addext basicConstraints=DER:3003010100 -addext subjectAltName=DNS:a.example",
    )
    issue("pss", "rsa-pss", "middle", f"{LEAF_FLAGS}DNS:example.com")
    issue(
        "both",
        "rsa:2048",
        "middle",
        f"{LEAF_FLAGS}DNS:example.com -addext keyUsage=digitalSignature,keyEncipherment",
    )
    issue("long", p256, "middle", f"-utf8 {LEAF_FLAGS}DNS:example.com", common_name="é" * 40)
    openssl("pkey -in ml-dsa.key -provparam ml-dsa.output_formats=priv-only -out expanded.key")
    openssl("pkey -in ec.key -outform DER -out key.der")
    openssl("x509 -in middle.pem -trustout -addtrust serverAuth -out trusted.pem")
    for form in ("PEM", "DER"):
        openssl(f"crl2pkcs7 -nocrl -certfile middle.pem -certfile ec.pem -outform {form} -out {form}.p7b")
    openssl(
        "pkcs12 -export -in ec.pem -inkey ec.key -certfile middle.pem -passout pass:secret -out locked.pfx"
    )
    openssl("pkey -in ec.key -traditional -out sec1.key")
    openssl("ecparam -name prime256v1 -out parameters.key")
    openssl("pkey -in rsa.key -traditional -out pkcs1.key")
    openssl("pkey -in ec.key -aes128 -passout pass:secret -out locked.key")
    openssl("pkey -in rsa.key -traditional -aes128 -passout pass:secret -out locked-pkcs1.key")
    openssl("x509 -in ec.pem -text -out ec-text.pem")
    openssl("x509 -in ec.pem -outform DER -out ec.cer")
    openssl("pkcs12 -export -in ec.pem -inkey ec.key -certfile middle.pem -passout pass: -out all.pfx")
    openssl("pkcs12 -in all.pfx -passin pass: -nodes -out windows.pem")
    return lambda names: b"".join((folder / name).read_bytes() for name in names.split())


@pytest.fixture
def write_files(read_files, tmp_path):
    """Returns a function that saves the named files as a chain file and a key file, and gives both paths."""

    def write(chain, key=None, change=lambda content: content):
        (tmp_path / "chain.pem").write_bytes(change(read_files(chain)))
        if key:
            (tmp_path / "key.pem").write_bytes(change(read_files(key)))
        return {"chain_file": tmp_path / "chain.pem", "key_file": tmp_path / "key.pem" if key else None}

    return write


def peers_from_files(paths, signature=None, **keys):
    return profile_of(signature=signature, factory=ChainFactory(), **paths, **keys)


def parse_certificates(pem):
    return x509.load_pem_x509_certificates(pem if isinstance(pem, bytes) else pem.encode())


def der_encodings(pem):
    return [certificate.public_bytes(Encoding.DER) for certificate in parse_certificates(pem)]


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content,
        lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"),
        lambda content: content.replace(
            b"-----\n-----", b"-----\n\n# Zertifikat f\xfcr Acme\n\n-----"
        ).rstrip(),
    ],
    ids=["clean", "windows", "annotated"],
)
@pytest.mark.parametrize(
    ("chain", "key"),
    [
        ("ec.pem middle.pem", "ec.key"),
        ("ec.pem middle.pem root.pem", "sec1.key"),
        ("ec-text.pem middle.pem", "parameters.key sec1.key"),
        ("windows.pem", "windows.pem"),
    ],
)
def test_however_it_is_saved_the_same_certificates_are_sent(read_files, write_files, chain, key, change):
    sent = peers_from_files(write_files(chain, key, change)).chains.server
    assert der_encodings(sent.chain_pem) == der_encodings(read_files("ec.pem middle.pem"))
    assert (sent.algorithms, sent.host) == (("ECDSA-P256", "ECDSA-P384", "RSA-3072"), "www.example.com")
    assert not sent.is_stand_in


@pytest.mark.parametrize(
    ("chain", "key", "sent", "note"),
    [
        ("root.pem middle.pem ec.pem", "ec.key", "ec.pem middle.pem", "in the order 'ec', 'middle', 'root'"),
        ("ec.pem ec.pem middle.pem", "key.der", "ec.pem middle.pem", "that it repeats is sent once"),
        ("ec.pem trusted.pem", "ec.key", "ec.pem middle.pem", ""),
        ("PEM.p7b", "ec.key", "ec.pem middle.pem", "in the order"),
        ("DER.p7b", "ec.key", "ec.pem middle.pem", "in the order"),
        ("all.pfx", "all.pfx", "ec.pem middle.pem", ""),
        ("ec.cer", None, "ec.pem", "a leaf alone, where servers send an intermediate too"),
        (
            "ec.pem middle.pem root-by-old.pem root.pem",
            "ec.key",
            "ec.pem middle.pem",
            "several paths, that of 'ec', 'middle', 'root' is taken",
        ),
        (
            "ec.pem middle-by-old.pem middle.pem",
            "ec.key",
            "ec.pem middle-by-old.pem",
            "that of 'ec', 'middle', under 'old' is taken",
        ),
        ("ec.pem middle.pem root-by-old.pem", "ec.key", "ec.pem middle.pem root-by-old.pem", ""),
    ],
)
def test_any_container_and_order_gives_the_clean_files_chain_and_a_note(
    read_files, write_files, chain, key, sent, note
):
    found = peers_from_files(write_files(chain, key)).chains.server
    assert found.chain_bytes == sum(map(len, der_encodings(read_files(sent))))
    assert not key or der_encodings(found.chain_pem) == der_encodings(read_files(sent))
    assert [note in output for output in found.notes] == [True] * bool(note)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize(
    ("chain", "key"),
    [
        *((f"{name}.pem middle.pem", key) for name in ODD_LEAVES for key in (f"{name}.key", None)),
        ("pss.pem middle.pem", None),
        ("ec.pem middle.pem", "ec.key"),
        ("rsa.pem middle.pem root.pem", "pkcs1.key"),
        ("ml-dsa.pem middle.pem", "ml-dsa.key"),
        ("ec.pem", None),
        ("rsa.pem middle.pem", None),
    ],
)
def test_both_stacks_serve_and_verify_it(write_files, chain, key, stack):
    profile = peers_from_files(write_files(chain, key), stack=stack)
    with serving(profile) as address:
        assert fetch(address, profile, 100)[0] == "ok"


@pytest.mark.parametrize(
    "chain", ["ec.pem middle.pem", "rsa.pem middle.pem", "ml-dsa.pem middle.pem", "localhost.pem"]
)
def test_a_stand_in_has_the_same_sizes_and_fields_and_none_of_the_keys(
    read_files, write_files, tmp_path, chain
):
    stand_in = peers_from_files(write_files(chain)).chains.server
    assert stand_in.is_stand_in
    assert sum(map(len, der_encodings(stand_in.chain_pem))) == sum(map(len, der_encodings(read_files(chain))))
    for old, new in zip(
        parse_certificates(read_files(chain)), parse_certificates(stand_in.chain_pem), strict=True
    ):
        assert (new.subject, list(new.extensions)) == (old.subject, list(old.extensions))
        assert new.signature_algorithm_oid == old.signature_algorithm_oid
        assert new.public_key_algorithm_oid == old.public_key_algorithm_oid
        assert new.public_key() != old.public_key()
    compressed = [
        len(zlib.compress(b"".join(der_encodings(pem)))) for pem in (read_files(chain), stand_in.chain_pem)
    ]
    assert compressed[0] == pytest.approx(compressed[1], abs=40)
    save(stand_in, tmp_path)
    verify = [
        tool("openssl", "openssl"),
        "verify",
        "-CAfile",
        "root.pem",
        "-untrusted",
        "chain.pem",
        "leaf.pem",
    ]
    subprocess.run(verify, cwd=tmp_path, check=True, capture_output=True)


def test_a_stand_in_with_other_algorithms_grows_by_the_keys_and_signatures_alone(write_files):
    paths = write_files("ec.pem middle.pem", "ec.key")
    small, large = (peers_from_files(paths, name).chains.server for name in ("ML-DSA-44", "ML-DSA-65"))
    # The sizes of the public keys and the signatures are from FIPS 204, table 2.
    assert large.chain_bytes - small.chain_bytes == 2 * (1952 - 1312 + 3309 - 2420)
    assert (small.is_stand_in, small.algorithms) == (True, ("ML-DSA-44",) * 3)
    mixed = peers_from_files(paths, issuers=("ML-DSA-44", "ML-DSA-87")).chains.server
    assert mixed.algorithms == ("ECDSA-P256", "ML-DSA-44", "ML-DSA-87")
    assert peers_from_files(paths, chain_bytes=5000).chains.server.chain_bytes == 5000
    assert (
        peers_from_files(write_files("ed448.pem middle.pem"), "ML-DSA-44").chains.server.algorithms[0]
        == "ML-DSA-44"
    )


def test_a_stand_in_for_an_rsa_leaf_may_not_encipher_with_another_key(write_files):
    def usage(signature):
        leaf = parse_certificates(
            peers_from_files(write_files("both.pem middle.pem"), signature).chains.server.chain_pem
        )[0]
        found = leaf.extensions.get_extension_for_class(x509.KeyUsage).value
        return found.digital_signature, found.key_encipherment

    assert list(map(usage, (None, "RSA-3072", "ML-DSA-44"))) == [(True, True), (True, True), (True, False)]


def test_a_self_signed_sample_with_no_host_name_is_measured_with_a_note(write_files):
    with pytest.warns(ResultWarning, match="lists no host name"):
        rows = predict(overrides={"chain_file": write_files("no@host.pem")["chain_file"]})
    assert rows[["signature", "outside_model"]].to_numpy().tolist() == [["ML-DSA-44", ""]]


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize(("leaf", "server_name"), [("ipv6", None), ("local", "localhost")])
def test_the_hello_names_a_host_that_verifies_and_never_an_address(write_files, stack, leaf, server_name):
    paths, asked = write_files(f"{leaf}.pem middle.pem", f"{leaf}.key"), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(paths["chain_file"], paths["key_file"])
    context.sni_callback = lambda connection, name, context: asked.append(name)

    def serve():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        (server := threading.Thread(target=serve)).start()
        outcome, _ = fetch(f"127.0.0.1:{listener.getsockname()[1]}", peers_from_files(paths, stack=stack))
        server.join()
    assert (outcome, asked) == ("ok", [server_name])


@pytest.mark.parametrize("stack", STACKS)
def test_a_leaf_without_a_name_must_still_have_the_right_issuer(write_files, stack):
    profile, other = (peers_from_files(write_files("uri.pem middle.pem"), stack=stack) for _ in range(2))
    with serving(other) as address:
        assert fetch(address, profile)[0] == "certificate"


STAND_IN_REMEDY = "leave key_file out"
EC, ED448 = "ec.pem middle.pem", "ed448.pem middle.pem"


@pytest.mark.parametrize(
    ("chain", "key", "more", "message", "remedy"),
    [
        (
            EC,
            "rsa.key",
            {},
            "--key-file: .* not the key of the leaf, 'ec': give that one's",
            {"key": "ec.key"},
        ),
        (EC, "rsa.key", {}, STAND_IN_REMEDY, {"key": None}),
        (EC, "locked.key", {}, f"is encrypted: {STAND_IN_REMEDY}", {"key": None}),
        ("rsa.pem middle.pem", "locked-pkcs1.key", {}, f"is encrypted: {STAND_IN_REMEDY}", {"key": None}),
        (EC, "locked.pfx", {}, f"has a password.*{STAND_IN_REMEDY}", {"key": None}),
        (EC, EC, {}, "holds certificates and no key: .* privkey.pem", {"key": "ec.key"}),
        (
            EC,
            "parameters.key",
            {},
            f"holds no private key that can be read: {STAND_IN_REMEDY}",
            {"key": None},
        ),
        (
            "ml-dsa.pem middle.pem",
            "expanded.key",
            {},
            f"in the expanded form alone.*{STAND_IN_REMEDY}",
            {"key": None},
        ),
        ("pss.pem middle.pem", "pss.key", {}, f"is for RSA-PSS alone.*{STAND_IN_REMEDY}", {"key": None}),
        (ED448, "ed448.key", {}, 'uses Ed448.*set signature = "ECDSA-P256"', {"signature": "ECDSA-P256"}),
        (ED448, None, {}, 'uses Ed448.*set signature = "ECDSA-P256"', {"signature": "ECDSA-P256"}),
        ("middle.pem", None, {}, "only authorities, 'middle', .* fullchain.pem", {"chain": EC}),
        ("middle.pem root.pem", None, {}, "only authorities, .* fullchain.pem", {"chain": EC}),
        ("ec.key", None, {}, "holds a key and no certificate: .* fullchain.pem", {"chain": EC}),
        ("key.der", None, {}, "holds no certificate in PEM, .*: give the chain", {"chain": EC}),
        (
            "ec.pem root.pem",
            None,
            {},
            "add 'middle', which issued 'ec'",
            {"chain": "ec.pem root.pem middle.pem"},
        ),
        ("ec.pem root.pem", None, {}, "or remove 'root'", {"chain": "ec.pem"}),
        ("ec.pem rsa.pem middle.pem", None, {}, "several servers, 'ec', 'rsa': keep one", {"chain": EC}),
        ("client.pem middle.pem", None, {}, "s2n-tls does not accept .* for serverAuth", {"chain": EC}),
        ("localhost.pem", None, {"stack": "rustls"}, 'set stack = "s2n-tls"', {"stack": "s2n-tls"}),
        (
            EC,
            None,
            {"issuers": "P-256"},
            "RSA-3072 above its leaf: name one for each",
            {"issuers": "P-256 > P-256"},
        ),
        ("localhost.pem", None, {"issuers": "P-256"}, "leave issuers out", {"issuers": "same"}),
    ],
)
def test_each_refusal_names_its_cause_and_a_remedy_that_works(write_files, chain, key, more, message, remedy):
    def attempt(chain, key, **keys):
        return predict(
            overrides={name: path for name, path in write_files(chain, key).items() if path} | more | keys
        )

    with pytest.raises(InputError, match=message):
        attempt(chain, key)
    assert attempt(**{"chain": chain, "key": key} | remedy)["ttlb_ms"].gt(0).all()


def test_the_command_that_opens_a_pkcs12_file_with_a_password_works(write_files, tmp_path):
    with pytest.raises(InputError, match="has a password") as refusal:
        predict(overrides={"chain_file": write_files("locked.pfx")["chain_file"]})
    _, *arguments = shlex.split(str(refusal.value).split("`")[1])
    subprocess.run(
        [tool("openssl", "openssl"), *arguments, "-passin", "pass:secret"], cwd=tmp_path, check=True
    )
    assert predict(overrides={"chain_file": tmp_path / "certificates.pem"})["ttlb_ms"].gt(0).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.decode().encode("utf-16"), "save it as UTF-8"),
        (lambda content: content[:100] + content[165:], "damaged"),
        (lambda content: content[:-100], "damaged"),
        (lambda content: content * 1000, "1 MiB"),
    ],
)
def test_a_file_that_cannot_be_read_whole_is_refused(write_files, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        run(
            out=tmp_path / "out",
            overrides={"chain_file": write_files("ec.pem middle.pem", None, change)["chain_file"]},
        )


def test_an_expired_chain_is_refused_with_its_key_and_has_a_valid_stand_in(read_files, write_files, tmp_path):
    (leaf,), signer = (
        parse_certificates(read_files("ec.pem")),
        load_pem_private_key(read_files("middle.key"), None),
    )
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(2020, 4, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(
        leaf.issuer, leaf.subject, leaf.public_key(), 1, *dates, list(leaf.extensions)
    )
    paths = write_files("middle.pem", "ec.key")
    paths["chain_file"].write_bytes(
        builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM) + read_files("middle.pem")
    )
    with pytest.raises(InputError, match=r"expired.*leave key_file out"):
        run(out=tmp_path / "out", overrides=paths)
    with serving(profile := peers_from_files({"chain_file": paths["chain_file"]})) as address:
        assert fetch(address, profile)[0] == "ok"


@pytest.mark.usefixtures("namespaces")
def test_a_sweep_finds_its_files_says_what_it_sends_and_stores_no_key(read_files, tmp_path):
    (home := tmp_path / "mes clés").mkdir()
    (home / "chain.pem").write_bytes(read_files("ec.pem middle.pem root.pem"))
    (home / "key.pem").write_bytes(read_files("ec.key"))
    (home / "s.toml").write_text(
        'samples = 2\n[tls.mine]\nchain_file = "chain.pem"\nkey_file = "key.pem"\n'
        'signature = ["original", "mldsa44"]'
    )
    done = pqttlb_in_process("run", home / "s.toml", "--out", "out", cwd=tmp_path)
    size = sum(map(len, der_encodings(read_files("ec.pem middle.pem"))))
    for output in (done.stderr, done.stdout):
        assert (
            f"chain.pem, for mine: a chain of {size:,} bytes (ECDSA-P256, under ECDSA-P384 > RSA-3072)"
            in output
        )
        assert re.search("a stand-in of .*under ML-DSA-44 > ML-DSA-44", output)
    assert export(tmp_path / "out")["outcome"].tolist() == ["ok"] * 4
    (row,) = summary(tmp_path / "out", where={"signature": "P-256"}).itertuples()
    assert (row.signature, row.issuers, row.chain_bytes) == ("ECDSA-P256", "ECDSA-P384 > RSA-3072", size)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))
    assert b"PRIVATE" not in stored
    assert read_files("ec.key").splitlines()[1] not in stored

    (home / "chain.pem").write_bytes(read_files("rsa.pem middle.pem"))
    (home / "key.pem").write_bytes(read_files("rsa.key"))
    with pytest.raises(InputError, match="use the chain_file that began the run"):
        run(home / "s.toml", out=tmp_path / "out", resume=True)
