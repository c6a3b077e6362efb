"""Defines the requests that pqttlb-endpoint takes. Its replies are in `reports.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..chains import Chain, Chains, Trust
from ..client_hellos import BYTES_BESIDE_KEY_SHARES
from ..profile import TlsSettings
from ..schemes.providers import Provider, provider_of

# For each flight that an end sends, these are the steps before it: the bytes of the peer's flight that a step
# needs, and the nanoseconds that a slower processor adds to it. A connection that is not timed has None.
Waits = list[list[tuple[int, int]]] | None


@dataclass
class Identity:
    """The chain that one side presents, with its private key."""

    chain_pem: str
    key_pem: str
    staple_hex: str | None
    provider: Provider | None


@dataclass
class ExpectedPeer:
    """What one side verifies of the other: its name, its issuer, and that it sent this very chain."""

    host: str
    verify_host_name: bool
    trust: Trust
    chain_pem: str
    is_stapled: bool


@dataclass
class HelloSize:
    """The size to which a client pads its first hello. A session ticket adds to it."""

    size_bytes: int
    is_beside_key_shares: bool
    """Whether the key shares and the server name add to it too."""


@dataclass
class EndpointProfile:
    """A profile as the client alone, or the server alone, takes it. It holds only that side's private key."""

    transport: str
    stack: str
    group: str
    group_parts: list[str | Provider]
    handshake: str
    compression: str | None
    x25519: str
    identity: Identity | None
    peer: ExpectedPeer | None
    second_group: str | None = None
    hello: HelloSize | None = None


@dataclass
class ProfilePair:
    """The client's and the server's form of one profile."""

    client: EndpointProfile
    server: EndpointProfile


def endpoint_profiles(tls: TlsSettings, chains: Chains) -> ProfilePair:
    parts = [part if isinstance(part, str) else provider_of(part) for part in tls.private_group_parts]

    def profile_for_one_end(own: Chain | None, peer: Chain | None) -> EndpointProfile:
        settings = (
            tls.transport,
            tls.stack,
            tls.group,
            parts,
            tls.handshake,
            tls.certificate_compression,
            tls.x25519,
        )
        identity = own and Identity(
            own.chain_pem, own.key_pem, own.staple.hex() if own.staple else None, own.key_provider
        )
        expected = peer and ExpectedPeer(
            peer.host, peer.lists_host, peer.trust, peer.chain_pem, bool(peer.staple)
        )
        return EndpointProfile(*settings, identity, expected)

    client = profile_for_one_end(chains.client, chains.server)
    client.second_group, client.hello = tls.second_key_share_group, _hello_size(tls.client_hello)
    return ProfilePair(client, profile_for_one_end(chains.server, chains.client))


def _hello_size(asked: int | str | None) -> HelloSize | None:
    if isinstance(asked, str):
        return HelloSize(BYTES_BESIDE_KEY_SHARES[asked], is_beside_key_shares=True)
    return None if asked is None else HelloSize(asked, is_beside_key_shares=False)


@dataclass
class EndpointSetup:
    """The first request to a client or a server. Later requests name a profile by its index in `profiles`."""

    profiles: list[EndpointProfile]


@dataclass
class ListenCommand:
    """Tells the server to accept one sample's connections on a lane."""

    lane: int
    profile_index: int
    address: str
    expected_duration_ns: int
    transport: Mapping[str, object]
    waits: Waits
    connections: Sequence[Mapping[str, object]]
    with_trace: bool
    op: str = "listen"


@dataclass
class StopCommand:
    """Tells the server to close a lane's connections, and to report on them."""

    lane: int
    op: str = "stop"


@dataclass
class ConnectCommand:
    """Tells the client to measure one sample on a lane, and to report on it."""

    lane: int
    profile_index: int
    address: str
    expected_duration_ns: int
    transport: Mapping[str, object]
    waits: Waits
    workload: Mapping[str, object]
    timeout_ns: int
    fetch_ticket: bool
    with_transcript: bool
    start_gap_ns: int
