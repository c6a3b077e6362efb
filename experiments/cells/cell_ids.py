"""Computes `cell_id`, the column by which stored samples and the rows of a baseline are matched with cells.

The id depends on values alone, so rewording the text that describes a link or a variant breaks no match.
Stored results hold the id, so the way in which it is computed must never change.
"""

import hashlib
import json
from collections.abc import Mapping

from ..values.axes import AXIS_DEFAULTS, TOP_LEVEL_AXES

_DEFAULTS_BY_COLUMN = {axis.column: axis.to_column(AXIS_DEFAULTS[axis]) for axis in TOP_LEVEL_AXES}


def cell_id(profile: str, link_name: str, top: Mapping[str, object], variant: Mapping[str, object]) -> str:
    """Hashes a cell's names and values. `top` and `variant` map column names to values.

    A top-level axis at its default is left out, so adding an axis to pqttlb changes no id.
    """
    changed = {
        name: top[name] for name, default in _DEFAULTS_BY_COLUMN.items() if top.get(name, default) != default
    }
    values = [
        {n: float(v) if isinstance(v, int) else v for n, v in columns.items()}
        for columns in (changed, variant)
    ]
    digest = hashlib.sha256(json.dumps([profile, link_name, *values], sort_keys=True).encode())
    # The leading letter keeps a spreadsheet from reading the id as a number.
    return f"c{digest.hexdigest()[:15]}"
