"""Draws a sweep's clients from a CSV file, and stores the drawn rows as a `[draws.NAME]` table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import ClassVar

from ..errors import InputError
from ..values.named_files import Draws, NamedFile
from ..values.table import Table
from .population_header import DRAWABLE_AXES
from .recording import read_bounded

MAX_FILE_BYTES, MAX_DRAWS = 512 * 2**20, 100_000


@dataclass(frozen=True)
class Populations:
    """The `RecordingKind` of the axis `population`. Its table has a list for each column."""

    table_key: ClassVar[str] = "draws"
    own_names: Sequence[str] = ()
    samples: int = 0
    seed: int = 0

    def read(self, named: NamedFile, path: Path) -> tuple[Draws, str]:
        # This import is deferred because pyarrow is slow to load, and a mistake in a sweep is reported at
        # once.
        from .population_file import draw_rows

        if self.samples > MAX_DRAWS:
            raise InputError(f"a population takes at most {MAX_DRAWS:,} samples")
        content = read_bounded(path, MAX_FILE_BYTES, "take a sample, or group its rows with a weight")
        return draw_rows(content, self.own_names, self.samples, self.seed)

    def to_table(self, contents: Draws) -> dict[str, object]:
        values = {
            key: list(map(cache(DRAWABLE_AXES[key].format), each)) for key, each in contents.values.items()
        }
        return {**values, **{name: list(texts) for name, texts in contents.columns.items()}}

    def from_table(self, table: Table) -> Draws:
        lists = {key: list(map(str, table.list_value(key))) for key in table.entries}
        values = {
            key: list(map(cache(partial(table.entries[key].parse, axis.value_type)), lists[key]))
            for key, axis in DRAWABLE_AXES.items()
            if key in lists
        }
        if not values or len({len(texts) for texts in lists.values()}) > 1:
            raise InputError("its table needs an axis, and lists of one length")
        if missing := [name for name in self.own_names if name not in lists]:
            raise InputError(f"the results did not keep its column {missing[0]}: give the file again")
        draws = Draws(values, {name: lists[name] for name in self.own_names if name not in values})
        if not all(text.isprintable() for texts in draws.columns.values() for text in texts):
            raise InputError("its table has text that cannot be printed")
        if draws.count < self.samples:
            raise InputError(
                f"the results hold only {draws.count:,} of its rows: give the file again for more"
            )
        return draws.first(self.samples)
