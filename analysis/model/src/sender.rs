//! This module models the sending half of a TCP socket: what its windows let out, and its TLP and RTO timers.
//!
//! Sequence numbers count the bytes of the stream from 0. As in RFC 9293, `snd_una` is the first byte that is
//! not yet acknowledged, and `snd_nxt` is the first byte that is not yet sent.

use std::collections::VecDeque;
use std::ops::Range;

use crate::congestion::{Ack, CongestionControl};
use crate::rtt::{MIN_RTO, RttEstimator};
use crate::timer::TickPhase;
use crate::{MILLISECOND, Nanoseconds};

/// A tail loss probe (TLP) waits for two RTTs plus this margin, which Linux calls `TCP_TIMEOUT_MIN_US`.
const TLP_MARGIN: Nanoseconds = 2 * MILLISECOND;

/// A `Sender` is the sending half of one host's TCP socket. Its send buffer has no limit.
#[derive(Default)]
pub struct Sender {
    segment_bytes: u64,
    congestion: CongestionControl,
    written_bytes: u64,
    snd_nxt: u64,
    snd_una: u64,
    /// `rwnd_end` is the right edge of the peer's receive window, as a sequence number.
    rwnd_end: u64,
    /// Each unacknowledged segment is kept as its range of sequence numbers and the time at
    /// which it was sent.
    in_flight: VecDeque<(Range<u64>, Nanoseconds)>,
    last_sent_at: Nanoseconds,
    rtt: RttEstimator,
    tick_phase: TickPhase,
    /// No further tail loss probe is sent until the data up to this sequence number is acknowledged.
    tlp_end_sequence: u64,
    tlp_at: Option<Nanoseconds>,
    rto_at: Option<Nanoseconds>,
    /// This flag is set once the peer's receive window has held data back while the congestion
    /// window had room.
    pub was_rwnd_limited: bool,
}

impl Sender {
    pub fn new(mss: u64, cc: CongestionControl, rwnd_end: u64, rtt: Nanoseconds, phase: TickPhase) -> Self {
        let rtt = RttEstimator::new(rtt);
        Self { segment_bytes: mss, congestion: cc, rwnd_end, rtt, tick_phase: phase, ..Self::default() }
    }

    /// Adds bytes to the send buffer. After an idle period the congestion window shrinks first, as in Linux's
    /// `tcp_slow_start_after_idle_check`. A server can be idle for long while a client's chain arrives.
    pub fn write(&mut self, now: Nanoseconds, bytes: u64) {
        if bytes > 0 && self.in_flight.is_empty() {
            let has_elapsed =
                |rtos| self.tick_phase.firing_time(self.last_sent_at, rtos * self.rtt.rto()) < now;
            self.congestion.restart_after_idle((1..64).take_while(|&rtos| has_elapsed(rtos)).count());
        }
        self.written_bytes += bytes;
    }

    pub fn bytes_in_flight(&self) -> u64 {
        self.snd_nxt - self.snd_una
    }

    /// Returns how many bytes the congestion window and the receive window would both let leave now.
    pub fn sendable_bytes(&self) -> u64 {
        (self.free_cwnd_segments() * self.segment_bytes).min(self.rwnd_end - self.snd_nxt)
    }

    /// Returns when the tail loss probe is due or, if none is scheduled, when the RTO expires.
    pub fn next_timer_at(&self) -> Option<Nanoseconds> {
        self.tlp_at.or(self.rto_at)
    }

    /// Passes to `transmit` the sequence numbers of each buffered segment that both windows let leave now.
    pub fn send_segments(&mut self, now: Nanoseconds, mut transmit: impl FnMut(Range<u64>)) {
        let old_snd_nxt = self.snd_nxt;
        while self.free_cwnd_segments() > 0
            && let Some(segment) = self.take_next_segment(now)
        {
            transmit(segment);
        }
        let (has_sent, has_unsent) = (self.snd_nxt > old_snd_nxt, self.snd_nxt < self.written_bytes);
        self.was_rwnd_limited |= has_unsent && self.free_cwnd_segments() > 0;
        if has_sent || has_unsent {
            self.congestion.record_cwnd_usage(self.in_flight.len() as u64, self.snd_una, self.snd_nxt);
        }
        if has_sent {
            self.arm_timers(now, self.rto_at);
        }
    }

    pub fn on_ack(&mut self, now: Nanoseconds, snd_una: u64, rwnd_end: u64) {
        self.rwnd_end = self.rwnd_end.max(rwnd_end);
        let acked = self.in_flight.partition_point(|(segment, _)| segment.end <= snd_una);
        let Some(newest) = acked.checked_sub(1) else { return };
        let (oldest_rtt, rtt) = (now - self.in_flight[0].1, now - self.in_flight[newest].1);
        self.in_flight.drain(..acked);
        self.snd_una = snd_una;
        let (acked_segments, snd_nxt) = (acked as u64, self.snd_nxt);
        self.rtt.add_sample(oldest_rtt, snd_una, snd_nxt);
        self.congestion.on_ack(&Ack { arrived_at: now, rtt, acked_segments, snd_una, snd_nxt });
        self.arm_timers(now, None);
    }

    /// Returns the tail loss probe (RFC 8985) to send: a new segment, whatever the congestion window, or else
    /// the last segment again. Returns `None` if the timer that has expired is the RTO.
    pub fn on_timer(&mut self, now: Nanoseconds) -> Option<Range<u64>> {
        self.tlp_at?;
        let probe = self.take_next_segment(now).or_else(|| Some(self.in_flight.back()?.0.clone()));
        self.tlp_end_sequence = self.snd_nxt;
        self.arm_timers(now, None);
        probe
    }

    fn free_cwnd_segments(&self) -> u64 {
        self.congestion.cwnd.saturating_sub(self.in_flight.len() as u64)
    }

    /// Marks the next buffered segment as sent and returns it, if it fits into the peer's receive window.
    fn take_next_segment(&mut self, now: Nanoseconds) -> Option<Range<u64>> {
        let segment = self.snd_nxt..self.written_bytes.min(self.snd_nxt + self.segment_bytes);
        (!segment.is_empty() && segment.end <= self.rwnd_end).then(|| {
            (self.snd_nxt, self.last_sent_at) = (segment.end, now);
            self.in_flight.push_back((segment.clone(), now));
            segment
        })
    }

    /// Sets the TLP timer, as Linux's `tcp_schedule_loss_probe` does, and the RTO timer unless
    /// one is running.
    fn arm_timers(&mut self, now: Nanoseconds, running_rto_at: Option<Nanoseconds>) {
        (self.tlp_at, self.rto_at) = (None, None);
        if self.in_flight.is_empty() {
            return;
        }
        let rto_at = running_rto_at.unwrap_or(self.tick_phase.firing_time(now, self.rtt.rto()));
        self.rto_at = Some(rto_at);
        // The probe for a lone segment waits longer, because the peer may be delaying that segment's ACK.
        let margin = if self.in_flight.len() == 1 { MIN_RTO } else { TLP_MARGIN };
        if self.snd_una >= self.tlp_end_sequence {
            self.tlp_at =
                Some(self.tick_phase.firing_time(now, 2 * self.rtt.smoothed_rtt + margin).min(rto_at));
        }
    }
}
