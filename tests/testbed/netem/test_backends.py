"""Runs a small part of `scripts/study link`, and tests what only the netem backend does.

These tests usually run in an emulated guest, where Python is about 30 times slower. Starting a testbed or
importing pandas takes over ten seconds there. So the tests share testbeds, and start no new `pqttlb` process.
"""

import multiprocessing
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from needs import need

from pqttlb.analysis import explain, export
from pqttlb.cli.app import app
from pqttlb.experiments import run
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.workloads import RequestsInARow
from studies.link.agreement import compare_backends
from studies.link.hello_loss import probe_hello_loss
from studies.link.jobs import FAULT_BY_SWEEP, PROBE_SWEEP
from studies.link.probes import probe_jitter, probe_loss, probe_rate
from studies.link.sampling import RELAY_FAULTS, load_study_sweep, measure_cells, open_one_lane

pytestmark = pytest.mark.slow

NOBODY_ID = 65534
STEADY_SWEEP = """
samples = 3
payload = "60KiB"
bandwidth = "5Mbit"
initcwnd = 20
[tls.a]
[[grid]]
# TCP repairs this queue's drops by fast retransmit. A timer's ticks would be coarser than the tolerance.
[[grid]]
rtt = "60ms"
queue = 20
initcwnd = 40
payload = "200KiB"
[[grid]]
uplink = "128kbit"
mtu = 700
"""


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sweeps") / "steady.toml").write_text(STEADY_SWEEP)
    return {"steady": load_sweep(path, {})} | {name: load_study_sweep(name) for name in FAULT_BY_SWEEP}


@pytest.fixture(scope="module")
def netem():
    """The shared testbeds run no packet tap, which slows each sample. The last two tests cover the tap."""
    with open_one_lane(PROBE_SWEEP, "netem", has_tap=False) as testbed:
        yield testbed


@pytest.fixture(scope="module")
def on_relay(sweeps):
    """Measures every sweep on the relay at once, because even an idle testbed takes the emulator's time."""
    with open_one_lane(sweeps["steady"], "relay", has_tap=False) as testbed:
        return {name: measure_cells(sweep, testbed) for name, sweep in sweeps.items()}


@pytest.fixture(scope="module")
def on_faulty_relay(sweeps):
    """One relay has both faults. Each sweep of FAULT_BY_SWEEP has a link that only one of them changes."""
    with open_one_lane(sweeps["rate"], "relay", *RELAY_FAULTS, has_tap=False) as testbed:
        return {name: measure_cells(sweeps[name], testbed) for name in FAULT_BY_SWEEP}


def need_programs(*names):
    need(all(map(shutil.which, names)), f"needs {' and '.join(names)}")


@pytest.mark.parametrize("name", FAULT_BY_SWEEP)
def test_the_comparison_passes_the_relay_and_catches_a_faulty_one(
    sweeps, on_relay, on_faulty_relay, netem, name
):
    on_netem = measure_cells(sweeps[name], netem)
    real, faulty = (
        compare_backends(on_netem, samples[name], [50])[0] for samples in (on_relay, on_faulty_relay)
    )
    assert (real.agrees, faulty.agrees) == (True, False)


def test_the_backends_agree_on_steady_links(sweeps, on_relay, netem):
    on_netem = measure_cells(sweeps["steady"], netem)
    assert [comparison.agrees for comparison in compare_backends(on_netem, on_relay["steady"])] == [True] * 3
    drops = [min(cell.queue_drops) for cell in on_netem]
    assert drops == [min(cell.queue_drops) for cell in on_relay["steady"]]
    assert drops[0] == drops[2] == 0 < drops[1]


def test_other_programs_find_the_link_that_was_asked_for(netem):
    need_programs("ping", "tcpdump", "iperf3")
    results = [
        *probe_rate(netem, down_mbit=4, up_mbit=1),
        *probe_loss(netem, percent=20, burst=4, count=2000),
        *probe_jitter(netem, "pareto", count=600),
    ]
    assert [result for result in results if not result.passes] == []


def test_loss_strikes_each_segment_of_a_hello(netem):
    """At 20% loss, 36% of two-segment hellos lose a segment. If netem dropped GSO batches, only 20% would."""
    need_programs("tcpdump")
    result = probe_hello_loss(netem, segments=2, handshakes=200, percent=20)
    assert result.passes
    assert result.expected - result.tolerance > 24


def test_on_netem_the_seed_decides_the_losses_and_a_first_packet_can_be_lost(netem):
    """With bursts of 50 losses, a link that always started in its good state would lose almost no SYN."""
    need(netem.host.seeded, "this kernel's netem takes no seed")
    overrides = {"group": "x25519", "rtt": "2ms", "loss": "30%", "loss_burst": 50, "timeout": "500ms"}
    sweep = load_sweep(None, overrides)
    trials = [
        replace(trial_of(sweep, sweep.cells[0], number), workload=RequestsInARow(0)) for number in range(40)
    ]
    first, again = ([netem.measure(trial).outcome for trial in trials] for _ in range(2))
    assert first == again
    # A connection succeeds if both directions start in the good state, so 0.7 × 0.7 × 40 ≈ 20 succeed.
    assert 10 < first.count("ok") < 29


def test_tc_finds_netem_on_the_sender_with_the_settings_asked_for(capfd):
    need_programs("tc", "ip")
    flags = ["--placement", "sender", "--rtt", "70ms", "--jitter", "5ms", "--uplink", "3Mbit", "--loss", "2%"]
    script = "tc qdisc show dev c0; ip -details link show c0"
    assert app(["exec", *flags, "--", "sh", "-c", script], standalone_mode=False) == 0
    output, messages = capfd.readouterr()
    assert "Backend: netem on the senders" in messages
    assert "delay 35ms 5ms loss 2% rate 3Mbit" in " ".join(output.split())
    assert "gso_max_segs 65535" in output


def test_round_trips_are_counted_with_netem_on_the_senders_too(tmp_path):
    overrides = {"placement": "sender", "chain": ["2KiB", "20KiB", "50KiB"], "samples": 1}
    assert run(out=tmp_path, overrides=overrides, lanes=1)["handshake_round_trips"].tolist() == [2, 3, 4]


def run_quick_as_ordinary_user(out):
    if os.environ.get("NETEM_VM"):
        os.chdir("/")
        os.setgroups([])
        os.setgid(NOBODY_ID)
        os.setuid(NOBODY_ID)
    app(["run", "quick", "--samples", "1", "--lanes", "2", "--capture", "1", "--out", str(out)])


def test_quick_runs_on_netem(tmp_path, capfd):
    """The other tests run as root in the guest. This test forks a child that gives up root first."""
    out = f"/dev/shm/quick-{os.getpid()}" if os.environ.get("NETEM_VM") else tmp_path
    child = multiprocessing.get_context("fork").Process(target=run_quick_as_ordinary_user, args=[out])
    child.start()
    child.join()
    messages = capfd.readouterr().err
    assert child.exitcode == 0, messages
    assert "Backend: netem" in messages
    samples = export(out)
    assert samples["outcome"].tolist() == ["ok"] * 24
    round_trips = samples[samples["link"] == "slow"].groupby("profile")["handshake_ms"].min() // 200
    assert round_trips.to_dict() == {"classical": 2, "pq": 3}
    assert set(samples["handshake_round_trips"] - samples["profile"].map(round_trips)) == {0}
    # `explain` works from packet traces, so these times show that the tap also sees packets under netem.
    window_ms = explain(out, where={"link": "fast", "payload": 0}).set_index("profile")["window_ms"]
    assert (window_ms["classical"], window_ms["pq"] // 30) == (0, 1)
    assert all(b"SERVER_TRAFFIC_SECRET_0" in Path(out, name).read_bytes() for name in samples["capture"])
