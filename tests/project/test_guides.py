"""Follows each guide from the top: saves the files that it shows, and runs its commands."""

import re
import shlex
import shutil
import subprocess

import pytest
from command import ROOT
from command import pqttlb_in_process as invoke
from har_files import write_example_recordings
from needs import need

from pqttlb.analysis import export, summary

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]


def follow(guide, folder):
    """Returns what the guide's commands print. A run takes about a fiftieth of its samples, and at least
    six."""
    printed, text = [], (ROOT / f"docs/guides/{guide}.md").read_text()
    for name, kind, block in re.findall(r"(?:Save \w+ as `(\S+)`[^`]*)?```(\w*)\n(.*?)```", text, re.DOTALL):
        if name:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(re.sub(r"(?<=^samples = )\d+", fewer, block))
        for line in block.splitlines() * (kind == "sh"):
            if not line.startswith("pqttlb "):
                subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)
                continue
            command, _, target = re.sub(r"(?<=--samples )\d+", fewer, line).partition(" > ")
            done = invoke(*shlex.split(command)[1:], cwd=folder, status=None)
            # So few samples may be too little evidence for a check.
            assert done.returncode in ((0, 4) if " check " in line else (0,)), done.stdout + done.stderr
            printed.append(done.stdout)
            if target:
                (folder / target).write_text(done.stdout)
    return "".join(printed)


def fewer(samples):
    return str(max(6, int(samples[0]) // 50))


def test_the_guide_to_certificates_says_who_pays(tmp_path):
    shutil.copy(ROOT / "tests/support/chain.pem", tmp_path / "fullchain.pem")
    assert re.search(r"^Country +ML-DSA chain and SCTs", follow("certificates", tmp_path), re.MULTILINE)
    assert (tmp_path / "users/report.html").is_file()
    assert set(summary(tmp_path / "window")["initcwnd"]) == {10, 20}


def test_the_guide_to_a_page_loads_it_over_both_transports(tmp_path):
    write_example_recordings(tmp_path)
    (tmp_path / "page.har").rename(tmp_path / "home.har")
    assert "critical path" in follow("page", tmp_path)
    loads = export(tmp_path / "both")
    assert loads.groupby("transport")["connections"].min().to_dict() == {"quic": 2, "tcp": 3}


def test_the_guide_to_a_paper_makes_its_figures_and_an_artifact_that_repeats(tmp_path):
    assert "Regression" not in follow("paper", tmp_path)
    assert all((tmp_path / f"artifact/figures/{name}.pdf").is_file() for name in ("increase", "distribution"))
    assert "ML-DSA-65" in (tmp_path / "table.tex").read_text()
    assert len(export(tmp_path / "again")) == len(export(tmp_path / "artifact")) == 12 * 8


def test_the_guide_to_ci_compares_two_builds_with_the_examples_sweep(tmp_path):
    need(shutil.which("go") and shutil.which("git"), "needs Go and git")
    project = shutil.copytree(ROOT / "examples/go", tmp_path / "project")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "test"]):
        subprocess.run(["git", *identity, *step], cwd=project, check=True, capture_output=True)
    assert "Of 1 cell" in follow("ci", project)
    assert export(project / "results")["outcome"].tolist() == ["ok"] * 12
    shown = (project / "ci/compare.toml").read_text().partition("\n")[2]
    assert (ROOT / "examples/ci/compare.toml").read_text().endswith(shown)
