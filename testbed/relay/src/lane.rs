//! Both directions of one connection's link, and the account of what the relay's lateness cost it.
//!
//! Summing every frame's lateness would count a late burst many times, and taking the largest would
//! miss that each round trip starts from the lateness of the last. So each side carries a lag: how far
//! behind a punctual relay's schedule its latest frame reached it. What that side sends next inherits
//! the lag, and loses it again where it would have waited for the wire anyway.

use crate::path::{Fate, Path};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Client, Self::Server];

    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }
}

/// The client's lag is remembered for so many frames, which is more than precede any first byte.
const REMEMBERED_FRAMES: usize = 1024;

pub struct Lane {
    /// By the side that sends into them.
    paths: [Path; 2],
    lag_ns: [u64; 2],
    /// When the first frames reached the client, and with what lag.
    client_lags_ns: Vec<(u64, u64)>,
    pub queue_drops: u64,
}

impl Lane {
    pub fn new(up: Path, down: Path) -> Self {
        Self { paths: [up, down], lag_ns: [0; 2], client_lags_ns: Vec::new(), queue_drops: 0 }
    }

    /// Takes a frame, and tells when it is due at the other side unless it was dropped.
    pub fn accept(&mut self, from: Side, bytes: &[u8], arrival_ns: u64) -> Option<u64> {
        match self.paths[from as usize].offer(bytes, arrival_ns, self.lag_ns[from as usize]) {
            Fate::Due(due_ns) => Some(due_ns),
            Fate::Lost => None,
            Fate::QueueFull => {
                self.queue_drops += 1;
                None
            }
        }
    }

    /// Gives the next frame from that side, if it is due. The caller sends it at once.
    pub fn release(&mut self, from: Side, now_ns: u64) -> Option<Vec<u8>> {
        let frame = self.paths[from as usize].take_due(now_ns)?;
        self.lag_ns[from.other() as usize] = now_ns - frame.ideal_ns;
        if from == Side::Server && self.client_lags_ns.len() < REMEMBERED_FRAMES {
            self.client_lags_ns.push((now_ns, now_ns - frame.ideal_ns));
        }
        Some(frame.bytes)
    }

    /// What the relay had added to the connection by then: the lag of the last frame to reach the client.
    pub fn late_ns(&self, at_ns: u64) -> u64 {
        match self.client_lags_ns.partition_point(|&(reached_ns, _)| reached_ns <= at_ns) {
            0 => 0,
            REMEMBERED_FRAMES => self.lag_ns[Side::Client as usize],
            count => self.client_lags_ns[count - 1].1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::path::tests::{FRAME, MS, independent, path};

    /// Carries one frame, releases it `late_ns` after it was due, and returns that time.
    fn hop(lane: &mut Lane, from: Side, at_ns: u64, late_ns: u64) -> u64 {
        let released_ns = lane.accept(from, &FRAME, at_ns).unwrap() + late_ns;
        lane.release(from, released_ns).unwrap();
        released_ns
    }

    #[test]
    fn lateness_adds_up_over_round_trips() {
        let mut lane = Lane::new(path(|_| ()), path(|_| ()));
        let mut now_ns = 0;
        for (from, late_ms) in [(Side::Client, 1), (Side::Server, 2), (Side::Client, 0), (Side::Server, 4)] {
            now_ns = hop(&mut lane, from, now_ns, late_ms * MS);
        }
        assert_eq!(lane.late_ns(now_ns), now_ns - 4 * 11 * MS);
        assert_eq!([0, now_ns - 1, now_ns].map(|at_ns| lane.late_ns(at_ns)), [0, 3 * MS, 7 * MS]);
    }

    #[test]
    fn a_late_burst_counts_once() {
        let mut lane = Lane::new(path(|_| ()), path(|_| ()));
        let dues: Vec<_> = (0..20).map(|_| lane.accept(Side::Server, &FRAME, 0).unwrap()).collect();
        for due_ns in dues {
            lane.release(Side::Server, due_ns + 3 * MS).unwrap();
        }
        assert_eq!(lane.late_ns(u64::MAX), 3 * MS);
    }

    #[test]
    fn a_late_acknowledgement_costs_nothing_while_the_wire_is_busy() {
        let mut lane = Lane::new(path(|_| ()), path(|_| ()));
        let mut dues: Vec<_> = (0..50).map(|_| lane.accept(Side::Server, &FRAME, 0).unwrap()).collect();
        let acknowledged_ns = hop(&mut lane, Side::Client, 0, 5 * MS);
        dues.extend(lane.accept(Side::Server, &FRAME, acknowledged_ns));
        for due_ns in dues {
            lane.release(Side::Server, due_ns).unwrap();
        }
        assert_eq!(lane.late_ns(u64::MAX), 0);
    }

    #[test]
    fn queue_drops_are_counted_and_random_losses_are_not() {
        let mut lane = Lane::new(path(|s| s.loss = independent(1.0)), path(|s| s.queue_packets = 3));
        for from in Side::BOTH {
            for _ in 0..5 {
                lane.accept(from, &FRAME, 0);
            }
        }
        assert_eq!(lane.queue_drops, 2);
    }
}
