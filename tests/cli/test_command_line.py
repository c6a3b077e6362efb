"""Tests the behaviour that all commands share, and the command lines that the docs show."""

import os
import pty
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress

import pytest
import typer
import yaml
from command import PQTTLB, ROOT, pqttlb
from in_process import invoke
from made_up import results_of

from pqttlb.cli.app import app

COMMAND = typer.main.get_command(app)
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def assert_parses(line):
    """Raises an error if `pqttlb` would not accept the flags of this command line."""
    name, *words = shlex.split(re.split(r" (?:>|&&|\|) ", line)[0], comments=True)
    COMMAND.commands[name].make_context(name, words)


def commands_in(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    return re.findall(r"^(?:scripts/)?pqttlb (\w.*)", blocks.replace(" && ", "\n"), re.MULTILINE)


@pytest.mark.parametrize("name", COMMAND.commands)
def test_each_commands_help_has_an_example_that_it_would_take(name):
    assert_parses(re.search(f"Example: pqttlb ({name}.*)", COMMAND.commands[name].help)[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_would_be_taken_and_its_links_lead_somewhere(page):
    for line in commands_in(page):
        assert_parses(line)
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_the_commands_of_the_readme_and_of_their_own_page_run(tmp_path):
    """Each run is cut to two samples a cell, and every sweep but `quick` gets a short and fast link."""
    lines = commands_in(ROOT / "README.md") + commands_in(ROOT / "docs/commands.md")
    assert len(lines) > 8
    for line in lines:
        words = shlex.split(line.partition(" > ")[0], comments=True)
        if words[0] == "run":
            words += [
                "--samples",
                "2",
                *["--rtt", "10ms", "--jitter", "0", "--bandwidth", "1Gbit"] * (words[1] != "quick"),
            ]
        invoke(*words, cwd=tmp_path)
    assert (tmp_path / "paper/report.html").is_file()


@pytest.mark.slow
def test_the_example_draws_a_figure_of_its_own(tmp_path):
    folder = results_of(tmp_path, 'samples = 9\npayload = [0, "50KiB"]', lambda cell: range(10, 19))
    subprocess.run(
        [sys.executable, ROOT / "examples/own_figure.py", folder, tmp_path / "own.svg"], check=True
    )
    assert all(name in (tmp_path / "own.svg").read_text() for name in ("classical", "pq", "50 KiB"))


def test_the_version_is_the_same_everywhere():
    assert pqttlb("--version").stdout == f"pqttlb {VERSION}\n"
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == VERSION
    assert tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"] == VERSION


def test_the_shell_completes_flags():
    completion_request = {
        "_PQTTLB_COMPLETE": "complete_bash",
        "COMP_WORDS": "pqttlb run --lo",
        "COMP_CWORD": "2",
    }
    assert pqttlb(env=completion_request).stdout.split() == ["--loss", "--loss-burst"]


@pytest.mark.slow
def test_a_reader_that_has_gone_is_no_error(tmp_path):
    folder = results_of(tmp_path, "samples = 2000", lambda cell: range(1, 2001))
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", '"$0" export "$1" | head -n 1', PQTTLB, folder], capture_output=True
    )
    assert (done.returncode, done.stderr, done.stdout.count(b"\n")) == (0, b"", 1)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("sweeps >&-", 3),
        ("run --nope 2>/dev/full", 2),
        ("--help >/dev/full", 3),
        ("--help | true", 0),
        ("summary nowhere 2>&-", 2),
    ],
)
@pytest.mark.slow
def test_a_stream_that_is_closed_or_full_gives_the_right_status_and_no_stray_text(line, status):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", f'"$0" {line}', PQTTLB], capture_output=True)
    assert (done.returncode, done.stdout) == (status, b"")
    assert done.stderr.count(b"\n") <= 1


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_two_runs_that_start_at_once_get_a_folder_each(tmp_path):
    runs = [subprocess.Popen([PQTTLB, "run", "--samples", "2"], cwd=tmp_path) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    assert len(list(tmp_path.glob("results/*/manifest.json"))) == 2


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("no_color", ["", "1"])
@pytest.mark.slow
def test_a_terminal_gets_colours_unless_it_wants_none(tmp_path, no_color):
    master, slave = pty.openpty()
    command = [PQTTLB, "run", "--samples", "2", "--out", tmp_path]
    environment = {"TERM": "xterm-256color", "NO_COLOR": no_color}
    with (
        subprocess.Popen(command, stdout=slave, stderr=slave, env=environment),
        os.fdopen(master, "rb", 0) as screen,
    ):
        os.close(slave)
        shown = b""
        # Reading a pseudo-terminal fails with EIO once the program at its other end has exited.
        with suppress(OSError):
            while more := screen.read(4096):
                shown += more
    assert b"of 4 samples" in shown
    assert bool(re.search(rb"\x1b\[38;", shown)) != bool(no_color)
