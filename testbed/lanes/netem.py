"""Packs and unpacks netem's options as the kernel takes and returns them over netlink (linux/pkt_sched.h).

pyroute2 0.9 cannot be used for this: it encodes the rate wrongly, and lacks distributions, burst loss and the
seed.
"""

import struct
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from . import jitter

PROBABILITY_ONE = 2**32 - 1

_QOPT = struct.Struct("6I")
_HEADER = struct.Struct("HH")
_DELAY_DIST, _LOSS, _RATE, _RATE64, _LATENCY64, _JITTER64, _PRNG_SEED = 2, 5, 6, 8, 10, 11, 14
_LOSS_GE = 2
_NESTED = 0x8000


@dataclass(frozen=True)
class NetemOptions:
    """The options of one netem qdisc. Probabilities are fractions of PROBABILITY_ONE.

    Equality ignores the distribution and the seed, because not every kernel reports them back.
    """

    limit_packets: int
    rate_bytes_per_s: int
    delay_ns: int = 0
    jitter_ns: int = 0
    loss: int = 0
    gilbert_elliott: tuple[int, ...] = ()
    """The probabilities of leaving the first state, of leaving the second, of delivery in the second, and of
    loss in the first.
    """
    distribution: str = field(default="normal", compare=False)
    seed: int | None = field(default=None, compare=False)

    def pack(self) -> bytes:
        parts = [
            _QOPT.pack(0, self.limit_packets, self.loss, 0, 0, 0),
            _pack_attribute(_LATENCY64, struct.pack("q", self.delay_ns)),
            _pack_attribute(_JITTER64, struct.pack("q", self.jitter_ns)),
            _pack_attribute(_RATE, struct.pack("IiIi", min(self.rate_bytes_per_s, PROBABILITY_ONE), 0, 0, 0)),
            _pack_attribute(_RATE64, struct.pack("Q", self.rate_bytes_per_s)),
        ]
        if self.jitter_ns:
            parts.append(_pack_jitter_table(self.distribution))
        if self.gilbert_elliott:
            model = _pack_attribute(_LOSS_GE, struct.pack("4I", *self.gilbert_elliott))
            parts.append(_pack_attribute(_LOSS | _NESTED, model))
        if self.seed is not None:
            parts.append(_pack_attribute(_PRNG_SEED, struct.pack("Q", self.seed)))
        return b"".join(parts)

    @classmethod
    def unpack(cls, options: bytes) -> Self:
        _, limit_packets, loss, *_ = _QOPT.unpack_from(options)
        found = _parse_attributes(options[_QOPT.size :])

        def read_numeric_attribute(kind: int, layout: str) -> int:
            return struct.unpack_from(layout, found[kind])[0] if kind in found else 0

        model = _parse_attributes(found.get(_LOSS, b"")).get(_LOSS_GE)
        return cls(
            limit_packets=limit_packets,
            rate_bytes_per_s=read_numeric_attribute(_RATE64, "Q") or read_numeric_attribute(_RATE, "I"),
            delay_ns=read_numeric_attribute(_LATENCY64, "q"),
            jitter_ns=read_numeric_attribute(_JITTER64, "q"),
            loss=loss,
            gilbert_elliott=struct.unpack("4I", model) if model else (),
            seed=read_numeric_attribute(_PRNG_SEED, "Q") if _PRNG_SEED in found else None,
        )


@cache
def _pack_jitter_table(distribution: str) -> bytes:
    entries = jitter.distribution_table(distribution)
    return _pack_attribute(_DELAY_DIST, struct.pack(f"{len(entries)}h", *entries))


def _pack_attribute(kind: int, content: bytes) -> bytes:
    """Packs a netlink attribute. All of netem's attributes are whole 32-bit words, so none needs padding."""
    return _HEADER.pack(_HEADER.size + len(content), kind) + content


def _parse_attributes(content: bytes) -> dict[int, bytes]:
    found: dict[int, bytes] = {}
    while content:
        length, kind = _HEADER.unpack_from(content)
        found[kind & ~_NESTED] = content[_HEADER.size : length]
        content = content[max(_HEADER.size, (length + 3) & ~3) :]
    return found
