"""This module builds the tables that `pqttlb schemes` prints: one of signatures, and one of KEMs."""

from collections.abc import Iterator

import pandas as pd

from .text_table import Column, TextTable


def scheme_tables(frame: pd.DataFrame, *, is_measured: bool) -> Iterator[TextTable]:
    for kind, all_columns in frame.groupby("kind", sort=False):
        rows = all_columns.dropna(axis="columns", how="all")
        columns = [
            Column(str(kind), list(rows["name"]), is_numeric=False),
            Column("status", list(rows["status"]), is_numeric=False),
        ]
        columns += [
            Column("level", list(map(str, rows["level"]))),
            Column("liboqs", ["yes" * has for has in rows["in_liboqs"]]),
        ]
        for name in (name for name in rows.columns if name.endswith(("_bytes", "_ms"))):
            heading, _, unit = name.rpartition("_")
            spec = ",.3f" if unit == "ms" else ","
            columns.append(
                Column(f"{heading.replace('_', ' ')} ({unit})", [format(v, spec) for v in rows[name]])
            )
        processor = rows["processor"].iloc[0]
        notes = [f"Source: {'; '.join(dict.fromkeys(rows['source']))}."]
        if is_measured:
            notes.append(f"The times were measured just now, on this host's {processor}.")
        else:
            notes.append(
                f"The times are from an {processor}, scaled to this host. A sweep emulates these schemes."
            )
        yield TextTable(columns, notes)
