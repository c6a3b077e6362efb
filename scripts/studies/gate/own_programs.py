"""Measures how often the gate of examples/ci/compare.toml catches a change to a Go client or server."""

import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pqttlb.analysis import check
from pqttlb.experiments import run

from ..output import Finding

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
_UNCHANGED_RUNS, _RUNS_PER_CHANGE, _MAX_INCONCLUSIVE = 20, 10, 2
_CLIENT_CONFIG, _SERVER_CONFIG = "\tclient := http.Client{", "\tserver := http.Server{"
# Go offers ML-KEM by default, so the base turns it off.
_CLASSICAL = "config.CurvePreferences = []tls.CurveID{tls.X25519, tls.CurveP256}"
_ROOT = (
    'text, _ := os.ReadFile(os.Getenv("PQTTLB_ROOT")); block, _ := pem.Decode(text); '
    "config.Certificates[0].Certificate = append(identity.Certificate, block.Bytes)"
)
_SPIN = "for start := time.Now(); time.Since(start) < 5*time.Millisecond; {}; return nil"


@dataclass(frozen=True)
class Change:
    """A change to the example's programs, as Go statements that follow their TLS configuration."""

    words: str
    """What the verdict must say to have named the change."""
    client: str = _CLASSICAL
    server: str = ""
    group: str = "x25519"
    base_client: str = _CLASSICAL


CHANGES = {
    "a client that turns ML-KEM on": Change("key_shares x25519 → X25519MLKEM768 + x25519", client=""),
    "a client that guesses the wrong key share": Change(
        "HelloRetryRequest",
        group="secp256r1",
        base_client="config.CurvePreferences = []tls.CurveID{tls.CurveP256}",
    ),
    "a client that spends 5 ms more": Change(
        "the client's CPU for a handshake",
        client=f"{_CLASSICAL}; config.VerifyConnection = func(tls.ConnectionState) error {{ {_SPIN} }}",
    ),
    "a server that sends its root too": Change("the number of certificates", server=_ROOT),
}


def write_project(folder: Path, client: str, server: str) -> None:
    """Writes a copy of examples/go with further statements in its programs."""
    shutil.copytree(EXAMPLES / "go", folder, dirs_exist_ok=True)
    for name, anchor, code in (("client", _CLIENT_CONFIG, client), ("server", _SERVER_CONFIG, server)):
        imports = "".join(f'\n\t"{p}"' for p in ("time", "encoding/pem") if f"{Path(p).name}." in code)
        source = (path := folder / name / "main.go").read_text().replace(anchor, f"\t{code}\n{anchor}")
        path.write_text(source.replace('"os"', '"os"' + imports))


def _verdicts(folder: Path, change: Change, runs: int) -> Counter[str]:
    """Counts the verdicts of several runs. A regression counts only if it names the change."""
    for side, code in (("base", (change.base_client, "")), ("change", (change.client, change.server))):
        write_project(folder / side, *code)
        command = ["go", "build", "-o", f"{folder}/build/{side}/", "./client", "./server"]
        subprocess.run(command, cwd=folder / side, check=True)
    shutil.copytree(EXAMPLES / "ci", folder / "ci", dirs_exist_ok=True)
    verdicts = Counter[str]()
    for seed in range(runs):
        run(
            folder / "ci/compare.toml",
            out=folder / str(seed),
            overrides={"seed": seed, "group": change.group},
        )
        rows = check(folder / str(seed), baseline={"profile": "base"})
        verdict = next(v for v in ("regression", "too little evidence", "pass") if v in set(rows["verdict"]))
        is_named = change.words in " ".join([*rows["message"], *rows["changes"]])
        verdicts[verdict if is_named or verdict != "regression" else "a regression of another name"] += 1
    return verdicts


def run_study(folder: Path) -> Iterator[Finding]:
    found = _verdicts(folder / "unchanged", Change(""), _UNCHANGED_RUNS)
    is_met = not found["regression"] and found["too little evidence"] <= _MAX_INCONCLUSIVE
    yield Finding(f"unchanged programs: {dict(found)}", is_met)
    for number, (name, change) in enumerate(CHANGES.items()):
        found = _verdicts(folder / f"change-{number}", change, _RUNS_PER_CHANGE)
        yield Finding(f"{name}: {dict(found)}", found["regression"] == _RUNS_PER_CHANGE)
