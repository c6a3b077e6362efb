"""Converts a link to the shaping parameters of its two directions, which both backends take."""

import random
from dataclasses import dataclass

from ..trial import Link


@dataclass(frozen=True)
class LossModel:
    """A Gilbert–Elliott loss model: the probability of losing a packet depends on whether the previous one
    was lost.
    """

    after_delivery: float
    after_loss: float
    starts_with_loss: bool
    """Whether the first packet is lost. It is drawn at the long-run loss rate, or short connections would
    lose too few packets.
    """

    @property
    def is_independent(self) -> bool:
        return self.after_delivery == self.after_loss


@dataclass(frozen=True)
class ShapingParams:
    """The delay, jitter, rate, loss and queue of one direction of a link."""

    delay_ns: int
    jitter_ns: int
    jitter_distribution: str
    rate_bps: int
    loss: LossModel
    queue_packets: int
    seed: int
    trace: str | None = None
    trace_offset_ns: int = 0


def shaping_params(link: Link, seed: int) -> tuple[ShapingParams, ShapingParams]:
    """Returns the parameters of the client-to-server and of the server-to-client direction, with independent
    seeds.
    """
    rng = random.Random(seed)

    def params_for_direction(*, is_up: bool) -> ShapingParams:
        return ShapingParams(
            delay_ns=link.rtt_ns // 2,
            jitter_ns=link.jitter_ns,
            jitter_distribution=link.jitter_distribution,
            rate_bps=link.rate_bps(is_up=is_up),
            loss=_loss_model(link, starts_with_loss=rng.random() < link.loss),
            queue_packets=link.queue_packets,
            seed=rng.getrandbits(64),
            trace=link.trace(is_up=is_up),
            trace_offset_ns=link.trace_offset_ns,
        )

    return params_for_direction(is_up=True), params_for_direction(is_up=False)


def _loss_model(link: Link, *, starts_with_loss: bool) -> LossModel:
    after_loss = 1 - 1 / link.loss_burst
    if after_loss <= link.loss or link.loss == 0:
        return LossModel(link.loss, link.loss, starts_with_loss)
    # In the steady state, as many bursts of loss begin as end, which gives the probability of beginning one.
    return LossModel(link.loss / link.loss_burst / (1 - link.loss), after_loss, starts_with_loss)
