"""This module expands a range, such as "0% to 20% step 1%" or "1KiB to 1MiB factor 2", to its values."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal
from itertools import count, islice, takewhile
from typing import Any, cast

from ..errors import InputError
from .quantities import ValueType, format_decimal, quote_input

MAX_VALUES = 10_000

_RANGE = re.compile(
    r"(?:from )?(?P<start>[^:]{1,40}?) ?(?:\bto\b|\.\.\.?) ?(?P<end>[^:]{1,40}?)"
    r"(?: ?(?:(?:(?:\bby|:) ?[x*]|\bfactor) ?(?P<factor>.{1,40})|(?:\bstep|\bby|:) ?(?P<step>.{1,40})))?",
    re.IGNORECASE,
)
_EXAMPLES = '"0% to 20% step 1%" or "1KiB to 1MiB factor 2"'
_THREE_DIGITS = Context(prec=3)


def expand_range(given: object, value_type: ValueType[Any]) -> list[object]:
    """Returns the values of a range, as a user would type them. Any other value is returned alone."""
    if not value_type.units:
        return [given]
    if isinstance(given, dict):
        if not {"from", "to"} <= (table := cast(dict[str, object], given)).keys():
            raise InputError(
                "write a range with from, to, and step or factor, as in { from = 10, to = 40, step = 10 }"
            )
        given = " ".join(
            f"{key} {table[key]}" for key in sorted(table, key=lambda k: (k != "from", k != "to"))
        )
    if not (found := _RANGE.fullmatch(" ".join(str(given).split()))):
        return [cast(object, given)]
    start, end = (value_type.parse(found[name]) for name in ("start", "end"))
    if start is None or end is None or start > end or not (found["step"] or found["factor"]):
        raise InputError(f"a range needs a start, a larger end, and a step or a factor, as in {_EXAMPLES}")
    name = "step" if found["step"] else "start"
    if not (written := (value_type.unlimited or value_type).as_written(found[name])) or written[0] < 0:
        raise InputError(f"{quote_input(given)} never ends: give it a {name} above 0")
    number, unit = written
    first, last = (Decimal(repr(value)) / Decimal(repr(value_type.units[unit])) for value in (start, end))
    if found["step"]:
        numbers = (first + index * number for index in count())
    else:
        numbers = _geometric_series(number, found["factor"], is_whole=unit in ("", "B"))
    kept = list(islice(takewhile(lambda each: each <= last, numbers), MAX_VALUES + 1))
    if len(kept) > MAX_VALUES:
        raise InputError(f"{quote_input(given)} has over {MAX_VALUES:,} values: take a larger step")
    return [format_decimal(each) + unit for each in kept]


def _geometric_series(start: Decimal, factor_text: str, *, is_whole: bool) -> Iterator[Decimal]:
    """Yields a start times the powers of a factor. A fractional factor gives numbers of three digits."""
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6})?", factor_text) or (factor := Decimal(factor_text)) <= 1:
        raise InputError(f"{quote_input(factor_text)} cannot be a factor: write a number above 1, such as 2")
    yield start
    for power in count(1):
        number = start * factor**power
        rounded = number if factor % 1 == 0 else _THREE_DIGITS.plus(number)
        yield rounded.to_integral_value() if is_whole else rounded
