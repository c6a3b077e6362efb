"""Controls how fast samples may start, so that the testbed's own load does not distort them."""

from collections import defaultdict
from math import inf, log2

from ...testbed.measurement import Measurement

# The start rate never falls below this, so a run still finishes on a host that distorts samples at any rate.
_MIN_RATE = 0.05
# High CPU load alone, with no distortion seen in the samples, takes the start rate no lower than this.
_MIN_RATE_UNDER_LOAD = 0.12
_INITIAL_RATE_PER_CPU = 0.25
_MAX_RATE_PER_CPU = 1.0
_MAX_LOAD = 0.93
# The rate rises faster while the CPUs are less busy than this, unless it has fallen within this time.
_LIGHT_LOAD, _RECENT_DECREASE_S = 0.65, 10
_INCREASE_FACTOR, _LIGHT_LOAD_INCREASE_FACTOR = 1.04, 1.2
_DECREASE_FACTOR = 0.9

# Distortion below this share of a sample's time, or below the next constant, widens an interval too little to
# matter.
_HARMLESS_DISTORTION_SHARE = 0.0075
_HARMLESS_DISTORTION_NS = 750_000
# Distorted samples fill a leaky bucket. A sample adds 1 if its distortion is above the harmless level, and 3
# if it is above three times that level. Every sample also drains this much, so the bucket overflows if more
# than one sample in 6 adds 1, or more than one in 18 adds 3.
_BUCKET_LEAK = 1 / 6
_BUCKET_LIMIT = 12


class RateController:
    """A multiplicative-increase, multiplicative-decrease controller of the start rate.

    The start rate is the estimated CPU time of the samples that may start in one second. It rises once a
    second while it is what limits the run. It falls when the CPUs are nearly saturated, or when too many
    samples are distorted.
    """

    def __init__(self, cpus: float) -> None:
        self._max_rate = max(_MIN_RATE, _MAX_RATE_PER_CPU * cpus)
        self._runs_on_machine = 1
        self._machine_rate = max(_MIN_RATE, _INITIAL_RATE_PER_CPU * cpus)
        self._buckets: dict[int, float] = defaultdict(float)
        self._decreased_s = -inf
        self._has_decreased = False

    @property
    def start_rate(self) -> float:
        """This run's part of the machine's start rate, in estimated CPU seconds per second."""
        return self._machine_rate / self._runs_on_machine

    def set_concurrent_run_count(self, runs: int) -> None:
        """Divides the machine's start rate among this many runs, such as several Dask workers on the same
        CPUs.
        """
        self._runs_on_machine = runs

    def record_sample(self, measurement: Measurement, started_s: float, now_s: float) -> None:
        # A sample that started before the last decrease says nothing about the current start rate.
        if measurement.ttlb_ns is None or measurement.distortion_ns is None or started_s < self._decreased_s:
            return
        harmless_ns = max(_HARMLESS_DISTORTION_NS, _HARMLESS_DISTORTION_SHARE * measurement.ttlb_ns)
        score = (measurement.distortion_ns > harmless_ns) + 2 * (measurement.distortion_ns > 3 * harmless_ns)
        # Samples of similar duration share a bucket. With a single bucket, many long samples, which tolerate
        # more distortion, would hide a few distorted short ones.
        duration_class = round(log2(harmless_ns))
        self._buckets[duration_class] = max(0, self._buckets[duration_class] + score - _BUCKET_LEAK)
        if self._buckets[duration_class] > _BUCKET_LIMIT:
            self._decrease_rate(_MIN_RATE, now_s)

    def record_load(self, load: float, was_rate_limited: bool, now_s: float) -> None:
        """Is called once a second, with the busy share of the CPUs and with whether the start rate delayed
        any sample.
        """
        is_clean = not self._has_decreased and max(self._buckets.values(), default=0) < _BUCKET_LIMIT / 2
        if load > _MAX_LOAD:
            if self._machine_rate > _MIN_RATE_UNDER_LOAD:
                self._decrease_rate(_MIN_RATE_UNDER_LOAD, now_s)
        elif was_rate_limited and is_clean:
            has_room = load < _LIGHT_LOAD and now_s - self._decreased_s > _RECENT_DECREASE_S
            factor = _LIGHT_LOAD_INCREASE_FACTOR if has_room else _INCREASE_FACTOR
            self._machine_rate = min(self._machine_rate * factor, self._max_rate)
        self._has_decreased = False

    def _decrease_rate(self, floor: float, now_s: float) -> None:
        self._machine_rate = max(floor, self._machine_rate * _DECREASE_FACTOR)
        self._buckets.clear()
        self._decreased_s, self._has_decreased = now_s, True
