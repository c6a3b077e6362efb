"""The two promises: a release's results open in every later one, and its names stay.

Nothing in `format-1` or `format-2` may ever be made anew, and no line of `names.txt` may go without an
upgrade step in CHANGELOG.md.
"""

import inspect
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
import pytest
import typer
from command import ROOT, pqttlb

from pqttlb import analysis, experiments
from pqttlb.cli.app import app
from pqttlb.experiments.storage.columns import CELL_COLUMNS
from pqttlb.experiments.sweep_loader import built_in_sweeps
from pqttlb.experiments.sweeps import budgets, figures
from pqttlb.experiments.values import axes
from pqttlb.testbed.hosts import awake

HERE = Path(__file__).parent
FIRST = HERE / "format-1"


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(FIRST / "results", tmp_path / "results")


def same_as_stored(text):
    """Its one machine has a label in the place of its name."""
    stored = pd.read_csv(FIRST / "export.csv").assign(host="host-1")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text))[stored.columns], stored)


def test_the_first_formats_samples_open_whole(results):
    same_as_stored(pqttlb("export", results).stdout)


def test_the_first_formats_cells_get_a_number_wherever_their_stored_baseline_has_a_time(results):
    """The values themselves are not promised, so that a statistic can be corrected."""
    stored = pd.read_json(FIRST / "summary.json")
    now = pd.read_json(io.StringIO(pqttlb("summary", results, "--format", "json").stdout))
    described = [column for column in stored if column in CELL_COLUMNS]
    pd.testing.assert_frame_equal(now[described], stored[described])
    assert now["ttlb_p50_ms"][stored["ttlb_p50_ms"].notna()].gt(0).all()
    assert analysis.explain(results)["ttlb_ms"].gt(0).any()


@pytest.mark.slow
def test_the_first_format_is_reported_and_checked(results):
    assert "Where the time went" in analysis.report(results).read_text()
    verdicts = analysis.check(results, against=FIRST / "summary.json", counts_only=True)["verdict"]
    assert "pass" in set(verdicts) <= {"pass", "too little evidence"}
    messages = analysis.check(results, against=FIRST / "summary.json")["message"]
    assert not messages.str.contains("only in").any()


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_the_first_format_can_be_extended(results):
    before = analysis.export(results)
    after = experiments.run(out=results, resume=True, overrides={"samples": 7})
    assert len(after) > len(before)
    pd.testing.assert_frame_equal(after[after["batch"] < 2].reset_index(drop=True), before, check_dtype=False)


@pytest.fixture(params=["features", "population"])
def second(request, tmp_path):
    """A population is the whole sweep's, so it has a folder of its own. The other has every other feature."""
    return shutil.copytree(HERE / "format-2" / request.param, tmp_path / "second")


def test_the_second_formats_samples_and_connections_open_whole(second):
    for path in second.glob("*.csv"):
        stored = pd.read_csv(path)
        text = pqttlb("export", second / "results", *["--connections"] * (path.stem == "connections")).stdout
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text))[stored.columns], stored)


@pytest.mark.slow
def test_the_second_format_is_explained_reported_and_checked(second):
    results, stored = second / "results", pd.read_json(second / "summary.json")
    assert analysis.summary(results)["cell_id"].tolist() == stored["cell_id"].tolist()
    assert analysis.explain(results)["ttlb_ms"].gt(0).all()
    assert "Where the time went" in analysis.report(results).read_text()
    assert set(analysis.check(results, against=second / "summary.json", counts_only=True)["verdict"]) == {
        "pass"
    }


def test_the_second_formats_weights_and_kept_columns_are_still_there():
    rows = analysis.summary(HERE / "format-2/population/results", by="country")
    assert sorted(rows["country"]) == ["DE", "DE", "IN", "IN"]


def test_it_still_opens_once_an_axis_and_a_measurement_have_been_added(results, tmp_path):
    source = tmp_path / "pqttlb"
    for name in ("analysis", "configs", "experiments", "testbed"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.rs"))
    (source / "__init__.py").touch()
    additions = {
        "values/axes.py": (
            "    PAYLOAD,\n",
            'Axis("hops", COUNT, "3", "", AxisScope.LINK, "", unit=1, examples=()),\n',
        ),
        "storage/columns.py": ("MEASURED_COLUMNS = (\n", '_millisecond_column("idle_ms"),\n'),
    }
    for name, (anchor, line) in additions.items():
        path = source / "experiments" / name
        path.write_text(path.read_text().replace(anchor, anchor + line))
    script = "import pqttlb.analysis as a; print(a.export('results').to_csv(index=False))"
    text = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    same_as_stored(text)
    grown = pd.read_csv(io.StringIO(text))
    assert grown["hops"].eq(3).all()
    assert grown["idle_ms"].isna().all()


def environment_variables(folder):
    """Returns the variables that a `server_command` is given, and the one that pqttlb itself reads."""
    command = f"env | grep -o '^PQTTLB_[A-Z_]*' >{folder}/variables"
    with pytest.raises(experiments.InputError, match="must stay in the foreground"):
        experiments.run(out=folder / "unused", overrides={"server_command": command})
    return {*(folder / "variables").read_text().split(), awake.ENVIRONMENT_SWITCH}


def outcomes():
    """Returns the names that serde gives the endpoint's kinds of failure. No sample has `would_block`."""
    source = (ROOT / "testbed/endpoint/src/failure.rs").read_text()
    variants = re.findall(r"^    (\w+),$", source, re.M)
    return {"ok", *(re.sub("(?<=.)(?=[A-Z])", "_", name).lower() for name in variants)} - {"would_block"}


def public_names(results):
    for name, command in typer.main.get_command(app).commands.items():
        yield f"command {name}"
        for option in (option for option in command.params if not getattr(option, "hidden", False)):
            yield from (f"flag {name} {flag}" for flag in option.opts if flag.startswith("-"))
        for option in inspect.signature(command.callback).parameters.values():
            kinds = [kind for kind in get_args(option.annotation) if get_origin(kind) is Literal]
            yield from (f"choice {name} {choice}" for kind in kinds for choice in get_args(kind))
    for module in (analysis, experiments):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}"
            if inspect.isfunction(function := getattr(module, name)):
                for place, parameter in enumerate(inspect.signature(function).parameters.values()):
                    kind = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else place
                    yield f"argument {name} {parameter.name} {kind}"
    yield from (f"key {own.key} = {own.default_text}" for own in (*axes.SETTINGS, *axes.AXES))
    yield from (f"key figure.{key}" for key in figures.KEYS)
    yield from (f"key budget.{key}" for key in budgets.KEYS)
    yield from (f"name {name}" for name in (*axes.GROUPS, *axes.SIGNATURES))
    yield from (f"sweep {name}" for name in built_in_sweeps())
    yield from (f"variable {name}" for name in environment_variables(results.parent))
    yield from (f"outcome {name}" for name in outcomes())
    header = (ROOT / "crypto-core/curve25519/include/core25519.h").read_text()
    yield from (f"c {' '.join(text.split())}" for text in re.findall(r"^\w.*core25519_[^;]*", header, re.M))
    frames = {
        "export": analysis.export(results),
        "summary": analysis.summary(results),
        "explain": analysis.explain(results),
        "check": analysis.check(results),
        "predict": analysis.predict(),
        "cliffs": analysis.predict(cliffs=True),
        "bench": experiments.bench(rounds=6),
    }
    yield from (f"column {name} {column}" for name, frame in frames.items() for column in frame)
    yield from (
        f"json check {key}"
        for key in json.loads(pqttlb("check", results, "--format", "json", status=1).stdout)
    )


@pytest.mark.usefixtures("namespaces")
@pytest.mark.slow
def test_the_public_names_are_those_promised(results):
    assert set(public_names(results)) == set((HERE / "names.txt").read_text().splitlines())
