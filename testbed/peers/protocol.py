"""Defines the requests that pqttlb-endpoint takes. Its replies are in `reports.py`."""

from dataclasses import dataclass

from ..chains import Chain, Chains
from ..profile import TlsSettings


@dataclass
class Identity:
    """The chain that one side presents, with its private key."""

    chain_pem: str
    key_pem: str


@dataclass
class ExpectedPeer:
    """What one side verifies of the other: its host name, its root, and that it sent this very chain."""

    host: str
    verify_host_name: bool
    root_pem: str
    chain_pem: str


@dataclass
class EndpointProfile:
    """A profile as the client alone, or the server alone, takes it. It holds only that side's private key."""

    stack: str
    group: str
    handshake: str
    compression: str | None
    x25519: str
    second_group: str | None
    identity: Identity | None
    peer: ExpectedPeer | None


@dataclass
class ProfilePair:
    """The client's and the server's form of one profile."""

    client: EndpointProfile
    server: EndpointProfile


def endpoint_profiles(tls: TlsSettings, chains: Chains) -> ProfilePair:
    def profile_for_one_end(
        second_group: str | None, own: Chain | None, peer: Chain | None
    ) -> EndpointProfile:
        settings = tls.stack, tls.group, tls.handshake, tls.certificate_compression, tls.x25519
        expected = peer and ExpectedPeer(peer.host, peer.lists_host, peer.root_pem, peer.chain_pem)
        return EndpointProfile(
            *settings, second_group, own and Identity(own.chain_pem, own.key_pem), expected
        )

    client = profile_for_one_end(tls.second_key_share_group, chains.client, chains.server)
    return ProfilePair(client, profile_for_one_end(None, chains.server, chains.client))


@dataclass
class EndpointSetup:
    """The first request to a client or a server. Later requests name a profile by its index in `profiles`."""

    profiles: list[EndpointProfile]


@dataclass
class ListenCommand:
    """Tells the server to accept one connection on a lane."""

    lane: int
    profile_index: int
    address: str
    expected_duration_ns: int
    op: str = "listen"


@dataclass
class StopCommand:
    """Tells the server to close a lane's connection, and to report on it."""

    lane: int
    op: str = "stop"


@dataclass
class ConnectCommand:
    """Tells the client to make one connection on a lane, and to report on it."""

    lane: int
    profile_index: int
    address: str
    expected_duration_ns: int
    payload_bytes: int
    timeout_ns: int
    fetch_ticket: bool
    with_transcript: bool
