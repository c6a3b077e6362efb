"""Tests what pqttlb says about what a host can and cannot do."""

import asyncio
import dataclasses
import json
import os
import re
import resource
import shutil
import subprocess
import threading
from multiprocessing import Pipe
from types import SimpleNamespace

import psutil
import pytest
from command import PQTTLB, ROOT, pqttlb, pqttlb_in_process
from made_up import HOST, results_of
from needs import has_netem, need

from pqttlb.analysis import summary
from pqttlb.experiments import InstrumentError, run
from pqttlb.experiments.storage.hosts import host_differences
from pqttlb.testbed import supervisor
from pqttlb.testbed.hosts.awake import OtherCgroupsMeter
from pqttlb.testbed.hosts.host import congestion_parameters
from pqttlb.testbed.hosts.remedies import namespace_remedy, netem_remedy
from pqttlb.testbed.messages import StartTrial
from pqttlb.testbed.processes.json_lines import open_blocking_process
from pqttlb.testbed.supervisor_channel import open_channel


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_doctor_reports_each_subject_and_a_remedy_where_netem_lacks():
    output = pqttlb_in_process("doctor").stdout
    found = dict(re.findall(r"^(\S.*?)  +(.*)", output, re.MULTILINE))
    assert list(found) == [
        "namespaces",
        "netem",
        "real-time priority",
        "congestion controls",
        "timer noise",
        "relay's top rate",
    ]
    assert found["netem"].startswith("yes") == has_netem() == (netem_remedy() not in output)
    assert "reno" in found["congestion controls"]
    assert re.fullmatch(r"[1-9][\d,]* Mbit/s", found["relay's top rate"])


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("command", ["doctor", "run"])
def test_a_host_that_denies_namespaces_is_status_3_with_a_remedy(tmp_path, command):
    need(shutil.which("unshare"), "needs util-linux's unshare")
    # The limit is that of the new user namespace, not the host's.
    denied = f'echo 0 >/proc/sys/user/max_net_namespaces && exec "$0" {command}'
    done = subprocess.run(
        ["unshare", "--map-root-user", "sh", "-c", denied, PQTTLB],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3
    assert re.search(
        "cannot make a network namespace .*sysctl .*user.max_net_namespaces=1000", done.stdout + done.stderr
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "remedy", "message"),
    [
        (
            {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"},
            namespace_remedy,
            "unprivileged_userns=0",
        ),
        (
            {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "0\n"},
            namespace_remedy,
            "run as root, or on a host",
        ),
        ({".dockerenv": ""}, namespace_remedy, "--privileged"),
        (
            {".dockerenv": "", "proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"},
            namespace_remedy,
            "unprivileged_userns=0` on the host, and start the container with `--privileged`",
        ),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, namespace_remedy, "userns_clone=1"),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, namespace_remedy, "max_user_namespaces=1000"),
        ({"run/secrets/kubernetes.io/token": ""}, namespace_remedy, "`privileged: true`"),
        ({"proc/sys/kernel/osrelease": "4.4.0-19041-Microsoft\n"}, namespace_remedy, "wsl --set-version"),
        ({"proc/sys/kernel/osrelease": "5.15.1-microsoft-standard-WSL2\n"}, netem_remedy, "wsl --update"),
    ],
)
def test_the_remedy_fits_the_kind_of_host(tmp_path, monkeypatch, files, remedy, message):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert message in remedy(tmp_path)


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("flags", [["--backend", "netem"], ["--placement", "sender"]])
def test_what_needs_netem_is_status_3_without_it(tmp_path, flags):
    if has_netem():
        pytest.skip("this kernel has netem")
    assert netem_remedy() in pqttlb_in_process("run", *flags, status=3, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []


def test_the_relay_refuses_to_sit_on_the_sender(tmp_path):
    assert (
        "needs netem"
        in pqttlb_in_process(
            "run", "--backend", "relay", "--placement", "sender", status=2, cwd=tmp_path
        ).stderr
    )


@pytest.mark.usefixtures("namespaces")
def test_a_congestion_control_that_the_kernel_lacks_is_refused_before_the_run(tmp_path):
    output = pqttlb_in_process("run", "--congestion-control", "reno,nosuch", status=3, cwd=tmp_path).stderr
    assert re.search("no congestion control nosuch: choose from .*reno", output)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_rate_beyond_the_relay_gives_no_time_and_no_verdict(tmp_path):
    (tmp_path / "s.toml").write_text('[tls.a]\n[[budget]]\nmetric = "ttlb_p50_ms"\nmax = "20ms"')
    flags = ["--backend", "relay", "--rtt", "1ms", "--bandwidth", "100Gbit", "--payload", "20MiB"]
    pqttlb_in_process("run", "s.toml", *flags, "--samples", 6, "--out", "out", cwd=tmp_path)
    assert summary(tmp_path / "out").filter(like="ttlb_p50").isna().all(axis=None)
    assert "lateness is over a tenth of it" in pqttlb_in_process("check", tmp_path / "out", status=4).stdout


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_the_hosts_buffer_limits_do_not_hold_a_transfer_back(tmp_path):
    """Slow start sends 1.4, 2.9, 5.8 and 11.6 MB. Linux's usual tcp_wmem of 4 MiB would take nine rounds."""
    windows = {"initcwnd": 1000, "client_initrwnd": 1000, "congestion_control": "reno"}
    link = {"rtt": "900ms", "bandwidth": "1Gbit", "payload": "20MB"}
    samples = run(out=tmp_path, overrides={"group": "x25519", "samples": 2, **link, **windows}, lanes=1)
    # No packets of so large a payload are kept, so its round trips follow from the time without distortion.
    assert (samples["ttlb_ms"] - samples["distortion_ms"]).min() // 900 == 2 + 4
    (host,) = json.loads((tmp_path / "manifest.json").read_text())["hosts"]
    assert [host["tcp"][name].split()[2] for name in ("tcp_rmem", "tcp_wmem")] == [str(2**30)] * 2


def test_a_congestion_controls_parameters_make_a_host_unlike(tmp_path):
    (parameters := tmp_path / "tcp_cubic/parameters").mkdir(parents=True)
    hosts = []
    for value in ("1\n", "0\n"):
        (parameters / "hystart").write_text(value)
        hosts.append(dataclasses.replace(HOST, tcp=congestion_parameters(["cubic"], tmp_path)))
    assert hosts[1].tcp == {"tcp_cubic.hystart": "0"}
    assert host_differences(hosts) == ["TCP settings"]


@pytest.mark.parametrize(
    ("line", "path", "counter"),
    [
        ("0::/a", "a/cpu.stat", "usage_usec {}000000"),
        ("2:cpu,cpuacct:/a", "cpu,cpuacct/a/cpuacct.usage", "{}000000000"),
    ],
)
def test_work_in_another_cgroup_is_told_from_our_own(tmp_path, monkeypatch, line, path, counter):
    def spend(all_s, our_s):
        files = {
            "proc/stat": f"cpu {all_s * os.sysconf('SC_CLK_TCK')} 0 0 0 0 0 0 0 0 0",
            "proc/self/cgroup": line,
            f"sys/fs/cgroup/{path}": counter.format(our_s),
        }
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path / "proc"))
    spend(100, 10)
    others = OtherCgroupsMeter(tmp_path)
    spend(200, 110)
    assert not others.have_been_busy()
    spend(300, 110)
    assert others.have_been_busy()


def test_the_supervisor_ends_cleanly_when_requests_come_while_its_answers_fail():
    """When the main process is interrupted, its end of the pipe closes while requests are still unread."""

    async def measure(lane, trial):
        raise BrokenPipeError

    runner, loop_errors = SimpleNamespace(network=SimpleNamespace(lanes=[None]), measure=measure), []

    async def serve(pipe):
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: loop_errors.append(context))
        with open_channel(pipe) as channel:
            await supervisor._serve(
                channel, SimpleNamespace(allows_batching=False), runner, None, SimpleNamespace()
            )

    ours, theirs = Pipe()
    with ours, theirs:
        for _ in range(20):
            ours.send([StartTrial(0, None)])
        with pytest.RaisesGroup(BrokenPipeError, flatten_subgroups=True):
            asyncio.run(serve(theirs))
    assert loop_errors == []


def test_the_supervisor_reads_on_while_its_replies_wait_to_be_read():
    """The main process sends all of its requests first, and both directions overflow the pipe's buffer."""
    large, replies = bytes(2**20), []

    async def echo(pipe):
        with open_channel(pipe) as channel:
            async for request in channel.requests():
                channel.send(request)

    def send_and_then_read(pipe):
        with pipe:
            for _ in range(4):
                pipe.send([large])
            while len(replies) < 4:
                replies.extend(pipe.recv())

    ours, theirs = Pipe()
    threading.Thread(target=send_and_then_read, args=[ours], daemon=True).start()
    with theirs, pytest.raises(EOFError):
        asyncio.run(echo(theirs))
    assert replies == [large] * 4


def test_the_yardstick_runs_no_code_that_a_build_under_test_would_change():
    source = (ROOT / "testbed/endpoint/src/yardstick.rs").read_text()
    assert set(re.findall(r"^use (\w+::\w+)", source, re.MULTILINE)) == {"std::hint", "crate::meter"}
    assert not re.search("25519|aws_lc", re.sub("//.*", "", source))


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_few_descriptors_mean_few_lanes_and_too_few_are_status_3(tmp_path):
    def with_file_limit(files):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))}

    assert "ulimit -Hn" in pqttlb("run", "--out", tmp_path, status=3, **with_file_limit(30)).stderr
    assert list(tmp_path.iterdir()) == []
    # With a lane for each of these 60 samples, the run would need 180 descriptors.
    pqttlb("run", "--rtt", "150ms", "--samples", 30, "--lanes", 60, "--out", tmp_path, **with_file_limit(100))
    assert summary(tmp_path)[["n", "failures"]].to_numpy().tolist() == [[30, 0]] * 2
    assert json.loads((tmp_path / "manifest.json").read_text())["hosts"][0]["lanes"] == 10


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_a_read_only_folder_can_be_read_and_says_so_to_whatever_would_write(tmp_path):
    need(shutil.which("unshare"), "needs util-linux's unshare")
    results_of(tmp_path, "samples = 3", lambda cell: [10, 11])
    script = """
        mount --bind results results && mount -o remount,bind,ro results || exit
        for command in 'export results' 'report results' 'run --resume --out results' 'run --out results/new'
        do "$0" $command >/dev/null; echo $?; done
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, PQTTLB]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout.split() == ["0", "2", "2", "2"], done.stderr
    assert done.stderr.count("Read-only file system") == 3


def test_a_program_that_is_dead_before_its_first_request_is_reported():
    with (
        pytest.raises(InstrumentError, match="ended with status 1"),
        open_blocking_process("test", ["false"]) as process,
    ):
        process.request("x" * 2**17, object)
