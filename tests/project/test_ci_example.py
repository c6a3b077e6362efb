"""Runs examples/ci, whose baseline is also the project's own gate on every group and signature."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml
from command import ROOT
from needs import need

EXAMPLE = ROOT / "examples/ci"


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_every_group_and_signature_costs_what_the_committed_baseline_says(tmp_path):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path / "t",
        EXAMPLE,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout


def test_the_workflow_also_runs_where_it_leaves_a_cache_for_every_pull_request():
    # YAML reads the key `on` as a truth value.
    assert yaml.safe_load((EXAMPLE / "workflow.yml").read_text())[True]["push"] == {"branches": ["main"]}


def test_the_workflow_is_well_formed():
    program = shutil.which("actionlint", path=ROOT / ".tools/actionlint/bin") or shutil.which("actionlint")
    need(program, "needs actionlint")
    done = subprocess.run([program, EXAMPLE / "workflow.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_the_workflows_own_steps_fail_on_a_longer_chain_and_say_why(tmp_path):
    (tmp_path / "pqttlb").symlink_to(ROOT)
    shutil.copytree(EXAMPLE, tmp_path / "ci")
    sweep = tmp_path / "ci/handshake.toml"
    sweep.write_text(sweep.read_text().replace("[tls.groups]", '[tls.groups]\nchain = "1018B"'))
    steps = yaml.safe_load((EXAMPLE / "workflow.yml").read_text())["jobs"]["gate"]["steps"]
    statuses = [
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=tmp_path,
            env=os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"},
            capture_output=True,
        ).returncode
        for step in steps
        if "pqttlb" in step.get("run", "")
    ]
    assert statuses == [0, 1]
    assert "group=x25519: the server's flight grew from 1,18" in (tmp_path / "summary.md").read_text()
