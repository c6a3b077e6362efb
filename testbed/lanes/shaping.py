"""One direction of a link, in the terms that both backends take."""

import random
from dataclasses import dataclass

from ..trial import Link


@dataclass(frozen=True)
class Loss:
    """Gilbert–Elliott: a packet's chance of being lost depends on the fate of the one before."""

    after_delivery: float
    after_loss: float
    starts_with_loss: bool
    """The first packet's fate. It is drawn at the long-run rate, or short connections would lose less."""

    @property
    def independent(self) -> bool:
        return self.after_delivery == self.after_loss


@dataclass(frozen=True)
class ShapingParams:
    delay_ns: int
    jitter_ns: int
    jitter_distribution: str
    rate_bps: int
    loss: Loss
    queue_packets: int
    seed: int


def shaping_params(link: Link, seed: int) -> tuple[ShapingParams, ShapingParams]:
    """From the client and from the server, with draws that have nothing in common."""
    draws = random.Random(seed)

    def shape(rate_bps: int) -> ShapingParams:
        return ShapingParams(
            delay_ns=link.rtt_ns // 2,
            jitter_ns=link.jitter_ns,
            jitter_distribution=link.jitter_distribution,
            rate_bps=rate_bps,
            loss=_loss(link, starts_with_loss=draws.random() < link.loss),
            queue_packets=link.queue_packets,
            seed=draws.getrandbits(64),
        )

    return shape(link.rate_bps(is_up=True)), shape(link.rate_bps(is_up=False))


def _loss(link: Link, *, starts_with_loss: bool) -> Loss:
    after_loss = 1 - 1 / link.loss_burst
    if after_loss <= link.loss or link.loss == 0:
        return Loss(link.loss, link.loss, starts_with_loss)
    # In the long run, as many runs of losses start as end.
    return Loss(link.loss / link.loss_burst / (1 - link.loss), after_loss, starts_with_loss)
