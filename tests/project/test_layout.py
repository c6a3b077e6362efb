import ast
import graphlib
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest
from command import ROOT

# A folder imports only from those after it.
FOLDERS = [
    *(f"analysis/{name}" for name in ("reporting", "gate", "causes", "predictions", "figures", "summaries")),
    "analysis/simulation",
    *(
        f"experiments/{name}"
        for name in ("cluster", "scheduling", "storage", "trials", "sweeps", "recordings", "cells")
    ),
    *("experiments/values", "experiments/statistics"),
    *(
        f"testbed/{name}"
        for name in ("peers", "transports", "lanes", "wire", "processes", "certificates", "schemes", "hosts")
    ),
]
LAYERS = ["cli", "analysis", "experiments", "testbed", "configs"]


def imports_in(path):
    package = ".".join(["pqttlb", *path.relative_to(ROOT).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (Path(*module.split(".")[1:], alias.name) for alias in node.names)


def imported_by(statement):
    listing = f"import sys; {statement}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", listing], capture_output=True, text=True, check=True
        ).stdout.split()
    )


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    reached = {found.parts[0] for path in (ROOT / layer).rglob("*.py") for found in imports_in(path)}
    assert layer in reached <= set(LAYERS[LAYERS.index(layer) :])


@pytest.mark.parametrize("folder", FOLDERS)
def test_within_a_layer_they_do_too(folder):
    reached = {
        str(Path(*found.parts[:2])) for path in (ROOT / folder).glob("*.py") for found in imports_in(path)
    }
    assert reached
    assert not reached & set(FOLDERS[: FOLDERS.index(folder)])
    if folder.startswith("analysis"):
        assert not reached & {"experiments/cluster", "experiments/scheduling", "testbed/lanes"}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and imports for type checking count too."""
    sources = {
        path.relative_to(ROOT).with_suffix(""): path for top in LAYERS for path in (ROOT / top).rglob("*.py")
    }
    graph = {
        module: {found if found in sources else found.parent for found in imports_in(path)}
        for module, path in sources.items()
    }
    assert len(graph) > 100
    graphlib.TopologicalSorter(graph).prepare()


def test_the_crypto_core_depends_on_no_other_folder():
    manifests = [tomllib.loads(path.read_text()) for path in (ROOT / "crypto-core").rglob("Cargo.toml")]
    needed = {
        name for manifest in manifests for key in manifest if "dependencies" in key for name in manifest[key]
    }
    assert needed
    assert not [name for name in needed if name.startswith("pqttlb")]


def test_private_modules_and_classes_have_docstrings_too():
    """ruff's rules ask that only of public ones."""
    lacking = [
        f"{path}: {getattr(node, 'name', '')}"
        for top in (*LAYERS, "crypto-core", "scripts")
        for path in (ROOT / top).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Module | ast.ClassDef) and not ast.get_docstring(node)
    ]
    assert lacking == []


def test_every_folder_has_its_place_and_is_installed():
    found = {str(path.parent.relative_to(ROOT)) for top in LAYERS for path in (ROOT / top).rglob("*.py")}
    assert found == {*LAYERS, *FOLDERS}
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(packages) == {f"pqttlb.{folder.replace('/', '.')}" for folder in found}


def test_reading_results_needs_nothing_of_a_running_testbed():
    assert not imported_by("import pqttlb.analysis.reporting.page") & {"pyroute2", "pqttlb.testbed.testbed"}


@pytest.mark.parametrize("module", ["pqttlb.testbed.supervisor", "pqttlb.cli.app"])
def test_the_supervisor_and_the_help_load_no_numpy(module):
    """Its threads would keep the supervisor out of a user namespace, and it would make --help slow."""
    assert "numpy" not in imported_by(f"import {module}")
