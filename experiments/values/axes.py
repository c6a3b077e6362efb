"""Declares every key that a sweep can set, once. The key's flag, column, label and help text follow from its
declaration.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Generic, TypeVar, cast

from ...testbed.chains import MAX_CHAIN_BYTES, MAX_ISSUERS
from ...testbed.client_hellos import BYTES_BESIDE_KEY_SHARES, MAX_HELLO_BYTES
from ...testbed.lanes.jitter import DISTRIBUTIONS
from ...testbed.peers.stacks import STACKS
from ...testbed.profile import is_post_quantum
from ...testbed.trial import DEFAULT_MTU, DEFAULT_QUEUE_PACKETS
from .algorithms import GROUPS, SIGNATURES, scheme_names
from .commands_and_paths import COMMAND, FILE, PROGRAM_FILE, CommandOrPath
from .metrics import Metric, parse_metric
from .named_files import MEDIAN, NamedFile, named_file_type
from .quantities import (
    BURST_LENGTH,
    COLUMN_NAMES,
    CONGESTION_CONTROL_NAME,
    COUNT,
    DURATION,
    FACTOR,
    FRACTION,
    PERCENTILE_LIST,
    RATE,
    SIZE,
    ValueType,
    algorithm_type,
    name_choice_type,
    signature_list_type,
    size_or_name_type,
)

T = TypeVar("T")


class AxisScope(Enum):
    """Where an axis may be set in a sweep file. Any axis may also be set in a grid."""

    LINK = auto()
    """The axis is set at the top level of the file, or in a named link."""
    CONNECTION = auto()
    """The axis is set at the top level of the file."""
    PROFILE = auto()


@dataclass(frozen=True, eq=False)
class Setting(Generic[T]):
    """A key of a sweep that is the same for all of its cells, such as `samples`."""

    key: str
    value_type: ValueType[T]
    default_text: str
    help_text: str
    is_list: bool = field(default=False, kw_only=True)
    """Whether the one value is written as a list, as that of `percentiles` is."""

    def parse(self, given: object) -> T:
        return self.value_type.parse(given)

    def format(self, value: T) -> str:
        return self.value_type.format(value)

    @property
    def default(self) -> T:
        return self.parse(self.default_text)

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")


@dataclass(frozen=True, eq=False)
class Axis(Setting[T]):
    """A key of a sweep that takes one value or a list, such as `rtt`. Each combination of the axes' values is
    a cell.
    """

    scope: AxisScope
    title: str
    """The label for a figure's axis, with the unit if there is one."""
    phrase: str = "{}"
    """A format string that names a value in running text, as in "3% loss"."""
    column_suffix: str = ""
    """The unit that ends the name of the axis's column, such as `_ms`."""
    unit: float | None = None
    """The size of the title's unit, in the axis's internal unit. It is None if the values are names."""
    is_path: bool = False
    words: tuple[str, ...] = ()
    """On an axis of paths, these values and the default are names, and no paths."""
    dependent_default: "tuple[Axis[Any], str] | None" = None
    """Another axis, and the default that this axis takes instead in the cells where the other is set."""
    only_with: "tuple[Axis[Any], Mapping[Any, T]] | None" = None
    """Another axis, and those of its values with which this axis has a meaning, each with the value that this
    axis's default then stands for. In all other cells, this axis has its default and makes no further cells.
    """
    default_where_meant: "Callable[[Callable[[Axis[Any]], Any]], T] | None" = None
    """The same for an axis that depends on several: given their values, it returns what the default stands
    for, or None where this axis has no meaning.
    """
    replaced_by: "Axis[Any] | None" = None
    """Another axis that decides this one's value, in the cells where it is set."""
    phrase_of_one: str | None = None
    """Takes the place of `phrase` for the value 1, where that has a plural."""
    examples: tuple[str, ...] = field(kw_only=True)
    """A few values, the least demanding first. The pairwise test combines each with every example of
    every other axis.
    """

    @property
    def column(self) -> str:
        return self.key + self.column_suffix

    def to_column(self, value: T) -> object:
        """Returns a value as its column holds it: a name as text, a time in ms, and any other number as it
        is.
        """
        if self.unit is None:
            return self.format(value)
        return cast(int, value) / 1e6 if self.column_suffix == "_ms" else value

    def has_meaning(self, value_of: "Callable[[Axis[Any]], object]") -> bool:
        """Tells whether this axis means anything where the other axes have these values."""
        if self.replaced_by:
            return not value_of(self.replaced_by)
        if self.default_where_meant:
            return self.default_where_meant(value_of) is not None
        return not self.only_with or value_of(self.only_with[0]) in self.only_with[1]

    def phrase_for(self, value: object) -> str:
        return self.phrase_of_one if self.phrase_of_one and value == 1 else self.phrase

    def describe(self, value: T) -> str:
        return self.phrase_for(value).format(self.format(value))


_SECOND = 10**9

SAMPLES = Setting(
    "samples", COUNT.restricted_to_range(1, 1_000_000), "200", "Connections or page loads for each cell"
)
PRECISION = Setting(
    "precision",
    FRACTION.restricted_to_range(0.0001, 0.5).with_word_for_none("off"),
    "off",
    "Stop a link short of its samples once the percentiles of its TTLB are known this well",
)
PERCENTILES = Setting(
    "percentiles",
    PERCENTILE_LIST.with_word_for_none("auto"),
    "auto",
    "Those that tables, findings, figures and precision go by, as in 50,99",
    is_list=True,
)
SORT = Setting(
    "sort",
    ValueType[Metric](parse_metric, lambda metric: metric.name).with_word_for_none("none"),
    "none",
    "The column by which tables rank the profiles, as in handshake_p50_ms",
)
POPULATION_COLUMNS = Setting(
    "population_columns",
    COLUMN_NAMES.with_word_for_none("none"),
    "none",
    "Those of a population's own columns that the results keep, as in country",
    is_list=True,
)
SEED = Setting(
    "seed",
    COUNT.restricted_to_range(0, 2**63 - 1),
    "1",
    "Decides the order of samples, and their loss and jitter",
)
MAX_TIMEOUT_NS = 3600 * _SECOND
TIMEOUT = Setting(
    "timeout",
    DURATION.restricted_to_range(10**6, MAX_TIMEOUT_NS).with_word_for_none("auto"),
    "auto",
    "Time that one sample may take; auto is 60s, or longer where a cell needs it",
)
PLACEMENT = Setting(
    "placement",
    name_choice_type({"router": (), "sender": ()}),
    "router",
    "Where netem sits: router or sender",
)

_RATE = RATE.restricted_to_range(1000, 100 * 10**9)
_WINDOW = COUNT.restricted_to_range(1, 1000)

RTT = Axis(
    "rtt",
    DURATION.restricted_to_range(0, 60 * _SECOND),
    "35ms",
    "Round-trip time, half each way",
    AxisScope.LINK,
    "RTT (ms)",
    column_suffix="_ms",
    unit=10**6,
    examples=("60ms", "20ms", "0ms"),
)
JITTER = Axis(
    "jitter",
    DURATION.restricted_to_range(0, 2 * _SECOND),
    "0ms",
    "Variation of the delay, drawn for each packet, each way",
    AxisScope.LINK,
    "Jitter (ms)",
    "{} jitter",
    column_suffix="_ms",
    unit=10**6,
    examples=("0ms", "2ms"),
)
JITTER_DISTRIBUTION = Axis(
    "jitter_distribution",
    name_choice_type(dict.fromkeys(DISTRIBUTIONS, ())),
    "normal",
    "Shape of the jitter",
    AxisScope.LINK,
    "Jitter distribution",
    examples=("normal", "pareto"),
)


def _recording_axis(
    key: str, help_text: str, example: str, scope: AxisScope = AxisScope.CONNECTION
) -> Axis[NamedFile | None]:
    words, value_type = key.replace("_", " "), named_file_type()
    return Axis(
        key,
        value_type,
        "none",
        help_text,
        scope,
        words.capitalize(),
        words + " {}",
        is_path=True,
        examples=("none", example),
    )


BANDWIDTH_TRACE = _recording_axis(
    "bandwidth_trace", "A trace in Mahimahi's format, in place of the bandwidth", "link.trace", AxisScope.LINK
)
UPLINK_TRACE = _recording_axis(
    "uplink_trace", "The same in place of the uplink", "link.trace", AxisScope.LINK
)
BANDWIDTH = Axis(
    "bandwidth",
    _RATE,
    "100Mbit",
    "Rate each way, counting whole Ethernet frames",
    AxisScope.LINK,
    "Bandwidth (Mbit/s)",
    column_suffix="_bps",
    unit=10**6,
    replaced_by=BANDWIDTH_TRACE,
    examples=("100Mbit", "4Mbit"),
)
UPLINK = Axis(
    "uplink",
    _RATE.with_word_for_none("same"),
    "same",
    "Rate from client to server, if not the bandwidth",
    AxisScope.LINK,
    "Uplink (Mbit/s)",
    "{} up",
    column_suffix="_bps",
    unit=10**6,
    replaced_by=UPLINK_TRACE,
    examples=("same", "1Mbit"),
)
LOSS = Axis(
    "loss",
    FRACTION,
    "0%",
    "Chance that a packet is lost, each way",
    AxisScope.LINK,
    "Loss (%)",
    "{} loss",
    unit=0.01,
    examples=("0%", "1%"),
)
LOSS_BURST = Axis(
    "loss_burst",
    BURST_LENGTH,
    "1",
    "Mean run of losses, in packets; 1 makes them independent",
    AxisScope.LINK,
    "Mean run of losses (packets)",
    "runs of {}",
    unit=1,
    examples=("1", "1.5"),
)
QUEUE = Axis(
    "queue",
    COUNT.restricted_to_range(1, 1_000_000),
    str(DEFAULT_QUEUE_PACKETS),
    "Packets that can wait for the wire, each way",
    AxisScope.LINK,
    "Queue (packets)",
    "queue {}",
    unit=1,
    examples=(str(DEFAULT_QUEUE_PACKETS), "300"),
)
MTU = Axis(
    "mtu",
    replace(SIZE, format=str, units=COUNT.units).restricted_to_range(576, 16_000),
    str(DEFAULT_MTU),
    "Largest IP packet, in bytes",
    AxisScope.LINK,
    "MTU (bytes)",
    "MTU {}",
    unit=1,
    examples=("1500", "576", "9000"),
)
TRANSPORT = Axis(
    "transport",
    name_choice_type({"tcp": (), "quic": ("h3", "http3", "HTTP/3")}),
    "tcp",
    "tcp with HTTP/1.1, or quic with HTTP/3",
    AxisScope.CONNECTION,
    "Transport",
    examples=("tcp", "quic"),
)
ADDRESS_VALIDATION = Axis(
    "address_validation",
    name_choice_type({"none": (), "retry": (), "token": ()}),
    "none",
    "How a QUIC server validates the client's address beforehand: none, retry or token",
    AxisScope.CONNECTION,
    "Address validation",
    "validation {}",
    only_with=(TRANSPORT, {"quic": "none"}),
    examples=("none", "retry", "token"),
)
INITIAL_RTT = Axis(
    "initial_rtt",
    DURATION.restricted_to_range(10**6, 10 * _SECOND),
    "333ms",
    "The RTT that QUIC's ends assume until they have measured it",
    AxisScope.CONNECTION,
    "Initial RTT (ms)",
    "initial RTT {}",
    column_suffix="_ms",
    unit=10**6,
    only_with=(TRANSPORT, {"quic": 333 * 10**6}),
    examples=("333ms", "200ms"),
)
CONGESTION_CONTROL = Axis(
    "congestion_control",
    CONGESTION_CONTROL_NAME,
    "cubic",
    "The congestion control, at both ends",
    AxisScope.CONNECTION,
    "Congestion control",
    examples=("cubic", "reno"),
)
CLIENT_INITCWND = Axis(
    "client_initcwnd",
    _WINDOW,
    "10",
    "The client's initial congestion window, in segments or datagrams",
    AxisScope.CONNECTION,
    "Client initcwnd (segments)",
    "client initcwnd {}",
    unit=1,
    examples=("10", "2"),
)
CLIENT_INITRWND = Axis(
    "client_initrwnd",
    _WINDOW.with_word_for_none("kernel"),
    "kernel",
    "The client's first receive window, in segments; the kernel's is 64 KiB",
    AxisScope.CONNECTION,
    "Client initrwnd (segments)",
    "client initrwnd {}",
    unit=1,
    only_with=(TRANSPORT, {"tcp": None}),
    examples=("kernel", "4"),
)
INITCWND = Axis(
    "initcwnd",
    _WINDOW,
    "10",
    "The server's initial congestion window, in segments or datagrams",
    AxisScope.CONNECTION,
    "initcwnd (segments)",
    "initcwnd {}",
    unit=1,
    examples=("10", "4", "100"),
)
MAX_PAYLOAD_BYTES, MAX_REQUESTS = 2**30, 10_000
PAGE = replace(
    _recording_axis("page", "Load a whole page in place of the payload: a HAR file, or median", "page.har"),
    value_type=named_file_type(MEDIAN),
    words=(MEDIAN,),
)
POPULATION = _recording_axis(
    "population", "A CSV file of clients, from which each sample draws one", "clients.csv"
)
REQUESTS = Axis(
    "requests",
    COUNT.restricted_to_range(1, MAX_REQUESTS),
    "1",
    "Requests in a row on one connection, each for the payload",
    AxisScope.CONNECTION,
    "Requests",
    "{} requests",
    unit=1,
    replaced_by=PAGE,
    phrase_of_one="{} request",
    examples=("1", "3"),
)
PAYLOAD = Axis(
    "payload",
    SIZE.restricted_to_range(0, MAX_PAYLOAD_BYTES),
    "0B",
    "Size of the response body; with 0 there is no request. With mutual TLS or several requests the "
    "default is 1B",
    AxisScope.CONNECTION,
    "Payload (KiB)",
    "{} payload",
    column_suffix="_bytes",
    unit=1024,
    replaced_by=PAGE,
    examples=("0B", "1B", "100KiB"),
)


def _slowdown_axis(end: str) -> Axis[float]:
    return Axis(
        f"{end}_slowdown",
        FACTOR.restricted_to_range(1.0, 10_000.0),
        "1",
        f"How many times as long as this host the {end} takes to compute in the handshake",
        AxisScope.CONNECTION,
        f"{end.capitalize()} slowdown (×)",
        f"{end} slowdown {{}}",
        unit=1,
        examples=("1", "5"),
    )


SLOWDOWNS = CLIENT_SLOWDOWN, SERVER_SLOWDOWN = _slowdown_axis("client"), _slowdown_axis("server")

_SIGNATURE = algorithm_type(SIGNATURES)
_CHAIN = SIZE.restricted_to_range(1, MAX_CHAIN_BYTES).with_word_for_none("natural")


def _profile_axis(
    key: str, value_type: ValueType[T], default_text: str, help_text: str, phrase: str, *examples: str
) -> Axis[T]:
    """Declares an axis of a profile whose values are names. Its default is its first example."""
    title = key.replace("_", " ").capitalize()
    examples = (default_text, *examples)
    return Axis(key, value_type, default_text, help_text, AxisScope.PROFILE, title, phrase, examples=examples)


def _path_axis(
    key: str, default_text: str, help_text: str, example: str, value_type: ValueType[CommandOrPath] = FILE
) -> Axis[CommandOrPath | None]:
    axis = _profile_axis(
        key,
        value_type.with_word_for_none(default_text),
        default_text,
        help_text,
        key.replace("_", " ") + " {}",
        example,
    )
    return replace(axis, is_path=True)


def _chain_axis(key: str, sender: str, phrase: str, title: str) -> Axis[int | None]:
    help_text = f"DER bytes of the certificates that the {sender} sends, padded to the byte"
    examples = ("natural", "20KiB")
    return Axis(
        key, _CHAIN, "natural", help_text, AxisScope.PROFILE, title, phrase, "_bytes", 1024, examples=examples
    )


def _count_axis(
    key: str, limits: tuple[int, int], default_text: str, help_text: str, title: str, example: str
) -> Axis[int | None]:
    value_type = COUNT.restricted_to_range(*limits).with_word_for_none(default_text)
    phrase = (title if title[1].isupper() else title.lower()) + " {}"
    return replace(
        _profile_axis(key, value_type, default_text, help_text, phrase, example), title=title, unit=1
    )


GROUP = _profile_axis(
    "group",
    algorithm_type(GROUPS),
    "x25519",
    "The key exchange",
    "{}",
    "X25519MLKEM768",
    "MLKEM1024",
    "x25519+HQC-128",
)
FALLBACK_GROUP = _profile_axis(
    "fallback_group",
    name_choice_type(
        {name: aliases for name, aliases in GROUPS.items() if not is_post_quantum(name)}
    ).with_word_for_none("none"),
    "none",
    "A second, classical key share in the hello",
    "fallback {}",
    "secp256r1",
)
HANDSHAKE = _profile_axis(
    "handshake",
    name_choice_type(
        {
            "full": (),
            "resumed": ("resume", "resumption", "psk"),
            "retry": ("hrr", "HelloRetryRequest"),
            "0-rtt": ("early-data",),
        }
    ),
    "full",
    "full, resumed from a ticket, with a retry of the hello, or over QUIC 0-rtt",
    "{} handshake",
    "resumed",
    "retry",
    "0-rtt",
)
CHAIN_FILE = _path_axis("chain_file", "none", "Path of your own chain, in PEM", "chain.pem")
KEY_FILE = _path_axis(
    "key_file", "none", "Path of that chain's key; without it, a stand-in with new keys is made", "key.pem"
)
SIGNATURE = replace(
    _profile_axis(
        "signature",
        _SIGNATURE.with_word_for_none("original"),
        "ECDSA-P256",
        "The algorithm of the server's key; original is the chain file's own",
        "{}",
        "ML-DSA-65",
        "original",
        "FN-DSA-512",
    ),
    dependent_default=(CHAIN_FILE, "original"),
)
_STANDALONE, _LANDMARK = "mtc-standalone", "mtc-landmark"
CERTIFICATE = _profile_axis(
    "certificate",
    name_choice_type(
        {"x509": ("X.509",), _STANDALONE: ("standalone",), _LANDMARK: ("landmark", "landmark-relative")}
    ).with_name_for_none("x509"),
    "x509",
    "x509, or a Merkle Tree Certificate: mtc-standalone or mtc-landmark",
    "{}",
    _STANDALONE,
    _LANDMARK,
)
ISSUERS = replace(
    _profile_axis(
        "issuers",
        signature_list_type(_SIGNATURE, MAX_ISSUERS).with_word_for_none("same"),
        "same",
        'The algorithms above the leaf, up to the root, as in "ML-DSA-65 > ML-DSA-87"',
        "issuers {}",
        "ML-DSA-44 > ECDSA-P384",
    ),
    # Chrome's root program allows a Merkle Tree CA no other key, whatever the leaf's is.
    dependent_default=(CERTIFICATE, "ML-DSA-44"),
)
# The defaults are the draft's estimates for a large CA. A log has fewer than 2^48 entries.
PROOF_HASHES = replace(
    _count_axis(
        "proof_hashes",
        (0, 47),
        "auto",
        "Hashes in a Merkle Tree Certificate's proof; auto is 12 standalone, and 23 with a landmark",
        "Proof hashes",
        "29",
    ),
    only_with=(CERTIFICATE, {_STANDALONE: 12, _LANDMARK: 23}),
)
COSIGNERS = replace(
    _count_axis(
        "cosigners",
        (1, 16),
        "auto",
        "Cosignatures on a standalone Merkle Tree Certificate, the CA's included; auto is 2",
        "Cosigners",
        "3",
    ),
    only_with=(CERTIFICATE, {_STANDALONE: 2}),
)
SCTS = replace(
    _count_axis(
        "scts",
        (0, 8),
        "original",
        "Signed certificate timestamps in the leaf; original is as many as the chain file has, or else 0",
        "SCTs",
        "2",
    ),
    only_with=(CERTIFICATE, {None: None}),
)
OCSP = _profile_axis(
    "ocsp",
    name_choice_type({"none": (), "stapled": ("staple", "stapling")}),
    "none",
    "Whether the server staples an OCSP response: none or stapled",
    "OCSP {}",
    "stapled",
)
INTERMEDIATES = replace(
    _profile_axis(
        "intermediates",
        name_choice_type({"sent": (), "known": ()}),
        "sent",
        "sent by the server, or known to the client and left out",
        "intermediates {}",
        "known",
    ),
    only_with=(CERTIFICATE, {None: "sent"}),
)
CLIENT_HELLO = _profile_axis(
    "client_hello",
    size_or_name_type(
        SIZE.restricted_to_range(1, MAX_HELLO_BYTES),
        name_choice_type(
            dict.fromkeys(("natural", *BYTES_BESIDE_KEY_SHARES), ()) | {"chrome": ("chromium", "edge")}
        ),
    ).with_name_for_none("natural"),
    "natural",
    f"Pad the client's hello to a size, or to the weight of {', '.join(BYTES_BESIDE_KEY_SHARES)}",
    "{} hello",
    "chrome",
)
CHAIN = _chain_axis("chain", "server", "{} chain", "Chain (KiB)")
CLIENT_CHAIN = _chain_axis("client_chain", "client", "{} client chain", "Client chain (KiB)")
CLIENT_SIGNATURE = replace(
    _profile_axis(
        "client_signature",
        _SIGNATURE.with_word_for_none("none"),
        "none",
        "The algorithm of the client's chain, for mutual TLS",
        "client {}",
        "ML-DSA-44",
    ),
    dependent_default=(CLIENT_CHAIN, "ECDSA-P256"),
)
ALGORITHM_AXES: tuple[Axis[Any], ...] = (GROUP, SIGNATURE, ISSUERS, CLIENT_SIGNATURE)
EMULATED, LIBOQS = "emulated", "liboqs"


def _default_for_schemes(value_of: Callable[[Axis[Any]], Any]) -> str | None:
    return EMULATED if scheme_names(map(value_of, ALGORITHM_AXES)) else None


SCHEMES = replace(
    _profile_axis(
        "schemes",
        name_choice_type({EMULATED: (), LIBOQS: ("oqs",)}).with_word_for_none("none"),
        "none",
        "Whether the schemes that the TLS library lacks are emulated, as they are unless this is "
        "set, or run by liboqs",
        "{}",
        LIBOQS,
    ),
    default_where_meant=_default_for_schemes,
)
CERTIFICATE_COMPRESSION = _profile_axis(
    "certificate_compression",
    name_choice_type({"zlib": (), "brotli": ()}).with_word_for_none("none"),
    "none",
    "zlib or brotli, with rustls",
    "compression {}",
    "zlib",
)
STACK = _profile_axis(
    "stack",
    name_choice_type(dict.fromkeys(STACKS, ()) | {"s2n-tls": ("s2n",)}),
    "s2n-tls",
    "The TLS library: s2n-tls or rustls",
    "{}",
    "rustls",
)
X25519 = _profile_axis(
    "x25519",
    name_choice_type({"aws-lc": (), "core": ("core25519",)}),
    "aws-lc",
    "Whose code computes x25519, alone or in a hybrid: aws-lc, or this project's core",
    "x25519 by {}",
    "core",
)
ENDPOINT = _path_axis(
    "endpoint",
    "built-in",
    "Path of another build of pqttlb-endpoint, for client and server",
    "./endpoint",
    PROGRAM_FILE,
)
CLIENT_COMMAND = _profile_axis(
    "client_command",
    COMMAND.with_word_for_none("built-in"),
    "built-in",
    "A shell command that runs your own HTTPS client, which fetches $PQTTLB_URL",
    "client {}",
    "./fetch",
)
SERVER_COMMAND = _profile_axis(
    "server_command",
    COMMAND.with_word_for_none("built-in"),
    "built-in",
    "A shell command that runs your own HTTPS server",
    "server {}",
    "./serve",
)

SETTINGS: tuple[Setting[Any], ...] = (
    SAMPLES,
    PRECISION,
    PERCENTILES,
    SORT,
    SEED,
    TIMEOUT,
    PLACEMENT,
    POPULATION_COLUMNS,
)
AXES: tuple[Axis[Any], ...] = (
    GROUP,
    SIGNATURE,
    CHAIN,
    ISSUERS,
    CHAIN_FILE,
    KEY_FILE,
    CERTIFICATE,
    PROOF_HASHES,
    COSIGNERS,
    SCTS,
    OCSP,
    INTERMEDIATES,
    HANDSHAKE,
    FALLBACK_GROUP,
    CLIENT_HELLO,
    CLIENT_SIGNATURE,
    CLIENT_CHAIN,
    CERTIFICATE_COMPRESSION,
    SCHEMES,
    STACK,
    X25519,
    ENDPOINT,
    CLIENT_COMMAND,
    SERVER_COMMAND,
    RTT,
    JITTER,
    JITTER_DISTRIBUTION,
    BANDWIDTH,
    UPLINK,
    BANDWIDTH_TRACE,
    UPLINK_TRACE,
    LOSS,
    LOSS_BURST,
    QUEUE,
    MTU,
    TRANSPORT,
    ADDRESS_VALIDATION,
    INITIAL_RTT,
    CONGESTION_CONTROL,
    INITCWND,
    CLIENT_INITCWND,
    CLIENT_INITRWND,
    *SLOWDOWNS,
    POPULATION,
    PAGE,
    REQUESTS,
    PAYLOAD,
)
AXIS_BY_KEY: dict[str, Axis[Any]] = {axis.key: axis for axis in AXES}
AXIS_DEFAULTS: dict[Axis[Any], Any] = {axis: axis.default for axis in AXES}
LINK_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is AxisScope.LINK)
PROFILE_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is AxisScope.PROFILE)
TOP_LEVEL_AXES: tuple[Axis[Any], ...] = tuple(axis for axis in AXES if axis.scope is not AxisScope.PROFILE)
COMMAND_AXES = (CLIENT_COMMAND, SERVER_COMMAND)
TRACE_AXES = (BANDWIDTH_TRACE, UPLINK_TRACE)
# Results store the contents of these axes' files.
RECORDING_AXES = (PAGE, POPULATION, *TRACE_AXES)
# The values of these axes are commands or paths, which results must not reveal.
COMMAND_AND_PATH_AXES: tuple[Axis[Any], ...] = (
    *RECORDING_AXES,
    CHAIN_FILE,
    KEY_FILE,
    ENDPOINT,
    CLIENT_COMMAND,
    SERVER_COMMAND,
)
# With `pqttlb exec`, the user's programs decide all that these keys do.
NOT_FOR_EXEC: tuple[Setting[Any], ...] = (
    *(SAMPLES, PRECISION, PERCENTILES, SORT, POPULATION, POPULATION_COLUMNS, PAGE, REQUESTS, PAYLOAD),
    *(TRANSPORT, ADDRESS_VALIDATION, INITIAL_RTT, *SLOWDOWNS),
)
