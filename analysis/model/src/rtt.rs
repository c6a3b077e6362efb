//! The smoothed RTT and the retransmission timeout.
//!
//! After `tcp_rtt_estimator` in net/ipv4/tcp_input.c. Unlike that of RFC 6298, the variance in the timeout
//! falls only once a round trip.

use crate::{MS, Ns};

/// `TCP_RTO_MIN`.
pub const LEAST_TIMEOUT: Ns = 200 * MS;

pub struct RttEstimator {
    pub smoothed: Ns,
    deviation: Ns,
    /// The largest variance of this round trip, which ends when `round_end` is acknowledged.
    round_variance: Ns,
    round_end: u64,
    variance: Ns,
}

impl RttEstimator {
    pub fn new(first: Ns) -> Self {
        let variance = LEAST_TIMEOUT.max(2 * first);
        Self { smoothed: first, deviation: first / 2, round_variance: variance, round_end: 0, variance }
    }

    pub fn timeout(&self) -> Ns {
        self.smoothed + self.variance
    }

    pub fn see_sample(&mut self, rtt: Ns, acked_up_to: u64, sent_up_to: u64) {
        let error = self.smoothed.abs_diff(rtt);
        // A sudden fall of the RTT is not to lengthen the timeout much.
        let weight = if rtt < self.smoothed && error > self.deviation { 32 } else { 4 };
        self.deviation = ((weight - 1) * self.deviation + error) / weight;
        self.smoothed = (7 * self.smoothed + rtt) / 8;
        self.round_variance = self.round_variance.max(4 * self.deviation);
        self.variance = self.variance.max(self.round_variance);
        if acked_up_to > self.round_end {
            self.variance -= (self.variance - self.round_variance) / 4;
            (self.round_variance, self.round_end) = (LEAST_TIMEOUT, sent_up_to);
        }
    }
}
