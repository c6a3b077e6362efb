"""pqttlb as others get it: built and installed outside the checkout, and run by an ordinary user."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from command import ROOT
from needs import need
from processes import watched_run

from pqttlb.analysis import export

pytestmark = pytest.mark.usefixtures("namespaces")

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def usable(python):
    try:
        probe = "import ensurepip, tomllib"
        return subprocess.run([python, "-c", probe], capture_output=True, cwd="/", **AS_USER).returncode == 0
    except OSError:
        return False


@pytest.fixture(scope="module")
def place():
    """Not under pytest's own folder, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def source(place):
    """A repository of the files as they are now, committed or not."""
    need(shutil.which("git") and (ROOT / ".git").exists(), "needs git, and a checkout")
    source = place / "source"
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "test"]):
        call("git", *identity, *step, cwd=source)
    return source


@pytest.fixture(scope="module", params=["wheel", "git"])
def program(request, place, source):
    python = next(filter(usable, [sys.executable, "/usr/bin/python3"]), None)
    need(python, "needs Python 3.11 or later, with venv, where an ordinary user can run it")
    # AWS-LC takes minutes to compile, and set-up has done that.
    if (ROOT / "target").exists() and not (place / "target").exists():
        call("cp", "-a", ROOT / "target", place)
    environment = {**os.environ, "CARGO_TARGET_DIR": str(place / "target")}
    if request.param == "wheel":
        call(sys.executable, "-m", "build", "--outdir", place / "dist", source, env=environment, cwd=place)
        (wanted,) = (place / "dist").glob("*.whl")
    else:
        wanted = f"git+file://{source}"
    call(python, "-m", "venv", place / "venv", umask=0o022)
    pip = [place / "venv/bin/python", "-m", "pip"]
    call(*pip, "uninstall", "--yes", "pqttlb")
    call(*pip, "install", "--constraint", source / "constraints.txt", wanted, env=environment, umask=0o022)
    return place / "venv/bin/pqttlb"


@pytest.fixture
def home(place):
    home = Path(tempfile.mkdtemp(dir=place))
    if AS_USER:
        os.chown(home, NOBODY, NOBODY)
    return home


def test_an_ordinary_user_runs_quick_reports_it_and_checks_it(program, home):
    options = {"cwd": home, "env": {"HOME": str(home)}, **AS_USER}
    call(program, "run", "quick", "--samples", 5, "--out", "out", **options)
    call(program, "report", "out", "--where", "link=slow", **options)
    assert (home / "out/figures/ttlb-cdf.pdf").is_file()
    assert "Pass" in call(program, "check", "out", "out", "--counts-only", **options)
    samples = export(home / "out")
    assert samples["outcome"].tolist() == ["ok"] * 120
    # The link is shaped, and initcwnd holds: the post-quantum flight needs a second window.
    round_trips = samples[samples["link"] == "slow"].groupby("profile")["handshake_ms"].min() // 200
    assert round_trips.to_dict() == {"classical": 2, "pq": 3}


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_ordinary_users_run_leaves_nothing(program, home, sent):
    with watched_run(program, home, samples=1000, **AS_USER) as (process, _):
        os.killpg(process.pid, sent)
        process.wait(60)
    assert set(export(home / "out")["outcome"]) == {"ok"}


@pytest.mark.parametrize(("missing", "told"), [("cc", "install gcc"), ("cargo", "install Rust")])
def test_a_missing_tool_is_one_line_that_says_what_to_install(source, tmp_path, missing, told):
    tools = {"bash", "dirname", "readlink", "find", "sort", "xargs", "sha256sum", "cat", "cc", "cargo"}
    for name in tools - {missing}:
        (tmp_path / name).symlink_to(shutil.which(name) or shutil.which("false"))
    environment = {"PATH": str(tmp_path), "HOME": str(tmp_path), "PYTHON": sys.executable}
    done = subprocess.run(
        [source / "scripts/pqttlb", "sweeps"], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (3, "", 1)
    assert told in done.stderr
