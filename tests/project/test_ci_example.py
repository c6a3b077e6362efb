"""Runs examples/ci, whose baseline is also the project's own gate on every group and signature."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml
from command import ROOT
from needs import need

from studies.gate.own_programs import CHANGES, write_project

EXAMPLE = ROOT / "examples/ci"
each_workflow = pytest.mark.parametrize("name", ["workflow.yml", "compare.yml"])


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


@each_workflow
def test_the_workflow_also_runs_where_it_leaves_a_cache_for_every_pull_request(name):
    # YAML reads the key `on` as a truth value.
    assert yaml.safe_load((EXAMPLE / name).read_text())[True]["push"] == {"branches": ["main"]}


@pytest.mark.parametrize(
    "path", ["examples/ci/workflow.yml", "examples/ci/compare.yml", ".github/workflows/release.yml"]
)
def test_the_workflow_is_well_formed(path):
    program = shutil.which("actionlint", path=ROOT / ".tools/actionlint/bin") or shutil.which("actionlint")
    need(program, "needs actionlint")
    done = subprocess.run([program, ROOT / path], capture_output=True, text=True)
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


@pytest.mark.slow
@pytest.mark.usefixtures("namespaces")
def test_the_steps_that_compare_two_commits_name_the_change_in_the_summary_and_in_a_comment(tmp_path):
    need(shutil.which("go") and shutil.which("git"), "needs Go and git")
    change, project = CHANGES["a client that turns ML-KEM on"], tmp_path / "project"
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for client in (change.base_client, change.client):
        write_project(project, client, "")
        for step in (["init"], ["add", "."], ["commit", "--message", "test"]):
            subprocess.run([*git, *step], cwd=project, check=True, capture_output=True)
    (project / "pqttlb").symlink_to(ROOT)
    (project / "ci").mkdir()
    (project / "ci/compare.toml").write_text((EXAMPLE / "compare.toml").read_text().replace("= 40", "= 8"))
    # This stands in for GitHub's command, and keeps the comment that it is given.
    (tmp_path / "gh").write_text('#!/bin/sh\ncp "$5" "comment-on-$3"\n')
    (tmp_path / "gh").chmod(0o755)
    variables = {"GITHUB_STEP_SUMMARY": "summary.md", "RUNNER_TEMP": str(tmp_path), "NUMBER": "7"}
    variables["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    steps = yaml.safe_load((EXAMPLE / "compare.yml").read_text())["jobs"]["compare"]["steps"]
    scripts = [step["run"] for step in steps if "sudo" not in step.get("run", "sudo")]
    options = {"cwd": project, "env": os.environ | variables, "capture_output": True}
    assert [subprocess.run(["bash", "-eo", "pipefail", "-c", s], **options).returncode for s in scripts] == [
        0,
        0,
        1,
        0,
    ]
    comment = (project / "comment-on-7").read_text()
    assert comment == (project / "summary.md").read_text()
    assert "Regression" in comment
    assert "X25519MLKEM768" in comment
