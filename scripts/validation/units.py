"""The parts of the validation. Each measures both backends in one guest, and stores what it found."""

import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pqttlb.experiments.sweep_loader import load_sweep

from .hellos import hello_loss
from .probes import all_probes
from .reading import Reading
from .sampling import Sampled, sample

BACKENDS = ("netem", "relay")
SWEEPS = ("lossless", "lossy", "jittery")
# Each faulty relay, with the sweep that must expose it.
EXPOSURES = {"slow-relay": "rate", "one-way-relay": "both-ways"}


def sample_sweep(name: str, backend: str) -> list[Sampled]:
    return sample(load_sweep(Path(__file__).with_name("sweeps") / f"{name}.toml", {}), backend)


def _hellos(backend: str) -> list[Reading]:
    return [hello_loss(backend, segments, handshakes=2000) for segments in (1, 2)]


# The longest first.
UNITS: dict[str, tuple[Callable[[str], Iterable[Sampled | Reading]], tuple[str, ...]]] = {
    **{name: (partial(sample_sweep, name), BACKENDS) for name in ("lossy", "jittery")},
    "hellos": (_hellos, BACKENDS),
    "probes": (all_probes, BACKENDS),
    "lossless": (partial(sample_sweep, "lossless"), BACKENDS),
    **{name: (partial(sample_sweep, name), (*BACKENDS, fault)) for fault, name in EXPOSURES.items()},
}


def measure(unit: str) -> None:
    take, backends = UNITS[unit]
    found = {backend: [asdict(item) for item in take(backend)] for backend in backends}
    Path(f"{unit}.json").write_text(json.dumps(found))


if __name__ == "__main__":
    measure(sys.argv[1])
