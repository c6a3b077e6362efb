//! One direction of a link: loss, then a drop-tail queue, a wire and a delay. It reads no clock.
//!
//! A frame's departure follows from its arrival and from the departure planned for the frame before
//! it, never from when that one really left, so a late relay does not slow the wire.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub delay_ns: u64,
    /// Counts whole Ethernet frames, header included.
    pub rate_bps: NonZeroU64,
    pub loss: f64,
    /// Frames that may wait for the wire or be on it. Those that are only being delayed do not count.
    pub queue_packets: usize,
    /// The n-th frame meets the n-th draw from this seed.
    pub seed: u64,
}

impl Shape {
    /// netem's rule for when a frame leaves, given when the one before it does.
    fn departure_ns(&self, arrival_ns: u64, previous_ns: u64, bytes: usize) -> u64 {
        (arrival_ns + self.delay_ns).max(previous_ns) + bytes as u64 * 8_000_000_000 / self.rate_bps
    }
}

pub struct Frame {
    pub bytes: Vec<u8>,
    pub due_ns: u64,
    /// When it would be due if the relay had never been late in this connection.
    pub ideal_ns: u64,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    Due(u64),
    Lost,
    QueueFull,
}

pub struct Path {
    shape: Shape,
    /// Its stream is fixed for good, and those of like seeds are unrelated.
    draws: ChaCha8Rng,
    frames: VecDeque<Frame>,
    last_due_ns: u64,
    last_ideal_ns: u64,
}

impl Path {
    pub fn new(shape: Shape) -> Self {
        let draws = ChaCha8Rng::seed_from_u64(shape.seed);
        Self { shape, draws, frames: VecDeque::new(), last_due_ns: 0, last_ideal_ns: 0 }
    }

    /// Takes a frame from a sender that the relay's earlier lateness has set back by `lag_ns`.
    pub fn offer(&mut self, bytes: &[u8], arrival_ns: u64, lag_ns: u64) -> Fate {
        if self.draws.random::<f64>() < self.shape.loss {
            return Fate::Lost;
        }
        let past_the_wire = self.frames.partition_point(|f| f.due_ns <= arrival_ns + self.shape.delay_ns);
        if self.frames.len() - past_the_wire >= self.shape.queue_packets {
            return Fate::QueueFull;
        }
        let due_ns = self.shape.departure_ns(arrival_ns, self.last_due_ns, bytes.len());
        let ideal_ns =
            self.shape.departure_ns(arrival_ns.saturating_sub(lag_ns), self.last_ideal_ns, bytes.len());
        (self.last_due_ns, self.last_ideal_ns) = (due_ns, ideal_ns);
        self.frames.push_back(Frame { bytes: bytes.to_vec(), due_ns, ideal_ns });
        Fate::Due(due_ns)
    }

    pub fn take_due(&mut self, now_ns: u64) -> Option<Frame> {
        if self.frames.front()?.due_ns <= now_ns { self.frames.pop_front() } else { None }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const MS: u64 = 1_000_000;
    /// Takes 1 ms on `SHAPE`.
    pub const FRAME: [u8; 125] = [0; 125];
    pub const SHAPE: Shape = Shape {
        delay_ns: 10 * MS,
        rate_bps: NonZeroU64::new(1_000_000).unwrap(),
        loss: 0.0,
        queue_packets: usize::MAX,
        seed: 1,
    };

    fn losses(loss: f64, seed: u64) -> Vec<bool> {
        let mut path = Path::new(Shape { loss, seed, ..SHAPE });
        (0..100_000).map(|_| path.offer(&[], 0, 0) == Fate::Lost).collect()
    }

    fn count(lost: impl IntoIterator<Item = bool>) -> usize {
        lost.into_iter().filter(|&lost| lost).count()
    }

    #[test]
    fn a_burst_leaves_at_the_rate_after_the_delay() {
        let mut path = Path::new(SHAPE);
        let fates = [0; 3].map(|at| path.offer(&FRAME, at, 0));
        assert_eq!(fates, [11, 12, 13].map(|ms| Fate::Due(ms * MS)));
    }

    #[test]
    fn an_idle_wire_earns_no_credit() {
        let mut path = Path::new(SHAPE);
        let fates = [0, 500, 500].map(|ms| path.offer(&FRAME, ms * MS, 0));
        assert_eq!(fates, [11, 511, 512].map(|ms| Fate::Due(ms * MS)));
    }

    #[test]
    fn frames_leave_in_order_and_never_early() {
        let mut path = Path::new(SHAPE);
        path.offer(&[1; 125], 0, 0);
        path.offer(&[2; 125], 0, 0);
        assert!(path.take_due(11 * MS - 1).is_none());
        assert_eq!(path.take_due(11 * MS).unwrap().bytes, [1; 125]);
        assert!(path.take_due(11 * MS).is_none());
        assert_eq!(path.take_due(12 * MS).unwrap().bytes, [2; 125]);
    }

    #[test]
    fn a_full_queue_drops_the_newcomer_until_the_wire_frees_a_place() {
        let mut path = Path::new(Shape { queue_packets: 2, ..SHAPE });
        let fates = [0, 0, 0, MS - 1, MS].map(|at| path.offer(&FRAME, at, 0));
        let expected =
            [Fate::Due(11 * MS), Fate::Due(12 * MS), Fate::QueueFull, Fate::QueueFull, Fate::Due(13 * MS)];
        assert_eq!(fates, expected);
    }

    #[test]
    fn frames_in_flight_take_no_place_in_the_queue() {
        let mut path = Path::new(Shape { queue_packets: 1, ..SHAPE });
        assert!((0..10).all(|ms| path.offer(&FRAME, ms * MS, 0) == Fate::Due((ms + 11) * MS)));
    }

    #[test]
    fn loss_has_the_rate_asked_for_and_no_memory() {
        // The bounds are four standard deviations: sqrt(n p (1 - p)) is 95, and about 34 for the pairs.
        let lost = losses(0.1, 1);
        assert!(count(lost.iter().copied()).abs_diff(10_000) < 380);
        assert!(count(lost.windows(2).map(|pair| pair[0] && pair[1])).abs_diff(1_000) < 136);
        assert_eq!(count(losses(0.0, 1)), 0);
        assert_eq!(count(losses(1.0, 1)), 100_000);
    }

    #[test]
    fn loss_follows_from_the_seed() {
        assert_eq!(losses(0.1, 1), losses(0.1, 1));
        let in_both = count(losses(0.1, 1).into_iter().zip(losses(0.1, 2)).map(|(a, b)| a && b));
        assert!(in_both.abs_diff(1_000) < 126);
    }
}
