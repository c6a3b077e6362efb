"""The model against measurement, on cells drawn at random."""

import random
import sys
import time
import warnings
from math import exp, log
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from pqttlb.analysis import predict, summary
from pqttlb.analysis.predictions.agreement import tolerance_ms
from pqttlb.experiments import ResultWarning, run
from pqttlb.experiments.values.axes import GROUPS

CELLS, CLIFFS, LEAST_SHARE = 200, 20, 0.95
CLIFF_BYTES = 100
_SAMPLES = 15
_ONLY = {"MLKEM768": "rustls", "secp521r1": "s2n-tls"}
# The chance that a cell has each of the less usual settings.
_UNUSUAL = 0.3
_SHOWN = ["link", "initcwnd", "client_initrwnd", "client_initcwnd", "handshake", "chain_bytes"]

Keys = dict[str, Any]


def between(draws: random.Random, least: float, most: float) -> float:
    return exp(draws.uniform(log(least), log(most)))


def draw(draws: random.Random) -> Keys:
    group = draws.choice(list(GROUPS))
    unusual = [
        {"mtu": draws.choice([576, 1280, 4000, 9000])},
        {"uplink": f"{between(draws, 128, 10**4):.0f}kbit"},
        {"client_initrwnd": round(between(draws, 2, 100))},
        {"client_initcwnd": round(between(draws, 2, 40))},
        {"congestion_control": "reno"},
        draws.choice(
            [{"handshake": "retry"}, {"handshake": "resumed"}]
            + [{"client_chain": round(between(draws, 2**10, 2**15))}] * 2
        ),
    ]
    return {key: value for keys in unusual if draws.random() < _UNUSUAL for key, value in keys.items()} | {
        "group": group,
        "stack": _ONLY.get(group) or draws.choice(sorted(_ONLY.values())),
        "chain": round(between(draws, 2**10, 2**15)),
        "rtt": f"{between(draws, 5, 300):.1f}ms",
        "bandwidth": f"{between(draws, 256, 10**6):.0f}kbit",
        "initcwnd": round(between(draws, 4, 100)),
        "payload": round(between(draws, 2**10, 2**20)),
    }


def written(path: Path, cells: list[Keys]) -> Path:
    """Each has a profile of its own, named by its number."""
    grids = [{"profiles": [str(number)], **keys} for number, keys in enumerate(cells)]
    profiles = {str(number): Keys() for number in range(len(cells))}
    path.write_text(tomli_w.dumps({"samples": _SAMPLES, "timeout": "120s", "tls": profiles, "grid": grids}))
    return path


def measured(sweep: Path) -> pd.DataFrame:
    run(sweep, out=sweep.with_suffix(""), resume=True)
    return summary(sweep.with_suffix(""))


def check_times(draws: random.Random, folder: Path) -> bool:
    sweep = written(folder / "times.toml", [draw(draws) for _ in range(CELLS)])
    both = predict(sweep).join(measured(sweep).filter(regex=r"_p50_ms$|^retransmits|^distortion"))
    declined, distorted = both["outside_model"] != "", both["ttlb_p50_ms"].isna()
    print(f"of {CELLS} cells, {distorted.sum()} have no measured median, and the model declines:")
    print(both[declined]["outside_model"].value_counts().to_string(header=False))
    both = both[~declined & ~distorted]
    agrees = pd.Series(True, both.index)
    for name in ("handshake", "ttlb"):
        median = both[f"{name}_p50_ms"]
        error = (both[f"{name}_ms"] - median).abs()
        agrees &= (within := error <= median.map(tolerance_ms))
        print(
            f"{name}: {within.sum()} of {len(both)} within 2% or 2 ms; "
            f"median error {(error / median).median():.2%}"
        )
    print(f"both: {agrees.sum()} of {len(both)}. The misses:")
    times = [f"{name}{kind}_ms" for name in ("handshake", "ttlb") for kind in ("", "_p50")]
    sizes = ["client_chain_bytes", "payload_bytes"]
    print(both[~agrees][["profile", *_SHOWN, *sizes, *times, "distortion_ms"]].to_string(index=False))
    return bool(agrees.mean() >= LEAST_SHARE)


def check_cliffs(draws: random.Random, folder: Path) -> bool:
    """Only a cliff that costs well over the noise can be seen, and only one that a chain can straddle."""
    cells = [draw(draws) | {"payload": 0} for _ in range(10 * CLIFFS)]
    found = predict(written(folder / "candidates.toml", cells), cliffs=True)
    found = found[(found["cliff_cost_ms"] > 5) & found["cliff_bytes"].between(2**10, 58_000)].head(CLIFFS)
    sides = [
        cells[int(profile)] | {"chain": [size - CLIFF_BYTES // 2, size + CLIFF_BYTES // 2]}
        for profile, size in zip(found["profile"], found["cliff_bytes"].tolist(), strict=True)
    ]
    medians = measured(written(folder / "cliffs.toml", sides))["handshake_p50_ms"].to_numpy()
    found = found.assign(step_ms=medians[1::2] - medians[::2])
    right = found["step_ms"] > found["cliff_cost_ms"] / 2
    print(f"\ncliffs: {right.sum()} of {len(found)} lie between chains {CLIFF_BYTES} bytes apart")
    print(
        found[[*_SHOWN[:3], "cliff_set_by", "cliff_bytes", "cliff_cost_ms", "step_ms"]].to_string(index=False)
    )
    return bool(right.all())


def time_many() -> None:
    axes = {
        "group": list(GROUPS)[:5],
        "chain": [f"{size}KiB" for size in range(5, 33, 3)],
        "rtt": ["5ms", "20ms", "50ms", "150ms", "300ms"],
        "bandwidth": ["256kbit", "5Mbit", "100Mbit", "1Gbit"],
        "initcwnd": [10, 40],
        "payload": [0, "10KiB", "100KiB", "300KiB", "1MiB"],
    }
    start_s = time.perf_counter()
    print(f"\n{len(predict(overrides=axes)):,} cells are predicted in {time.perf_counter() - start_s:.1f} s")


def main(seed: str, folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    # Many of the cells have a narrow window on purpose.
    warnings.simplefilter("ignore", ResultWarning)
    draws = random.Random(seed)
    passed = [check(draws, folder) for check in (check_times, check_cliffs)]
    time_many()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
