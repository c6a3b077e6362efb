"""Values as people type them, and one spelling for each that reads back as the same value.

A reader raises InputError with what is wrong and how to write it. Its caller adds where.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Generic, Self, TypeVar

from ..errors import InputError

T = TypeVar("T")
Number = TypeVar("Number", bound=float)

_QUANTITY = re.compile(
    r"([-+]?(?:\d[\d_]{0,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d{1,2})?)\s*([^\d\s.,]*)", re.ASCII
)

_TIMES = {
    1: "ns nsec nsecs",
    10**3: "us µs μs usec usecs",
    10**6: "ms msec msecs",
    10**9: "s sec secs",
    60 * 10**9: "min",
}
_NS = {unit: scale for scale, units in _TIMES.items() for unit in units.split()}
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_BPS = {
    prefix + bits: scale for prefix, scale in _PREFIXES.items() for bits in ("bit", "bit/s", "bits/s", "bps")
}
_SIZES = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3, "B": 1}
_BYTES = {unit.lower(): scale for unit, scale in _SIZES.items()} | {"": 1, "byte": 1, "bytes": 1}


@dataclass(frozen=True)
class ValueType(Generic[T]):
    parse: Callable[[object], T]
    format: Callable[[T], str]

    def within(self: "ValueType[Number]", least: Number, most: Number) -> "ValueType[Number]":
        def parse(given: object) -> Number:
            if not least <= (value := self.parse(given)) <= most:
                raise InputError(
                    f"{quoted(given)} is out of range: use {self.format(least)} to {self.format(most)}"
                )
            return value

        return replace(self, parse=parse)

    def or_none(self: Self, word: str) -> "ValueType[T | None]":
        """The same, with a word that stands for None."""
        return ValueType(
            lambda given: None if str(given).strip().lower() == word else self.parse(given),
            lambda value: word if value is None else self.format(value),
        )


def quoted(given: object, most: int = 60) -> str:
    """A user's value for a message: short, and with nothing that a terminal would obey."""
    text = '"' + repr(given)[1:-1] + '"' if isinstance(given, str) else repr(given)
    return text if len(text) <= most else text[: most - 3] + "..."


def _split(given: object, example: str) -> tuple[Decimal, str]:
    text = " ".join(str(given).split())
    if isinstance(given, str | Real) and (match := _QUANTITY.fullmatch(text)):
        return Decimal(match[1]), match[2]
    if isinstance(given, str) and re.search(r"\d,\d", text):
        raise InputError(
            f"{quoted(given)} has a comma in a number: write decimals with a point, thousands with no "
            "separator, and several values as a list in [ ]"
        )
    if isinstance(given, str) and "," in text:
        raise InputError(f'{quoted(given)} holds several values: write them as a list, ["…", "…"]')
    raise InputError(f"cannot read {quoted(given)}: write it like {example}")


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _ambiguous(given: object, *readings: str) -> InputError:
    return InputError(f"{quoted(given)} is ambiguous: write " + " or ".join(f'"{text}"' for text in readings))


def _check_point(given: object, number: Decimal, unit: str) -> None:
    """For what must be a whole number. In much of the world, 10.000 is ten thousand."""
    if number.as_tuple().exponent == -3 and number == int(number):
        raise _ambiguous(given, f"{int(number * 1000)}{unit}", f"{int(number)}{unit}")


def _read_duration_ns(given: object) -> int:
    number, unit = _split(given, '"35ms"')
    if not unit and number:
        raise _ambiguous(given, f"{_plain(number)}ms", f"{_plain(number)}s")
    if unit and unit.lower() not in _NS:
        raise InputError(f"{quoted(given)} has no unit of time: use us, ms, s or min")
    return round(number * _NS.get(unit.lower(), 0))


def _spell_duration(ns: int) -> str:
    return f"{ns // 10**9}s" if ns and ns % 10**9 == 0 else _plain(Decimal(ns) / 10**6) + "ms"


def _read_rate_bps(given: object) -> int:
    number, unit = _split(given, '"100Mbit"')
    if not unit and number:
        raise _ambiguous(given, f"{_plain(number)}Mbit", f"{_plain(number)}bit")
    # Here alone the letter case carries meaning: Mb is megabits, and MB, like MBps, is megabytes.
    if match := re.fullmatch(r"([kKMG])b(/s)?", unit):
        unit = match[1] + "bit"
    if match := re.fullmatch(r"([kKmMgG]?)(Bps|[bB](/[sS])?)|([kKmMgG])", unit):
        bits = round(number * _PREFIXES[(match[1] or match[4] or "").lower()])
        raise _ambiguous(given, _spell_rate(bits), _spell_rate(8 * bits))
    if unit and unit.lower() not in _BPS:
        raise InputError(f"{quoted(given)} has no unit of bandwidth: use kbit, Mbit or Gbit")
    return round(number * _BPS.get(unit.lower(), 0))


def _spell_rate(bps: int) -> str:
    units = {"Gbit": 10**9, "Mbit": 10**6, "kbit": 10**3}
    return next(
        (_plain(Decimal(bps) / scale) + unit for unit, scale in units.items() if bps >= scale), f"{bps}bit"
    )


def _read_size_bytes(given: object) -> int:
    number, unit = _split(given, '"200KiB"')
    if unit.lower() in ("k", "m", "g"):
        raise _ambiguous(given, f"{_plain(number)}{unit.upper()}iB", f"{_plain(number)}{unit}B")
    # With a capital before it, a small b is how bits are written.
    if unit in ("Kb", "Mb", "Gb"):
        scale = _PREFIXES[unit[0].lower()]
        raise _ambiguous(given, _spell_size(round(number * scale)), _spell_size(round(number * scale / 8)))
    if (scale := _BYTES.get(unit.lower())) is None:
        raise InputError(f"{quoted(given)} has no unit of size: use B, kB, KiB, MB or MiB")
    if scale == 1:
        _check_point(given, number, "B")
    if scale == 1 and number != int(number):
        raise InputError(f'{quoted(given)} is not a whole number of bytes: give a unit, as in "2.5KiB"')
    return round(number * scale)


def _spell_size(size: int) -> str:
    for unit, scale in _SIZES.items():
        if size >= scale and size % (512 if unit == "KiB" else scale) == 0:
            return _plain(Decimal(size) / scale) + unit
    return f"{size}B"


def _read_fraction(given: object) -> float:
    number, unit = _split(given, '"3%"')
    if not unit and 0 < number <= 1:
        raise _ambiguous(given, f"{_plain(number)}%", f"{_plain(number * 100)}%")
    if not unit and 1 < number <= 100:
        raise InputError(f'{quoted(given)} has no unit: write "{_plain(number)}%"')
    if unit not in ("", "%") or not 0 <= number <= 100:
        raise InputError(f"{quoted(given)} is out of range: use 0% to 100%")
    return float(abs(number) / 100)


def _read_percent(given: object) -> float:
    number, unit = _split(given, '"10%"')
    if unit != "%":
        raise InputError(f'{quoted(given)} is not a percentage: write it like "10%"')
    return float(number)


def _read_count(given: object) -> int:
    number, unit = _split(given, "10")
    if not unit:
        _check_point(given, number, "")
    if unit or number != int(number):
        raise InputError(f"{quoted(given)} is not a whole number: write it like 10, with digits only")
    return int(number)


def _read_mean_run(given: object) -> float:
    number, unit = _split(given, "3")
    if unit or not 1 <= number <= 1000:
        raise InputError(f"{quoted(given)} is out of range: use a number of packets from 1 to 1000")
    return float(number)


def _read_kernel_name(given: object) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,14}", name := str(given).strip().lower()):
        raise InputError(f"{quoted(given)} cannot be a name in the kernel: write it like cubic")
    return name


def one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ")


def issuer_path(each: ValueType[str], most: int) -> ValueType[tuple[str, ...]]:
    """Names with `>` between them."""

    def parse(given: object) -> tuple[str, ...]:
        if "," in str(given):
            raise InputError(f'{quoted(given)} has a comma: part the levels with >, as in "A > B"')
        if len(parts := re.split("-?>|→", str(given))) > most:
            raise InputError(f"{quoted(given)} has {len(parts)} levels: use at most {most}")
        return tuple(each.parse(part.strip()) for part in parts)

    return ValueType(parse, " > ".join)


def names(aliases: Mapping[str, tuple[str, ...]]) -> ValueType[str]:
    """One of the keys, in any letter case and with any punctuation, or one of its aliases."""

    def bare(name: str) -> str:
        return re.sub(r"[-_+\s]", "", name).lower()

    known = {bare(alias): name for name, others in aliases.items() for alias in (name, *others)}

    def parse(given: object) -> str:
        if (name := known.get(bare(str(given)))) is None:
            # No nearest name is offered: that of mlkem512 or secp256k1 is another algorithm.
            raise InputError(f"unknown name {quoted(given)}: choose from {', '.join(aliases)}")
        return name

    return ValueType(parse, str)


DURATION = ValueType(_read_duration_ns, _spell_duration)
RATE = ValueType(_read_rate_bps, _spell_rate)
SIZE = ValueType(_read_size_bytes, _spell_size)
FRACTION = ValueType(_read_fraction, lambda fraction: _plain(Decimal(repr(fraction)) * 100) + "%")
COUNT = ValueType(_read_count, str)
BURST_LENGTH = ValueType(_read_mean_run, lambda run: _plain(Decimal(repr(run))))
KERNEL_NAME = ValueType(_read_kernel_name, str)
PERCENT = ValueType(_read_percent, lambda percent: f"{percent:g}%")
"""Of any size and sign, as a number of hundredths."""
