"""Tests `pqttlb exec`, which runs any client and server across one lane."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command import PQTTLB, pqttlb
from processes import wait_until

pytestmark = pytest.mark.usefixtures("namespaces")

SERVER = """
import os, socket
with socket.create_server((os.environ["PQTTLB_SERVER"], 80)) as listener:
    print("serving", flush=True)
    listener.accept()[0].sendall(b"hello")
"""
CLIENT = """
import os, socket, sys, time
for _ in range(300):
    with socket.socket() as tcp:
        start = time.monotonic()
        if tcp.connect_ex((os.environ["PQTTLB_SERVER"], 80)) == 0:
            control = tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).rstrip(b"\\0").decode()
            segment = tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG)
            print(tcp.recv(9).decode(), input(), control, segment, time.monotonic() - start > 0.2)
            sys.exit(7)
"""
# This command leaves its session and its parent, as a daemon does, and ignores SIGTERM.
DAEMON = "setsid --fork sh -c 'trap \"\" TERM; echo $$ >pid.new; mv pid.new pid; exec sleep 600'"
AWAIT_DAEMON = "until [ -f pid ]; do sleep 0.1; done"


def daemon_has_ended(folder):
    stat = Path("/proc", (folder / "pid").read_text().strip(), "stat")
    try:
        return ") Z " in stat.read_text()
    except OSError:
        return True


@pytest.mark.slow
def test_two_programs_meet_across_the_link_and_the_clients_streams_pass_through(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    flags = ["--rtt", "100ms", "--mtu", 1000, "--congestion-control", "reno"]
    server = f"'{sys.executable}' server.py"
    done = pqttlb(
        "exec",
        *flags,
        "--server",
        server,
        "--",
        sys.executable,
        "-c",
        CLIENT,
        status=7,
        cwd=tmp_path,
        input="typed\n",
    )
    assert done.stdout == "hello typed reno 948 True\n"
    assert "serving" in done.stderr


@pytest.mark.slow
def test_the_server_ends_with_the_client_even_as_a_daemon(tmp_path):
    pqttlb("exec", "--server", DAEMON, "--", "sh", "-c", AWAIT_DAEMON, cwd=tmp_path)
    assert daemon_has_ended(tmp_path)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
@pytest.mark.slow
def test_an_interrupted_exec_leaves_neither_program(tmp_path, sent, status):
    (client := tmp_path / "client").mkdir()
    command = [PQTTLB, "exec", "--server", DAEMON, "--", "sh", "-c", f"cd client; {DAEMON}; sleep 600"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(lambda: (tmp_path / "pid").exists() and (client / "pid").exists(), "both have started")
        os.kill(process.pid, sent)
    assert process.returncode == status
    wait_until(lambda: daemon_has_ended(tmp_path) and daemon_has_ended(client), "both have ended")


@pytest.mark.slow
def test_a_server_that_fails_and_a_client_past_its_timeout_are_told():
    message = pqttlb("exec", "--server", "exit 5", "--timeout", "3s", "sleep", "600", status=124).stderr
    assert "the server ended with status 5" in message
    assert "passed its timeout" in message


def test_a_client_that_a_signal_ended_gives_the_shells_status():
    pqttlb("exec", "--", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--rtt", "1ms,2ms", "true"], "--rtt: exec has one link"),
        (["--payload", "1KiB", "true"], "--payload"),
        (["--", "ping -c 1"], "no such command"),
    ],
)
def test_bad_input_is_status_2(arguments, message):
    assert message in pqttlb("exec", *arguments, status=2).stderr


BATCHES = """
import os, socket, sys, time
address, udp = (os.environ["PQTTLB_SERVER"], 80), socket.socket(type=socket.SOCK_DGRAM)
if sys.argv[1:]:
    udp.bind(address)
    open("bound", "w").close()
    for _ in range(1000):
        with open("received", "a") as file:
            print(udp.recv(9999)[0], file=file)
for _ in range(600):
    time.sleep(0 if os.path.exists("bound") else 0.1)
udp.setsockopt(socket.SOL_UDP, 103, 1200)  # UDP_SEGMENT
for number in range(100):
    udp.sendto(bytes([number]) * 2400, address)
    time.sleep(0.005)
time.sleep(0.5)
"""


@pytest.mark.slow
def test_loss_strikes_single_datagrams_of_a_batch(tmp_path):
    """Of 100 batches of two datagrams, 42 lose exactly one at 30% loss. A link of batches would have none."""
    (tmp_path / "b.py").write_text(BATCHES)
    server = f"'{sys.executable}' b.py server"
    pqttlb("exec", "--loss", "30%", "--server", server, "--", sys.executable, "b.py", cwd=tmp_path)
    received = (tmp_path / "received").read_text().split()
    assert sum(received.count(number) == 1 for number in received) > 10
