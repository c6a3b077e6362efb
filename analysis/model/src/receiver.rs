//! This module models the receiving half of a TCP socket: when it acknowledges, and how its window grows.
//!
//! The model follows `tcp_event_data_recv`, `tcp_grow_window` and `__tcp_ack_snd_check` in Linux's
//! net/ipv4/tcp_input.c.

use std::ops::Range;

use crate::timer::TickPhase;
use crate::{MILLISECOND, Nanoseconds};

/// Linux calls the shortest delayed-ACK timeout `TCP_ATO_MIN`.
const MIN_ACK_DELAY: Nanoseconds = 40 * MILLISECOND;
/// Linux calls the longest delayed-ACK timeout `TCP_DELACK_MAX`.
const MAX_ACK_DELAY: Nanoseconds = 200 * MILLISECOND;
/// A receiver takes its peer's MSS to be Linux's `TCP_MSS_DEFAULT`, until it has seen a larger segment.
const DEFAULT_MSS_BYTES: u64 = 536;
/// A segment that is shorter than this does not make Linux grow the receive window.
const MIN_WINDOW_GROWING_SEGMENT_BYTES: u64 = 128;

/// A `Receiver` is the receiving half of one host's TCP socket. Its application reads all data at once.
#[derive(Default)]
pub struct Receiver {
    pub rcv_nxt: u64,
    last_ack_sent: u64,
    /// Linux calls this window `rcv_ssthresh`. It is advertised rounded up to a multiple of `2
    /// ^ window_scale`.
    rwnd_bytes: u64,
    window_scale: u32,
    tick_phase: TickPhase,
    segment_bytes: u64,
    /// The receiver estimates its peer's MSS as the largest segment so far. Linux calls that `rcv_mss`.
    estimated_mss: u64,
    /// A socket that has answered data with data delays its ACKs, so that the next answer can carry them.
    /// Linux calls that pingpong mode.
    is_interactive: bool,
    last_data_at: Option<Nanoseconds>,
    /// The delayed-ACK timeout, Linux's `ato`, adapts to the gaps between arriving segments.
    ack_delay: Nanoseconds,
    max_ack_delay: Nanoseconds,
    pub delayed_ack_at: Option<Nanoseconds>,
}

impl Receiver {
    pub fn new(rwnd_bytes: u64, scale: u32, segment_bytes: u64, rtt: Nanoseconds, phase: TickPhase) -> Self {
        Self {
            rwnd_bytes,
            window_scale: scale,
            tick_phase: phase,
            segment_bytes,
            estimated_mss: DEFAULT_MSS_BYTES.min(segment_bytes),
            ack_delay: MIN_ACK_DELAY,
            max_ack_delay: rtt.clamp(MIN_ACK_DELAY, MAX_ACK_DELAY),
            ..Self::default()
        }
    }

    /// Takes in a segment with data, and returns whether it must be acknowledged at once.
    pub fn on_data_received(&mut self, now: Nanoseconds, segment: Range<u64>) -> bool {
        if segment.end <= self.rcv_nxt {
            self.is_interactive = false;
            return true;
        }
        let bytes = segment.end - segment.start;
        self.rcv_nxt = segment.end;
        self.estimated_mss = self.estimated_mss.max(bytes);
        // A segment that is as large as any before it grows the receive window by two full
        // segments. A smaller segment takes more kernel memory for its size, and grows the
        // window by twice the largest so far.
        if bytes >= MIN_WINDOW_GROWING_SEGMENT_BYTES {
            self.rwnd_bytes +=
                2 * if bytes == self.estimated_mss { self.segment_bytes } else { self.estimated_mss };
        }
        let gap = self.last_data_at.replace(now).map(|previous| now - previous);
        if let Some(gap) = gap.filter(|&gap| gap < self.ack_delay) {
            self.ack_delay = self.ack_delay / 2 + gap.max(MIN_ACK_DELAY / 2);
        }
        let timeout = self.ack_delay.min(self.max_ack_delay);
        self.delayed_ack_at.get_or_insert(self.tick_phase.firing_time(now, timeout));
        // A socket that is not interactive acknowledges every segment. Linux allows it 16 such quick ACKs,
        // and one more whenever the receive window grows, so in this model they never run out.
        !self.is_interactive || self.rcv_nxt - self.last_ack_sent > self.estimated_mss
    }

    /// Makes the socket interactive if its host sends data within the delayed-ACK timeout of receiving some.
    pub fn on_data_sent(&mut self, now: Nanoseconds) {
        self.is_interactive |=
            self.last_data_at.is_some_and(|received_at| now - received_at < self.ack_delay);
    }

    pub fn on_delayed_ack_timer(&mut self) {
        (self.is_interactive, self.ack_delay) = (false, MIN_ACK_DELAY);
    }

    /// Cancels any delayed ACK, and returns the ACK number and the receive window's right edge
    /// for an outgoing packet.
    pub fn take_ack_and_window(&mut self) -> (u64, u64) {
        (self.last_ack_sent, self.delayed_ack_at) = (self.rcv_nxt, None);
        (self.rcv_nxt, self.rcv_nxt + self.rwnd_bytes.next_multiple_of(1 << self.window_scale))
    }
}
