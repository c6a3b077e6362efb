//! This module decides, for one direction of a link, which frames are dropped and when the others depart.
//!
//! A frame meets the same stages as in netem, in the same order: random loss, a propagation delay with
//! jitter, a drop-tail queue, and the serialisation delay. Its departure time is fixed when it arrives:
//!
//! ```text
//! due = max(arrival + delay + jitter, due time of the previous frame) + frame bits / rate
//! ```
//!
//! With a trace, `rate.rs` gives the last term instead.
//!
//! The arrival is the kernel's timestamp, and the previous frame counts with its planned departure, never
//! with its real one. So a relay that runs late does not slow the emulated wire, and nothing here reads a
//! clock. `lane.rs` explains the second, ideal departure time, from which distortion is measured.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::rc::Rc;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

use crate::rate::Rate;

/// A `JitterTable` lists equally likely deviations from the delay, in units of `jitter_ns / JITTER_SCALE`,
/// as netem's distribution tables do.
pub type JitterTable = Rc<[i16]>;
const JITTER_SCALE: i64 = 8192;

/// `LossProbabilities` is a Gilbert–Elliott model: a frame's chance of being lost depends on whether the
/// previous frame was delivered or lost.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossProbabilities {
    pub after_delivery: f64,
    pub after_loss: f64,
    pub starts_with_loss: bool,
}

/// A `LinkShape` holds the delay, jitter, rate, loss and queue length of one direction of a link.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkShape {
    pub delay_ns: u64,
    pub jitter_ns: i64,
    pub jitter_distribution: String,
    /// The rate counts whole Ethernet frames, header included.
    pub rate_bps: NonZeroU64,
    /// If a trace is named, it takes the place of the rate, from this far into it.
    pub trace: Option<String>,
    pub trace_offset_ns: u64,
    pub loss: LossProbabilities,
    /// The queue limit counts the frames that await serialisation or are being serialised. Frames that are
    /// still in the propagation delay do not count.
    pub queue_packets: usize,
    /// The seed fixes loss and jitter: the n-th frame always meets the n-th random draws.
    pub seed: u64,
}

/// A `QueuedFrame` is an Ethernet frame that a shaper holds until its departure time.
pub struct QueuedFrame {
    pub bytes: Vec<u8>,
    pub due_ns: u64,
    /// The ideal time is when the frame would be due if the relay had never been late in this connection.
    pub ideal_due_ns: u64,
}

/// An `EnqueueOutcome` says what a shaper did with an arriving frame: it set a departure time, or
/// dropped the frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EnqueueOutcome {
    DueAt(u64),
    RandomLoss,
    QueueFull,
}

/// A `Shaper` emulates one direction of a link, and holds the frames that are crossing it.
pub struct Shaper {
    shape: LinkShape,
    rate: Rate,
    jitter_table: JitterTable,
    /// ChaCha8 gives the same numbers in every release of `rand`, and unrelated numbers for similar seeds.
    rng: ChaCha8Rng,
    next_draw_is_loss: bool,
    /// The next frame's loss and delay are drawn before it arrives, for `least_next_delay_ns`.
    next_draws: (bool, u64),
    frames: VecDeque<QueuedFrame>,
    /// The sample's first frame, in either direction, came at this time, from which a trace is replayed.
    pub origin_ns: u64,
    last_queued_ns: u64,
    last_due_ns: u64,
    last_ideal_due_ns: u64,
}

impl Shaper {
    pub fn new(shape: LinkShape, rate: Rate, jitter_table: JitterTable) -> Self {
        let mut shaper = Self {
            rate,
            jitter_table,
            rng: ChaCha8Rng::seed_from_u64(shape.seed),
            next_draw_is_loss: shape.loss.starts_with_loss,
            next_draws: (false, 0),
            shape,
            frames: VecDeque::new(),
            origin_ns: 0,
            last_queued_ns: 0,
            last_due_ns: 0,
            last_ideal_due_ns: 0,
        };
        shaper.take_draws();
        shaper
    }

    pub fn delay_ns(&self) -> u64 {
        self.shape.delay_ns
    }

    pub fn next_due_ns(&self) -> Option<u64> {
        self.frames.front().map(|frame| frame.due_ns)
    }

    /// Returns the least time from the next frame's arrival until it or any later frame is due. No frame
    /// overtakes another, but the jitter of the one after a lost frame is not known yet.
    pub fn least_next_delay_ns(&self) -> u64 {
        let (is_lost, delay_ns) = self.next_draws;
        if is_lost && self.shape.jitter_ns != 0 { 0 } else { delay_ns }
    }

    /// Drops a frame or schedules its departure. `lag_ns` is how much earlier the frame would have arrived if
    /// the relay had never been late.
    pub fn enqueue(&mut self, bytes: &[u8], arrival_ns: u64, lag_ns: u64) -> EnqueueOutcome {
        let (is_lost, delay_ns) = self.take_draws();
        if is_lost {
            return EnqueueOutcome::RandomLoss;
        }
        // Jitter never lets a frame overtake the previous frame.
        let queued_ns = (arrival_ns + delay_ns).max(self.last_queued_ns);
        self.last_queued_ns = queued_ns;
        let departed = self.frames.partition_point(|frame| frame.due_ns <= queued_ns);
        if self.frames.len() - departed >= self.shape.queue_packets {
            return EnqueueOutcome::QueueFull;
        }
        let finish_ns = |start_ns: u64| {
            self.origin_ns + self.rate.finish_ns(start_ns.saturating_sub(self.origin_ns), bytes.len() as u64)
        };
        let due_ns = finish_ns(queued_ns.max(self.last_due_ns));
        let ideal_queued_ns = arrival_ns.saturating_sub(lag_ns) + delay_ns;
        let ideal_due_ns = finish_ns(ideal_queued_ns.max(self.last_ideal_due_ns)).min(due_ns);
        (self.last_due_ns, self.last_ideal_due_ns) = (due_ns, ideal_due_ns);
        self.frames.push_back(QueuedFrame { bytes: bytes.to_vec(), due_ns, ideal_due_ns });
        EnqueueOutcome::DueAt(due_ns)
    }

    /// Removes and returns the oldest frame, if its departure time has come.
    pub fn dequeue(&mut self, now_ns: u64) -> Option<QueuedFrame> {
        if self.frames.front()?.due_ns <= now_ns { self.frames.pop_front() } else { None }
    }

    fn take_draws(&mut self) -> (bool, u64) {
        let draws = (self.draw_loss(), self.draw_delay_ns());
        std::mem::replace(&mut self.next_draws, draws)
    }

    /// Returns whether a frame is lost, and draws that outcome for the frame after it.
    fn draw_loss(&mut self) -> bool {
        let loss = self.shape.loss;
        let probability = if self.next_draw_is_loss { loss.after_loss } else { loss.after_delivery };
        std::mem::replace(&mut self.next_draw_is_loss, self.rng.random::<f64>() < probability)
    }

    /// Returns the propagation delay of one frame, with random jitter. A negative result is clipped to zero.
    fn draw_delay_ns(&mut self) -> u64 {
        let deviation = self.jitter_table[self.rng.random_range(..self.jitter_table.len())];
        self.shape.delay_ns.saturating_add_signed(self.shape.jitter_ns * i64::from(deviation) / JITTER_SCALE)
    }
}

#[cfg(test)]
pub mod tests;
