"""Watches the processes and the network namespaces of a run from outside, through /proc."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

PARTS = {"supervisor", "keep-awake", "pqttlb-relay", "client", "server", "tap"}


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return found


def _living_pids():
    """Returns the ids of all processes but zombies, which hold nothing and only wait to be reaped."""
    return {process.pid for process in psutil.process_iter(["status"]) if process.info["status"] != "zombie"}


def is_stopped(pid):
    """Tells whether a process is stopped or gone. Being stopped can make a run end the process at once."""
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() in ("stopped", "zombie")
    return True


def descendants(pid):
    """Returns the id of each descendant by the last word of its command line."""
    found = {}
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess, IndexError):
            words = child.cmdline()
            found["supervisor" if "-m" in words else Path(words[-1]).name] = child.pid
    return found


def _namespace_links(pids):
    """Yields the path and the name of each network namespace that these processes are in, or have open."""
    for pid in pids:
        with suppress(OSError):
            for path in [Path(f"/proc/{pid}/ns/net"), *Path(f"/proc/{pid}/fd").iterdir()]:
                with suppress(OSError):
                    if (name := str(path.readlink())).startswith("net:"):
                        yield path, name


def namespaces_held(pids):
    return {name for _, name in _namespace_links(pids)}


def hold_namespaces(pids):
    """Opens these processes' namespaces, so that the kernel cannot give their names to another test's."""
    descriptors = []
    for path, _ in _namespace_links(pids):
        with suppress(OSError):
            descriptors.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    return descriptors


@contextmanager
def watched_run(program, home, samples, **options):
    """Starts a run, and yields its process and its children once it has stored a part.

    Afterwards it checks that the run left no process, namespace, route, interface or private key behind.
    """
    host = [Path("/proc/net/route").read_text(), sorted(Path("/sys/class/net").iterdir())]
    command = [program, "run", "--backend", "relay", "--rtt", "100ms", "--lanes", "4"]
    command += ["--samples", str(samples), "--out", home / "out"]
    with subprocess.Popen(
        command,
        cwd=home,
        env={"HOME": str(home), "TMPDIR": str(home), "PQTTLB_KEEP_AWAKE": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell starts a background job with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        try:
            children = wait_until(
                lambda: (found := descendants(process.pid)).keys() == PARTS and found, "all have started"
            )
            run_namespaces = namespaces_held(children.values())
            assert not run_namespaces & namespaces_held(["self"])
            descriptors = hold_namespaces(children.values())
            wait_until(lambda: list(home.glob("out/samples/part-*")), "a part is stored")
            assert len(run_namespaces) == 4
            yield process, children
        finally:
            process.kill()
    wait_until(lambda: not _living_pids() & {*children.values()}, "the run's processes have ended")
    assert not run_namespaces & namespaces_held(_living_pids() - {os.getpid()})
    assert not any(name in Path("/proc/self/mountinfo").read_text() for name in run_namespaces)
    for descriptor in descriptors:
        os.close(descriptor)
    assert host == [Path("/proc/net/route").read_text(), sorted(Path("/sys/class/net").iterdir())]
    files = [path for path in home.rglob("*") if path.is_file()]
    assert all(
        path.is_relative_to(home / "out") and b"PRIVATE KEY" not in path.read_bytes() for path in files
    )
