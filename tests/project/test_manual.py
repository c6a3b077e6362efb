"""Holds the manual's tables of keys and columns to their declarations."""

import re

import pytest
from command import ROOT

from pqttlb.analysis import export, summary
from pqttlb.experiments.storage.columns import CELL_COLUMNS, MEASURED_COLUMNS
from pqttlb.experiments.sweep_loader import built_in_sweeps
from pqttlb.experiments.sweeps import figures
from pqttlb.experiments.values.axes import AXES, GROUPS, SETTINGS, SIGNATURES


def rows_under(page, *headings):
    """Returns the cells of each row of the page's tables whose headings begin with these."""
    tables = re.findall(r"(?:^\|.*\n)+", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    rows = [
        [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()]
        for table in tables
    ]
    return [row for head, _, *body in rows if head[0] in headings for row in body]


def names_in(rows):
    return sorted(name for first, *_ in rows for name in re.findall("`([^`]*)`", first))


def test_each_key_of_a_sweep_has_one_row_with_its_default():
    """The default of `schemes` is declared as none, which means `emulated` wherever a cell has a scheme."""
    rows, declared = rows_under("sweeps.md", "Key", "Axis"), {own.key: own for own in (*SETTINGS, *AXES)}
    assert names_in(rows) == sorted([*declared, "label"])
    for row in rows:
        keys, defaults = names_in([row]), [text.strip("` ") for text in row[1].split(",")]
        for key, default in zip(re.findall("`([^`]*)`", row[0]), defaults * len(keys), strict=False):
            if key not in ("label", "schemes"):
                assert declared[key].parse(default) == declared[key].default, key


@pytest.mark.parametrize(
    ("page", "heading", "declared"),
    [
        ("sweeps.md", "Name", built_in_sweeps()),
        ("sweeps.md", "`group`", GROUPS),
        ("sweeps.md", "`signature`", SIGNATURES),
        ("figures.md", "Key", figures.KEYS),
    ],
)
def test_a_table_names_all_that_is_declared_and_nothing_else(page, heading, declared):
    assert names_in(rows_under(page, heading)) == sorted(declared)


def test_the_tables_of_columns_name_those_of_export_and_summary():
    results = ROOT / "tests/released/format-1/results"
    assert names_in(rows_under("results.md", "In `export`")) == sorted(
        set(export(results)) - set(CELL_COLUMNS)
    )
    listed, columns = set(names_in(rows_under("results.md", "In `summary`"))), set(summary(results))
    assert listed <= columns
    # The table describes the percentiles, the medians and the intervals by their patterns.
    others = {re.sub("_(lo|hi)$", "", name) for name in columns if not re.search(r"_p\d+_", name)}
    assert others - listed <= {*CELL_COLUMNS, *(column.name for column in MEASURED_COLUMNS)}
