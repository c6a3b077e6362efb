"""`cell_id`: what a stored sample, a row of a baseline and a cell are matched by.

It follows from values alone, so that no rewording of a link's or a variant's text can part them.
Stored results hold it, and so the way in which it is computed may never change.
"""

import hashlib
import json
from collections.abc import Mapping

from ..values.axes import AXIS_DEFAULTS, TOP_LEVEL_AXES

_DEFAULTS = {axis.column: axis.to_column(AXIS_DEFAULTS[axis]) for axis in TOP_LEVEL_AXES}


def cell_id(profile: str, link_name: str, top: Mapping[str, object], variant: Mapping[str, object]) -> str:
    """Both are by column. A top-level axis at its default is left out, so a new one changes no id."""
    changed = {name: top[name] for name, default in _DEFAULTS.items() if top.get(name, default) != default}
    values = [
        {n: float(v) if isinstance(v, int) else v for n, v in own.items()} for own in (changed, variant)
    ]
    digest = hashlib.sha256(json.dumps([profile, link_name, *values], sort_keys=True).encode())
    # The letter keeps a spreadsheet from taking it for a number.
    return f"c{digest.hexdigest()[:15]}"
