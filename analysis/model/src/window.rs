//! The congestion window while nothing is lost: slow start, HyStart, and CUBIC's growth after it.
//!
//! After net/ipv4/tcp_cubic.c, and `tcp_cwnd_validate` in tcp_output.c.

use crate::{MS, Ns};

const HYSTART_LOW_WINDOW: u64 = 16;
const HYSTART_MIN_SAMPLES: u32 = 8;
const HYSTART_ACK_DELTA: Ns = 2 * MS;
const HYSTART_ACK_DELAY: Ns = MS;
const HYSTART_DELAY_MIN: Ns = 4 * MS;
const HYSTART_DELAY_MAX: Ns = 16 * MS;
/// Segments for each cubed second (RFC 9438).
const CUBIC_C: f64 = 0.4;
/// ACKs for each segment of growth. Before a first loss, CUBIC grows by at least 5% a round trip.
const CUBIC_ACKS: (f64, f64) = (2.0, 20.0);

/// One round trip of slow start, which ends when this byte is acknowledged.
#[derive(Default)]
struct Round {
    end: u64,
    start: Ns,
    last_ack: Ns,
    least_rtt: Option<Ns>,
    samples: u32,
}

/// The most that the sender has lately had in flight, and whether the window stopped it.
#[derive(Default)]
struct Use {
    segments: u64,
    was_limited: bool,
    until: u64,
}

pub struct Window {
    pub segments: u64,
    initial: u64,
    has_hystart: bool,
    least_rtt: Ns,
    round: Round,
    used: Use,
    /// When slow start ended, and with what window.
    epoch: Option<(Ns, u64)>,
    credit: u64,
}

/// What an ACK of new data tells. Positions are bytes of the stream.
pub struct Ack {
    pub now: Ns,
    pub rtt: Ns,
    pub segments: u64,
    pub acked_up_to: u64,
    pub sent_up_to: u64,
}

impl Window {
    pub fn new(segments: u64, has_hystart: bool) -> Self {
        let (round, used) = Default::default();
        Self {
            segments,
            initial: segments,
            has_hystart,
            least_rtt: Ns::MAX,
            round,
            used,
            epoch: None,
            credit: 0,
        }
    }

    /// It halves for each retransmission timeout that the sender was idle for, down to where it began.
    pub fn restart(&mut self, idle_timeouts: usize) {
        self.segments = (self.segments >> idle_timeouts).max(self.initial);
    }

    pub fn see_use(&mut self, in_flight: u64, acked_up_to: u64, sent_up_to: u64) {
        let (was_limited, used) = (in_flight >= self.segments, &self.used);
        if acked_up_to >= used.until || was_limited || (!used.was_limited && in_flight > used.segments) {
            self.used = Use { segments: in_flight, was_limited, until: sent_up_to };
        }
    }

    /// A window that the sender does not fill does not grow.
    pub fn see_ack(&mut self, ack: &Ack) {
        self.least_rtt = self.least_rtt.min(ack.rtt);
        if self.has_hystart && self.epoch.is_none() && self.ends_slow_start(ack) {
            self.epoch = Some((ack.now, self.segments));
        }
        match self.epoch {
            None if self.used.was_limited || self.segments < 2 * self.used.segments => {
                self.segments += ack.segments;
            }
            // After a restart, slow start goes on up to where it had ended.
            Some((_, origin)) if self.segments < origin => {
                self.segments = origin.min(self.segments + ack.segments);
            }
            Some((start, origin)) if self.used.was_limited => {
                let seconds = (ack.now - start + self.least_rtt) as f64 / 1e9;
                let gap = (origin as f64 + CUBIC_C * seconds.powi(3)).floor() - self.segments as f64;
                let acks = (self.segments as f64 / gap.max(0.0)).clamp(CUBIC_ACKS.0, CUBIC_ACKS.1) as u64;
                self.credit += ack.segments;
                self.segments += self.credit / acks;
                self.credit %= acks;
            }
            _ => (),
        }
    }

    /// Whether a train of ACKs has lasted half a round trip, or a queue has begun to build.
    fn ends_slow_start(&mut self, ack: &Ack) -> bool {
        if ack.acked_up_to > self.round.end {
            self.round = Round { end: ack.sent_up_to, start: ack.now, last_ack: ack.now, ..Round::default() };
        }
        let round = &mut self.round;
        if self.segments < HYSTART_LOW_WINDOW {
            return false;
        }
        if ack.now - round.last_ack <= HYSTART_ACK_DELTA {
            round.last_ack = ack.now;
            if ack.now - round.start > (self.least_rtt + HYSTART_ACK_DELAY) / 2 {
                return true;
            }
        }
        let least_rtt = *round.least_rtt.insert(round.least_rtt.map_or(ack.rtt, |rtt| rtt.min(ack.rtt)));
        round.samples += 1;
        let allowed = (self.least_rtt / 8).clamp(HYSTART_DELAY_MIN, HYSTART_DELAY_MAX);
        round.samples > HYSTART_MIN_SAMPLES && least_rtt > self.least_rtt + allowed
    }
}
