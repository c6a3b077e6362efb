"""This module gives an axis its scale, and ticks at round numbers."""
# matplotlib leaves the **kwargs of nearly every method untyped.
# pyright: reportUnknownMemberType=false

from collections.abc import Sequence
from math import ceil, floor, log10

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, Locator, MaxNLocator, NullLocator

from .charts import Floats
from .text_metrics import text_width, wrap_text

_ROUND_STEPS = [1, 2, 5, 10]
# On a logarithmic axis that spans less than this factor, equal steps give more ticks than 1, 2 and 5 do.
_MIN_RATIO_FOR_DECADES = 5


class _RoundLogLocator(Locator):
    """Puts ticks at 1, 2 and 5 times a power of ten, or at fewer of those if they would be too many."""

    def __init__(self, smallest: float, max_ticks: int) -> None:
        """An axis that includes zero has no tick nearer to zero than `smallest`, where it turns linear."""
        self._smallest, self._max_ticks = smallest, max_ticks

    def __call__(self) -> Sequence[float]:
        assert self.axis
        low, high = sorted(self.axis.get_view_interval())
        bottom, top = low if low > 0 else self._smallest, max(-low, high)
        if top < _MIN_RATIO_FOR_DECADES * bottom:
            return list(MaxNLocator(self._max_ticks - 1, steps=_ROUND_STEPS).tick_values(low, high))
        ticks: list[float] = []
        for multiples, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3)):
            sizes = (
                m * 10.0**n
                for n in range(floor(log10(bottom)), ceil(log10(top)) + 1, stride)
                for m in multiples
            )
            ticks = [0, *(sign * size for size in sizes for sign in (1, -1) if size >= 0.999 * bottom)]
            if len(ticks := sorted(tick for tick in ticks if low <= tick <= high)) <= self._max_ticks:
                break
        return ticks


def format_tick(number: float, _position: object = None) -> str:
    """Formats a tick's value with thousands separators, a typographic minus sign and no negative zero."""
    return f"{round(number, 9) + 0:,.10g}".replace("-", "\N{MINUS SIGN}")


def set_scale(
    axes: Axes, side: str, scale: str, values: Floats, max_ticks: int, *, is_whole: bool = False
) -> None:
    """Sets the scale and the ticks of the `x` or the `y` side, which shows `values`.

    A logarithmic axis turns linear near zero if a value is zero or less, so that no value is lost.
    """
    axis, values = getattr(axes, f"{side}axis"), values[~np.isnan(values)]
    sizes, apply = np.abs(values[values != 0]), getattr(axes, f"set_{side}scale")
    if scale == "linear" or not len(sizes):
        axis.set_major_locator(MaxNLocator(max_ticks, steps=_ROUND_STEPS, integer=is_whole, min_n_ticks=2))
    else:
        smallest = max(sizes.min(), sizes.max() / 10**9)
        if scale == "log" and values.min() > 0:
            apply("log")
        else:
            apply("symlog", linthresh=smallest, linscale=max(0.3, log10(sizes.max() / smallest) / 4))
        axis.set_major_locator(_RoundLogLocator(smallest, max_ticks + 1))
    axis.set_major_formatter(format_tick)
    axis.set_minor_locator(NullLocator())


def set_ticks_at_values(axes: Axes, positions: Floats, width_inches: float) -> None:
    """Puts the x ticks at the measured values, if those are round and their labels have room."""
    labels = [format_tick(position) for position in positions]
    shares = (axes.transScale + axes.transLimits).transform([(x, 0) for x in positions])[:, 0]
    half_widths = np.array([text_width(label) for label in labels]) / 2 + 0.025
    have_room = (np.diff(shares) * width_inches >= half_widths[1:] + half_widths[:-1]).all()
    are_round = all(len(label.replace(",", "").replace(".", "").strip("0")) <= 4 for label in labels)
    if have_room and are_round and len(labels) > 1:
        axes.xaxis.set_major_locator(FixedLocator(positions.tolist()))


def set_category_ticks(axis: Axis, names: list[str], max_inches: float) -> None:
    axis.set_ticks(range(len(names)), [wrap_text(name, max_inches) for name in names], parse_math=False)
    axis.grid(visible=False)
