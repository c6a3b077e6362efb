"""This module holds the look of the figures: matplotlib's settings, and the style of each series."""

import warnings
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib as mpl
import matplotlib.style
from matplotlib.typing import LineStyleType

from .text_metrics import FONT_FAMILY, FONT_SIZE_PT


@dataclass(frozen=True)
class SeriesStyle:
    """A `SeriesStyle` says how one series looks as a line, as a marker and as a bar."""

    color: str
    dashes: LineStyleType
    marker: str
    hatch: str

    @property
    def scaled_hatch(self) -> str:
        """Returns the hatching as coarse on a slide as it is on paper, in proportion to the text."""
        return self.hatch[: round(len(self.hatch) / magnified(1))]


# The colours are Okabe and Ito's, which colour-blind readers can tell apart. The dashes, markers and hatching
# tell the series apart in greyscale print.
SERIES_STYLES = (
    SeriesStyle("#0072B2", "-", "o", ""),
    SeriesStyle("#D55E00", "--", "s", "/////"),
    SeriesStyle("#009E73", "-.", "^", "....."),
    SeriesStyle("#CC79A7", ":", "D", "\\\\\\\\\\"),
    SeriesStyle("#E69F00", (0, (5, 1, 1, 1, 1, 1)), "v", "xxxxx"),
    SeriesStyle("#555555", (0, (8, 2)), "P", "-----"),
    SeriesStyle("#56B4E9", (0, (2, 1)), "X", "|||||"),
    SeriesStyle("#000000", (0, (1, 2.5)), "*", "+++++"),
)
# The cividis colour map grows steadily lighter, so a heat map stays readable in greyscale print.
HEATMAP_COLORS = "cividis"
GREY = "#666666"
# The numbers that are printed on bars, tiles and cliffs have this font size.
VALUE_FONT_PT = FONT_SIZE_PT - 1

_SETTINGS = {
    "font.family": FONT_FAMILY,
    "axes.titlesize": "medium",
    # With no height given, every draw would measure the tick labels to keep the title clear of them.
    "axes.titley": 1.0,
    "figure.titlesize": "medium",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.4,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "pqttlb",
}
# These lengths grow with a figure that is magnified for a slide.
_LENGTHS = {
    "font.size": FONT_SIZE_PT,
    "hatch.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 1,
    "axes.labelpad": 4,
    "axes.titlepad": 6,
    **dict.fromkeys(("axes.linewidth", "grid.linewidth", "xtick.major.width", "ytick.major.width"), 0.8),
    **{f"{side}tick.major.{length}": 3.5 for side in "xy" for length in ("size", "pad")},
    **dict.fromkeys(("figure.constrained_layout.h_pad", "figure.constrained_layout.w_pad"), 3 / 72),
}


@contextmanager
def report_style(magnification: float = 1) -> Generator[None]:
    """Applies the report's matplotlib style, and sets the user's own matplotlib settings aside."""
    lengths = {name: magnification * length for name, length in _LENGTHS.items()}
    # A slide's PNG has 1,920 by 1,080 pixels.
    dpi = {"savefig.dpi": 300 if magnification == 1 else 144}
    with matplotlib.style.context(["default", _SETTINGS, lengths, dpi]), warnings.catch_warnings():
        # A character that the font lacks shows as a box in the figure, so a warning would add nothing.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def magnified(length: float) -> float:
    """Scales a length with the font that is in use, which is larger on a slide and in most users' styles."""
    return length * mpl.rcParams["font.size"] / FONT_SIZE_PT
