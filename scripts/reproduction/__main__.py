import json
import sys
from math import inf
from pathlib import Path

import numpy as np

from guest_units import measure_missing
from markdown_table import print_heading, print_row
from pqttlb.experiments.statistics.estimates import Estimate, increase_percent, percentile

from .suspects import PROFILES, SUSPECTS, Found


def _at(found: Found, percent: int) -> Estimate:
    return percentile(np.sort(found.ttlb_ms), percent)


def _medians(pair: list[Found]) -> str:
    return " / ".join(f"{_at(found, 50).value:,.0f}" for found in pair)


def _increase(pair: list[Found], percent: int) -> Estimate:
    old, new = pair
    return increase_percent(_at(new, percent), _at(old, percent))


def main(folder: Path) -> None:
    measure_missing("reproduction.suspects", {name: s.kernel for name, s in SUSPECTS.items()}, folder)
    rows = {
        suspect.told: {
            point: [Found(**stored[profile]) for profile in PROFILES]
            for point, stored in json.loads((folder / f"{name}.json").read_text()).items()
        }
        for name, suspect in SUSPECTS.items()
    }
    print_heading("Set-up", "Window, segments", "100 KiB, ms", "Increase", "200 KiB, ms", "Increase")
    for told, row in rows.items():
        pairs = row["figure-2 100"], row["figure-2 200"]
        windows = " / ".join(str(found.window_segments or "–") for found in pairs[1])
        texts = ((_medians(pair), f"{_increase(pair, 50).value:+.1f}%") for pair in pairs)
        print_row(told, windows, *(text for both in texts for text in both))
    print_heading("Set-up", "p50, ms", "Increase at p50", "at p75", "at p90", "Failures")
    for told, row in rows.items():
        if pair := row.get("figure-4"):
            increases = (_increase(pair, percent) for percent in (50, 75, 90))
            print_row(
                told,
                _medians(pair),
                *(f"{found.value:+.0f}% ({found.lo:+.0f} to {found.hi:+.0f})" for found in increases),
                str(sum(found.ttlb_ms.count(inf) for found in pair)),
            )


main(Path(sys.argv[1]))
