"""Implements `pqttlb doctor`: finds out what this host can do by starting a testbed on it."""

from dataclasses import dataclass, replace
from statistics import quantiles

from .binaries import installed_binaries
from .certificates.factory import ChainFactory
from .errors import HostError
from .hosts.host import Host, congestion_controls
from .hosts.remedies import netem_remedy, realtime_remedy
from .messages import TestbedConfig
from .profile import Profile, TlsSettings
from .testbed import Testbed, open_testbed
from .transports.tcp import TcpSettings
from .trial import Link, Trial
from .workloads import RequestsInARow

_PROFILE = Profile(TlsSettings("x25519"))
_HANDSHAKES = 100
_ACCEPTABLE_NOISE_MS = 1.0
_GIGABIT = 10**9


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's output: a capability of the host, and what was found."""

    subject: str
    found: str
    remedy: str | None = None
    """What the user can do about it. It is None if nothing is lacking."""


def diagnose_host() -> tuple[list[Finding], bool]:
    """Returns the findings, and whether this host can run a sweep at all."""
    binaries, controls = installed_binaries(), congestion_controls()
    # Every kernel has Reno, so a kernel without CUBIC still gets all the other checks.
    tcp = TcpSettings(congestion_control="reno")
    config = TestbedConfig(
        binaries, lanes=1, chains={_PROFILE: ChainFactory().chains(_PROFILE.certificates)}, transports=(tcp,)
    )
    try:
        with open_testbed(replace(config, backend="relay")) as testbed:
            relay, noise = testbed.host, _check_timer_noise(testbed, tcp)
    except HostError as error:
        return [Finding("namespaces", "no", str(error)), _check_congestion_controls(controls)], False
    realtime_advice = f"optional, but steadier on a busy host: {realtime_remedy()}"
    return [
        Finding("namespaces", "yes"),
        _check_netem(config),
        Finding("real-time priority", "yes")
        if relay.realtime
        else Finding("real-time priority", "no", realtime_advice),
        _check_congestion_controls(controls),
        noise,
        _check_relay_rate(relay),
    ], True


def _check_netem(config: TestbedConfig) -> Finding:
    try:
        with open_testbed(config) as testbed:
            host = testbed.host
    except HostError as error:
        return Finding("netem", "does not work", str(error))
    if host.backend != "netem":
        return Finding("netem", "no, so runs use the relay", f"optional: {netem_remedy()}")
    if not host.seeded:
        return Finding(
            "netem", "yes, but it takes no seed", "for repeatable loss, use a newer kernel or --backend relay"
        )
    return Finding("netem", "yes, and runs use it")


def _check_congestion_controls(controls: list[str]) -> Finding:
    missing = [f"tcp_{name}" for name in ("cubic", "bbr") if name not in controls]
    remedy = f"for more, run `sudo modprobe -a {' '.join(missing)}`" if missing else None
    return Finding("congestion controls", ", ".join(controls), remedy)


def _check_timer_noise(testbed: Testbed, tcp: TcpSettings) -> Finding:
    trial = Trial(Link(4 * 10**6, _GIGABIT, 0), tcp, _PROFILE, RequestsInARow(), timeout_ns=10**10, seed=0)
    distortions_ms: list[float] = []
    for _ in range(_HANDSHAKES):
        if (distortion_ns := testbed.measure(trial).distortion_ns) is None:
            return Finding("timer noise", "not known", "use a kernel with CONFIG_SCHED_INFO")
        distortions_ms.append(distortion_ns / 1e6)
    deciles = quantiles(distortions_ms, n=10)
    found = f"adds {deciles[4]:.2f} ms to a handshake at p50, and {deciles[8]:.2f} ms at p90"
    remedy = "stop other work on this host, or trust only links with a long RTT"
    return Finding("timer noise", found, remedy if deciles[8] > _ACCEPTABLE_NOISE_MS else None)


def _check_relay_rate(relay: Host) -> Finding:
    bps = relay.relay_top_bps or 0
    remedy = "for faster links, use netem or a faster processor"
    return Finding("relay's top rate", f"{bps / 1e6:,.0f} Mbit/s", remedy if bps < _GIGABIT else None)
