"""This module gives an axis its scale, and ticks at round numbers."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor, inf, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Locator, MaxNLocator, NullLocator

from .charts import Floats
from .text_metrics import text_width, wrap_text

_ROUND_STEPS = [1, 2, 5, 10]
# On a logarithmic axis that spans less than this factor, equal steps give more ticks than 1, 2 and 5 do.
_MIN_RATIO_FOR_DECADES = 5
_LABEL_MARGIN_INCHES = 0.025


class _RoundLocator(Locator):
    """Puts ticks at round numbers, as many as `max_ticks` allows and as their labels have room for."""

    def __init__(self, max_ticks: int, width_inches: float, smallest: float, *, is_whole: bool) -> None:
        """`smallest` is 0 for a linear axis. A logarithmic one that includes zero turns linear there."""
        self._max_ticks, self._width_inches = max_ticks, width_inches
        self._smallest, self._is_whole = smallest, is_whole
        self._ticks_by_limits: dict[tuple[float, float], list[float]] = {}

    def __call__(self) -> Sequence[float]:
        """matplotlib asks for the ticks dozens of times as it lays out and saves one figure."""
        assert isinstance(self.axis, Axis)
        low, high = sorted(self.axis.get_view_interval())
        if (low, high) not in self._ticks_by_limits:
            self._ticks_by_limits[low, high] = self._densest_that_fit(self.axis, low, high)
        return self._ticks_by_limits[low, high]

    def _densest_that_fit(self, axis: Axis, low: float, high: float) -> list[float]:
        ticks: list[float] = []
        for choice in self._choices(low, high):
            # Rounding must not lose a tick that lies on a limit.
            ticks = sorted(
                tick for tick in choice if low - 1e-9 * abs(low) <= tick <= high + 1e-9 * abs(high)
            )
            if len(ticks) <= self._max_ticks + 1 and _labels_fit(axis, ticks, self._width_inches):
                break
        return ticks

    def _choices(self, low: float, high: float) -> Iterator[Iterable[float]]:
        """Yields ever sparser ticks: in equal steps, or at 1, 2 and 5 times the powers of ten, or fewer."""
        bottom, top = low if low > 0 else self._smallest, max(-low, high)
        if not self._smallest or top < _MIN_RATIO_FOR_DECADES * bottom:
            for steps in range(self._max_ticks, 0, -1):
                equal = MaxNLocator(steps, steps=_ROUND_STEPS, integer=self._is_whole, min_n_ticks=2)
                yield equal.tick_values(low, high)
            return
        for multiples, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3)):
            exponents = range(floor(log10(bottom)), ceil(log10(top)) + 1, stride)
            sizes = [size for n in exponents for m in multiples if (size := m * 10.0**n) >= 0.999 * bottom]
            yield [0, *sizes, *(-size for size in sizes)]


def _labels_fit(axis: Axis, ticks: Sequence[float], width_inches: float) -> bool:
    """Tells whether the labels of ascending ticks fit side by side, on an axis of the given width."""
    low, high, *places = axis.get_transform().transform([*axis.get_view_interval(), *ticks])
    half_widths = np.array([text_width(format_tick(tick)) for tick in ticks]) / 2 + _LABEL_MARGIN_INCHES
    gaps_inches = np.diff(places) / abs(high - low) * width_inches
    return bool((gaps_inches >= half_widths[1:] + half_widths[:-1]).all())


def format_tick(number: float, _position: object = None) -> str:
    """Formats a tick's value with thousands separators, a typographic minus sign and no negative zero."""
    return f"{round(number, 9) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")


def set_scale(
    axes: Axes,
    side: str,
    scale: str,
    values: Floats,
    max_ticks: int,
    *,
    width_inches: float = inf,
    is_whole: bool = False,
) -> None:
    """Sets the scale and the ticks of the `x` or the `y` side, which shows `values`. Only `x` needs a width.

    A logarithmic axis turns linear near zero if a value is zero or less, so that no value is lost.
    """
    axis, values = getattr(axes, f"{side}axis"), values[~np.isnan(values)]
    sizes, apply = np.abs(values[values != 0]), getattr(axes, f"set_{side}scale")
    smallest = 0 if scale == "linear" or not len(sizes) else max(sizes.min(), sizes.max() / 10**9)
    if smallest:
        if scale == "log" and values.min() > 0:
            apply("log")
        else:
            apply("symlog", linthresh=smallest, linscale=max(0.3, log10(sizes.max() / smallest) / 4))
    axis.set_major_locator(_RoundLocator(max_ticks, width_inches, smallest, is_whole=is_whole))
    axis.set_major_formatter(format_tick)
    axis.set_minor_locator(NullLocator())


def set_ticks_at_values(axes: Axes, positions: Floats, width_inches: float) -> None:
    """Puts the x ticks at the measured values, if those are round and their labels have room."""
    labels = [format_tick(position) for position in positions]
    are_round = all(len(label.replace(",", "").replace(".", "").strip("0")) <= 4 for label in labels)
    if are_round and len(labels) > 1 and _labels_fit(axes.xaxis, positions.tolist(), width_inches):
        axes.xaxis.set_major_locator(FixedLocator(positions.tolist()))


def set_category_ticks(axis: Axis, names: list[str], max_inches: float) -> None:
    axis.set_ticks(range(len(names)), [wrap_text(name, max_inches) for name in names], parse_math=False)
    axis.grid(visible=False)
