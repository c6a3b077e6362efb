"""Builds and installs pqttlb outside the checkout, as others get it, and runs it as an ordinary user."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from command import ROOT
from needs import need
from processes import watched_run

from pqttlb.analysis import export

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def run_checked(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def ordinary_user_can_run(python):
    try:
        probe = "import tomllib, venv"
        return subprocess.run([python, "-c", probe], capture_output=True, cwd="/", **AS_USER).returncode == 0
    except OSError:
        return False


@pytest.fixture(scope="module")
def shared_folder():
    """Yields a folder that any user may enter, which pytest's own temporary folder is not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def source(shared_folder):
    """Returns a new git repository of the checkout's files as they are now, committed or not."""
    need(shutil.which("git") and (ROOT / ".git").exists(), "needs git, and a checkout")
    source = shared_folder / "source"
    for name in run_checked(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "test"]):
        run_checked("git", *identity, *step, cwd=source)
    return source


@pytest.fixture(scope="module")
def build_environment(shared_folder):
    """Returns an environment in which cargo reuses what set-up has compiled, which would take minutes.

    The copy is dated a day ahead, because every source file of a new clone would otherwise count as changed.
    cargo still reads every manifest and looks for every source file, so an incomplete package fails to build.
    """
    if (ROOT / "target/release").exists():
        (shared_folder / "target").mkdir()
        run_checked("cp", "-a", ROOT / "target/release", shared_folder / "target")
        tomorrow_s = time.time() + 24 * 3600
        for path in (shared_folder / "target").rglob("*"):
            os.utime(path, (tomorrow_s, tomorrow_s), follow_symlinks=False)
    return {**os.environ, "CARGO_TARGET_DIR": str(shared_folder / "target")}


@pytest.fixture(scope="module")
def venv(shared_folder):
    python = next(filter(ordinary_user_can_run, [sys.executable, "/usr/bin/python3"]), None)
    need(python, "needs Python 3.11 or later, with venv, where an ordinary user can run it")
    run_checked(python, "-m", "venv", "--without-pip", shared_folder / "venv", umask=0o022)
    return shared_folder / "venv"


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, shared_folder, source, venv, build_environment):
    """Installs pqttlb from a wheel built from the sdist, or from a git URL, and returns its command."""
    if request.param == "wheel":
        run_checked(
            sys.executable,
            "-m",
            "build",
            "--outdir",
            shared_folder / "dist",
            source,
            env=build_environment,
            cwd=shared_folder,
        )
        (wanted,) = (shared_folder / "dist").glob("*.whl")
    else:
        wanted = f"git+file://{source}"
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    if (venv / "bin/pqttlb").exists():
        run_checked(*pip, "uninstall", "--yes", "pqttlb")
    flags = ["--no-compile", "--constraint", source / "constraints.txt"]
    flags += ["--only-binary", ":all:"] * (request.param == "wheel")
    run_checked(*pip, "install", *flags, wanted, env=build_environment, umask=0o022)
    # This import byte-compiles only the modules in use, where pip would compile all of SciPy and pandas.
    modules = (
        "pqttlb.analysis.reporting.page, pqttlb.cli.app, pqttlb.experiments.runner, pqttlb.testbed.supervisor"
    )
    run_checked(venv / "bin/python", "-I", "-c", f"import {modules}", umask=0o022)
    return venv / "bin/pqttlb"


@pytest.fixture
def home(shared_folder):
    home = Path(tempfile.mkdtemp(dir=shared_folder))
    if AS_USER:
        os.chown(home, NOBODY, NOBODY)
    return home


def test_an_ordinary_user_runs_quick_reports_it_and_checks_it(program, home):
    options = {"cwd": home, "env": {"HOME": str(home)}, **AS_USER}
    run_checked(program, "run", "quick", "--samples", 5, "--out", "out", **options)
    run_checked(program, "report", "out", "--where", "link=slow", **options)
    assert (home / "out/figures/ttlb-cdf.pdf").is_file()
    assert "Pass" in run_checked(program, "check", "out", "out", "--counts-only", **options)
    samples = export(home / "out")
    assert samples["outcome"].tolist() == ["ok"] * 120
    # The link is shaped, and initcwnd holds: the post-quantum flight needs a second window.
    slow = samples[samples["link"] == "slow"]
    assert (slow["handshake_ms"] > 200 * slow["handshake_round_trips"]).all()
    assert slow.groupby("profile")["handshake_round_trips"].min().to_dict() == {"classical": 2, "pq": 3}


def test_quic_runs_with_no_compiler_on_the_path(program, home):
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": str(program.parent)}, **AS_USER}
    run_checked(program, "run", "gate", "--transport", "tcp,quic", "--samples", 2, "--out", "out", **options)
    assert export(home / "out")["outcome"].tolist() == ["ok"] * 12


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_ordinary_users_run_leaves_nothing(program, home, sent):
    with watched_run(program, home, samples=1000, **AS_USER) as (process, _):
        os.killpg(process.pid, sent)
        process.wait(60)
    assert set(export(home / "out")["outcome"]) == {"ok"}


@pytest.mark.parametrize(("missing", "message"), [("cc", "install gcc"), ("cargo", "install Rust")])
def test_a_missing_tool_is_one_line_that_says_what_to_install(source, tmp_path, missing, message):
    tools = {"bash", "dirname", "readlink", "find", "sort", "xargs", "sha256sum", "cat", "cc", "cargo"}
    for name in tools - {missing}:
        (tmp_path / name).symlink_to(shutil.which(name) or shutil.which("false"))
    environment = {"PATH": str(tmp_path), "HOME": str(tmp_path), "PYTHON": sys.executable}
    done = subprocess.run(
        [source / "scripts/pqttlb", "sweeps"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert message in done.stderr


def test_an_ordinary_user_measures_curl_and_chromium(program, source, home):
    need(all(map(shutil.which, ["curl", "chromium", "certutil"])), "needs curl, Chromium and certutil")
    commands = ", ".join(f'"{source}/examples/clients/{name}.sh"' for name in ("curl", "chromium"))
    (home / "s.toml").write_text(f"samples = 1\npayload = 30000\n[tls.own]\nclient_command = [{commands}]")
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": os.defpath}, **AS_USER}
    run_checked(program, "run", "s.toml", "--lanes", 1, "--out", "out", **options)
    assert export(home / "out")["outcome"].tolist() == ["ok", "ok"]
