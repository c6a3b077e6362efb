"""Measures QUIC's round trips, how precise its times are, and what its samples cost beside TCP's."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from pqttlb.analysis import explain, summary
from pqttlb.analysis.causes.timeline import DelayCause
from pqttlb.experiments import run

from .output import Finding, print_table_header, print_table_row, write_sweep
from .speed.monitor import run_monitored

_HYBRID = "X25519MLKEM768"
_CHAINS_BY_GROUP = {"x25519": [818, 2800, 3200, 5000], _HYBRID: [5000, 5600, 8350, 9500, 15700, 20000, 30000]}
_VALIDATIONS = ["none", "retry", "token"]
_LOADED_SWEEP = {
    "transport": "quic",
    "rtt": "35ms",
    "payload": [0, "50KiB"],
    "tls": {"classical": {}, "pq": {"group": _HYBRID, "signature": "ML-DSA-44"}},
}
_CPU_SAMPLES = 2000


def run_study(folder: Path) -> Iterator[Finding]:
    _print_round_trips(folder)
    yield from _precision_findings(folder)
    yield from _cpu_findings(folder)
    yield from _large_transfer_findings(folder)


def _measure(folder: Path, name: str, sweep: Mapping[str, object], lanes: int | None = None) -> pd.DataFrame:
    run(write_sweep(folder, name, sweep), out=folder / name, lanes=lanes)
    return summary(folder / name)


def _print_round_trips(folder: Path) -> None:
    profiles = {g: {"group": g, "issuers": "ECDSA-P256", "chain": c} for g, c in _CHAINS_BY_GROUP.items()}
    link = {"rtt": "90ms", "bandwidth": "300Mbit", "transport": "quic", "address_validation": _VALIDATIONS}
    rows = _measure(folder, "round-trips", {"samples": 7, **link, "tls": profiles})
    print_table_header("Group", "Chain, bytes", *_VALIDATIONS)
    for group, chains in _CHAINS_BY_GROUP.items():
        for chain in chains:
            cells = rows[(rows["group"] == group) & (rows["chain_bytes"] == chain)]
            pairs = zip(cells["handshake_round_trips"], cells["handshake_p50_ms"], strict=True)
            print_table_row(group, f"{chain:,}", *(f"{trips:.0f} ({ms:.0f} ms)" for trips, ms in pairs))
    print()


def _precision_findings(folder: Path) -> Iterator[Finding]:
    alone = _measure(folder, "one-lane", {"samples": 60, **_LOADED_SWEEP}, lanes=1)
    loaded = _measure(folder, "loaded", {"samples": 3000, **_LOADED_SWEEP})
    for name, rows in (("one lane", alone), ("full load", loaded)):
        p50, p90, rtt = rows.iloc[0][["handshake_p50_ms", "handshake_p90_ms", "rtt_ms"]]
        text = (
            f"{name}: a small handshake takes one RTT and {p50 - rtt:.2f} ms, and p90 {p90 - p50:.2f} ms more"
        )
        yield Finding(text, p50 - rtt < 2 and p90 - p50 < 1)
    for one, many in zip(alone.to_dict("records"), loaded.to_dict("records"), strict=True):
        bias = many["ttlb_p50_ms"] / one["ttlb_p50_ms"] - 1
        text = (
            f"{one['profile']}, {one['payload_bytes']} B: {one['ttlb_p50_ms']:.2f} ms, at full load "
            f"{bias:+.2%}"
        )
        yield Finding(text, abs(bias) < 0.01)


def _cpu_findings(folder: Path) -> Iterator[Finding]:
    """Compares the CPU time of all of a run's processes, less that of a run of one sample."""
    cost_ms: dict[str, float] = {}
    for transport in ("tcp", "quic"):
        sweep = {
            "transport": transport,
            "payload": "50KiB",
            "tls": {"pq": {"group": _HYBRID, "stack": "rustls"}},
        }
        path = write_sweep(folder, transport, sweep)
        short, long = (
            run_monitored(path, folder / f"{transport}-{n}", "--samples", str(n)).cpu_s_by_role
            for n in (1, _CPU_SAMPLES)
        )
        by_role = {
            r: (s - short.get(r, 0)) * 1000 / _CPU_SAMPLES for r, s in long.items() if r != "keep-awake"
        }
        cost_ms[transport] = sum(by_role.values())
        parts = ", ".join(f"{role} {ms:.2f}" for role, ms in by_role.items())
        yield Finding(f"{transport}: {cost_ms[transport]:.2f} ms of CPU a sample of 50 KiB ({parts})")
    yield Finding(f"QUIC costs {(ratio := cost_ms['quic'] / cost_ms['tcp']):.2f} times as much", ratio <= 2)


def _large_transfer_findings(folder: Path) -> Iterator[Finding]:
    sweep = {"samples": 15, "transport": ["tcp", "quic"], "rtt": "40ms", "payload": "2MiB"}
    tcp_ms, quic_ms = _measure(folder, "large", sweep | {"tls": {"a": {"group": "x25519"}}}, lanes=1)[
        "ttlb_p50_ms"
    ]
    text = f"2 MiB at 40 ms and 100 Mbit/s: TCP {tcp_ms:.0f} ms, QUIC {quic_ms:.0f} ms"
    yield Finding(text, abs(quic_ms / tcp_ms - 1) < 0.15)
    print(explain(folder / "large")[["transport", *(cause.column for cause in DelayCause)]].round(1).T)
