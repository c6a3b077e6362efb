//! One end's receiving half: when it acknowledges, and how far it opens its window.
//!
//! After `tcp_event_data_recv`, `tcp_grow_window` and `__tcp_ack_snd_check` in net/ipv4/tcp_input.c.

use std::ops::Range;

use crate::timer::Timers;
use crate::{MS, Ns};

/// `TCP_ATO_MIN`.
const LEAST_DELAY: Ns = 40 * MS;
/// `TCP_DELACK_MAX`.
const MOST_DELAY: Ns = 200 * MS;
/// `TCP_MSS_DEFAULT`: what it takes a full segment to be, until it has seen a larger one.
const FIRST_GUESS_BYTES: u64 = 536;
/// A shorter segment does not open the window.
const LEAST_GROWING_BYTES: u64 = 128;

pub struct Receiver {
    pub received: u64,
    acked: u64,
    /// `rcv_ssthresh`, which is rounded up to a multiple of `2 ^ window_scale` when it is advertised.
    window_bytes: u64,
    window_scale: u32,
    timers: Timers,
    segment_bytes: u64,
    largest_bytes: u64,
    /// It has answered data with data, and so holds its ACKs back for the next answer to carry.
    is_interactive: bool,
    last_data: Option<Ns>,
    delay: Ns,
    most_delay: Ns,
    pub timer_at: Option<Ns>,
}

impl Receiver {
    pub fn new(window_bytes: u64, window_scale: u32, segment_bytes: u64, rtt: Ns, timers: Timers) -> Self {
        Self {
            received: 0,
            acked: 0,
            window_bytes,
            window_scale,
            timers,
            segment_bytes,
            largest_bytes: FIRST_GUESS_BYTES.min(segment_bytes),
            is_interactive: false,
            last_data: None,
            delay: LEAST_DELAY,
            most_delay: rtt.clamp(LEAST_DELAY, MOST_DELAY),
            timer_at: None,
        }
    }

    /// Tells whether an ACK is due at once.
    pub fn see_data(&mut self, now: Ns, segment: Range<u64>) -> bool {
        if segment.end <= self.received {
            self.is_interactive = false;
            return true;
        }
        let bytes = segment.end - segment.start;
        self.received = segment.end;
        self.largest_bytes = self.largest_bytes.max(bytes);
        // A segment that is as large as any before opens the window by two full ones. A smaller one takes more
        // memory for its size, and opens it by twice the largest so far.
        if bytes >= LEAST_GROWING_BYTES {
            self.window_bytes +=
                2 * if bytes == self.largest_bytes { self.segment_bytes } else { self.largest_bytes };
        }
        match self.last_data.replace(now).map(|last| now - last) {
            Some(gap) if gap < self.delay => self.delay = self.delay / 2 + gap.max(LEAST_DELAY / 2),
            _ => (),
        }
        self.timer_at.get_or_insert(self.timers.after(now, self.delay.min(self.most_delay)));
        // Linux allows 16 quick ACKs at first, and one more whenever the window grows, which it does here.
        !self.is_interactive || self.received - self.acked > self.largest_bytes
    }

    pub fn see_own_data(&mut self, now: Ns) {
        self.is_interactive |= self.last_data.is_some_and(|last| now - last < self.delay);
    }

    pub fn see_timer(&mut self) {
        (self.is_interactive, self.delay) = (false, LEAST_DELAY);
    }

    /// For a packet that leaves now: how much has come, and the end of the window.
    pub fn acknowledge(&mut self) -> (u64, u64) {
        (self.acked, self.timer_at) = (self.received, None);
        (self.received, self.received + self.window_bytes.next_multiple_of(1 << self.window_scale))
    }
}
