"""How fast samples may start. It rises while they come out clean and the CPUs have room, and falls if not."""

from collections import defaultdict
from math import log2

from ...testbed.measurement import Measurement

# In guessed CPU seconds a second. A host that no pace makes clean must still finish.
_LEAST = 0.05
# Load alone, with no harm seen in the samples, takes the pace no lower than this.
_LEAST_FOR_LOAD = 0.12
_FIRST_A_CPU = 0.2
_MOST_A_CPU = 1.0
_MOST_LOAD = 0.8
_RISE = 1.06
_FALL = 0.85

# Distortion below either of these widens an interval too little to matter.
_CLEAN_SHARE = 0.0075
_CLEAN_NS = 750_000
# A sample past that scores 1, and one past three times that scores 3. The score
# drains as if one in 6 were past the first or one in 18 past the second, and brims over if more are.
_DRAIN = 1 / 6
_BRIM = 12


class RateController:
    def __init__(self, cpus: float) -> None:
        self._cpus = cpus
        self._sharers = 1
        self._whole = max(_LEAST, _FIRST_A_CPU * cpus)
        self._scores: dict[int, float] = defaultdict(float)
        self._fell_s = -float("inf")
        self._fell = False

    @property
    def share(self) -> float:
        """The guessed CPU time that may start in a second."""
        return self._whole / self._sharers

    def set_runs_on_machine(self, sharers: int) -> None:
        """So many runs, this one included, divide the machine among them."""
        self._sharers = sharers

    def record_sample(self, measurement: Measurement, started_s: float, now_s: float) -> None:
        # One that started at an earlier pace says nothing of this one.
        if measurement.ttlb_ns is None or measurement.distortion_ns is None or started_s < self._fell_s:
            return
        clean_ns = max(_CLEAN_NS, _CLEAN_SHARE * measurement.ttlb_ns)
        score = (measurement.distortion_ns > clean_ns) + 2 * (measurement.distortion_ns > 3 * clean_ns)
        # Samples of like length are scored together, or many long ones would hide a few short ones.
        length = round(log2(clean_ns))
        self._scores[length] = max(0, self._scores[length] + score - _DRAIN)
        if self._scores[length] > _BRIM:
            self._fall(_LEAST, now_s)

    def record_load(self, load: float, held_back: bool, now_s: float) -> None:
        """Once a second: the busy share of the CPUs, and whether the pace kept a start waiting."""
        if load > _MOST_LOAD:
            if self._whole > _LEAST_FOR_LOAD:
                self._fall(_LEAST_FOR_LOAD, now_s)
        elif held_back and not self._fell and max(self._scores.values(), default=0) < _BRIM / 2:
            self._whole = min(self._whole * _RISE, max(_LEAST, _MOST_A_CPU * self._cpus))
        self._fell = False

    def _fall(self, least: float, now_s: float) -> None:
        self._whole = max(least, self._whole * _FALL)
        self._scores.clear()
        self._fell_s, self._fell = now_s, True
