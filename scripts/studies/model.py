"""Compares the times and cliffs that `pqttlb predict` gives with measurements, on cells drawn at random."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import exp, log
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd
import tomli_w

from pqttlb.analysis import predict, summary
from pqttlb.analysis.simulation.prediction import tolerance_ms
from pqttlb.experiments import ResultWarning, run
from pqttlb.experiments.values.axes import GROUPS

from .output import Finding

_CELL_COUNT, _CLIFF_COUNT, _SAMPLES_PER_CELL = 200, 20, 15
_MIN_AGREEING_FRACTION = 0.95
# A predicted cliff is tested with two chains this many bytes apart, one on each side of the cliff.
_CLIFF_BRACKET_BYTES = 100
# Each of these key-exchange groups is supported by only one of the two TLS stacks.
_ONLY_STACK_BY_GROUP = {"MLKEM768": "rustls", "secp521r1": "s2n-tls"}
_RARE_SETTING_PROBABILITY = 0.3
_LINK_COLUMNS = ["link", "initcwnd", "client_initrwnd"]

CellSettings = dict[str, Any]


def _log_uniform(rng: Random, low: float, high: float) -> float:
    return exp(rng.uniform(log(low), log(high)))


def _random_cell(rng: Random) -> CellSettings:
    group = rng.choice(list(GROUPS))
    rare_settings = [
        ("mtu", rng.choice([576, 1280, 4000, 9000])),
        ("uplink", f"{_log_uniform(rng, 128, 10**4):.0f}kbit"),
        ("client_initrwnd", round(_log_uniform(rng, 2, 100))),
        ("client_initcwnd", round(_log_uniform(rng, 2, 40))),
        ("congestion_control", "reno"),
        rng.choice(
            [("handshake", "retry"), ("handshake", "resumed")]
            + [("client_chain", round(_log_uniform(rng, 2**10, 2**15)))] * 2
        ),
    ]
    return {key: value for key, value in rare_settings if rng.random() < _RARE_SETTING_PROBABILITY} | {
        "group": group,
        "stack": _ONLY_STACK_BY_GROUP.get(group) or rng.choice(["rustls", "s2n-tls"]),
        "chain": round(_log_uniform(rng, 2**10, 2**15)),
        "rtt": f"{_log_uniform(rng, 5, 300):.1f}ms",
        "bandwidth": f"{_log_uniform(rng, 256, 10**6):.0f}kbit",
        "initcwnd": round(_log_uniform(rng, 4, 100)),
        "payload": round(_log_uniform(rng, 2**10, 2**20)),
    }


def _random_quic_cell(rng: Random) -> CellSettings:
    cell = _random_cell(rng) | {"transport": "quic", "stack": "rustls"}
    cell |= {"group": cell["group"].replace("secp521r1", "x25519"), "mtu": 1500, "client_initrwnd": "kernel"}
    cell["address_validation"] = rng.choice(["none", "retry", "token"])
    cell["initial_rtt"] = rng.choice(["100ms", "333ms"])
    return cell | (
        {"handshake": "0-rtt"} if cell.get("handshake") == "resumed" and rng.random() < 0.5 else {}
    )


def _write_sweep(path: Path, cells: list[CellSettings]) -> Path:
    """Writes a sweep file with one grid and one profile for each cell. A profile's name is its index."""
    grids = [{"profiles": [str(index)], **settings} for index, settings in enumerate(cells)]
    profiles = {str(index): CellSettings() for index in range(len(cells))}
    document = {"samples": _SAMPLES_PER_CELL, "timeout": "120s", "tls": profiles, "grid": grids}
    path.write_text(tomli_w.dumps(document))
    return path


def _measure_and_summarise(sweep: Path) -> pd.DataFrame:
    run(sweep, out=sweep.with_suffix(""), resume=True)
    return summary(sweep.with_suffix(""))


def _compare_times(draw: Callable[[], CellSettings], folder: Path) -> Iterator[Finding]:
    sweep = _write_sweep(folder / "times.toml", [draw() for _ in range(_CELL_COUNT)])
    cells = predict(sweep).join(_measure_and_summarise(sweep).filter(regex=r"_p50_ms$|^distortion"))
    declined, distorted = cells["outside_model"] != "", cells["ttlb_p50_ms"].isna()
    yield Finding(f"of {len(cells)} cells, {distorted.sum()} have no measured median")
    for reason, count in cells[declined]["outside_model"].value_counts().items():
        yield Finding(f"the model declines {count}: {reason}")
    cells = cells[~declined & ~distorted]
    agrees = pd.Series(True, cells.index)
    for stage in ("handshake", "ttlb"):
        median_ms = cells[f"{stage}_p50_ms"]
        error_ms = (cells[f"{stage}_ms"] - median_ms).abs()
        agrees &= (within := error_ms <= median_ms.map(tolerance_ms))
        text = f"{stage}: {within.sum()} of {len(cells)} within 2% or 2 ms"
        yield Finding(f"{text}; median error {(error_ms / median_ms).median():.2%}")
    yield Finding(f"both: {agrees.sum()} of {len(cells)}", bool(agrees.mean() >= _MIN_AGREEING_FRACTION))
    if not agrees.all():
        sizes_and_times = cells.filter(regex="(chain|payload)_bytes$|^(handshake|ttlb|distortion)(_p50)?_ms$")
        columns = ["profile", *_LINK_COLUMNS, "client_initcwnd", "handshake", *sizes_and_times.columns]
        print(cells[~agrees][columns].to_string(index=False))


def _compare_cliffs(draw: Callable[[], CellSettings], folder: Path, name: str) -> Iterator[Finding]:
    """Measures a chain just below and a chain just above each predicted cliff, and looks for the step.

    `name` begins the names of the cliff's columns. A cliff is tested only if its cost is well above the
    noise, and chains of both sizes can be made.
    """
    cells = [draw() | {"payload": 0, "handshake": "full"} for _ in range(10 * _CLIFF_COUNT)]
    cliffs = predict(_write_sweep(folder / f"{name}-candidates.toml", cells), cliffs=True)
    size, cost = f"{name}_bytes", f"{name}_cost_ms"
    cliffs = cliffs[(cliffs[cost] > 5) & cliffs[size].between(2**10, 58_000)].head(_CLIFF_COUNT)
    brackets = [
        cells[int(profile)] | {"chain": [at - _CLIFF_BRACKET_BYTES // 2, at + _CLIFF_BRACKET_BYTES // 2]}
        for profile, at in zip(cliffs["profile"], cliffs[size].tolist(), strict=True)
    ]
    medians = _measure_and_summarise(_write_sweep(folder / f"{name}.toml", brackets))["handshake_p50_ms"]
    cliffs = cliffs.assign(step_ms=medians.to_numpy()[1::2] - medians.to_numpy()[::2])
    confirmed = cliffs["step_ms"] > cliffs[cost] / 2
    text = f"{name}: {confirmed.sum()} of {len(cliffs)} lie between chains {_CLIFF_BRACKET_BYTES} bytes apart"
    yield Finding(text, bool(confirmed.all()))
    print(cliffs[[*_LINK_COLUMNS, "cliff_set_by", size, cost, "step_ms"]].to_string(index=False))


def _time_large_prediction() -> Finding:
    axes = {
        "group": list(GROUPS)[:5],
        "chain": [f"{size}KiB" for size in range(5, 33, 3)],
        "rtt": ["5ms", "20ms", "50ms", "150ms", "300ms"],
        "bandwidth": ["256kbit", "5Mbit", "100Mbit", "1Gbit"],
        "initcwnd": [10, 40],
        "payload": [0, "10KiB", "100KiB", "300KiB", "1MiB"],
    }
    started_s = time.perf_counter()
    count = len(predict(overrides=axes))
    return Finding(f"{count:,} cells are predicted in {time.perf_counter() - started_s:.1f} s")


_TRANSPORTS = {
    "TCP": (_random_cell, ["cliff"]),
    "QUIC": (_random_quic_cell, ["amplification_cliff", "window_cliff", "pacing_cliff"]),
}


def run_study(folder: Path, seed: str) -> Iterator[Finding]:
    # Many of the random cells have a narrow receive window on purpose, so that warning is expected.
    warnings.simplefilter("ignore", ResultWarning)
    rng = Random(seed)
    for transport, (random_cell, cliff_names) in _TRANSPORTS.items():
        yield Finding(f"over {transport}:")
        (subfolder := folder / transport).mkdir(exist_ok=True)
        yield from _compare_times(draw := partial(random_cell, rng), subfolder)
        for name in cliff_names:
            yield from _compare_cliffs(draw, subfolder, name)
    yield _time_large_prediction()
