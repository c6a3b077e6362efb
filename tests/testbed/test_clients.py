"""Tests `client_command` with the shipped examples and with clients that misbehave."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command import PQTTLB, ROOT, pqttlb_in_process
from loopback import tool
from needs import need
from processes import descendants, is_stopped, wait_until

from pqttlb.analysis import explain, export, predict, summary
from pqttlb.experiments import InputError, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]

CLIENTS, RTT_MS = ROOT / "examples/clients", 100
LINK = {"rtt": f"{RTT_MS}ms", "payload": 100_000, "samples": 2}
S_SERVER = shlex.quote(str(ROOT / "examples/servers/s_server.sh"))


def client(manner):
    """The host's configuration of OpenSSL is left out, because it may change the order of the groups."""
    program = [sys.executable, "-S", str(ROOT / "tests/support/python_client.py"), manner]
    return f"env OPENSSL_CONF=/dev/null {shlex.join(program)}"


@pytest.fixture(autouse=True)
def with_tools(monkeypatch):
    folders = [str(Path(tool("openssl", "openssl")).parent), str(ROOT / ".tools/caddy/bin")]
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], *folders]))
    return f"PATH={shlex.quote(folders[0])}:$PATH"


def measure(folder, manner, **overrides):
    return run(out=folder, overrides=LINK | {"client_command": client(manner)} | overrides, lanes=2)


def test_each_example_fetches_and_has_counts_of_its_own(tmp_path):
    need(
        all(map(shutil.which, ["curl", "go", "chromium", "certutil"])),
        "needs curl, Go, Chromium and certutil",
    )
    shutil.copytree(CLIENTS, clients := tmp_path / "clients")
    subprocess.run(
        ["go", "build", "-o", clients / "go-client", "./client"], cwd=ROOT / "examples/go", check=True
    )
    samples = run(clients / "clients.toml", out=tmp_path / "out", overrides={"samples": 2}, lanes=2)
    assert samples["error"].dropna().tolist() == []
    # No client can be faster than three round trips and 70 KiB at 3 Mbit/s.
    assert (samples["ttlb_ms"] > 300 + 8 * 71.68 / 3).all()
    rows = summary(tmp_path / "out").set_index("profile")
    assert set(rows["handshake_round_trips"]) == {2}
    assert (rows["handshake_bytes_down"] - rows["handshake_bytes_down"]["built-in"]).abs().max() <= 4
    assert rows.index[rows["client_hello_bytes"] > 1216].tolist() == ["go", "chromium"]
    assert rows["key_shares"]["go"] == "X25519MLKEM768 + x25519"
    said = pqttlb_in_process("explain", tmp_path / "out", "--where", "profile=go").stdout
    assert "offers key shares: X25519MLKEM768, x25519; groups: X25519MLKEM768" in said


@pytest.mark.parametrize(
    ("prefix", "link", "outcome"),
    [("", {"bandwidth": "100kbit", "timeout": "2s"}, "timeout"), ("env -u SSLKEYLOGFILE ", {}, "ok")],
    ids=["killed", "no key log"],
)
def test_a_server_whose_quic_client_was_not_seen_to_close_is_replaced(tmp_path, prefix, link, outcome):
    need(all(map(shutil.which, ["chromium", "certutil", "caddy"])), "needs Chromium, certutil and Caddy")
    starts = tmp_path / "starts"
    overrides = {"transport": "quic", "payload": "1MB", "samples": 2} | link
    overrides["client_command"] = f"{prefix}{CLIENTS / 'chromium.sh'}"
    overrides["server_command"] = f"echo >>{starts}; exec {ROOT / 'examples/servers/caddy.sh'}"
    (tmp_path / "s.toml").write_text("[tls.one]")
    samples = run(tmp_path / "s.toml", out=tmp_path / "out", overrides=overrides, lanes=1)
    assert samples["outcome"].tolist() == [outcome] * 2
    assert starts.read_text().count("\n") >= 2


def test_chromium_is_timed_over_quic_against_our_server_and_caddy(tmp_path):
    need(all(map(shutil.which, ["chromium", "certutil", "caddy"])), "needs Chromium, certutil and Caddy")
    overrides = LINK | {"transport": "quic", "group": "X25519MLKEM768", "chain": 9000, "samples": 1}
    overrides["client_command"] = str(CLIENTS / "chromium.sh")
    overrides["server_command"] = ["built-in", str(ROOT / "examples/servers/caddy.sh")]
    samples = run(out=tmp_path, overrides=overrides, lanes=1)
    assert samples["error"].dropna().tolist() == []
    assert samples["handshake_round_trips"].min() == 2
    assert (samples["handshake_bytes_down"] > 10_000).all()
    assert samples["ttfb_ms"].isna().tolist() == [False, True]
    assert (samples["ttlb_ms"] > samples["handshake_ms"] + RTT_MS).all()


def test_start_up_is_left_out_and_a_wait_within_the_connection_is_not(tmp_path):
    measure(tmp_path, "", client_command=[client("sleeps"), client("slow-request")], samples=3)
    sleeps, slow = explain(tmp_path).itertuples()
    assert sleeps.computing_ms < 300 <= slow.computing_ms


@pytest.mark.parametrize(
    ("manner", "outcome", "error"),
    [
        ("fails", "client", "ended with status 1"),
        ("never-connects", "client", "made no TCP connection"),
        ("no-hello", "client", "made no TCP connection"),
        ("no-request", "body_length", "before a body of 100000 bytes"),
        ("stops-early", "body_length", "before a body of 100000 bytes"),
        ("lingers", "timeout", "had not exited"),
        ("twice", "client", "ended with status 1"),
    ],
)
def test_a_client_that_misbehaves_is_a_failed_sample(tmp_path, manner, outcome, error):
    samples = measure(tmp_path, manner, timeout="3s")
    assert set(samples["outcome"]) == {outcome}
    assert samples["error"].str.contains(error).all()
    assert samples["ttlb_ms"].isna().all()
    assert not any(b"zebrafinch" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("manner", "options", "error"),
    [
        ("other-group", "-groups x25519:secp384r1", "chose secp384r1, not x25519"),
        ("tls-1.2", "", "did not speak TLS 1.3"),
        ("resumes", "", "resumed an earlier session"),
        ("anonymous", "", "sent no certificate"),
    ],
)
def test_another_handshake_than_was_asked_for_is_a_failure(tmp_path, with_tools, manner, options, error):
    flags = '-accept "$PQTTLB_PORT" -cert "$PQTTLB_CHAIN" -key "$PQTTLB_KEY" -WWW -quiet'
    server = f'cd "$PQTTLB_PAYLOADS" && {with_tools} openssl s_server {flags} {options}'
    mutual = {"client_signature": "P-256"} if manner == "anonymous" else {}
    samples = measure(tmp_path, manner, server_command=server, issuers="P-256", **mutual)
    assert set(samples["outcome"]) == {"negotiation"}
    assert samples["error"].str.contains(error).all()


def test_a_client_that_connects_twice_is_timed_to_its_second_body(tmp_path, with_tools):
    samples = measure(tmp_path, "twice", server_command=f"{with_tools} {S_SERVER}", payload=5000)
    assert set(samples["outcome"]) == {"ok"}
    assert set(samples["connections"]) == {2}
    assert (samples["ttlb_ms"] > 6 * RTT_MS).all()


@pytest.mark.parametrize("own_client", [False, True])
def test_a_further_certificate_is_counted_and_fails_no_sample(tmp_path, with_tools, own_client):
    server = f'cat "$PQTTLB_ROOT" >>"$PQTTLB_CHAIN"; {with_tools} {S_SERVER}'
    overrides = {"client_command": client("plain") if own_client else "built-in", "server_command": server}
    samples = measure(tmp_path, "", stack=["s2n-tls", "rustls"], **overrides)
    assert set(samples["outcome"]) == {"ok"}
    assert set(samples["certificates_sent"]) == {3}
    assert "more certificates than it was given" in pqttlb_in_process("summary", tmp_path).stdout


def test_a_wrong_guess_of_the_group_is_counted_and_fails_no_sample(tmp_path):
    samples = measure(tmp_path, "any-group", group="secp256r1", client_signature="P-256")
    assert set(samples["outcome"]) == {"ok"}
    assert (set(samples["hello_retries"]), set(samples["handshake_round_trips"])) == ({1}, {3})
    assert "asked for another hello" in pqttlb_in_process("summary", tmp_path).stdout


def test_what_one_sample_leaves_does_not_reach_the_next(tmp_path):
    """A socket that outlived its sample would send into the next, and start its clock early."""
    links = {"rtt": "20ms", "loss": ["0%", "30%"], "timeout": "1500ms", "samples": 8, "payload": 30_000}
    samples = run(
        out=tmp_path, overrides=links | {"client_command": client("plain")}, lanes=1, backend="relay"
    )
    lossless = samples[samples["loss"] == 0]
    assert "timeout" in set(samples["outcome"])
    assert (set(lossless["outcome"]), set(lossless["connections"]), set(lossless["retransmits"])) == (
        {"ok"},
        {1},
        {0},
    )


def test_a_connection_that_goes_on_after_its_clients_timeout_is_ended_too(tmp_path):
    """The process that fetches is in a session of its own, so it still reads when its parent is killed."""
    slow = {"rtt": "10ms", "bandwidth": "20Mbit", "payload": "16MiB", "timeout": "500ms", "samples": 4}
    programs = {"client_command": f"setsid --fork --wait {client('plain')}", "server_command": S_SERVER}
    samples = run(out=tmp_path, overrides=slow | programs | {"group": "x25519"}, lanes=1)
    assert (set(samples["outcome"]), set(samples["connections"])) == ({"timeout"}, {1})


def test_a_first_connection_that_fails_ends_the_run_with_the_end_of_the_clients_output(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(
        InputError, match=r"(?s)first, untimed connection.*status 1.*no such option"
    ) as refusal:
        measure(tmp_path / "out", "broken")
    assert len(str(refusal.value)) < 3000
    assert not list(tmp_path.iterdir())


def test_the_name_of_a_users_chain_resolves_to_the_lane_and_the_hosts_files_stay_as_they_are(tmp_path):
    before = Path("/etc/hosts").read_bytes()
    command = f'echo "$PQTTLB_URL" $https_proxy >{tmp_path}/url; {client("plain")}'
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("https_proxy", "http://proxy.invalid")
        samples = measure(
            tmp_path / "out", "", client_command=command, chain_file=ROOT / "tests/support/chain.pem"
        )
    assert set(samples["outcome"]) == {"ok"}
    assert len((tmp_path / "url").read_text().split()) == 1
    assert Path("/etc/hosts").read_bytes() == before


def test_no_client_outlives_a_killed_run(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    flags = ["--client-command", client("lingers"), "--lanes", "1", "--out", tmp_path / "out"]
    with subprocess.Popen([PQTTLB, "run", *flags], env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: (tmp_path / "out").exists() and list(scratch.iterdir()), "a client runs")
        started = descendants(process.pid)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: all(map(is_stopped, started.values())) and not list(scratch.iterdir()), "all is gone")


def test_stored_results_run_no_client_and_the_model_declines(tmp_path):
    measure(tmp_path / "out", "plain", samples=1)
    with pytest.raises(InputError, match="--client-command COMMAND"):
        run(tmp_path / "out/manifest.json", out=tmp_path / "again")
    assert predict(tmp_path / "out/manifest.json")["outside_model"].tolist() == ["it has a client_command"]
    measure(tmp_path / "again", "plain", samples=1)
    pqttlb_in_process("check", tmp_path / "out", tmp_path / "again", "--counts-only")
    pqttlb_in_process("report", tmp_path / "out")
    assert export(tmp_path / "out")["client_command"].str.fullmatch(r"python[\d.]*#\w{12}").all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"handshake": "resumed"}, "decides that itself"),
        ({"client_hello": "chrome"}, "decides that itself"),
        ({"transport": "quic", "address_validation": "token"}, "has no token"),
        ({"payload": "17MiB"}, "up to 16MiB"),
        ({"placement": "sender"}, 'use "router"'),
    ],
)
def test_what_a_users_client_cannot_be_asked_is_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        measure(tmp_path, "plain", **settings)
