//! This module estimates the smoothed RTT and the retransmission timeout (RTO).
//!
//! The estimator follows `tcp_rtt_estimator` in Linux's net/ipv4/tcp_input.c. Unlike in RFC 6298, the
//! variance term of the RTO falls only once per round trip.

use crate::{MILLISECOND, Nanoseconds};

/// Linux calls this limit `TCP_RTO_MIN`, and applies it to the variance term of the RTO.
pub const MIN_RTO: Nanoseconds = 200 * MILLISECOND;

/// An `RttEstimator` turns a sender's RTT samples into a smoothed RTT and an RTO.
#[derive(Default)]
pub struct RttEstimator {
    pub smoothed_rtt: Nanoseconds,
    mean_deviation: Nanoseconds,
    /// The RTO is the smoothed RTT plus this term, which Linux calls `rttvar`.
    variance: Nanoseconds,
    /// The estimator keeps the largest variance of the current round trip, which Linux calls `mdev_max`.
    round_variance: Nanoseconds,
    /// The current round trip ends when data beyond this sequence number is acknowledged.
    round_end_sequence: u64,
}

impl RttEstimator {
    pub fn new(smoothed_rtt: Nanoseconds) -> Self {
        let (mean_deviation, variance) = (smoothed_rtt / 2, MIN_RTO.max(2 * smoothed_rtt));
        Self { smoothed_rtt, mean_deviation, variance, round_variance: variance, round_end_sequence: 0 }
    }

    pub fn rto(&self) -> Nanoseconds {
        self.smoothed_rtt + self.variance
    }

    pub fn add_sample(&mut self, rtt: Nanoseconds, snd_una: u64, snd_nxt: u64) {
        let error = self.smoothed_rtt.abs_diff(rtt);
        // A sudden fall of the RTT gets an eighth of the usual gain, so that it hardly lengthens the RTO.
        let weight = if rtt < self.smoothed_rtt && error > self.mean_deviation { 32 } else { 4 };
        self.mean_deviation = ((weight - 1) * self.mean_deviation + error) / weight;
        self.smoothed_rtt = (7 * self.smoothed_rtt + rtt) / 8;
        self.round_variance = self.round_variance.max(4 * self.mean_deviation);
        self.variance = self.variance.max(self.round_variance);
        if snd_una > self.round_end_sequence {
            self.variance -= (self.variance - self.round_variance) / 4;
            (self.round_variance, self.round_end_sequence) = (MIN_RTO, snd_nxt);
        }
    }
}
