"""A small part of scripts/validate-link, and what only netem does."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from command import PQTTLB
from needs import need

from pqttlb.analysis import explain, export
from pqttlb.experiments.scheduling.testbed_config import config_for
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.from_cells import trial_of
from pqttlb.testbed.testbed import open_testbed
from validation import probes
from validation.agreement import compare
from validation.hellos import hello_loss
from validation.sampling import sample
from validation.units import BACKENDS, EXPOSURES, sample_sweep

NOBODY = 65534
STEADY = """
samples = 3
payload = "60KiB"
bandwidth = "5Mbit"
initcwnd = 20
[tls.a]
[[grid]]
[[grid]]  # Its drops are mended with no timer, whose ticks are coarser than the tolerance.
rtt = "60ms"
queue = 20
initcwnd = 40
payload = "200KiB"
[[grid]]
uplink = "128kbit"
mtu = 700
"""


def tools(*names):
    need(all(map(shutil.which, names)), f"needs {' and '.join(names)}")


def test_the_backends_agree_on_steady_links(tmp_path):
    (tmp_path / "steady.toml").write_text(STEADY)
    netem, relay = (sample(load_sweep(tmp_path / "steady.toml", {}), backend) for backend in BACKENDS)
    assert [found.agrees for found in compare(netem, relay)] == [True] * 3
    drops = [min(cell.queue_drops) for cell in netem]
    assert drops == [min(cell.queue_drops) for cell in relay]
    assert drops[0] == drops[2] == 0 < drops[1]


@pytest.mark.parametrize("fault", EXPOSURES)
def test_the_comparison_passes_the_relay_and_catches_a_faulty_one(fault):
    netem = sample_sweep(EXPOSURES[fault], "netem")
    verdicts = [
        compare(netem, sample_sweep(EXPOSURES[fault], relay), [50])[0].agrees for relay in ("relay", fault)
    ]
    assert verdicts == [True, False]


def test_other_programs_find_the_link_that_was_asked_for():
    tools("ping", "tcpdump", "iperf3")
    readings = [
        *probes.rate("netem", down_mbit=4, up_mbit=1),
        *probes.loss("netem", percent=20, burst=4, count=2000),
        *probes.jitter("netem", "pareto", count=600),
    ]
    assert [reading for reading in readings if not reading.passes] == []


def test_loss_strikes_each_segment_of_a_hello():
    """At 20%, two segments lose one 36% of the time. One batch would be well outside the error."""
    tools("tcpdump")
    reading = hello_loss("netem", segments=2, handshakes=200, percent=20)
    assert reading.passes
    assert reading.expected - reading.allowed > 24


def test_on_netem_the_seed_decides_the_losses_and_a_first_packet_can_be_lost():
    """In runs of 50, a link that always began with a delivery would let nearly every SYN through."""
    overrides = {"group": "x25519", "rtt": "2ms", "loss": "30%", "loss_burst": 50, "timeout": "500ms"}
    sweep = load_sweep(None, overrides)
    trials = [replace(trial_of(sweep, sweep.cells[0], number), payload_bytes=0) for number in range(40)]
    with open_testbed(config_for(sweep, "netem", lanes=1)) as testbed:
        need(testbed.host.seeded, "this kernel's netem takes no seed")
        first, again = ([testbed.measure(trial).outcome for trial in trials] for _ in range(2))
    assert first == again
    # About 0.7 × 0.7 × 40.
    assert 10 < first.count("ok") < 29


def test_tc_finds_netem_on_the_sender_with_the_settings_asked_for():
    tools("tc", "ip")
    flags = ["--placement", "sender", "--rtt", "70ms", "--jitter", "5ms", "--uplink", "3Mbit", "--loss", "2%"]
    command = [PQTTLB, "exec", *flags, "--", "sh", "-c", "tc qdisc show dev c0; ip -details link show c0"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Backend: netem on the senders" in done.stderr
    assert "delay 35ms 5ms loss 2% rate 3Mbit" in " ".join(done.stdout.split())
    assert "gso_max_segs 65535" in done.stdout


def test_round_trips_are_counted_with_netem_on_the_senders_too(tmp_path):
    flags = ["--placement", "sender", "--chain", "2KiB,20KiB,50KiB", "--samples", "1", "--lanes", "1"]
    subprocess.run([PQTTLB, "run", *flags, "--out", tmp_path], check=True, capture_output=True)
    assert export(tmp_path)["handshake_round_trips"].tolist() == [2, 3, 4]


def test_quick_runs_on_netem(tmp_path_factory):
    """In the guest, where the other tests run as root, as an ordinary user."""
    options = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.environ.get("NETEM_VM") else {}
    out = f"/dev/shm/quick-{os.getpid()}" if options else tmp_path_factory.mktemp("quick")
    command = [PQTTLB, "run", "quick", "--samples", "1", "--lanes", "2", "--capture", "1", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", **options)
    assert "Backend: netem" in done.stderr
    samples = export(out)
    assert samples["outcome"].tolist() == ["ok"] * 24
    round_trips = samples[samples["link"] == "slow"].groupby("profile")["handshake_ms"].min() // 200
    assert round_trips.to_dict() == {"classical": 2, "pq": 3}
    assert set(samples["handshake_round_trips"] - samples["profile"].map(round_trips)) == {0}
    # The tap sees netem's packets too.
    window_ms = explain(out, where={"link": "fast", "payload": 0}).set_index("profile")["window_ms"]
    assert (window_ms["classical"], window_ms["pq"] // 30) == (0, 1)
    assert all(b"SERVER_TRAFFIC_SECRET_0" in Path(out, name).read_bytes() for name in samples["capture"])
