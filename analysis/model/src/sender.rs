//! One end's sending half: what its windows let out, and what it does when ACKs are long in coming.

use std::collections::VecDeque;
use std::ops::Range;

use crate::rtt::{LEAST_TIMEOUT, RttEstimator};
use crate::timer::Timers;
use crate::window::{Ack, Window};
use crate::{MS, Ns};

/// `TCP_TIMEOUT_MIN_US`.
const PROBE_MARGIN: Ns = 2 * MS;

pub struct Sender {
    segment_bytes: u64,
    window: Window,
    written: u64,
    sent: u64,
    acked: u64,
    /// The end of the peer's receive window.
    allowed: u64,
    /// Each segment's bytes, and when it left.
    in_flight: VecDeque<(Range<u64>, Ns)>,
    last_sent_at: Ns,
    rtt: RttEstimator,
    timers: Timers,
    /// No second probe is sent until this much is acknowledged.
    probed_up_to: u64,
    probe_at: Option<Ns>,
    timeout_at: Option<Ns>,
    /// Whether the peer's receive window has ever stopped it while the congestion window had room.
    pub is_held_by_peer: bool,
}

impl Sender {
    pub fn new(segment_bytes: u64, window: Window, allowed: u64, first_rtt: Ns, timers: Timers) -> Self {
        Self {
            segment_bytes,
            window,
            written: 0,
            sent: 0,
            acked: 0,
            allowed,
            in_flight: VecDeque::new(),
            last_sent_at: 0,
            rtt: RttEstimator::new(first_rtt),
            timers,
            probed_up_to: 0,
            probe_at: None,
            timeout_at: None,
            is_held_by_peer: false,
        }
    }

    /// After `tcp_slow_start_after_idle_check`. A server can be idle for long while a client's chain arrives.
    pub fn write(&mut self, now: Ns, bytes: u64) {
        if bytes > 0 && self.in_flight.is_empty() {
            let is_over = |count| self.timers.after(self.last_sent_at, count * self.rtt.timeout()) < now;
            self.window.restart((1..64).take_while(|&count| is_over(count)).count());
        }
        self.written += bytes;
    }

    pub fn bytes_in_flight(&self) -> u64 {
        self.sent - self.acked
    }

    /// What the congestion window and the receive window both let leave now.
    pub fn room_bytes(&self) -> u64 {
        let segments = self.window.segments.saturating_sub(self.in_flight.len() as u64);
        (segments * self.segment_bytes).min(self.allowed - self.sent)
    }

    pub fn timer_at(&self) -> Option<Ns> {
        self.probe_at.or(self.timeout_at)
    }

    /// The segments that may leave now.
    pub fn send(&mut self, now: Ns, mut transmit: impl FnMut(Range<u64>)) {
        let before = self.sent;
        while (self.in_flight.len() as u64) < self.window.segments
            && let Some(segment) = self.next_segment(now)
        {
            transmit(segment);
        }
        self.is_held_by_peer |=
            self.sent < self.written && (self.in_flight.len() as u64) < self.window.segments;
        if self.sent > before || self.sent < self.written {
            self.window.see_use(self.in_flight.len() as u64, self.acked, self.sent);
        }
        if self.sent > before {
            self.set_timers(now, self.timeout_at);
        }
    }

    pub fn see_ack(&mut self, now: Ns, acked: u64, allowed: u64) {
        self.allowed = self.allowed.max(allowed);
        let segments = self.in_flight.partition_point(|(bytes, _)| bytes.end <= acked);
        let Some(last) = segments.checked_sub(1) else { return };
        let (oldest_rtt, rtt) = (now - self.in_flight[0].1, now - self.in_flight[last].1);
        self.in_flight.drain(..segments);
        self.acked = acked;
        self.rtt.see_sample(oldest_rtt, acked, self.sent);
        let segments = segments as u64;
        self.window.see_ack(&Ack { now, rtt, segments, acked_up_to: acked, sent_up_to: self.sent });
        self.set_timers(now, None);
    }

    /// The tail loss probe (RFC 8985): a new segment, whatever the congestion window, or the last one again.
    /// Nothing if it is the retransmission timeout that has come.
    pub fn see_timer(&mut self, now: Ns) -> Option<Range<u64>> {
        self.probe_at?;
        let probe = self.next_segment(now).or_else(|| self.in_flight.back().map(|(bytes, _)| bytes.clone()));
        self.probed_up_to = self.sent;
        self.set_timers(now, None);
        probe
    }

    fn next_segment(&mut self, now: Ns) -> Option<Range<u64>> {
        let segment = self.sent..self.written.min(self.sent + self.segment_bytes);
        (!segment.is_empty() && segment.end <= self.allowed).then(|| {
            (self.sent, self.last_sent_at) = (segment.end, now);
            self.in_flight.push_back((segment.clone(), now));
            segment
        })
    }

    /// After `tcp_schedule_loss_probe`.
    fn set_timers(&mut self, now: Ns, running_timeout: Option<Ns>) {
        (self.probe_at, self.timeout_at) = (None, None);
        if self.in_flight.is_empty() {
            return;
        }
        let timeout_at = running_timeout.unwrap_or(self.timers.after(now, self.rtt.timeout()));
        self.timeout_at = Some(timeout_at);
        let margin = if self.in_flight.len() == 1 { LEAST_TIMEOUT } else { PROBE_MARGIN };
        if self.acked >= self.probed_up_to {
            self.probe_at = Some(self.timers.after(now, 2 * self.rtt.smoothed + margin).min(timeout_at));
        }
    }
}
