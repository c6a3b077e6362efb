"""Reads and writes the keys of a `[[figure]]` that set an axis's scale, limits and label."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

from ..errors import InputError
from ..values.quantities import DURATION, PERCENT, SIZE, ValueType, name_choice_type, quote_input
from ..values.table import Table, UnparsedValue

KEYS = tuple(side + key for key in ("scale", "lim", "label") for side in "xy")
_SCALES = name_choice_type({"linear": ("lin",), "log": ("logarithmic",), "symlog": ()})
# Each unit of a metric maps to the type that reads a limit with that unit, and to its size in that type.
_TYPE_BY_METRIC_UNIT: dict[str, tuple[ValueType[Any], float]] = {
    "ms": (DURATION, 10**6),
    "%": (PERCENT, 1),
    "bytes": (SIZE, 1),
}
_MAX_LIMIT = 1e15

Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class FigureAxis:
    """These are the user's settings for one axis of a figure. None leaves the choice to pqttlb."""

    scale: str | None = None
    limits: tuple[str, ...] = ()
    """Each of the two limits is a number in the axis's unit, a quantity with a unit of its own, or `auto`."""
    label: str | None = None

    def limits_in(self, value_type: ValueType[Any] | None, unit_size: float) -> Limits:
        """Returns the limits as numbers in the axis's unit. `value_type` reads one that has a unit."""

        def parse(text: str) -> float | None:
            if text.lower() in ("auto", "none", "nan", "inf", "-inf"):
                return None
            try:
                number = float(text)
            except ValueError:
                if value_type is None:
                    raise InputError(f"cannot read {quote_input(text)}: write a number, or auto") from None
                number = ((value_type.unlimited or value_type).parse(text) or 0) / unit_size
            if not (isfinite(number) and abs(number) <= _MAX_LIMIT) or (self.scale == "log" and number <= 0):
                raise InputError(f"{quote_input(text)} is out of range for a {self.scale or 'linear'} scale")
            return number

        low, high = map(parse, self.limits or ("auto", "auto"))
        if low is not None and high is not None and low >= high:
            raise InputError("give the lower limit first, and a higher one after it")
        return low, high

    def metric_limits(self, unit: str) -> Limits:
        return self.limits_in(*_TYPE_BY_METRIC_UNIT.get(unit, (None, 1)))


def read_figure_axis(table: Table, side: str) -> FigureAxis:
    entry = table.entries.get(f"{side}lim")
    return FigureAxis(
        table.parse_optional_value(f"{side}scale", _SCALES),
        _read_limits(entry) if entry else (),
        table.optional_text(f"{side}label"),
    )


def write_figure_axis(axis: FigureAxis, side: str) -> dict[str, object]:
    return {f"{side}scale": axis.scale, f"{side}lim": list(axis.limits) or None, f"{side}label": axis.label}


def _read_limits(entry: UnparsedValue) -> tuple[str, ...]:
    if len(texts := entry.comma_separated_texts()) != 2:
        raise entry.error('write two limits, as in [0, 500] or [0, "auto"]')
    return tuple(texts)
