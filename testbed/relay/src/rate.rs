//! This module decides when a frame has been serialised: at a constant rate, or as a recorded trace allows.

use std::num::NonZeroU64;
use std::rc::Rc;

use serde::Deserialize;

const MS: u64 = 1_000_000;
/// A delivery opportunity of a Mahimahi trace carries an IP packet of 1,500 bytes and a header of 4.
const OPPORTUNITY_BYTES: u64 = 1504;
/// An Ethernet header is this much longer than the one that a trace allows for.
const LONGER_HEADER_BYTES: u64 = 14 - 4;

/// A `Trace` holds, for each millisecond, the number of delivery opportunities before it, and then their
/// total. It repeats for ever.
///
/// The opportunities of a millisecond are spread evenly over it, so a frame may use parts of several, and
/// what passes unused is lost. Capacity is counted in millionths of an opportunity.
#[derive(Deserialize)]
#[serde(from = "Vec<u16>")]
pub struct Trace(Vec<u64>);

impl From<Vec<u16>> for Trace {
    fn from(counts: Vec<u16>) -> Self {
        let sums = counts.into_iter().scan(0, |sum, count| {
            *sum += u64::from(count);
            Some(*sum)
        });
        Self(std::iter::once(0).chain(sums).collect())
    }
}

impl Trace {
    fn period_ms(&self) -> u64 {
        self.0.len() as u64 - 1
    }

    fn total(&self) -> u64 {
        self.0[self.0.len() - 1]
    }

    fn capacity_until(&self, at_ns: u64) -> u64 {
        let (periods, slot) = (at_ns / MS / self.period_ms(), (at_ns / MS % self.period_ms()) as usize);
        (periods * self.total() + self.0[slot]) * MS + (self.0[slot + 1] - self.0[slot]) * (at_ns % MS)
    }

    /// Returns when a capacity above 0 is reached. Rounding down keeps a frame from spilling over into a gap.
    fn time_of(&self, capacity: u64) -> u64 {
        let periods = (capacity - 1) / (self.total() * MS);
        let rest = capacity - periods * self.total() * MS;
        let slot = self.0.partition_point(|&before| before * MS < rest) - 1;
        (periods * self.period_ms() + slot as u64) * MS
            + (rest - self.0[slot] * MS) / (self.0[slot + 1] - self.0[slot])
    }
}

/// A `Rate` is the capacity of one direction of a link.
pub enum Rate {
    /// This many bits of whole Ethernet frames leave in each second.
    Constant(NonZeroU64),
    /// The sample begins this far into the trace.
    Traced(Rc<Trace>, u64),
}

impl Rate {
    /// Returns when a frame has left that takes the wire at `start_ns`. Both count from the sample's start.
    pub fn finish_ns(&self, start_ns: u64, frame_bytes: u64) -> u64 {
        match self {
            Self::Constant(rate_bps) => start_ns + frame_bytes * 8_000_000_000 / *rate_bps,
            Self::Traced(trace, offset_ns) => {
                let needed =
                    (frame_bytes.saturating_sub(LONGER_HEADER_BYTES) * MS / OPPORTUNITY_BYTES).max(1);
                (trace.time_of(trace.capacity_until(start_ns + offset_ns) + needed) - offset_ns).max(start_ns)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns when each of some frames leaves, in microseconds, if all are waiting from `start_ns` on.
    fn departures_us(counts: &[u16], offset_ms: u64, mut start_ns: u64, frames: &[u64]) -> Vec<u64> {
        let rate = Rate::Traced(Rc::new(counts.to_vec().into()), offset_ms * MS);
        let leave = |&frame_bytes| {
            start_ns = rate.finish_ns(start_ns, frame_bytes);
            (start_ns + 500) / 1000
        };
        frames.iter().map(leave).collect()
    }

    #[test]
    fn full_frames_take_one_opportunity_each_and_wait_out_a_gap_in_a_trace_that_repeats() {
        assert_eq!(departures_us(&[3, 0, 0, 1], 0, 0, &[1514; 6]), [333, 667, 1000, 4000, 4333, 4667]);
        assert_eq!(departures_us(&[3, 0, 0, 1], 1, 0, &[1514; 2]), [3000, 3333]);
    }

    #[test]
    fn small_frames_share_an_opportunity_and_an_unused_one_is_lost() {
        assert_eq!(departures_us(&[1, 0], 0, 0, &[386; 5]), [250, 500, 750, 1000, 2250]);
        assert_eq!(departures_us(&[1, 0], 0, 101 * MS, &[1514; 2]), [103_000, 105_000]);
    }
}
