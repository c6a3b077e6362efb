"""Drives the built-in client and server on loopback, where any other TLS program can take the other side."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace

from command import ROOT
from needs import need

from pqttlb.testbed.binaries import installed_binaries
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.chains import Chains
from pqttlb.testbed.peers.protocol import endpoint_profiles
from pqttlb.testbed.profile import CertificateSpec, CredentialSpec, TlsSettings
from pqttlb.testbed.transports.quic import QuicSettings
from pqttlb.testbed.transports.tcp import TcpSettings
from pqttlb.testbed.trial import Transport
from pqttlb.testbed.workloads import RequestsInARow

ENDPOINT = installed_binaries().endpoint
FACTORY = ChainFactory()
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
STACKS = ["s2n-tls", "rustls"]


@dataclass(frozen=True)
class Peers:
    """A `Peers` holds the TLS settings and the certificate chains of a client and a server."""

    tls: TlsSettings
    chains: Chains
    transport: Transport = field(default_factory=TcpSettings)

    def over_quic(self, **settings):
        """Returns a copy that runs over QUIC, with these fields of `QuicSettings`."""
        return replace(self.but(stack="rustls", transport="quic"), transport=QuicSettings(**settings))

    def but(self, **changes):
        """Returns a copy with other TLS settings and the same chains."""
        return replace(self, tls=replace(self.tls, **changes))


def profile_of(group="x25519", signature="ECDSA-P256", factory=FACTORY, **others):
    """Returns the `Peers` for these fields of `TlsSettings`, `CredentialSpec` and `CertificateSpec`."""
    tls, form = (
        {f.name: others.pop(f.name) for f in fields(kind) if f.name in others}
        for kind in (TlsSettings, CredentialSpec)
    )
    spec = CertificateSpec(signature, credential=CredentialSpec(**form), **others)
    return Peers(TlsSettings(group, **tls), factory.chains(spec))


def tool(name, folder):
    """Returns the path of `openssl` or `nginx`, which must be built with OpenSSL 3.5 or later."""
    program = shutil.which(name, path=ROOT / f".tools/{folder}/bin") or shutil.which(name)
    need(program, f"needs {name}, on PATH or where .ci/run puts it")
    flags = ["version"] if name == "openssl" else ["-V"]
    output = subprocess.run(
        [program, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout
    version = output.partition("OpenSSL ")[2].split(".")[:2]
    need(version[1:] and tuple(map(int, version)) >= (3, 5), f"needs {name} with OpenSSL 3.5 or later")
    return program


def save(chain, folder, prefix=""):
    """Writes a chain as the PEM files that other programs want: leaf, issuers, chain, key and root."""
    leaf, end, issuers = chain.chain_pem.partition("-----END CERTIFICATE-----\n")
    contents = {"leaf": leaf + end, "issuers": issuers, "chain": chain.chain_pem}
    for name, content in {**contents, "key": chain.key_pem, "root": chain.trust.root_pem}.items():
        (folder / f"{prefix}{name}.pem").write_text(content)


@contextmanager
def _endpoint(role, profile):
    with subprocess.Popen(
        [ENDPOINT, role], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def ask(**request):
            if request.get("op") != "stop":
                settings = profile.transport.endpoint_settings()
                request |= {"profile_index": 0, "expected_duration_ns": 10**9, "transport": settings}
            if role == "client":
                request["start_gap_ns"] = 0
            print(json.dumps({"lane": 0, **request}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        print(
            json.dumps({"profiles": [asdict(endpoint_profiles(profile.tls, profile.chains))[role]]}),
            file=process.stdin,
            flush=True,
        )
        process.stdout.readline()
        yield ask


@contextmanager
def server_of(profile):
    """Starts the built-in server, and yields a context manager that serves one connection.

    That context manager yields the server's address, and fills in the dictionary `usage` when it ends.
    """

    @contextmanager
    def listening(usage=None):
        yield ask(
            op="listen",
            address="127.0.0.1:0",
            connections=RequestsInARow().server_settings(),
            with_trace=False,
        )["address"]
        (stopped,) = ask(op="stop")["connections"]
        if usage is not None:
            usage.update(stopped["usage"], failure=stopped["failure"])

    with _endpoint("server", profile) as ask:
        yield listening


@contextmanager
def serving(profile, usage=None):
    """Yields the address of a built-in server that serves one connection."""
    with server_of(profile) as listening, listening(usage) as address:
        yield address


@contextmanager
def client_of(profile):
    """Starts the built-in client, and yields a function that connects and returns outcome and report."""

    def connect(address, payload_bytes=0, timeout_s=30, for_ticket=False):
        report = ask(
            address=address,
            workload=RequestsInARow(payload_bytes).client_settings(),
            timeout_ns=int(timeout_s * 1e9),
            fetch_ticket=for_ticket,
            with_transcript=False,
        )
        failure = report["failure"] or {"kind": "ok", "message": None}
        return failure["kind"], {"error": failure["message"], **report["progress"], **report["usage"]}

    with _endpoint("client", profile) as ask:
        yield connect


def fetch(address, profile, payload_bytes=0, timeout_s=30):
    """Makes one connection with a new built-in client, and returns the outcome and the client's report."""
    with client_of(profile) as connect:
        return connect(address, payload_bytes, timeout_s)


def outcome_with(profile, sent):
    """Returns the outcome and the error of a profile's client, where the server sends the chain `sent`."""
    with serving(replace(profile, chains=replace(profile.chains, server=sent))) as address:
        outcome, report = fetch(address, profile)
    return outcome, report["error"]
