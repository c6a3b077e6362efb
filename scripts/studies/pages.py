"""Holds page loads to arithmetic and to Chromium, and measures the cost of a sweep of the median page."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from pqttlb.analysis import summary
from pqttlb.experiments import run
from pqttlb.testbed.certificates.factory import ChainFactory
from pqttlb.testbed.profile import CertificateSpec

from .output import Finding, write_sweep

_PQTTLB = str(Path(sys.executable).with_name("pqttlb"))
_ROOT = Path(__file__).parents[2]
# A full segment carries 1,448 bytes in a frame of 1,514, and a TLS record 8,087 in 8,109.
_WIRE_BYTES_PER_BYTE = 1514 / 1448 * 8109 / 8087
# Each page has its requests as a `[replay]` table has them, its HTTP/1.1 origins, its link and its time.
_SMALL_PAGES: dict[str, tuple[list[str], list[int], str, float]] = {
    "three-origins": (["1 0 0 1000", "2 1 0 1000", "3 2 0 1000"], [], "1Gbit", 900),
    "second-request": (["1 0 0 1000", "1 1 0 1000"], [], "1Gbit", 400),
    "seven-requests": (["1 0 0 1000"] * 7, [1], "1Gbit", 400),
    "two-large": (["1 0 0 500000", "2 0 0 500000"], [], "2Mbit", 300 + 8e6 * _WIRE_BYTES_PER_BYTE / 2000),
}
_LINK = {"rtt": "100ms", "bandwidth": "10Mbit"}
_CHAINS = {"small": None, "padded": 20 * 1024}
_BROWSER_LOADS = 9


def run_study(folder: Path) -> Iterator[Finding]:
    yield from _arithmetic(folder)
    yield from _against_chromium(folder)
    yield from _median_page(folder)


def _arithmetic(folder: Path) -> Iterator[Finding]:
    sweep = {"samples": 20, "rtt": "100ms", "tls": {"classical": dict[str, str]()}}
    sweep |= {"replay": {n: {"requests": r, "http1_origins": o} for n, (r, o, _, _) in _SMALL_PAGES.items()}}
    sweep |= {"grid": [{"page": name, "bandwidth": page[2]} for name, page in _SMALL_PAGES.items()]}
    run(write_sweep(folder, "small", sweep), out=folder / "small")
    measured = summary(folder / "small").set_index("page")["ttlb_p50_ms"]
    for name, (*_, expected_ms) in _SMALL_PAGES.items():
        error_pct = 100 * (measured[name] / expected_ms - 1)
        text = f"{name}: {measured[name]:,.1f} ms against {expected_ms:,.1f} ({error_pct:+.2f}%)"
        yield Finding(text, abs(error_pct) <= 2)


def _write_site(folder: Path) -> None:
    """Writes a page on six ports, which are six origins. Its scripts fetch further parts from other ones."""
    fetch = "fetch(`https://${location.hostname}:%d/%s`, {mode: 'no-cors'}).then(r => r.arrayBuffer());"
    load = (
        "document.head.appendChild(document.createElement('script')).src = "
        "`https://${location.hostname}:%d/%s`;"
    )
    first = "".join(fetch % (4431 + number % 2, f"{number}.bin") for number in range(6)) + load % (
        4433,
        "a.js",
    )
    files = {
        "index.html": (f"<link rel=icon href=data:,><script>{first}</script>", 12),
        "a.js": (load % (4434, "b.js"), 30),
        "b.js": (fetch % (4435, "last.bin") + fetch % (4436, "last.bin"), 8),
        "last.bin": ("", 20),
        **{f"{number}.bin": ("", 25) for number in range(6)},
    }
    folder.mkdir(exist_ok=True)
    for name, (text, kilobytes) in files.items():
        (folder / name).write_text(text.ljust(1000 * kilobytes))


def _against_chromium(folder: Path) -> Iterator[Finding]:
    _write_site(folder / "site")
    times_ms: dict[str, float] = {}
    for name, chain_bytes in _CHAINS.items():
        chain = ChainFactory().chains(CertificateSpec("ECDSA-P256", chain_bytes=chain_bytes)).server
        (folder / "chain.pem").write_text(chain.chain_pem + chain.key_pem)
        (folder / "Caddyfile").write_text(
            "{\nadmin off\nauto_https off\nocsp_stapling off\npersist_config off\n"
            + "servers {\nprotocols h1 h2\n}\n}\n"
            + ", ".join(f"https://:{port}" for port in range(4431, 4437))
            + " {\ntls chain.pem chain.pem\nroot site\nfile_server\n}\n"
        )
        caddy = shlex.quote(str(_ROOT / ".tools/caddy/bin/caddy"))
        server = f"XDG_DATA_HOME=. XDG_CONFIG_HOME=. exec {caddy} run 2>/dev/null"
        client = [sys.executable, str(Path(__file__).with_name("record_page.py")), name, str(_BROWSER_LOADS)]
        link = [f"--{key}={value}" for key, value in _LINK.items()]
        command = [_PQTTLB, "exec", *link, "--server", server, "--", *client]
        loads_ms = json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)
        times_ms[name] = median(loads_ms)
    profile = {"group": "X25519MLKEM768", "client_hello": "chrome"}
    profiles = {name: profile | {"chain": size or "natural"} for name, size in _CHAINS.items()}
    sweep = {"samples": 20, "page": "small-0.har", **_LINK, "tls": profiles}
    run(write_sweep(folder, "replayed", sweep), out=folder / "replayed")
    small_ms, padded_ms = summary(folder / "replayed")["ttlb_p50_ms"]
    error_pct = 100 * ((padded_ms - small_ms) / (times_ms["padded"] - times_ms["small"]) - 1)
    yield Finding(
        f"Chromium takes {times_ms['small']:,.0f} and {times_ms['padded']:,.0f} ms, and the replay "
        f"{small_ms:,.0f} and "
        f"{padded_ms:,.0f}: its increase differs by {error_pct:+.1f}%",
        abs(error_pct) <= 20,
    )


def _median_page(folder: Path) -> Iterator[Finding]:
    command = [_PQTTLB, "run", "mobile", "--page=median", "--links=slow-4g"]
    start_s, peak_bytes = time.monotonic(), 0
    with psutil.Popen(
        [*command, "--samples=100", f"--out={folder / 'many'}"], stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak_bytes = max(peak_bytes, _memory_bytes(process))
            time.sleep(2)
    took_s = time.monotonic() - start_s
    text = (
        f"100 loads of the median page for four profiles take {took_s:.0f} s and "
        f"{peak_bytes / 2**20:,.0f} MiB"
    )
    yield Finding(text, took_s < 120 and peak_bytes < 2**30)
    subprocess.run(
        [*command, "--samples=3", "--lanes=1", f"--out={folder / 'one'}"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    many, one = (summary(folder / name)[["handshake_p50_ms", "ttlb_p50_ms"]] for name in ("many", "one"))
    error_pct = 100 * abs(many / one - 1).to_numpy().max()
    yield Finding(f"their medians are within {error_pct:.2f}% of one lane's", error_pct <= 1)


def _memory_bytes(process: psutil.Process) -> int:
    """Adds the memory of the host's TCP sockets to that of the run's processes."""
    try:
        resident = sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0
    tcp_line = next(
        line for line in Path("/proc/net/sockstat").read_text().splitlines() if line.startswith("TCP:")
    )
    return resident + int(tcp_line.split()[-1]) * 4096
