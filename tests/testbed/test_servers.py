"""Tests `server_command` with the shipped examples and with servers that misbehave."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from command import PQTTLB, ROOT, pqttlb_in_process, python_server
from loopback import tool
from needs import need
from processes import descendants, wait_until

from pqttlb.analysis import export, summary
from pqttlb.experiments import InputError, run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]

EXAMPLES = ROOT / "examples/servers"


@pytest.fixture
def with_tools(monkeypatch):
    folders = [str(Path(tool(name, name)).parent) for name in ("openssl", "nginx")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))


@pytest.mark.usefixtures("with_tools")
def test_the_four_servers_of_the_example_send_much_the_same_in_much_the_same_time(tmp_path):
    run(EXAMPLES / "servers.toml", out=tmp_path, overrides={"samples": 3, "payload": "200KiB"})
    samples = export(tmp_path)
    assert set(samples["outcome"]) == {"ok"}
    assert samples["handshake_bytes_down"].max() - samples["handshake_bytes_down"].min() < 100
    assert (samples["server_cpu_ms"] > 0.1).all()
    assert set(samples["retransmits"]) == {0}
    # No server can be faster than the wire: 200 KiB at 1 Mbit/s, after three round trips.
    assert (samples["ttlb_ms"] > 8 * 204.8 + 600).all()


@pytest.mark.usefixtures("with_tools")
@pytest.mark.parametrize("script", ["nginx.sh", "s_server.sh"])
def test_the_examples_serve_every_kind_of_handshake(tmp_path, script):
    (tmp_path / "s.toml").write_text(
        """
        samples = 2
        rtt = "5ms"
        payload = [0, 30000]
        [tls.kinds]
        handshake = ["resumed", "retry"]
        stack = ["s2n-tls", "rustls"]
        [tls.mutual]
        client_signature = "ML-DSA-44"
        [tls.alone]
        issuers = "ML-DSA-44"
        """
    )
    overrides = {"server_command": str(EXAMPLES / script), "group": "X25519MLKEM768"}
    samples = run(tmp_path / "s.toml", out=tmp_path / "out", overrides=overrides, lanes=2)
    assert samples["error"].dropna().tolist() == []
    assert len(samples) == 24


@pytest.mark.usefixtures("with_tools")
@pytest.mark.parametrize(
    ("before", "keys", "error"),
    [
        (
            'sed -i "/END CERT/r $PQTTLB_CLIENT_ROOT" "$PQTTLB_CHAIN";',
            {"stack": ["s2n-tls", "rustls"]},
            "the server sent",
        ),
        (
            "PQTTLB_CLIENT_ROOT=",
            {"stack": "rustls", "handshake": "resumed"},
            "ticket: the server did not ask",
        ),
    ],
)
def test_a_server_that_does_other_than_asked_gives_failures(tmp_path, before, keys, error):
    command = f"{before} {shlex.quote(str(EXAMPLES / 's_server.sh'))}"
    overrides = {"server_command": command, "client_signature": "P-256", "samples": 1, "rtt": 0, **keys}
    samples = run(out=tmp_path, overrides=overrides)
    assert set(samples["outcome"]) == {"negotiation"}
    assert samples["error"].str.contains(error).all()


def test_a_server_is_free_for_the_next_sample_whatever_became_of_the_last(tmp_path):
    """The server takes one connection at a time, and would wait for ever on one whose client has gone."""
    links = {"rtt": "40ms", "loss": ["0%", "40%"], "timeout": "2s", "payload": [0, 30_000]}
    overrides = {"server_command": f"timeout 60 {python_server('chunked')}", "samples": 8, **links}
    samples = run(out=tmp_path, overrides=overrides, lanes=3, backend="relay")
    assert set(samples[samples["loss"] == 0]["outcome"]) == {"ok"}
    assert "timeout" in set(samples["outcome"])
    assert (samples[samples["loss"] == 0]["server_cpu_ms"] > 0.1).all()


def test_a_command_is_shown_before_it_runs_in_its_sweeps_folder_and_no_other_command_runs_it(tmp_path):
    (home := tmp_path / "my sweeps").mkdir()
    command = f"echo a,b >>ran\nexec {python_server('plain')}"
    (home / "s.toml").write_text(f"samples = 1\n[tls.own]\nserver_command = '''\n{command}\n'''")
    pqttlb_in_process("run", home / "s.toml", "--dry-run", cwd=tmp_path)
    assert not (home / "ran").exists()
    assert command in pqttlb_in_process("run", home / "s.toml", "--out", "out", cwd=tmp_path).stderr
    for name in ("summary", "export"):
        pqttlb_in_process(name, "out", cwd=tmp_path)
    assert (home / "ran").read_text() == "a,b\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo no such option, sorry >&2; exit 7", "(?s)ended with status 7.*no such option, sorry"),
        ("trap 'kill 0' EXIT; echo in a hurry", "in a hurry"),
        ("setsid sleep 600 &", "must stay in the foreground"),
        ("echo still thinking; sleep 600", "(?s)has not listened.*still thinking"),
    ],
)
def test_a_server_that_does_not_come_up_gives_its_output(tmp_path, monkeypatch, command, message):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(InputError, match=message):
        run(out=tmp_path / "out", overrides={"server_command": command})
    assert not list(tmp_path.iterdir())


def test_a_server_that_dies_ends_the_run_and_its_death_is_no_sample(tmp_path):
    flags = "--server-command", python_server("dying"), "--lanes", 1, "--rtt", "5ms", "--payload", 100
    assert "out of luck" in pqttlb_in_process("run", *flags, "--out", tmp_path, status=2).stderr
    (row,) = summary(tmp_path).itertuples()
    assert (row.n > 0, row.failures) == (True, 0)


def test_only_the_end_of_a_servers_output_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = f"head -c 50000000 /dev/zero | tr '\\0' x; echo; du -sk {tmp_path}; exit 1"
    with pytest.raises(InputError) as refusal:
        run(out=tmp_path / "out", overrides={"server_command": command})
    assert len(str(refusal.value)) < 3000
    assert int(str(refusal.value).split()[-2]) < 1000


@pytest.mark.parametrize("victim", ["run", "supervisor"])
def test_no_server_and_no_key_outlives_a_killed_run(tmp_path, victim):
    (scratch := tmp_path / "tmp").mkdir()
    command = [
        PQTTLB,
        "run",
        "--server-command",
        python_server("plain"),
        "--lanes",
        "1",
        "--out",
        tmp_path / "out",
    ]
    with subprocess.Popen(
        command, env={**os.environ, "TMPDIR": str(scratch)}, stderr=subprocess.DEVNULL
    ) as process:
        try:
            children = wait_until(
                lambda: "plain" in (found := descendants(process.pid)) and found, "the server runs"
            )
            (key,) = scratch.glob("*/key.pem")
            assert key.stat().st_mode & 0o077 == 0
            # The key lies only in memory, so no file keeps it, whichever process is killed now.
            assert "PRIVATE KEY" in key.read_text()
            assert str(key.readlink().readlink()).startswith("/memfd:")
            files = (path for path in tmp_path.rglob("*") if path.is_file() and not path.is_symlink())
            assert not any(b"PRIVATE KEY" in path.read_bytes() for path in files)
            assert re.search(r"core file size +0 ", Path(f"/proc/{children['plain']}/limits").read_text())
            os.kill(process.pid if victim == "run" else children["supervisor"], signal.SIGKILL)
            process.wait(60)
        finally:
            process.kill()
    wait_until(lambda: not Path(f"/proc/{children['plain']}/cwd").exists(), "the server has ended")
    wait_until(lambda: not list(scratch.iterdir()), "its files are gone")


def test_caddy_serves_http_3_with_ml_kem(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(ROOT / ".tools/caddy/bin"), os.environ["PATH"]]))
    need(shutil.which("caddy"), "needs caddy, on PATH or where .ci/run puts it")
    (tmp_path / "s.toml").write_text(
        """
        samples = 2
        rtt = "200ms"
        payload = 30000
        transport = ["tcp", "quic"]
        [tls.sizes]
        chain = [1000, 9000]
        [tls.resumed]
        handshake = "resumed"
        [tls.mutual]
        client_signature = "ECDSA-P256"
        """
    )
    overrides = {"server_command": str(EXAMPLES / "caddy.sh"), "group": "X25519MLKEM768"}
    samples = run(tmp_path / "s.toml", out=tmp_path / "out", overrides=overrides, lanes=2)
    assert samples["error"].dropna().tolist() == []
    trips = samples.query("profile == 'sizes'").groupby(["transport", "chain_bytes"])["handshake_round_trips"]
    assert trips.min().tolist() == [1, 2, 2, 2]
