//! One direction of a link, in netem's order: loss, a delay, then a drop-tail queue and a wire.
//! It reads no clock.
//!
//! A frame's departure follows from its arrival and from the departure planned for the frame before
//! it, never from when that one really left, so a late relay does not slow the wire.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::rc::Rc;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

/// Equally likely departures from the delay, in units of `jitter_ns / JITTER_SCALE`.
pub type JitterTable = Rc<[i16]>;
const JITTER_SCALE: i64 = 8192;

/// A frame's chance of being lost, by the fate of the one before.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub after_delivery: f64,
    pub after_loss: f64,
    pub starts_with_loss: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub delay_ns: u64,
    pub jitter_ns: i64,
    pub jitter_distribution: String,
    /// Counts whole Ethernet frames, header included.
    pub rate_bps: NonZeroU64,
    pub loss: Loss,
    /// Frames that may wait for the wire or be on it. Those that are only being delayed do not count.
    pub queue_packets: usize,
    /// The n-th frame meets the n-th draws from this seed.
    pub seed: u64,
}

pub struct Frame {
    pub bytes: Vec<u8>,
    pub due_ns: u64,
    /// When it would be due if the relay had never been late in this connection.
    pub ideal_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Due(u64),
    Lost,
    QueueFull,
}

pub struct Path {
    shape: Shape,
    jitter: JitterTable,
    /// Its stream is fixed for good, and those of like seeds are unrelated.
    draws: ChaCha8Rng,
    next_is_lost: bool,
    frames: VecDeque<Frame>,
    last_queued_ns: u64,
    last_due_ns: u64,
    last_ideal_ns: u64,
}

impl Path {
    pub fn new(shape: Shape, jitter: JitterTable) -> Self {
        Self {
            jitter,
            draws: ChaCha8Rng::seed_from_u64(shape.seed),
            next_is_lost: shape.loss.starts_with_loss,
            shape,
            frames: VecDeque::new(),
            last_queued_ns: 0,
            last_due_ns: 0,
            last_ideal_ns: 0,
        }
    }

    /// Takes a frame from a sender that the relay's earlier lateness has set back by `lag_ns`.
    pub fn offer(&mut self, bytes: &[u8], arrival_ns: u64, lag_ns: u64) -> Fate {
        let (lost, delay_ns) = (self.draw_loss(), self.draw_delay_ns());
        if lost {
            return Fate::Lost;
        }
        // Jitter never lets a frame overtake.
        let queued_ns = (arrival_ns + delay_ns).max(self.last_queued_ns);
        self.last_queued_ns = queued_ns;
        let gone = self.frames.partition_point(|frame| frame.due_ns <= queued_ns);
        if self.frames.len() - gone >= self.shape.queue_packets {
            return Fate::QueueFull;
        }
        let wire_ns = bytes.len() as u64 * 8_000_000_000 / self.shape.rate_bps;
        let due_ns = queued_ns.max(self.last_due_ns) + wire_ns;
        let ideal_ns = (arrival_ns.saturating_sub(lag_ns) + delay_ns).max(self.last_ideal_ns) + wire_ns;
        (self.last_due_ns, self.last_ideal_ns) = (due_ns, ideal_ns);
        self.frames.push_back(Frame { bytes: bytes.to_vec(), due_ns, ideal_ns });
        Fate::Due(due_ns)
    }

    pub fn take_due(&mut self, now_ns: u64) -> Option<Frame> {
        if self.frames.front()?.due_ns <= now_ns { self.frames.pop_front() } else { None }
    }

    fn draw_loss(&mut self) -> bool {
        let (lost, loss) = (self.next_is_lost, self.shape.loss);
        self.next_is_lost =
            self.draws.random::<f64>() < if lost { loss.after_loss } else { loss.after_delivery };
        lost
    }

    fn draw_delay_ns(&mut self) -> u64 {
        let entry = self.jitter[self.draws.random_range(..self.jitter.len())];
        self.shape.delay_ns.saturating_add_signed(self.shape.jitter_ns * i64::from(entry) / JITTER_SCALE)
    }
}

#[cfg(test)]
pub mod tests;
