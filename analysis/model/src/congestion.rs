//! This module models the congestion window while nothing is lost: slow start, HyStart, and CUBIC after that.
//!
//! The model follows Linux's net/ipv4/tcp_cubic.c, where the `HYSTART_` constants come from, and
//! `tcp_cwnd_validate` in net/ipv4/tcp_output.c.

use crate::{MILLISECOND, Nanoseconds};

/// HyStart never ends slow start while the congestion window has fewer segments than this.
const HYSTART_LOW_WINDOW: u64 = 16;
/// HyStart takes this many RTT samples in a round trip before it judges whether the RTT has risen.
const HYSTART_MIN_SAMPLES: u32 = 8;
/// ACKs belong to one ACK train as long as they are at most this far apart.
const HYSTART_ACK_DELTA: Nanoseconds = 2 * MILLISECOND;
/// HyStart adds this allowance for delayed ACKs to the RTT that it compares an ACK train with.
const HYSTART_ACK_DELAY: Nanoseconds = MILLISECOND;
/// HyStart ends slow start when the RTT rises by an eighth, but the rise must be at least this long.
const HYSTART_DELAY_MIN: Nanoseconds = 4 * MILLISECOND;
/// A rise of the RTT by more than this makes HyStart end slow start, however long the RTT is.
const HYSTART_DELAY_MAX: Nanoseconds = 16 * MILLISECOND;
/// CUBIC's constant C scales the growth of the window, in segments per second cubed (RFC 9438).
const CUBIC_C: f64 = 0.4;
/// CUBIC grows the window by one segment for every 2 to 20 segments acknowledged. The upper limit means that,
/// before the first loss, the window grows by at least 5% per round trip.
const CUBIC_ACKS_PER_INCREMENT: (f64, f64) = (2.0, 20.0);

/// A `HystartRound` holds what HyStart has observed in the current round trip of slow start.
#[derive(Default)]
struct HystartRound {
    /// The round trip ends when data beyond this sequence number is acknowledged.
    end_sequence: u64,
    started_at: Nanoseconds,
    last_ack_at: Nanoseconds,
    min_rtt: Option<Nanoseconds>,
    rtt_samples: u32,
}

/// `CwndUsage` records how much of the congestion window the sender has used in about the last round trip.
#[derive(Default)]
struct CwndUsage {
    max_in_flight: u64,
    is_cwnd_limited: bool,
    /// The record of the window's usage expires once this sequence number is acknowledged.
    expiry_sequence: u64,
}

/// `CongestionControl` holds one sender's congestion window, `cwnd`, and grows it as ACKs arrive.
#[derive(Default)]
pub struct CongestionControl {
    /// The congestion window is counted in segments, as in Linux.
    pub cwnd: u64,
    initcwnd: u64,
    has_hystart: bool,
    min_rtt: Nanoseconds,
    round: HystartRound,
    usage: CwndUsage,
    /// Once HyStart has ended slow start, this pair holds the time of that and the window then (`ssthresh`).
    slow_start_exit: Option<(Nanoseconds, u64)>,
    /// CUBIC counts here the acknowledged segments that have not yet earned the window another segment.
    unspent_acks: u64,
}

/// An `Ack` describes an ACK of new data to congestion control, with the sender's state just after that ACK.
pub struct Ack {
    pub arrived_at: Nanoseconds,
    pub rtt: Nanoseconds,
    pub acked_segments: u64,
    pub snd_una: u64,
    pub snd_nxt: u64,
}

impl CongestionControl {
    pub fn new(initcwnd: u64, has_hystart: bool) -> Self {
        Self { cwnd: initcwnd, initcwnd, has_hystart, min_rtt: Nanoseconds::MAX, ..Self::default() }
    }

    /// Halves the congestion window for each RTO that the sender has been idle, but not below `initcwnd`.
    pub fn restart_after_idle(&mut self, idle_rtos: usize) {
        self.cwnd = (self.cwnd >> idle_rtos).max(self.initcwnd);
    }

    /// Notes how much of the congestion window is in use, after the sender has sent all that it could.
    pub fn record_cwnd_usage(&mut self, in_flight: u64, snd_una: u64, snd_nxt: u64) {
        let is_cwnd_limited = in_flight >= self.cwnd;
        let is_new_maximum = !self.usage.is_cwnd_limited && in_flight > self.usage.max_in_flight;
        if snd_una >= self.usage.expiry_sequence || is_cwnd_limited || is_new_maximum {
            self.usage = CwndUsage { max_in_flight: in_flight, is_cwnd_limited, expiry_sequence: snd_nxt };
        }
    }

    /// Grows the congestion window for an ACK of new data. A window that the sender does not
    /// fill does not grow.
    pub fn on_ack(&mut self, ack: &Ack) {
        self.min_rtt = self.min_rtt.min(ack.rtt);
        if self.has_hystart && self.slow_start_exit.is_none() && self.hystart_ends_slow_start(ack) {
            self.slow_start_exit = Some((ack.arrived_at, self.cwnd));
        }
        match self.slow_start_exit {
            None if self.usage.is_cwnd_limited || self.cwnd < 2 * self.usage.max_in_flight => {
                self.cwnd += ack.acked_segments;
            }
            // A window that an idle period has shrunk grows by slow start again, up to `ssthresh`.
            Some((_, ssthresh)) if self.cwnd < ssthresh => {
                self.cwnd = ssthresh.min(self.cwnd + ack.acked_segments)
            }
            Some((exited_at, ssthresh)) if self.usage.is_cwnd_limited => {
                let seconds = (ack.arrived_at - exited_at + self.min_rtt) as f64 / 1e9;
                let shortfall = (ssthresh as f64 + CUBIC_C * seconds.powi(3)).floor() - self.cwnd as f64;
                let (min_acks, max_acks) = CUBIC_ACKS_PER_INCREMENT;
                let acks = (self.cwnd as f64 / shortfall.max(0.0)).clamp(min_acks, max_acks) as u64;
                self.unspent_acks += ack.acked_segments;
                self.cwnd += self.unspent_acks / acks;
                self.unspent_acks %= acks;
            }
            _ => (),
        }
    }

    /// Feeds an ACK to HyStart, and returns whether slow start must end: either a train of ACKs has lasted
    /// half a round trip, or the RTT has risen because a queue has begun to build.
    fn hystart_ends_slow_start(&mut self, ack: &Ack) -> bool {
        let (round, now) = (&mut self.round, ack.arrived_at);
        if ack.snd_una > round.end_sequence {
            *round = HystartRound::default();
            (round.end_sequence, round.started_at, round.last_ack_at) = (ack.snd_nxt, now, now);
        }
        if self.cwnd < HYSTART_LOW_WINDOW {
            return false;
        }
        if now - round.last_ack_at <= HYSTART_ACK_DELTA {
            round.last_ack_at = now;
            if now - round.started_at > (self.min_rtt + HYSTART_ACK_DELAY) / 2 {
                return true;
            }
        }
        let round_min_rtt = *round.min_rtt.insert(round.min_rtt.map_or(ack.rtt, |rtt| rtt.min(ack.rtt)));
        round.rtt_samples += 1;
        let allowed_rise = (self.min_rtt / 8).clamp(HYSTART_DELAY_MIN, HYSTART_DELAY_MAX);
        round.rtt_samples > HYSTART_MIN_SAMPLES && round_min_rtt > self.min_rtt + allowed_rise
    }
}
