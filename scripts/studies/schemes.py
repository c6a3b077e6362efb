"""Compares emulated schemes with real code, checks the arithmetic of waits, and repeats `pqttlb bench`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from pqttlb.analysis import export, predict, summary
from pqttlb.experiments import bench, run
from pqttlb.experiments.scheme_listing import list_schemes

from .output import Finding, write_sweep

_LINKS = {
    "fast": {"rtt": "10ms", "bandwidth": "100Mbit"},
    "mobile": {"rtt": "70ms", "bandwidth": "5Mbit"},
    "narrow": {"rtt": "200ms", "bandwidth": "500kbit"},
}
_BYTES = ("handshake_bytes_up", "handshake_bytes_down")
_FACTOR = 50


def run_study(folder: Path) -> Iterator[Finding]:
    yield from _against_aws_lc(folder)
    yield from _against_liboqs(folder)
    yield from _arithmetic(folder)
    yield from _capacity(folder)


def _measure(folder: Path, name: str, sweep: Mapping[str, object]) -> pd.DataFrame:
    run(write_sweep(folder, name, {"samples": 100, **sweep}), out=folder / name)
    return summary(folder / name)


def _agreement(name: str, real: pd.DataFrame, emulated: pd.DataFrame) -> Finding:
    """Compares two sets of cells, which must be in the same order."""
    times = ["handshake_p50_ms", "ttlb_p50_ms"]
    byte_pct = 100 * abs(emulated[[*_BYTES]].to_numpy() / real[[*_BYTES]].to_numpy() - 1).max()
    errors_ms = abs(emulated[times].to_numpy() - real[times].to_numpy())
    return Finding(
        f"{name}, in {len(real)} cells: bytes within {byte_pct:.2f}%, medians within "
        f"{errors_ms.max():.2f} ms",
        bool(byte_pct <= 1 and (errors_ms <= (real[times].to_numpy() / 100).clip(min=1)).all()),
    )


def _against_aws_lc(folder: Path) -> Iterator[Finding]:
    rates = bench(rounds=21).query("implementation == 'aws-lc'").set_index(["algorithm", "operation"])

    def time(algorithm: str, operation: str) -> str:
        return f"{1e6 / rates['per_second'][algorithm, operation]:.1f}us"

    signature = {"public_key": 1312, "signature": 2420} | {
        op: time("ML-DSA-44", op) for op in ("sign", "verify")
    }
    kem = {"public_key": 1184, "ciphertext": 1088, "generate": time("ML-KEM-768", "key generation")}
    kem |= {operation: time("ML-KEM-768", operation) for operation in ("encapsulate", "decapsulate")}
    profiles = {
        "real": {"group": "X25519MLKEM768", "signature": "ML-DSA-44"},
        "declared": {"group": "x25519+kem", "signature": "sig"},
    }
    sweep = {"transport": ["tcp", "quic"], "payload": "10KiB", "link": _LINKS, "tls": profiles}
    rows = _measure(folder, "aws-lc", sweep | {"scheme": {"sig": signature, "kem": kem}})
    yield _agreement("ML-DSA-44 and ML-KEM-768", *(rows[rows["profile"] == name] for name in profiles))


def _against_liboqs(folder: Path) -> Iterator[Finding]:
    keys = {"FN-DSA-512": "signature", "MAYO-1": "signature", "HQC-128": "group"}
    measured = list_schemes(list(keys), in_liboqs=True).set_index("name").filter(like="_ms")
    times = {
        name: {str(key)[:-3]: f"{ms}ms" for key, ms in row.dropna().items()}
        for name, row in measured.T.items()
    }
    profiles = {name: {key: name, "schemes": ["liboqs", "emulated"]} for name, key in keys.items()}
    rows = _measure(folder, "liboqs", {"payload": "10KiB", "link": _LINKS, "tls": profiles, "scheme": times})
    for name in keys:
        own = rows[rows["profile"] == name]
        yield _agreement(name, own[own["schemes"] == "liboqs"], own[own["schemes"] == "emulated"])


def _arithmetic(folder: Path) -> Iterator[Finding]:
    sizes = {"public_key": 32, "signature": 64}
    schemes = {
        "free": sizes | {"sign": "0ms", "verify": "0ms"},
        "slow": sizes | {"sign": "30ms", "verify": "7ms"},
    }
    profiles = {name: {"signature": name} for name in (*schemes, "ML-DSA-44", "ECDSA-P384")}
    slowed = [{}, {"client_slowdown": _FACTOR}, {"server_slowdown": _FACTOR}]
    sweep = {
        "rtt": "50ms",
        "bandwidth": "1Gbit",
        "scheme": schemes,
        "tls": profiles,
        "grid": slowed,
        "samples": 300,
    }
    rows = _measure(folder, "arithmetic", sweep)
    medians = rows.set_index(["profile", "client_slowdown", "server_slowdown"])["handshake_p50_ms"]
    added_ms = medians["slow", 1, 1] - medians["free", 1, 1]
    yield Finding(
        f"a signature of 30 ms and three verifications of 7 add {added_ms:.2f} ms", abs(added_ms - 51) < 1
    )
    # `bench` gives a mean, which for ML-DSA's random number of attempts is not the median.
    means = export(folder / "arithmetic").groupby(medians.index.names)["handshake_ms"].mean()
    rates = bench(folder / "arithmetic.toml").query("client_slowdown == server_slowdown").set_index("profile")
    for name in list(profiles)[1:]:
        for end, factors in (("client", (_FACTOR, 1)), ("server", (1, _FACTOR))):
            times = (means[name, *factors] - means[name, 1, 1]) * rates[f"{end}_per_second"][name] / 1000
            text = (
                f"{name}: a {end}_slowdown of {_FACTOR} adds {times:.1f} times a handshake's computing in "
                "`bench`"
            )
            yield Finding(text, abs(times / (_FACTOR - 1) - 1) <= 0.1)
    error_pct = (
        100 * abs(predict(folder / "arithmetic.toml")["handshake_ms"] / rows["handshake_p50_ms"] - 1).max()
    )
    yield Finding(f"`predict` is within {error_pct:.1f}% in these {len(rows)} cells")


def _capacity(folder: Path) -> Iterator[Finding]:
    hybrid, stacks = {"group": "X25519MLKEM768"}, {"stack": ["s2n-tls", "rustls"]}
    pq = hybrid | stacks | {"signature": "ML-DSA-44"}
    profiles = {
        "ecdsa": stacks,
        "rsa": stacks | {"signature": "RSA-2048"},
        "hybrid": hybrid | stacks,
        "pq": pq,
    }
    profiles |= {"mutual": pq | {"client_signature": "ML-DSA-44"}, "resumed": pq | {"handshake": "resumed"}}
    sweep = write_sweep(
        folder, "capacity", {"tls": profiles | {"fn-dsa": hybrid | {"signature": "FN-DSA-512"}}}
    )
    runs = pd.concat(bench(sweep) for _ in range(5)).groupby(level=0)[["server_ratio", "client_ratio"]]
    worst_pct = 100 * max(
        (runs.max() / runs.median() - 1).max().max(), (1 - runs.min() / runs.median()).max().max()
    )
    yield Finding(
        f"over five runs of `bench`, each ratio of {len(runs)} profiles is within {worst_pct:.1f}% of "
        "its median",
        worst_pct <= 5,
    )
