"""Reads and writes a sweep's `[weights]` table, which gives the shares of links and of axes' values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, cast

from ..cells.cell import Cell
from ..errors import InputError, did_you_mean
from ..values.axes import AXIS_BY_KEY, POPULATION
from ..values.quantities import quote_input
from ..values.table import Table, UnparsedValue, normalise_key

KEY, LINK = "weights", "link"
_KEYS = (LINK, *(key for key in AXIS_BY_KEY if key != POPULATION.key))


@dataclass(frozen=True)
class Weights:
    """For `link` and for the key of any axis, the share of each value. Shares need not add up to anything."""

    shares: Mapping[str, Mapping[Any, float]] = field(default_factory=dict[str, Mapping[Any, float]])
    origin: str = field(default="", compare=False)

    def fitted_to(self, cells: Sequence[Cell], overridden: Collection[str] = ()) -> "Weights":
        """Refuses a weight that names no cell, and spells each as the cells do.

        A weight is dropped instead if its key is `overridden`, or if a recording has taken the key's place.
        """
        fitted: dict[str, dict[Any, float]] = {}
        for key, shares in self.shares.items():
            values = {
                format_value(key, v): v for c in cells if (v := weighted_value(c, key)) is not NOT_WEIGHTED
            }
            by_lower_case = {text.lower(): value for text, value in values.items()}
            is_replaced = not values and key != LINK and bool(AXIS_BY_KEY[key].replaced_by or cells[0].mixed)
            for value, share in shares.items():
                if (text := format_value(key, value)).lower() in by_lower_case:
                    value = values.get(text, by_lower_case[text.lower()])
                    if value in fitted.setdefault(key, {}):
                        raise InputError(f"{self.origin}{key}: {quote_input(text)} is given twice: keep one")
                    fitted[key][value] = share
                elif key not in overridden and not is_replaced:
                    known = did_you_mean(text, values) if values else f"leave {key} out"
                    raise InputError(f"{self.origin}{key}: no cell has {quote_input(text)}: {known}")
        return Weights({key: shares for key, shares in fitted.items() if any(shares.values())}, self.origin)

    def to_table(self) -> dict[str, object]:
        return {
            key: {format_value(key, v): s for v, s in shares.items()} for key, shares in self.shares.items()
        }


NOT_WEIGHTED = object()


def weighted_value(cell: Cell, key: str) -> object:
    """Returns a cell's value for a key of the weights, or `NOT_WEIGHTED` if that has no meaning in it."""
    if key == LINK:
        return cell.link
    return cell[axis] if cell.has(axis := AXIS_BY_KEY[key]) else NOT_WEIGHTED


def format_value(key: str, value: object) -> str:
    return str(value) if key == LINK else AXIS_BY_KEY[key].format(value)


def read_weights(entry: UnparsedValue | None) -> Weights:
    if entry is None:
        return Weights()
    table = Table(_as_table(entry), f"{entry.origin}.")
    table.refuse_unknown_keys(_KEYS, {})
    return Weights({key: _read_shares(key, shares) for key, shares in table.entries.items()}, table.prefix)


def _as_table(entry: UnparsedValue) -> dict[str, object]:
    if not isinstance(content := entry.value, dict) or not content:
        raise entry.error("write each key's shares below [weights], as in link = { fibre = 50, lte = 35 }")
    return cast(dict[str, object], content)


def _read_shares(key: str, entry: UnparsedValue) -> dict[Any, float]:
    shares: dict[Any, float] = {}
    given = _as_table(entry)
    for text, share in given.items():
        if isinstance(share, dict):
            raise entry.error('a value with a point needs quotes, as in { "1.5Mbit" = 10 }')
        value = text.strip() if key == LINK else entry.parse(AXIS_BY_KEY[normalise_key(key)].value_type, text)
        if value in shares:
            raise entry.error(f"{quote_input(text)} is given twice: keep one")
        try:
            shares[value] = float(str(share).strip().removesuffix("%"))
        except ValueError:
            shares[value] = -1
        if not (isfinite(shares[value]) and 0 <= shares[value] < 1e18):
            raise entry.error(f"{quote_input(share)} is no share: write a number from 0 up")
    if (
        len({"%" in str(given[text]) for text, share in zip(given, shares.values(), strict=True) if share})
        != 1
    ):
        raise entry.error("give a share above 0, and write either all shares with % or none")
    return shares
