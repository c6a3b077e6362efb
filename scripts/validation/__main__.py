import sys
from pathlib import Path

from guest_units import measure_missing

from .units import UNITS
from .verdict import judge

folder = Path(sys.argv[1])
measure_missing("validation.units", dict.fromkeys(UNITS, ""), folder)
sys.exit(0 if judge(folder) else 1)
