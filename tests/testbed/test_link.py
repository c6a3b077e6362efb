"""Checks real connections across real lanes against counts, round trips and the limits of the link."""

import dataclasses
import itertools
from pathlib import Path

import psutil
import pytest
from loopback import FACTORY, GROUPS, SIGNATURES

from pqttlb.experiments import run
from pqttlb.testbed import messages, testbed
from pqttlb.testbed.binaries import installed_binaries
from pqttlb.testbed.lanes.shaping import shaping_params
from pqttlb.testbed.profile import Profile, TlsSettings
from pqttlb.testbed.transports.tcp import TcpSettings
from pqttlb.testbed.trial import Link, Trial
from pqttlb.testbed.workloads import RequestsInARow

pytestmark = pytest.mark.usefixtures("namespaces")

MS = 10**6
PROFILE = Profile(TlsSettings("x25519"))
LARGE_CHAIN = PROFILE.with_chain_sizes(chain_bytes=65_000)
TRIAL = Trial(
    Link(20 * MS, 10**8, 0),
    TcpSettings(),
    profile=PROFILE,
    workload=RequestsInARow(0),
    timeout_ns=60_000 * MS,
    seed=0,
)
# The sizes of the client's and the server's key share are from RFC 8446, 4.2.8.2, and FIPS 203, table 3. A
# hybrid's shares are those of its two halves.
KEY_SHARE_BYTES = {
    "x25519": (32, 32),
    "secp256r1": (65, 65),
    "secp384r1": (97, 97),
    "secp521r1": (133, 133),
    "X25519MLKEM768": (32 + 1184, 32 + 1088),
    "SecP256r1MLKEM768": (65 + 1184, 65 + 1088),
    "SecP384r1MLKEM1024": (97 + 1568, 97 + 1568),
    "MLKEM1024": (1568, 1568),
}
# The sizes of ML-DSA's signatures are from FIPS 204, table 2.
SIGNATURE_BYTES = {"RSA-2048": 256, "ML-DSA-44": 2420, "ML-DSA-65": 3309, "ML-DSA-87": 4627}


@pytest.fixture(scope="module")
def matrix(tmp_path_factory):
    """Returns one sample of every group with every signature."""
    overrides = {"group": GROUPS, "signature": SIGNATURES, "chain": "16KiB", "samples": 1, "payload": "20kB"}
    return run(out=tmp_path_factory.mktemp("matrix"), overrides=overrides).set_index(["group", "signature"])


@pytest.fixture(scope="module")
def measure():
    """Yields a function that runs trials one after another, all on the same lane."""
    chains = {profile: FACTORY.chains(profile.certificates) for profile in (PROFILE, LARGE_CHAIN)}
    with testbed.open_testbed(
        messages.TestbedConfig(installed_binaries(), 1, chains, (TcpSettings(),))
    ) as bed:

        def measure(**changes):
            return bed.measure(dataclasses.replace(TRIAL, **changes))

        yield measure


def round_trips_by(samples, *columns):
    """Returns each cell's round trips as counted from its packets, and checks that they took their time."""
    assert (samples["handshake_ms"] > samples["handshake_round_trips"] * samples["rtt_ms"]).all()
    return samples.groupby(list(columns))["handshake_round_trips"].min().to_dict()


def test_every_group_connects_with_every_signature(matrix):
    assert matrix["outcome"].to_dict() == dict.fromkeys(itertools.product(GROUPS, SIGNATURES), "ok")


def test_the_handshake_grows_by_exactly_the_key_shares_and_the_signature(matrix):
    """The sizes show that each group is offered alone, that the algorithms are real, and that nothing is
    retried.
    """
    rest = {
        (row.handshake_bytes_up - up, row.handshake_bytes_down - down - size - 16_384)
        for group, (up, down) in KEY_SHARE_BYTES.items()
        for signature, size in SIGNATURE_BYTES.items()
        for row in [matrix.loc[group, signature]]
    }
    ((rest_up, rest_down),) = rest
    assert 0 < rest_up < 300
    assert 0 < rest_down < 400


def test_a_16_kib_chain_costs_a_round_trip_at_initcwnd_10_and_none_at_20(tmp_path):
    link = {"rtt": "100ms", "bandwidth": "1Gbit", "initcwnd": [10, 20], "samples": 3}
    samples = run(out=tmp_path, overrides={**link, "chain": ["4KiB", "16KiB"]})
    round_trips = round_trips_by(samples, "initcwnd", "chain_bytes")
    assert round_trips == {(10, 4096): 2, (10, 16384): 3, (20, 4096): 2, (20, 16384): 2}


@pytest.mark.slow
def test_a_flight_that_just_fits_the_window_is_sent_in_full_segments(tmp_path):
    chains = [f"{size}B" for size in range(14_000, 14_300, 50)]
    samples = run(out=tmp_path, overrides={"rtt": "100ms", "samples": 3, "chain": chains})
    fits = samples.groupby("chain_bytes")["handshake_bytes_down"].min() <= 10 * 1448
    assert 0 < fits.sum() < len(chains)
    assert round_trips_by(samples, "chain_bytes") == {size: 2 if fit else 3 for size, fit in fits.items()}


def test_nothing_is_faster_than_the_link_allows(measure):
    measured = measure(link=Link(50 * MS, 2 * 10**6, 0), workload=RequestsInARow(100_000))
    assert measured.connect_ns > 50 * MS
    assert measured.handshake_ns > 100 * MS
    assert measured.ttlb_ns > 150 * MS + 100_000 * 1514 / 1448 * 8 / (2 * 10**6) * 1e9
    assert measured.client_cpu_ns > 0 < measured.server_cpu_ns
    assert 0 < measured.distortion_ns < measured.ttlb_ns


@pytest.mark.slow
def test_a_lane_forgets_its_last_connection(measure):
    """The first connection is cut off with a full queue, and the second ends with a small ssthresh."""
    assert (
        measure(link=Link(20 * MS, 10**5, 0), workload=RequestsInARow(10**6), timeout_ns=500 * MS).outcome
        == "timeout"
    )
    assert measure(link=Link(2 * MS, 10**8, 0.05), workload=RequestsInARow(200_000)).retransmits > 0
    measured = measure(link=Link(200 * MS, 10**9, 0), profile=LARGE_CHAIN)
    # TCP takes one round trip, and the 46 segments take slow start's windows of 10, 20 and 40.
    assert (measured.handshake_round_trips, measured.retransmits) == (4, 0)


def test_a_lossless_link_drops_nothing_and_a_short_queue_says_what_it_dropped(measure):
    assert measure(workload=RequestsInARow(5 * 10**6), transport=TcpSettings(initcwnd=100)).queue_drops == 0
    short = measure(
        link=Link(20 * MS, 5 * 10**6, 0, queue_packets=4),
        workload=RequestsInARow(100_000),
        transport=TcpSettings(initcwnd=30),
    )
    assert short.outcome == "ok"
    assert short.retransmits > 0 < short.queue_drops


@pytest.mark.slow
def test_loss_strikes_each_way_and_follows_from_the_seed(tmp_path):
    """The first SYN and its answer both get through in (1 - 0.3)² of the samples. TCP retries after 1 s."""

    def connected(name, **changes):
        overrides = {"loss": "30%", "rtt": "2ms", "timeout": "900ms", "samples": 300, "group": "x25519"}
        samples = run(out=tmp_path / name, overrides=overrides | changes, backend="relay", lanes=100)
        return samples["connect_ms"].notna()

    first = connected("first")
    # The tolerance is four standard deviations. Loss in one direction only would give 0.7.
    assert first.mean() == pytest.approx(0.49, abs=0.116)
    assert connected("again", samples=60).tolist() == first[:60].tolist()
    assert connected("other", samples=60, seed=2).tolist() != first[:60].tolist()


@pytest.mark.slow
def test_the_clients_first_window_caps_initcwnd_until_it_is_raised(measure):
    """The server's 46 segments fit one receive window of 100, and not Linux's own of 44."""
    trips = [
        measure(link=Link(200 * MS, 10**9, 0), profile=LARGE_CHAIN, transport=tcp).handshake_round_trips
        for tcp in (TcpSettings(initcwnd=100), TcpSettings(initcwnd=100, client_initrwnd=100))
    ]
    assert trips == [3, 2]


@pytest.mark.slow
def test_a_hello_past_the_mtu_waits_for_the_clients_window(tmp_path):
    axes = {"mtu": [9000, 1280], "client_initcwnd": [1, 2], "initcwnd": 4}
    samples = run(out=tmp_path, overrides={**axes, "group": "X25519MLKEM768", "rtt": "100ms", "samples": 3})
    assert round_trips_by(samples, "mtu", "client_initcwnd") == {
        (9000, 1): 2,
        (9000, 2): 2,
        (1280, 1): 3,
        (1280, 2): 2,
    }


@pytest.mark.slow
def test_the_uplink_slows_only_what_the_client_sends(tmp_path):
    """At 20 kbit/s, the hello's 1,733 bytes take 693 ms."""
    overrides = {"group": "MLKEM1024", "rtt": 0, "uplink": "20kbit", "samples": 2}
    assert (run(out=tmp_path, overrides=overrides)["handshake_ms"] > 692).all()
    up, down = shaping_params(Link(0, 10**8, 0, uplink_bps=20_000), seed=0)
    assert (up.rate_bps, down.rate_bps) == (20_000, 10**8)


@pytest.mark.slow
def test_lanes_are_dealt_out_among_several_relays():
    binaries = installed_binaries()
    config = messages.TestbedConfig(
        binaries,
        4,
        {PROFILE: FACTORY.chains(PROFILE.certificates)},
        (TcpSettings(),),
        backend="relay",
        relays=2,
    )
    with testbed.open_testbed(config) as bed:
        for lane in (1, 2, 3):
            bed.add_lane(TcpSettings())
            assert bed.wait_for_result(60).index == lane
        relays = [
            p.pid
            for p in psutil.Process(bed.supervisor_pid).children()
            if p.cmdline() == [str(binaries.relay)]
        ]
        # /proc/net/dev has two lines of headings, one for loopback, and two for each of the two lanes.
        assert [len(Path(f"/proc/{pid}/net/dev").read_text().splitlines()) for pid in relays] == [7, 7]
        for lane in range(4):
            bed.start_trial(lane, dataclasses.replace(TRIAL, link=Link((400 + 200 * lane) * MS, 10**8, 0)))
        found = dict(bed.wait_for_result(60) for _ in range(4))
    assert all(found[lane].connect_ns > (400 + 200 * lane) * MS for lane in range(4))
