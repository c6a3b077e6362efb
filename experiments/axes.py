"""Every key that a sweep can set to a value, declared once. Its flag, column and label follow from here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from ..testbed.chains import LARGEST_CHAIN_BYTES
from ..testbed.jitter import DISTRIBUTIONS
from ..testbed.trial import USUAL_MTU, USUAL_QUEUE_PACKETS
from .quantities import COUNT, DURATION, FRACTION, KERNEL_NAME, MEAN_RUN, PATH, RATE, SIZE, Kind, names

T = TypeVar("T")


class Scope(Enum):
    """Where an axis may stand, besides in a grid."""

    LINK = auto()
    """At the top level, or in a named link."""
    CONNECTION = auto()
    """At the top level."""
    PROFILE = auto()


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """A key that takes one value."""

    key: str
    kind: Kind[T]
    default_text: str
    meaning: str

    @property
    def default(self) -> T:
        return self.kind.read(self.default_text)

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")


@dataclass(frozen=True, eq=False)
class Axis(Setting[T]):
    """A key that takes one value or a list, and so makes cells."""

    scope: Scope
    column: str
    title: str
    """For an axis of a figure, with the unit if it has one."""
    phrase: str = "{}"
    """Names a value where the key is not shown."""
    to_column: Callable[[T], object] = lambda value: value
    unit: float | None = None
    """The value of the title's unit. None if the values are names."""

    def describe(self, value: T) -> str:
        return self.phrase.format(self.kind.spell(value))


def _ms(ns: int) -> float:
    return ns / 1e6


_SECOND = 10**9

SAMPLES = Setting("samples", COUNT.within(1, 1_000_000), "200", "Connections for each cell")
PRECISION = Setting(
    "precision",
    FRACTION.within(0.0001, 0.5).or_none("off"),
    "off",
    "Stop a link short of its samples once TTLB p50, p75 and p90 are known this well",
)
SEED = Setting(
    "seed", COUNT.within(0, 2**63 - 1), "1", "Decides the order of samples, and their loss and jitter"
)
TIMEOUT = Setting(
    "timeout", DURATION.within(10**6, 3600 * _SECOND), "60s", "Time that one connection may take"
)
PLACEMENT = Setting(
    "placement", names({"router": (), "sender": ()}), "router", "Where netem sits: router or sender"
)

_RATE = RATE.within(1000, 100 * 10**9)
_WINDOW = COUNT.within(1, 1000)

RTT = Axis(
    "rtt",
    DURATION.within(0, 60 * _SECOND),
    "35ms",
    "Round-trip time, half each way",
    Scope.LINK,
    "rtt_ms",
    "RTT (ms)",
    to_column=_ms,
    unit=10**6,
)
JITTER = Axis(
    "jitter",
    DURATION.within(0, 2 * _SECOND),
    "0ms",
    "Variation of the delay, drawn for each packet, each way",
    Scope.LINK,
    "jitter_ms",
    "Jitter (ms)",
    "{} jitter",
    _ms,
    unit=10**6,
)
JITTER_DISTRIBUTION = Axis(
    "jitter_distribution",
    names(dict.fromkeys(DISTRIBUTIONS, ())),
    "normal",
    "Shape of the jitter",
    Scope.LINK,
    "jitter_distribution",
    "Jitter distribution",
)
BANDWIDTH = Axis(
    "bandwidth",
    _RATE,
    "100Mbit",
    "Rate each way, counting whole Ethernet frames",
    Scope.LINK,
    "bandwidth_bps",
    "Bandwidth (Mbit/s)",
    unit=10**6,
)
UPLINK = Axis(
    "uplink",
    _RATE.or_none("same"),
    "same",
    "Rate from client to server, if not the bandwidth",
    Scope.LINK,
    "uplink_bps",
    "Uplink (Mbit/s)",
    "{} up",
    unit=10**6,
)
LOSS = Axis(
    "loss",
    FRACTION,
    "0%",
    "Chance that a packet is lost, each way",
    Scope.LINK,
    "loss",
    "Loss (%)",
    "{} loss",
    unit=0.01,
)
LOSS_BURST = Axis(
    "loss_burst",
    MEAN_RUN,
    "1",
    "Mean run of losses, in packets; 1 makes them independent",
    Scope.LINK,
    "loss_burst",
    "Mean run of losses (packets)",
    "runs of {}",
    unit=1,
)
QUEUE = Axis(
    "queue",
    COUNT.within(1, 1_000_000),
    str(USUAL_QUEUE_PACKETS),
    "Packets that can wait for the wire, each way",
    Scope.LINK,
    "queue",
    "Queue (packets)",
    "queue {}",
    unit=1,
)
MTU = Axis(
    "mtu",
    replace(SIZE, spell=str).within(576, 9000),
    str(USUAL_MTU),
    "Largest IP packet, in bytes",
    Scope.LINK,
    "mtu",
    "MTU (bytes)",
    "MTU {}",
    unit=1,
)
CONGESTION_CONTROL = Axis(
    "congestion_control",
    KERNEL_NAME,
    "cubic",
    "TCP's congestion control, at both ends",
    Scope.CONNECTION,
    "congestion_control",
    "Congestion control",
)
CLIENT_INITCWND = Axis(
    "client_initcwnd",
    _WINDOW,
    "10",
    "The client's initial congestion window, in segments",
    Scope.CONNECTION,
    "client_initcwnd",
    "Client initcwnd (segments)",
    "client initcwnd {}",
    unit=1,
)
CLIENT_INITRWND = Axis(
    "client_initrwnd",
    _WINDOW.or_none("kernel"),
    "kernel",
    "The client's first receive window, in segments; the kernel's is 64 KiB",
    Scope.CONNECTION,
    "client_initrwnd",
    "Client initrwnd (segments)",
    "client initrwnd {}",
    unit=1,
)
INITCWND = Axis(
    "initcwnd",
    _WINDOW,
    "10",
    "The server's initial congestion window, in segments",
    Scope.CONNECTION,
    "initcwnd",
    "initcwnd (segments)",
    "initcwnd {}",
    unit=1,
)
PAYLOAD = Axis(
    "payload",
    SIZE.within(0, 2**30),
    "0B",
    "Size of the response body; with 0 there is no request",
    Scope.CONNECTION,
    "payload_bytes",
    "Payload (KiB)",
    "{} payload",
    unit=1024,
)

GROUPS: dict[str, tuple[str, ...]] = {
    "x25519": ("curve25519",),
    "secp256r1": ("P-256", "prime256v1"),
    "secp384r1": ("P-384",),
    "secp521r1": ("P-521",),
    "X25519MLKEM768": (),
    "SecP256r1MLKEM768": ("P256-MLKEM768",),
    "SecP384r1MLKEM1024": ("P384-MLKEM1024",),
    "MLKEM1024": (),
}
"""With their aliases."""
GROUP = Axis(
    "group",
    names(GROUPS),
    "x25519",
    "The key exchange, offered alone",
    Scope.PROFILE,
    "group",
    "Group",
)
SIGNATURE = Axis(
    "signature",
    names(
        {
            "RSA-2048": (),
            "ECDSA-P256": ("P-256", "prime256v1", "secp256r1", "ecdsa_secp256r1_sha256"),
            "ECDSA-P384": ("P-384", "secp384r1", "ecdsa_secp384r1_sha384"),
            "ML-DSA-44": (),
            "ML-DSA-65": (),
            "ML-DSA-87": (),
        }
    ),
    "ECDSA-P256",
    "The algorithm of every certificate in the chain",
    Scope.PROFILE,
    "signature",
    "Signature",
)
CHAIN = Axis(
    "chain",
    SIZE.within(1, LARGEST_CHAIN_BYTES).or_none("natural"),
    "natural",
    "DER bytes of the certificates that the server sends, padded to the byte",
    Scope.PROFILE,
    "chain_bytes",
    "Chain (KiB)",
    "{} chain",
    unit=1024,
)
X25519 = Axis(
    "x25519",
    names({"aws-lc": (), "core": ("core25519",)}),
    "aws-lc",
    "Whose code computes x25519, alone or in a hybrid: aws-lc, or this project's core",
    Scope.PROFILE,
    "x25519",
    "x25519 code",
    "x25519 by {}",
)
ENDPOINT = Axis(
    "endpoint",
    PATH,
    "built-in",
    "Path of another build of pqttlb-endpoint, for client and server",
    Scope.PROFILE,
    "endpoint",
    "Endpoint",
    "endpoint {}",
)

SETTINGS: tuple[Setting[Any], ...] = (SAMPLES, PRECISION, SEED, TIMEOUT, PLACEMENT)
AXES: tuple[Axis[Any], ...] = (
    GROUP,
    SIGNATURE,
    CHAIN,
    X25519,
    ENDPOINT,
    RTT,
    JITTER,
    JITTER_DISTRIBUTION,
    BANDWIDTH,
    UPLINK,
    LOSS,
    LOSS_BURST,
    QUEUE,
    MTU,
    CONGESTION_CONTROL,
    INITCWND,
    CLIENT_INITCWND,
    CLIENT_INITRWND,
    PAYLOAD,
)
AXIS_OF: dict[str, Axis[Any]] = {axis.key: axis for axis in AXES}
DEFAULTS: dict[Axis[Any], Any] = {axis: axis.default for axis in AXES}
LINK_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is Scope.LINK)
PROFILE_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is Scope.PROFILE)
TOP_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is not Scope.PROFILE)
