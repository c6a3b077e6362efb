"""Parses durations, rates, sizes and names as people type them, and formats each so that it parses back to
the same value.

A parser raises InputError with what is wrong and how to write it. Its caller adds the file and key, or the
flag.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Generic, Self, TypeVar

from ..errors import InputError

T = TypeVar("T")
Number = TypeVar("Number", bound=float)

_QUANTITY = re.compile(
    r"([-+]?(?:\d[\d_]{0,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)\s*([^\d\s.,]*)", re.ASCII
)

_TIME_UNITS = {
    1: "ns nsec nsecs",
    10**3: "us µs μs usec usecs",
    10**6: "ms msec msecs",
    10**9: "s sec secs",
    60 * 10**9: "min",
}
_NS_PER_UNIT = {unit: scale for scale, units in _TIME_UNITS.items() for unit in units.split()}
_SI_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_BIT_UNITS = ("bit", "bit/s", "bits/s", "bps")
_BPS_PER_UNIT = {prefix + bits: scale for prefix, scale in _SI_PREFIXES.items() for bits in _BIT_UNITS}
_RATE_UNITS = {"Gbit": 10**9, "Mbit": 10**6, "kbit": 10**3, "bit": 1}
_SIZE_UNITS = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3, "B": 1}
_BYTES_PER_UNIT = {"": 1, "byte": 1, "bytes": 1} | {unit.lower(): n for unit, n in _SIZE_UNITS.items()}


@dataclass(frozen=True)
class ValueType(Generic[T]):
    """A type of value in a sweep, given as a parser and its inverse, the formatter."""

    parse: Callable[[object], T]
    format: Callable[[T], str]
    units: Mapping[str, float] = field(default_factory=dict[str, float], compare=False)
    """The size of each unit in which a number of this type can be shown. It is empty for names."""
    unlimited: "ValueType[Any] | None" = None
    """The same type without its minimum and maximum, if it has any. The step of a range has that type."""

    def as_written(self, given: object) -> tuple[Decimal, str] | None:
        """Returns the number that the user wrote and its unit's usual name, or None for zero or a word."""
        if not self.units or not isinstance(value := self.parse(given), int | float) or not value:
            return None
        number = _split_number_and_unit(given, "")[0]
        # A parser rounds to the byte or the nanosecond, so the unit's size is matched only roughly.
        errors = {unit: abs(float(number) * size / value - 1) for unit, size in self.units.items()}
        unit = min(errors, key=errors.__getitem__)
        return (number, unit) if errors[unit] < 0.01 else None

    def restricted_to_range(
        self: "ValueType[Number]", minimum: Number, maximum: Number
    ) -> "ValueType[Number]":
        def parse(given: object) -> Number:
            if not minimum <= (value := self.parse(given)) <= maximum:
                raise InputError(
                    f"{quote_input(given)} is out of range: "
                    f"use {self.format(minimum)} to {self.format(maximum)}"
                )
            return value

        return replace(self, parse=parse, unlimited=self)

    def with_word_for_none(self: Self, word: str) -> "ValueType[T | None]":
        """Returns the same type, extended by a word such as "auto" that stands for None."""
        return ValueType(
            lambda given: None if str(given).strip().lower() == word else self.parse(given),
            lambda value: word if value is None else self.format(value),
            self.units,
            self.unlimited,
        )

    def with_name_for_none(self: Self, name: str) -> "ValueType[T | None]":
        """Returns the same type, in which one of its own names stands for None."""
        return ValueType(
            lambda given: None if (value := self.parse(given)) == name else value,
            lambda value: name if value is None else self.format(value),
        )


def quote_input(given: object, maximum: int = 60) -> str:
    """Quotes a user's value for a message. The text is shortened, and its control characters are escaped."""
    text = '"' + repr(given)[1:-1] + '"' if isinstance(given, str) else repr(given)
    return text if len(text) <= maximum else text[: maximum - 3] + "..."


def _split_number_and_unit(given: object, example: str) -> tuple[Decimal, str]:
    text = " ".join(str(given).split())
    if isinstance(given, str | Real) and (match := _QUANTITY.fullmatch(text)):
        return Decimal(match[1]), match[2]
    if isinstance(given, str) and re.search(r"\d,\d", text):
        raise InputError(
            f"{quote_input(given)} has a comma in a number: write decimals with a point, thousands with no "
            "separator, and several values as a list in [ ]"
        )
    if isinstance(given, str) and "," in text:
        raise InputError(f'{quote_input(given)} holds several values: write them as a list, ["…", "…"]')
    raise InputError(f"cannot read {quote_input(given)}: write it like {example}")


def format_decimal(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _ambiguous_value_error(given: object, *readings: str) -> InputError:
    return InputError(
        f"{quote_input(given)} is ambiguous: write " + " or ".join(f'"{text}"' for text in readings)
    )


def _refuse_dot_as_thousands_separator(given: object, number: Decimal, unit: str) -> None:
    """Refuses a whole number written like 10.000, which in much of the world means ten thousand."""
    if number.as_tuple().exponent == -3 and number == int(number):
        raise _ambiguous_value_error(given, f"{int(number * 1000)}{unit}", f"{int(number)}{unit}")


def _parse_duration_ns(given: object) -> int:
    number, unit = _split_number_and_unit(given, '"35ms"')
    if not unit and number:
        raise _ambiguous_value_error(given, f"{format_decimal(number)}ms", f"{format_decimal(number)}s")
    if unit and unit.lower() not in _NS_PER_UNIT:
        raise InputError(f"{quote_input(given)} has no unit of time: use us, ms, s or min")
    return round(number * _NS_PER_UNIT.get(unit.lower(), 0))


def _format_duration(ns: int) -> str:
    return f"{ns // 10**9}s" if ns and ns % 10**9 == 0 else format_decimal(Decimal(ns) / 10**6) + "ms"


def _parse_rate_bps(given: object) -> int:
    number, unit = _split_number_and_unit(given, '"100Mbit"')
    if not unit and number:
        raise _ambiguous_value_error(given, f"{format_decimal(number)}Mbit", f"{format_decimal(number)}bit")
    # In a rate, letter case matters: Mb is megabits, while MB and MBps are megabytes.
    if match := re.fullmatch(r"([kKMG])b(/s)?", unit):
        unit = match[1] + "bit"
    if match := re.fullmatch(r"([kKmMgG]?)(Bps|[bB](/[sS])?)|([kKmMgG])", unit):
        bits = round(number * _SI_PREFIXES[(match[1] or match[4] or "").lower()])
        raise _ambiguous_value_error(given, _format_rate(bits), _format_rate(8 * bits))
    if unit and unit.lower() not in _BPS_PER_UNIT:
        raise InputError(f"{quote_input(given)} has no unit of bandwidth: use kbit, Mbit or Gbit")
    return round(number * _BPS_PER_UNIT.get(unit.lower(), 0))


def _format_rate(bps: int) -> str:
    return next(
        (format_decimal(Decimal(bps) / scale) + unit for unit, scale in _RATE_UNITS.items() if bps >= scale),
        f"{bps}bit",
    )


def _parse_size_bytes(given: object) -> int:
    number, unit = _split_number_and_unit(given, '"200KiB"')
    if unit.lower() in ("k", "m", "g"):
        raise _ambiguous_value_error(
            given, f"{format_decimal(number)}{unit.upper()}iB", f"{format_decimal(number)}{unit}B"
        )
    # Kb, Mb and Gb usually mean bits, but people also write them for bytes.
    if unit in ("Kb", "Mb", "Gb"):
        scale = _SI_PREFIXES[unit[0].lower()]
        raise _ambiguous_value_error(
            given, _format_size(round(number * scale)), _format_size(round(number * scale / 8))
        )
    if (scale := _BYTES_PER_UNIT.get(unit.lower())) is None:
        raise InputError(f"{quote_input(given)} has no unit of size: use B, kB, KiB, MB or MiB")
    if scale == 1:
        _refuse_dot_as_thousands_separator(given, number, "B")
    if scale == 1 and number != int(number):
        raise InputError(f'{quote_input(given)} is not a whole number of bytes: give a unit, as in "2.5KiB"')
    return round(number * scale)


def _format_size(size: int) -> str:
    for unit, scale in _SIZE_UNITS.items():
        if size >= scale and size % (512 if unit == "KiB" else scale) == 0:
            return format_decimal(Decimal(size) / scale) + unit
    return f"{size}B"


def _parse_fraction(given: object) -> float:
    number, unit = _split_number_and_unit(given, '"3%"')
    if not unit and 0 < number <= 1:
        raise _ambiguous_value_error(given, f"{format_decimal(number)}%", f"{format_decimal(number * 100)}%")
    if not unit and 1 < number <= 100:
        raise InputError(f'{quote_input(given)} has no unit: write "{format_decimal(number)}%"')
    if unit not in ("", "%") or not 0 <= number <= 100:
        raise InputError(f"{quote_input(given)} is out of range: use 0% to 100%")
    return float(abs(number) / 100)


def _parse_percent(given: object) -> float:
    number, unit = _split_number_and_unit(given, '"10%"')
    if unit != "%":
        raise InputError(f'{quote_input(given)} is not a percentage: write it like "10%"')
    return float(number)


def _parse_count(given: object) -> int:
    number, unit = _split_number_and_unit(given, "2, in digits")
    if not unit:
        _refuse_dot_as_thousands_separator(given, number, "")
    if unit or number != int(number):
        raise InputError(f"{quote_input(given)} is not a whole number: write it like 10, with digits only")
    return int(number)


def _parse_percentiles(given: object) -> tuple[int, ...]:
    texts = [re.sub(r"^p|(%|th)$", "", text.strip().lower()) for text in str(given).split(",")]
    if not all(re.fullmatch(r"[1-9][0-9]?", text) for text in texts):
        raise InputError(
            f"cannot read {quote_input(given)}: write whole percentiles from 1 to 99, as in [50, 95]"
        )
    return tuple(sorted(set(map(int, texts))))


def column_name(heading: str) -> str:
    """Returns the name that a column of a user's file has in the results."""
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


def _parse_column_names(given: object) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(map(column_name, str(given).split(","))))
    if not all(0 < len(name) <= 60 for name in names):
        raise InputError(
            f'cannot read {quote_input(given)}: write the names of columns, as in ["country", "asn"]'
        )
    return names


def _parse_burst_length(given: object) -> float:
    number, unit = _split_number_and_unit(given, "3")
    if unit or not 1 <= number <= 1000:
        raise InputError(f"{quote_input(given)} is out of range: use a number of packets from 1 to 1000")
    return float(number)


def _parse_factor(given: object) -> float:
    number, unit = _split_number_and_unit(given, "50")
    _refuse_dot_as_thousands_separator(given, number, "")
    if unit.lower() not in ("", "x", "×"):
        raise InputError(f"{quote_input(given)} is not a factor: write it like 50")
    return float(number)


def _parse_congestion_control_name(given: object) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,14}", name := str(given).strip().lower()):
        raise InputError(f"{quote_input(given)} cannot be a name in the kernel: write it like cubic")
    return name


def one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ")


def signature_list_type(algorithm: ValueType[str], maximum: int) -> ValueType[tuple[str, ...]]:
    """Returns the type of a list of signature algorithms with `>` between them, as in "ML-DSA-65 >
    ML-DSA-87".
    """

    def parse(given: object) -> tuple[str, ...]:
        if "," in str(given):
            raise InputError(f'{quote_input(given)} has a comma: part the levels with >, as in "A > B"')
        if len(parts := re.split("-?>|→", str(given))) > maximum:
            raise InputError(f"{quote_input(given)} has {len(parts)} levels: use at most {maximum}")
        return tuple(algorithm.parse(part.strip()) for part in parts)

    return ValueType(parse, " > ".join)


def normalise_name(name: str) -> str:
    return re.sub(r"[-_+\s]", "", name).lower()


def algorithm_type(aliases: Mapping[str, tuple[str, ...]]) -> ValueType[str]:
    """Returns the type of an algorithm's name. A name that is none of these is kept as it was typed, because
    only the whole sweep can tell whether it names a scheme.
    """
    choice = name_choice_type(aliases)

    def parse(given: object) -> str:
        try:
            return choice.parse(given)
        except InputError:
            if not re.fullmatch(r"[A-Za-z][\w.+ -]{0,79}", name := str(given).strip(), re.ASCII):
                raise
            return name

    return ValueType(parse, str)


def name_choice_type(aliases: Mapping[str, tuple[str, ...]]) -> ValueType[str]:
    """Returns the type of a choice among names. It accepts each name and its aliases, in any letter case and
    with any punctuation.
    """
    known = {normalise_name(alias): name for name, others in aliases.items() for alias in (name, *others)}

    def parse(given: object) -> str:
        if (name := known.get(normalise_name(str(given)))) is None:
            # The message suggests no similar name, because the name most similar to mlkem512 or secp256k1 is
            # a different algorithm.
            raise InputError(f"unknown name {quote_input(given)}: choose from {', '.join(aliases)}")
        return name

    return ValueType(parse, str)


def size_or_name_type(size: ValueType[int], name: ValueType[str]) -> ValueType[int | str]:
    return ValueType(
        lambda given: (name if str(given).strip()[:1].isalpha() else size).parse(given),
        lambda value: value if isinstance(value, str) else size.format(value),
    )


DURATION = ValueType(
    _parse_duration_ns, _format_duration, {"min": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3}
)
RATE = ValueType(_parse_rate_bps, _format_rate, _RATE_UNITS)
SIZE = ValueType(_parse_size_bytes, _format_size, _SIZE_UNITS)
FRACTION = ValueType(
    _parse_fraction, lambda fraction: format_decimal(Decimal(repr(fraction)) * 100) + "%", {"%": 0.01}
)
COUNT = ValueType(_parse_count, str, {"": 1})
BURST_LENGTH = ValueType(_parse_burst_length, lambda run: format_decimal(Decimal(repr(run))), {"": 1})
FACTOR = replace(BURST_LENGTH, parse=_parse_factor)
CONGESTION_CONTROL_NAME = ValueType(_parse_congestion_control_name, str)
# Unlike FRACTION, a PERCENT may have any size and sign, and "10%" is parsed as 10.
PERCENT = ValueType(_parse_percent, lambda percent: f"{percent:g}%")
PERCENTILE_LIST = ValueType(_parse_percentiles, lambda percentiles: ",".join(map(str, percentiles)))
COLUMN_NAMES = ValueType(_parse_column_names, ",".join)
SWITCH = name_choice_type({"true": ("yes", "on"), "false": ("no", "off")})
