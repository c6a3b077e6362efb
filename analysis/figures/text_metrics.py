"""This module measures and wraps the text of figures. All widths and heights are in inches."""

import re
import textwrap
import warnings
from functools import cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

FONT_SIZE_PT = 7.5
FONT_FAMILY = "DejaVu Sans"
LINE_HEIGHT_INCHES = 1.2 * FONT_SIZE_PT / 72
_MAX_LINES = 8
# The pattern matches the space between a number and its unit or name, where a line must not break.
_NO_BREAK_SPACES = re.compile(
    r"(?<=\d) (?=ms|s\b|[kKMG]i?[Bb])|(?<=ms) (?=RTT)|(?<=%) (?=loss)|(?<=initcwnd) "
)
_SPACE_PLACEHOLDER = "\0"


@cache
def text_width(text: str) -> float:
    """Returns the width in inches of the longest line of a text, in the font of the figures."""
    font = FontProperties(family=FONT_FAMILY, size=FONT_SIZE_PT)
    with warnings.catch_warnings(action="ignore"):
        sizes = [text_to_path.get_text_width_height_descent(line, font, False) for line in text.split("\n")]
    return max(width for width, _, _ in sizes) / 72


@cache
def wrap_text(text: str, max_inches: float) -> str:
    """Breaks a text into lines that fit the given width. A text that needs too many lines ends in "…"."""
    protected = _NO_BREAK_SPACES.sub(_SPACE_PLACEHOLDER, text)
    width = int(1.2 * len(text) * max_inches / max(text_width(text), 0.01))
    while text_width(text) > max_inches and width > 2:
        lines = textwrap.fill(protected, width, max_lines=_MAX_LINES, placeholder="…", break_on_hyphens=False)
        text, width = lines.replace(_SPACE_PLACEHOLDER, " "), width - 1
    return text


def text_height(text: str) -> float:
    """Returns the height in inches of all the lines of a text, in the font of the figures."""
    return LINE_HEIGHT_INCHES * (text.count("\n") + 1) if text else 0
