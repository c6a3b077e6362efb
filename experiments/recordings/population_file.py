"""Reads a population's CSV file, checks every row, and draws from the rows by their weights."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import InputError
from ..values.named_files import Draws
from ..values.quantities import format_decimal, quote_input
from .population_header import DRAWABLE_AXES, MAX_TITLE_LINES, WEIGHT, Header, PopulationColumn, find_header

MAX_ROWS = 5_000_000
_ROWS_PER_BATCH = 5000
_MAX_TEXT_LENGTH = 100
_SPACES = "[ \xa0\u202f]"
_NUMBER = r"[-+]?(?:[0-9]{1,30}[.,]?[0-9]{0,30}|[.,][0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"
_QUANTITY = rf"^(?P<number>{_NUMBER}){_SPACES}*(?P<unit>[^0-9\s.,]*)$"
# A number such as 1,500 or 1.500 has either a decimal or a thousands separator.
_MAYBE_THOUSANDS = r"^[1-9][0-9]{0,2}[.,][0-9]{3}$"
# pyarrow's compute functions are made when it is imported, and have no usable types.
_compute: Any = pc


@dataclass(frozen=True)
class _Cells:
    """The distinct texts of one column, each with the line on which it first stands."""

    key: str
    column: PopulationColumn
    texts: Any
    lines: NDArray[np.int64]
    entries: NDArray[np.int32]
    """For each row of the file, the position of its text."""

    def error(self, entry: int, message: object) -> InputError:
        return InputError(f"line {self.lines[entry]:,}, {quote_input(self.column.heading)}: {message}")

    @cached_property
    def _parts(self) -> Any:  # noqa: ANN401
        return _compute.extract_regex(self.texts, _QUANTITY)

    @cached_property
    def _number_texts(self) -> Any:  # noqa: ANN401
        return _compute.struct_field(self._parts, "number")

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """The number in each cell, whatever its unit. A cell that has none gives NaN."""
        with_points = _compute.replace_substring(self._number_texts, ",", ".")
        return with_points.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def entries_with(self, separator: str) -> tuple[int | None, int | None]:
        """Returns the first entry in which a separator may part thousands, and the first in which not."""
        has_it, may = (
            np.asarray(_compute.fill_null(found, False))
            for found in (
                _compute.match_substring(self._number_texts, separator),
                _compute.match_substring_regex(self._number_texts, _MAYBE_THOUSANDS),
            )
        )
        return _first(has_it & may), _first(has_it & ~may)

    def value(self, entry: int) -> object:
        """Parses one cell as a sweep would parse its axis."""
        axis, text = DRAWABLE_AXES[self.key], self.texts[entry].as_py()
        if not text:
            count = int((self.entries == entry).sum())
            raise self.error(entry, f"it is empty: fill in or remove each such row ({count:,} in all)")
        if axis.unit and (found := re.fullmatch(_QUANTITY, text)):
            number, unit = Decimal(found["number"].replace(",", ".")), found["unit"] or self.column.unit
            if number and not unit and "" not in axis.value_type.units:
                example = next(name for name, size in axis.value_type.units.items() if size == axis.unit)
                raise self.error(
                    entry, f'{text} has no unit: give it in the header, as in "{self.key} ({example})"'
                )
            is_fraction = unit.lower() == "fraction"
            text = format_decimal(100 * number) + "%" if is_fraction else format_decimal(number) + unit
        try:
            return axis.parse(text)
        except InputError as error:
            raise self.error(entry, error) from None

    def check_values(self) -> None:
        """Parses enough cells to know that all are valid: for each unit the least, the largest and one with
        decimals, and each text that is no number.
        """
        kinds = _compute.coalesce(
            _compute.struct_field(self._parts, "unit"), _compute.binary_join_element_wise("=", self.texts, "")
        )
        kinds = np.asarray(kinds.dictionary_encode().indices)
        for kind in range(kinds.max() + 1):
            numbers = self.numbers[alike := np.flatnonzero(kinds == kind)]
            for at in sorted(
                {0, int(numbers.argmin()), int(numbers.argmax()), int((numbers % 1 > 0).argmax())}
            ):
                self.value(int(alike[at]))

    def weights(self) -> NDArray[np.float64]:
        units = _compute.fill_null(_compute.struct_field(self._parts, "unit"), "")
        is_percent, is_bare = (np.asarray(_compute.equal(units, unit)) for unit in ("%", ""))
        is_alike = is_percent | (is_bare & (self.numbers == 0)) if is_percent.any() else is_bare
        if (entry := _first(~((self.numbers >= 0) & is_alike))) is not None:
            text = quote_input(self.texts[entry].as_py())
            raise self.error(
                entry, f"{text} is no weight: write numbers from 0 up, either all with % or none"
            )
        if not self.numbers.any():
            raise InputError("all of its weights are 0")
        return self.numbers[self.entries]

    def label(self, entry: int) -> str:
        if (
            len(text := " ".join(self.texts[entry].as_py().split())) > _MAX_TEXT_LENGTH
            or not text.isprintable()
        ):
            raise self.error(
                entry, f"a kept column takes printable text of up to {_MAX_TEXT_LENGTH} characters"
            )
        return text or "(empty)"


def _first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def draw_rows(content: bytes, own_names: Sequence[str], count: int, seed: int) -> tuple[Draws, str]:
    """Draws with replacement. More draws with the same seed begin with the same rows."""
    try:
        with io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="") as file:
            header = find_header(list(islice(file, MAX_TITLE_LINES)), own_names)
            file.seek(0)
            cells, lines = _read_cells(file, header)
    except UnicodeDecodeError:
        raise InputError('it is not UTF-8 text: in a spreadsheet, save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise InputError(f"it is not CSV: {error}") from None
    axes = [cells[key] for key in DRAWABLE_AXES if key in header.values]
    weights = cells[WEIGHT] if WEIGHT in header.values else None
    _check_separators([*axes, *filter(None, [weights])], header.delimiter)
    for column in axes:
        column.check_values()
    shares: NDArray[np.float64] = np.cumsum(weights.weights() if weights else np.ones(len(lines)))
    drawn = np.random.default_rng(seed).random(count) * float(shares[-1])
    rows: NDArray[np.int64] = shares.searchsorted(drawn, side="right")
    values = {c.key: list(map(cache(c.value), c.entries[rows].tolist())) for c in axes}
    own = {
        name: list(map(c.label, c.entries[rows].tolist()))
        for name in header.own
        for c in [cells[f"own {name}"]]
    }
    draws = Draws(values, own, lines[rows].tolist())
    weighing = f"weighted by {quote_input(weights.column.heading)}" if weights else "of equal weight"
    unused = f" Not used: {', '.join(map(quote_input, header.unused[:20]))}." * bool(header.unused)
    return draws, f"has {len(lines):,} rows, {weighing}, with {', '.join(values)}.{unused}"


def _read_cells(file: io.TextIOWrapper, header: Header) -> tuple[dict[str, _Cells], NDArray[np.int64]]:
    columns = header.values | {f"own {name}": column for name, column in header.own.items()}
    indexes = [column.index for column in columns.values()]
    pick, width = itemgetter(*indexes, 0), header.width
    reader = csv.reader(
        islice(file, header.line, None), delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    lines, batch, chunks = list[int](), list[tuple[str, ...]](), [list[Any]() for _ in indexes]

    def store_batch() -> None:
        for chunk, texts in zip(chunks, zip(*batch, strict=True), strict=False):
            chunk.append(_compute.utf8_trim_whitespace(pa.array(texts, pa.string())))
        batch.clear()

    try:
        for fields in reader:
            if not "".join(fields).strip():
                continue
            if len(fields) != width and (len(fields) <= max(indexes) or "".join(fields[width:]).strip()):
                raise InputError(
                    f"line {header.line + reader.line_num:,} has {len(fields)} cells, and the header "
                    f"{width}: "
                    "remove what is no row, and put quotes around a cell that holds the delimiter"
                )
            batch.append(pick(fields))
            lines.append(reader.line_num)
            if len(lines) > MAX_ROWS:
                raise InputError(f"it has over {MAX_ROWS:,} rows: take a sample, or group them with a weight")
            if len(batch) == _ROWS_PER_BATCH:
                store_batch()
    except csv.Error as error:
        raise InputError(
            f"the row after line {header.line + max(lines[-1:], default=0):,} is not CSV: {error}"
        ) from None
    if not lines:
        raise InputError("it has no rows below its header")
    store_batch()
    numbers, cells = np.array(lines) + header.line, dict[str, _Cells]()
    for (key, column), chunk in zip(columns.items(), chunks, strict=True):
        encoded = _compute.dictionary_encode(pa.concat_arrays(chunk))
        entries: NDArray[np.int32] = encoded.indices.to_numpy()
        # Texts are numbered in the order in which they first occur.
        is_first = np.diff(np.maximum.accumulate(entries), prepend=-1) > 0
        cells[key] = _Cells(key, column, encoded.dictionary, numbers[is_first], entries)
    return cells, numbers


def _check_separators(columns: Sequence[_Cells], delimiter: str) -> None:
    """Refuses a number whose comma or point could part thousands, unless the file shows that it does not.

    A file with semicolons has decimal commas, and any other has decimal points, unless a number such as 0,5
    or 0.5 proves the opposite.
    """
    found = {mark: [(column, *column.entries_with(mark)) for column in columns] for mark in ".,"}
    proven = [mark for mark, rows in found.items() if any(certain is not None for _, _, certain in rows)]
    for mark, rows in found.items():
        if proven == [mark] or (not proven and mark == ("," if delimiter == ";" else ".")):
            continue
        for column, row, _ in rows:
            if row is not None:
                text = quote_input(column.texts[row].as_py())
                raise column.error(row, f"{text} is ambiguous: save the numbers without thousands separators")
