import json
import re

import pytest
from in_process import invoke, invoke_for_csv
from made_up import results_of, store_manifest, sweep_of

from pqttlb.analysis import explain, export, plot, predict, summary
from pqttlb.experiments import InputError, bench, run
from pqttlb.experiments.sweep_loader import load_sweep
from pqttlb.experiments.trials.sweep_chains import SweepChains
from pqttlb.experiments.trials.timeouts import timeout_ns
from pqttlb.experiments.values.axes import GROUP, SCHEMES, SIGNATURE, STACK
from pqttlb.testbed.peers import scheme_times
from pqttlb.testbed.schemes.catalogue import read_catalogue

pytestmark = pytest.mark.filterwarnings("ignore::pqttlb.experiments.ResultWarning")

SLOW = '[scheme.slow]\npublic_key = 32\nsignature = 64\nsign = "30ms"\nverify = "7ms"\n'
KEM = "[scheme.kem]\npublic_key = 32\nciphertext = 32\n"
KEM += 'generate = "2ms"\nencapsulate = "3ms"\ndecapsulate = "4ms"\n'
BOTH = f'{SLOW}{KEM}[tls.real]\n[tls.mine]\nsignature = "slow"\ngroup = "kem"\n'


@pytest.mark.parametrize(
    ("axis", "typed", "name", "schemes"),
    [
        (SIGNATURE, "falcon512", "FN-DSA-512", "emulated"),
        (SIGNATURE, "SLOW", "slow", "emulated"),
        (GROUP, "mlkem512", "ML-KEM-512", "emulated"),
        (GROUP, "X25519 + hqc128", "x25519+HQC-128", "emulated"),
        (GROUP, "p256_kem", "secp256r1+kem", "emulated"),
        (GROUP, "HQC-128+x25519", "x25519+HQC-128", "emulated"),
        (GROUP, "X25519MLKEM1024", "x25519+MLKEM1024", None),
        (GROUP, "ML-KEM-768+x25519", "X25519MLKEM768", None),
    ],
)
def test_names_are_read_as_people_type_them_and_only_what_the_stack_lacks_is_emulated(
    tmp_path, axis, typed, name, schemes
):
    (cell,) = sweep_of(tmp_path, f'{SLOW}{KEM}[tls.a]\nschemes = "emulated"\n{axis.key} = "{typed}"').cells
    assert (cell[axis], cell[SCHEMES]) == (name, schemes)
    assert cell[STACK] == ("s2n-tls" if name == "X25519MLKEM768" else "rustls")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[tls.a]\nsignature = "ecdsa"',
            "tls.a.signature: unknown name.*choose from RSA-2048.*pqttlb schemes",
        ),
        ('[tls.a]\ngroup = "X25519MLKEM786"', "unknown name.*choose from x25519"),
        ('[tls.a]\ngroup = "secp256k1"', "unknown name"),
        ('[tls.a]\ngroup = "FN-DSA-512"', "is a signature, and this key takes a KEM"),
        ('[[grid]]\nissuers = "ML-DSA-44 > HQC-128"', "grid.1.issuers: HQC-128 is a KEM"),
        (SLOW.replace("slow", "mldsa44"), "never emulated"),
        (SLOW.replace("slow", '"a+b"'), "name it with"),
        (SLOW + SLOW.replace("slow", "S-low"), "declared twice"),
        (SLOW.replace('verify = "7ms"', ""), "scheme.slow: it has public_key, signature, sign, but"),
        (SLOW + "ciphertext = 9", "but a signature needs"),
        (SLOW.replace('"30ms"', "30"), "ambiguous"),
        (SLOW + '[tls.a]\nsignature = "slow"\nschemes = "liboqs"', "liboqs has no slow"),
        (SLOW + '[tls.a]\nsignature = "slow"\nstack = "s2n-tls"', 's2n-tls has no slow.*"rustls"'),
        (SLOW + '[tls.a]\nsignature = "slow"\nserver_command = "x"', "only the built-in ends"),
        ('client_slowdown = 2\n[tls.a]\nclient_command = "x"', "cannot slow a client_command"),
        ("server_slowdown = 0.5", "use 1 to 10000"),
        ('[tls.a]\nsignature = "UOV-Is"', "824,512 bytes.*60,000"),
        ('[tls.a]\nclient_signature = "SLH-DSA-SHA2-256s"', "client_signature: .*65,000"),
        ('[tls.a]\ngroup = "mceliece348864"', "261,120 bytes.*60,000"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_its_reason(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        SweepChains(sweep_of(tmp_path, text)).chain_info()


def test_the_catalogue_is_scaled_to_the_host_and_a_table_overrides_only_its_own_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(scheme_times, "_host_speed", lambda: {scheme_times._REFERENCE: 2 * 27_200})
    sweep = sweep_of(tmp_path, '[tls.a]\nsignature = "Falcon-512"', **{"scheme.FN-DSA-512.verify": "1ms"})
    assert vars(sweep.schemes["FN-DSA-512"]) | {"name": ""} == {
        "name": "",
        "public_key_bytes": 897,
        "output_bytes": 666,
        "times_ns": (449_000, 10**6),
        "liboqs_id": None,
    }
    listed = invoke_for_csv("schemes", "--format", "csv").set_index("name")
    assert listed.loc["HQC-128", ["ciphertext_bytes", "decapsulate_ms"]].tolist() == [4433, 0.249]
    assert listed[["source", "processor"]].notna().all(axis=None)


def test_results_keep_their_times_whatever_the_host_does_later(tmp_path, monkeypatch):
    sweep = sweep_of(tmp_path, f'{SLOW}[tls.a]\nsignature = ["slow", "MAYO-1"]')
    folder = store_manifest(sweep, tmp_path / "out")
    monkeypatch.setattr(
        scheme_times, "_host_speed", lambda: {scheme_times._REFERENCE: 10**6, scheme_times._PROBE: 10**6}
    )
    assert load_sweep(tmp_path / "sweep.toml", {}, folder).schemes == sweep.schemes
    assert load_sweep(folder / "manifest.json", {}).schemes == sweep.schemes
    refused = invoke(
        "run", "--resume", "--dry-run", "--out", folder, "--set", "scheme.slow.sign=1ms", status=2
    )
    assert "scheme.slow.sign was 30ms and is now 1ms" in refused.stderr


def test_candidates_has_exactly_the_signatures_that_tls_can_carry():
    def fits(name):
        try:
            return bool(predict(overrides={"signature": name})["handshake_ms"].notna().all())
        except InputError:
            return False

    signatures = [name for name, entry in read_catalogue().entries.items() if not entry.scheme.is_kem]
    assert list(load_sweep("candidates", {}).schemes) == list(filter(fits, signatures))


def test_the_model_adds_each_ends_operations_times_its_slowdown(tmp_path):
    sweep_of(
        tmp_path, 'transport = ["tcp", "quic"]\nclient_slowdown = [1, 10]\nserver_slowdown = [1, 5]\n' + BOTH
    )
    rows = predict(tmp_path / "sweep.toml").query("profile == 'mine'")
    round_trips = rows["transport"].map({"tcp": 2, "quic": 1})
    expected = (
        35 * round_trips + (2 + 4 + 3 * 7) * rows["client_slowdown"] + (3 + 30) * rows["server_slowdown"]
    )
    assert (rows["handshake_ms"] >= expected).all()
    assert (rows["handshake_ms"] < 1.1 * expected).all()


@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_the_model_decapsulates_while_the_chain_is_still_arriving(tmp_path, transport):
    def handshake_ms(operation):
        sweep_of(tmp_path, f'{KEM}[tls.a]\ngroup = "kem"\nchain = 9000')
        flags = {
            "bandwidth": "200kbit",
            "transport": transport,
            "address_validation": "token" if transport == "quic" else "none",
        }
        return predict(tmp_path / "sweep.toml", overrides=flags | {f"scheme.kem.{operation}": "100ms"})[
            "handshake_ms"
        ][0]

    assert handshake_ms("generate") - handshake_ms("decapsulate") == pytest.approx(98, abs=3)


def test_the_timeout_leaves_room_for_a_slow_end(tmp_path):
    sweep = sweep_of(tmp_path, "client_slowdown = 10000\n" + BOTH)
    assert timeout_ns(sweep, sweep.cells[1]) > 2 * 10_000 * 27e6


@pytest.fixture(scope="module")
def measured(tmp_path_factory, namespaces):
    folder = tmp_path_factory.mktemp("slow")
    sweep_of(folder, 'samples = 7\ntransport = ["tcp", "quic"]\nclient_slowdown = [1, 20]\n' + BOTH)
    run(folder / "sweep.toml", out=folder / "out")
    return folder / "out"


@pytest.mark.slow
def test_waits_are_spent_on_their_own_end_and_booked_as_computing(measured):
    mine = export(measured, where={"profile": "MINE", "signature": "Slow"})
    client_ms, round_trips = 27 * mine["client_slowdown"], mine["transport"].map({"tcp": 2, "quic": 1})
    assert mine["outcome"].eq("ok").all()
    assert (mine["handshake_ms"] >= 35 * round_trips + client_ms + 33).all()
    assert (mine["client_handshake_cpu_ms"] >= 0.99 * client_ms).all()
    assert (mine["server_handshake_cpu_ms"] >= 0.99 * 33).all()
    assert mine["handshake_round_trips"].eq(round_trips).all()
    slowed = mine[mine["client_slowdown"] == 20]
    assert slowed["distortion_ms"].median() < 27 * 19 / 2


@pytest.mark.slow
def test_explain_calls_the_waits_computing(measured):
    rows = explain(measured, where={"profile": "mine", "client_slowdown": 20})
    assert (rows["computing_ms"] >= 0.99 * (27 * 20 + 33)).tolist() == [True, True]


@pytest.mark.slow
def test_every_output_calls_a_scheme_emulated_and_no_real_algorithm(measured):
    fast = "--where", "client_slowdown=1", "--where", "transport=tcp"
    commands = [["summary", "--format", f] for f in ("table", "csv", "json", "markdown", "latex")]
    commands += [["summary", "--columns", "handshake_p50_ms", "--format", f] for f in ("csv", "latex")]
    for command, *flags in (*commands, ["export"], ["explain"]):
        for profile in ("mine", "real"):
            printed = invoke(command, measured, *fast, "--where", f"profile={profile}", *flags)
            text = re.sub(r"(?m)^%.*", "", printed.stdout + printed.stderr).lower()
            assert ("emulated" in text) == (profile == "mine"), (command, flags, text)
    assert (
        "mine (emulated)" in invoke("check", measured, *fast, "--baseline", "profile=real", status=1).stdout
    )
    invoke("report", measured, *fast)
    assert "slow takes 30ms to sign and 7ms to verify" in (measured / "report.html").read_text()
    for figure in (measured / "figures").glob("[!e]*.svg"):
        assert "Emulated" in figure.read_text(), figure


def test_bench_counts_each_ends_operations_apart(tmp_path):
    more = """
        [tls.mutual]
        client_signature = "slow"
        [tls.resumed]
        signature = "slow"
        group = "kem"
        handshake = "resumed"
        [tls.theirs]
        server_command = "false"
        [[grid]]
        [[grid]]
        profiles = ["real", "mine", "mutual", "resumed"]
        server_slowdown = 4
    """
    sweep_of(tmp_path, 'rtt = ["1ms", "2ms"]\n' + BOTH + more)
    rows = bench(tmp_path / "sweep.toml", rounds=7).set_index(["profile", "server_slowdown"])
    assert len(rows) == 9
    for profile, ends_ms in {"mine": (27, 33), "mutual": (30, 21), "resumed": (6, 3)}.items():
        for end, ms in zip(("client", "server"), ends_ms, strict=True):
            assert ms <= 1000 / rows.loc[(profile, 1), f"{end}_per_second"] < ms + 3
    assert rows.loc[("mine", 4), "server_per_second"] == rows.loc[("mine", 1), "server_per_second"] / 4
    assert rows.loc[("real", 4), "server_ratio"] == 1 > rows.loc[("mine", 4), "server_ratio_hi"]
    theirs = rows.loc[("theirs", 1)]
    assert theirs.isna()[["server_per_second", "client_per_second"]].tolist() == [True, False]
    assert theirs["not_measured"] == "its server is a user's program"


def test_bench_takes_flags_and_both_stacks():
    flags = "--stack", "s2n-tls,rustls", "--handshake", "full,resumed", "--rounds", 7
    rows = json.loads(invoke("bench", *flags, "--format", "json").stdout)
    assert [row["server_per_second_lo"] > 0 for row in rows] == [True] * 4
    assert "Ratios are to tls handshake=full stack=s2n-tls." in invoke("bench", *flags).stdout


def test_tables_and_figures_rank_the_profiles_of_each_link(tmp_path):
    import matplotlib.pyplot as plt

    times = {"ECDSA-P256": 30, "RSA-2048": None, "ML-DSA-44": 10, "ML-DSA-65": 20}
    text = f'sort = "ttlb_p50_ms"\nrtt = ["1ms", "2ms"]\n[tls.a]\nsignature = {list(times)}'
    folder = results_of(tmp_path, text, lambda cell: [times[cell[SIGNATURE]]] * 9)
    ranked = ["ML-DSA-44", "ML-DSA-65", "ECDSA-P256", "RSA-2048"]
    assert summary(folder)["signature"].tolist() == ranked * 2
    assert summary(folder, sort="failures")["signature"].tolist()[:4] == [
        *ranked[2:3],
        *ranked[:2],
        ranked[3],
    ]
    bars, points = plt.figure().subplots(1, 2)
    where = {"rtt": "1ms"}
    plot(folder, {"kind": "bar", "x": "signature", "sort": True, "percentiles": 50, "where": where}, bars)
    assert [
        t.get_text() for t in (*bars.get_xticklabels(), *bars.get_yticklabels()) if "-" in t.get_text()
    ] == ranked
    scatter = {"kind": "scatter", "metric": ["handshake_ms", "ttlb_ms"], "label": "signature", "where": where}
    shown = plot(folder, scatter, points).set_index("Point")
    assert shown.loc["ML-DSA-65", ["Handshake p50 (ms)", "TTLB p50 (ms)"]].tolist() == [10, 20]
    assert {text.get_text() for text in points.texts} >= set(ranked[:3])
    plt.close("all")
