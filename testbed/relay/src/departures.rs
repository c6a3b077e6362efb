//! This module orders the departures of all lanes, and decides when the relay must next wake up.
//!
//! A wake-up costs more CPU time than forwarding a frame. So when many lanes are open, the relay lets a short
//! pause follow each wake-up, and then sends together all frames that fell due within it. Each frame limits
//! that pause to its own *slack*. What a frame loses by it is distortion, and is measured like any other.

use std::collections::BTreeMap;

use crate::lane::Side;

/// A frame has no slack on a link with a one-way delay of up to this, where distortion limits a run's speed.
const MAX_DELAY_WITHOUT_SLACK_NS: u64 = 20_000_000;
/// Its slack is at most the rest of the delay divided by this, which is under 0.25% of the delay.
const DELAYS_PER_SLACK: u64 = 400;
/// While the relay is behind, a frame lets those of shorter links pass for this many times its slack.
const SLACKS_BEFORE_URGENT: u64 = 8;
/// The most urgent frame is looked for among this many of the oldest.
const MAX_FRAMES_COMPARED: usize = 64;
/// The slack is also at most this much for each open lane, so a run with few lanes has next to none.
const SLACK_NS_PER_OPEN_LANE: u64 = 1000;

/// A `Departure` is the time at which the oldest frame of one direction of a lane is due.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Departure {
    pub due_ns: u64,
    pub lane: usize,
    pub sender: Side,
}

/// `Departures` holds the next departure of every direction that has a frame, with its link's slack.
#[derive(Default)]
pub struct Departures(BTreeMap<Departure, u64>);

impl Departures {
    pub fn insert(&mut self, departure: Departure, delay_ns: u64) {
        self.0.insert(departure, delay_ns.saturating_sub(MAX_DELAY_WITHOUT_SLACK_NS) / DELAYS_PER_SLACK);
    }

    pub fn remove(&mut self, departure: Departure) {
        self.0.remove(&departure);
    }

    /// Removes and returns the most urgent of the departures that are due.
    pub fn take_due(&mut self, now_ns: u64) -> Option<Departure> {
        let due = self.0.iter().take(MAX_FRAMES_COMPARED).take_while(|(each, _)| each.due_ns <= now_ns);
        let (&departure, _) =
            due.min_by_key(|&(each, slack_ns)| each.due_ns + SLACKS_BEFORE_URGENT * slack_ns)?;
        self.remove(departure);
        Some(departure)
    }

    /// Returns when a relay that goes to sleep at `now_ns` must wake up, or `None` if it holds no frame.
    pub fn wake_up_ns(&self, now_ns: u64, open_lanes: u64) -> Option<u64> {
        let mut wake_up_ns = u64::MAX;
        for (departure, &slack_ns) in &self.0 {
            if departure.due_ns >= wake_up_ns {
                break;
            }
            let slack_ns = slack_ns.min(open_lanes * SLACK_NS_PER_OPEN_LANE);
            wake_up_ns = wake_up_ns.min(departure.due_ns.max(now_ns + slack_ns));
        }
        (wake_up_ns < u64::MAX).then_some(wake_up_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes each frame's due time and its link's delay, in microseconds.
    fn departures_of(frames: &[(u64, u64)]) -> Departures {
        let mut departures = Departures::default();
        for (lane, (due_us, delay_us)) in frames.iter().enumerate() {
            departures
                .insert(Departure { due_ns: 1000 * due_us, lane, sender: Side::Client }, 1000 * delay_us);
        }
        departures
    }

    fn wake_up_us(frames: &[(u64, u64)], open_lanes: u64) -> Option<u64> {
        departures_of(frames).wake_up_ns(0, open_lanes).map(|ns| ns / 1000)
    }

    #[test]
    fn a_late_frame_of_a_long_link_yields_for_a_bounded_time_and_none_leaves_early() {
        let mut departures = departures_of(&[(0, 100_000), (1500, 1000), (1700, 1000), (2001, 0)]);
        let lanes: Vec<_> = std::iter::from_fn(|| departures.take_due(2_000_000)).map(|d| d.lane).collect();
        assert_eq!(lanes, [1, 0, 2]);
    }

    #[test]
    fn a_frame_waits_only_if_it_is_due_within_its_slack_and_many_lanes_are_open() {
        assert_eq!(wake_up_us(&[], 500), None);
        assert_eq!(wake_up_us(&[(10, 100_000)], 500), Some(200));
        assert_eq!(wake_up_us(&[(10, 100_000)], 50), Some(50));
        assert_eq!(wake_up_us(&[(10, 100_000)], 1), Some(10));
        assert_eq!(wake_up_us(&[(201, 100_000)], 500), Some(201));
    }

    #[test]
    fn a_frame_of_a_short_link_does_not_wait_for_an_earlier_one_of_a_long_link() {
        assert_eq!(wake_up_us(&[(10, 100_000), (30, 20_000), (40, 0)], 500), Some(30));
    }
}
