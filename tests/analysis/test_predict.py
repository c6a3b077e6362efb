"""Tests the TCP model against arithmetic and against real connections."""

import dataclasses
import json
import shutil
import subprocess

import pytest
from command import PQTTLB
from in_process import invoke
from made_up import HOST, measurement, sizes_of, sweep_of
from needs import need
from round_trips import round_trips_to_last_byte

from pqttlb.analysis import predict, report, summary
from pqttlb.analysis.reporting.findings import state_findings
from pqttlb.analysis.simulation.prediction import predict_times
from pqttlb.analysis.simulation.scenario import scenario_for
from pqttlb.analysis.summaries.comparison import read_comparison
from pqttlb.experiments import run
from pqttlb.experiments.scheduling.jobs import Job
from pqttlb.experiments.storage.results import read_results
from pqttlb.experiments.storage.writer import open_results_writer
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.testbed.chains import Flight

FAST_LINK = {"rtt": "100ms", "bandwidth": "100Gbit"}


def predict_flights(flight_bytes, cpu_ms=0, **overrides):
    """Predicts a connection whose handshake has flights of the given sizes, from the client's hello on."""
    sweep = load_sweep(None, {"group": "x25519", **FAST_LINK, **overrides})
    flights = [Flight(size, round(cpu_ms * 10**6)) for size in flight_bytes]
    (prediction,) = predict_times(sweep, [scenario_for(sweep.cells[0], flights)])
    return prediction


@pytest.mark.parametrize(("segments", "round_trips"), [(10, 2), (11, 3), (30, 3), (31, 4), (70, 4), (71, 5)])
def test_slow_start_doubles_the_window_each_round_trip(segments, round_trips):
    assert round(predict_flights([200, segments * 1448, 64, 0]).handshake_ms) == 100 * round_trips


@pytest.mark.parametrize(("payload", "round_trips"), [(14_000, 3), (15_000, 4), (43_000, 4), (44_000, 5)])
def test_a_small_handshake_leaves_the_response_the_initial_window(payload, round_trips):
    assert round(predict_flights([200, 1000, 64, 0], payload=payload).ttlb_ms) == 100 * round_trips


def test_the_wire_carries_every_frame_with_its_headers_and_computing_adds_up():
    frames_up, frames_down = 74 + 66 + (66 + 200), 74 + 2 * 66 + 2000
    found = predict_flights([200, 2000, 64, 0], cpu_ms=5, bandwidth="1Mbit", uplink="500kbit")
    # The ACK that ends TCP's handshake is on the wire while the client computes.
    assert found.handshake_ms == pytest.approx(
        200 + 15 + 0.016 * (frames_up - 66) + 0.008 * frames_down, abs=0.01
    )


def test_the_clients_window_caps_the_servers():
    flights = [200, 50 * 1448, 64, 0]
    capped, free = (
        predict_flights(flights, initcwnd=50, client_initrwnd=window) for window in ("kernel", 50)
    )
    assert (round(capped.handshake_ms), round(free.handshake_ms)) == (300, 200)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"loss": "1%"}, "loss"),
        ({"jitter": "1ms"}, "jitter"),
        ({"congestion_control": "bbr"}, "cubic"),
        ({"queue": 5, "chain": "16KiB"}, "queue would overflow"),
        ({"rtt": "1200ms"}, "SYN again"),
        ({"bandwidth": "20kbit", "chain": "16KiB"}, "time out"),
        ({"payload": "1GiB", **FAST_LINK}, "in flight"),
        ({"placement": "sender"}, "senders"),
        ({"server_command": "touch ran"}, "server_command"),
        ({"endpoint": "absent"}, "endpoint"),
    ],
)
def test_a_cell_outside_the_model_gets_the_reason_and_no_number(tmp_path, monkeypatch, keys, reason):
    monkeypatch.chdir(tmp_path)
    rows = predict(overrides={"group": "x25519", **keys})
    assert reason in rows["outside_model"][0]
    assert rows[["handshake_ms", "ttfb_ms", "ttlb_ms"]].isna().all(axis=None)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_it_needs_no_privilege():
    need(shutil.which("unshare"), "needs util-linux's unshare")
    # A process whose user has no mapping in its user namespace cannot create any further namespace.
    done = subprocess.run(
        ["unshare", "--user", PQTTLB, "predict", "quick", "--format", "json"], capture_output=True
    )
    assert [row["ttlb_ms"] > 70 for row in json.loads(done.stdout)] == [True] * 24, done.stderr


@pytest.mark.parametrize("keys", [{}, {"stack": "rustls"}, {"handshake": "resumed"}])
def test_flights_that_were_derived_have_the_sizes_that_an_in_memory_handshake_gives(keys):
    sweep_chains = SweepChains(
        load_sweep(None, {"signature": "RSA-2048", "chain": range(7000, 18_000, 700), **keys})
    )
    with sweep_chains.open_handshake_runner() as handshake_info:
        for cell, chain_info in sweep_chains.chain_info().items():
            sizes = (
                [flight.size_bytes for flight in info.flights]
                for info in (chain_info, handshake_info(sweep_chains.profiles[cell]))
            )
            assert next(sizes) == next(sizes) != []


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("keys", [{"initcwnd": 6}, {"initcwnd": 30, "stack": "rustls", "mtu": 1280}])
@pytest.mark.slow
def test_a_cliff_lies_where_a_real_handshake_takes_a_round_trip_more(tmp_path, keys):
    keys |= {"rtt": "300ms", "group": "X25519MLKEM768", "samples": 3}
    (cliff,) = predict(overrides=keys, cliffs=True).itertuples()
    sizes = [cliff.cliff_bytes - 10, cliff.cliff_bytes + 10]
    samples = run(out=tmp_path, overrides=keys | {"chain": sizes})
    fewest = samples.groupby("chain_bytes")[["handshake_round_trips", "handshake_ms"]].min()
    assert fewest["handshake_round_trips"].tolist() == [2, 3]
    assert (fewest["handshake_ms"] > [600, 900]).all()
    assert 290 < cliff.cliff_cost_ms < 301
    around = predict(overrides=keys | {"chain": sizes}, cliffs=True)
    assert around["least_initcwnd"].tolist() == [keys["initcwnd"], keys["initcwnd"] + 1]
    assert around["room_bytes"].tolist() == pytest.approx([9, -11], abs=4)


@pytest.mark.parametrize(
    ("keys", "window_bytes"),
    [
        ({"initcwnd": 30}, 30 * 1448),
        # The window scale rounds it up to a multiple of 128 bytes.
        ({"initcwnd": 30, "client_initrwnd": 10}, 14_720),
        # The retry's ACK has doubled the window.
        ({"initcwnd": 1, "handshake": "retry"}, 2 * 1448),
    ],
)
def test_the_smaller_window_sets_the_cliff_and_it_costs_a_round_trip(keys, window_bytes):
    (cliff,) = predict(overrides={"group": "x25519", **FAST_LINK, **keys}, cliffs=True).itertuples()
    # The rest of a classical flight is about 400 bytes.
    assert 300 < window_bytes - cliff.cliff_bytes < 550
    assert round(cliff.cliff_cost_ms) == 100


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_real_connections_are_no_faster_than_predicted_and_take_the_same_round_trips(tmp_path):
    keys = {"rtt": "300ms", "bandwidth": "3Mbit", "payload": "60KiB", "samples": 3, "group": "X25519MLKEM768"}
    keys |= {"handshake": ["full", "retry"], "client_signature": ["none", "ML-DSA-87"], "chain": "20KiB"}
    times = ["handshake_ms", "ttfb_ms", "ttlb_ms"]
    fastest = run(out=tmp_path, overrides=keys).groupby("variant", sort=False)[times].min()
    over_ms = fastest - predict(overrides=keys).set_index("variant")[times]
    assert (over_ms > -10).all(axis=None), over_ms
    # On a link with almost no serialisation delay, a predicted time is its round trips and a little CPU time.
    unhindered = predict(overrides=keys | {"bandwidth": "100Gbit"})
    assert round_trips_to_last_byte(tmp_path) == (unhindered["ttlb_ms"] // 300).tolist()


def test_a_server_that_was_idle_while_a_clients_chain_came_starts_from_its_initial_window_again():
    """The server's 9 segments grow its window to 18. The client's 28 segments then take four round trips,
    which is longer than the RTO, so Linux restarts the server's slow start.
    """
    flights, keys = [200, 9 * 1448, 28 * 1448, 0], {"payload": 15 * 1448}
    idle, busy = (predict_flights(flights, client_initcwnd=window, **keys) for window in (2, 30))
    assert [round((times.ttlb_ms - times.ttfb_ms) / 100) for times in (idle, busy)] == [1, 0]


def test_a_cell_whose_time_a_timers_tick_decides_gets_no_number():
    """When this cell is measured, a third of the samples take 833 ms, and a tail loss probe makes the rest
    880 ms.
    """
    link = {"rtt": "22.2ms", "bandwidth": "263kbit", "initcwnd": 8, "client_initrwnd": 2}
    assert "timers tick" in predict_flights([1374, 4044, 64, 0], payload=16_434, **link).outside_model


def test_jumbo_frames_take_the_round_trips_that_their_segments_need():
    """The response's 23 segments need two round trips. When this cell is measured, it takes 212.7 ms."""
    link = {"mtu": 9000, "rtt": "50ms", "bandwidth": "100Mbit"}
    assert 211 < predict_flights([197, 1182, 64, 0], cpu_ms=0.5, payload="200KiB", **link).ttlb_ms < 214


@pytest.mark.parametrize(
    ("keys", "binds"),
    [
        ({"initcwnd": 100, "payload": "100KiB"}, True),
        ({"initcwnd": 44, "payload": "100KiB"}, False),
        ({"initcwnd": 100, "payload": "10KiB"}, False),
        ({"initcwnd": 100, "payload": "100KiB", "client_initrwnd": 100}, False),
        ({"mtu": 9000}, False),
        # The model declines, and the wire is busy until long after the first ACK.
        ({"initcwnd": 100, "payload": "100KiB", "bandwidth": "30kbit"}, False),
    ],
)
def test_every_output_names_the_clients_receive_window_where_it_binds_and_only_there(tmp_path, keys, binds):
    keys = {"group": "x25519", "rtt": "100ms", "samples": 1, **keys}
    sweep = load_sweep(None, keys)
    with open_results_writer(tmp_path, sweep, SweepChains(sweep).chain_info()) as writer:
        writer.add_sample(Job(sweep.cells[0], 0).to_completed_sample(measurement(400), writer.add_host(HOST)))
    outputs = [
        predict(overrides=keys)["warnings"][0],
        summary(tmp_path)["warnings"][0],
        str(state_findings(read_comparison(tmp_path))),
        invoke("run", tmp_path / "manifest.json", "--dry-run").stdout,
    ]
    assert ["receive window" in text for text in outputs] == [binds] * 4


@pytest.mark.usefixtures("namespaces")
def test_a_narrow_receive_windows_cliff_lies_at_the_measured_step(tmp_path):
    keys = {"group": "x25519", "rtt": "0ms", "samples": 1}
    found = predict(overrides=keys | {"client_initrwnd": [2, 4, 8]}, cliffs=True)
    assert set(found["cliff_set_by"]) == {"client_initrwnd"}
    sweep = 'samples = 1\nrtt = "200ms"\n'
    for window, size in zip(found["client_initrwnd"], found["cliff_bytes"], strict=True):
        sweep += f"[tls.w{window}]\nchain = [{size - 10}, {size + 10}]\n"
        sweep += f'[[grid]]\nprofiles = "w{window}"\nclient_initrwnd = {window}\n'
    (tmp_path / "around.toml").write_text(sweep)
    samples = run(tmp_path / "around.toml", out=tmp_path / "out")
    assert samples["handshake_round_trips"].tolist() == [2, 3] * 3
    assert (samples["handshake_ms"][1::2] > 600).all()


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_a_clients_flight_has_a_cliff_and_a_window_that_holds_it(tmp_path):
    keys = {"rtt": "300ms", "client_signature": "ML-DSA-65", "samples": 2}
    (cliff,) = predict(overrides=keys, cliffs=True).itertuples()
    assert cliff.client_room_bytes < 0 < cliff.room_bytes
    windows = [cliff.least_client_initcwnd - 1, cliff.least_client_initcwnd]
    run(out=tmp_path, overrides=keys | {"client_initcwnd": windows})
    assert round_trips_to_last_byte(tmp_path) == [4, 3]


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_a_client_whose_window_grows_sends_far_more_than_16_quick_acks_as_the_model_has_it(tmp_path):
    """The eleventh segment waits for a delayed ACK. From then on, each segment gets an ACK of its own."""
    keys = {
        "group": "x25519",
        "rtt": "300ms",
        "uplink": "512kbit",
        "initcwnd": 11,
        "payload": "1MiB",
        "samples": 2,
    }
    samples, results = run(out=tmp_path, overrides=keys), read_results(tmp_path)
    directions = [packet[0] for packet in results.traces_of([0])[0].packets]
    assert directions.count(True) > 0.9 * directions.count(False) > 600
    predicted_ms = predict(overrides=keys)["ttlb_ms"][0]
    assert samples["ttlb_ms"].min() > predicted_ms - 150
    assert predicted_ms > 300 * round_trips_to_last_byte(tmp_path)[0]


def test_the_report_flags_the_cell_that_disagrees_with_the_model(tmp_path):
    sweep = sweep_of(
        tmp_path,
        'samples = 9\nrtt = ["100ms", "200ms"]\n[tls.only]\n[[figure]]\nkind = "cdf"',
    )
    # The flights take no CPU time, so that the predictions do not depend on this host's speed.
    flights = tuple(Flight(size, 0) for size in (200, 1200, 64, 0))
    chain_info = {cell: dataclasses.replace(info, flights=flights) for cell, info in sizes_of(sweep).items()}
    with open_results_writer(tmp_path / "out", sweep, chain_info) as writer:
        host = writer.add_host(HOST)
        for cell, time_ms in zip(sweep.cells, (201, 420), strict=True):
            made = dataclasses.replace(measurement(time_ms), handshake_ns=time_ms * 10**6)
            for number in range(9):
                writer.add_sample(Job(cell, number).to_completed_sample(made, host))
    page = report(tmp_path / "out").read_text()
    assert "It differs from 1 of them" in page
    assert "200ms 100Mbit, only: TTLB p50 is 420.0 ms, and the model gives 40" in page
    assert "predicted_ms" in (tmp_path / "out/figures/model.csv").read_text()
