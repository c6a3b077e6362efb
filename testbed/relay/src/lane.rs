//! This module joins the two directions of a lane's link, and measures the distortion that the relay causes.
//!
//! The relay is a process, so it sends each frame a little after the frame is due. Distortion is the time
//! that those delays add to the connection. Their sum would count a late burst once for each of its frames.
//! Their maximum would miss that each round trip starts as late as the previous one ended.
//!
//! So the shaper gives every frame a second, ideal departure time: the one that it would have if the relay
//! had never been late. Each side of the lane has a *lag*, which is how long after its ideal time the latest
//! frame reached that side. The next frames from that side are taken to be answers, which a punctual relay
//! would have received earlier by the lag. Lag therefore adds up over round trips, and vanishes where a frame
//! would have queued behind others anyway. The distortion at any moment is the client's lag at that moment.
//! The connections of a page share their side's lag, as they share the link and wait for each other.

use crate::shaper::{EnqueueOutcome, Shaper};

/// A `Side` is one end of a lane. Arrays of two are indexed by it, so they hold the client's value first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Client, Self::Server];

    pub fn opposite(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }
}

/// A lane records the client's lag for this many frames, more than ever precede a response's first byte.
/// The distortion at any later time is taken to be the client's final lag.
const MAX_LAG_HISTORY_FRAMES: usize = 1024;

/// A `LaneLink` is the emulated link of one lane, in both directions, for the length of one connection.
pub struct LaneLink {
    shaper_by_sender: [Shaper; 2],
    lag_ns_by_side: [u64; 2],
    /// Each entry holds the time at which a frame reached the client, and the client's lag after that frame.
    client_lag_history: Vec<(u64, u64)>,
    has_begun: bool,
    pub queue_drops: u64,
}

impl LaneLink {
    pub fn new(shaper_by_sender: [Shaper; 2]) -> Self {
        Self {
            shaper_by_sender,
            lag_ns_by_side: [0; 2],
            client_lag_history: Vec::new(),
            has_begun: false,
            queue_drops: 0,
        }
    }

    pub fn shaper(&self, sender: Side) -> &Shaper {
        &self.shaper_by_sender[sender as usize]
    }

    /// Returns the least time for which the link will hold any frame that it has not been given yet.
    pub fn least_next_delay_ns(&self) -> u64 {
        self.shaper(Side::Client).least_next_delay_ns().min(self.shaper(Side::Server).least_next_delay_ns())
    }

    /// Puts a frame on the link. Returns when it is due at the other side, or `None` if the link dropped it.
    pub fn enqueue(&mut self, sender: Side, bytes: &[u8], arrival_ns: u64) -> Option<u64> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.shaper_by_sender.iter_mut().for_each(|shaper| shaper.origin_ns = arrival_ns);
        }
        let lag_ns = self.lag_ns_by_side[sender as usize];
        let admission = self.shaper_by_sender[sender as usize].enqueue(bytes, arrival_ns, lag_ns);
        self.queue_drops += u64::from(admission == EnqueueOutcome::QueueFull);
        if let EnqueueOutcome::DueAt(due_ns) = admission { Some(due_ns) } else { None }
    }

    /// Returns the next frame from `sender` if it is due. The frame counts as delivered at `now_ns`, so the
    /// caller must send it at once.
    pub fn dequeue(&mut self, sender: Side, now_ns: u64) -> Option<Vec<u8>> {
        let frame = self.shaper_by_sender[sender as usize].dequeue(now_ns)?;
        let lag_ns = now_ns - frame.ideal_due_ns;
        self.lag_ns_by_side[sender.opposite() as usize] = lag_ns;
        if sender == Side::Server && self.client_lag_history.len() < MAX_LAG_HISTORY_FRAMES {
            self.client_lag_history.push((now_ns, lag_ns));
        }
        Some(frame.bytes)
    }

    /// Returns the time that the relay's delays had added to the connection by `at_ns`, on the
    /// monotonic clock.
    pub fn distortion_ns(&self, at_ns: u64) -> u64 {
        match self.client_lag_history.partition_point(|&(delivered_ns, _)| delivered_ns <= at_ns) {
            0 => 0,
            MAX_LAG_HISTORY_FRAMES => self.lag_ns_by_side[Side::Client as usize],
            count => self.client_lag_history[count - 1].1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shaper::tests::{MILLISECOND_FRAME, MS, independent_loss, shaper_with};

    fn lossless_link() -> LaneLink {
        LaneLink::new([shaper_with(|_| ()), shaper_with(|_| ())])
    }

    /// Sends one frame across the link, delivers it `late_ns` after it is due, and returns the delivery time.
    fn deliver_late(link: &mut LaneLink, sender: Side, sent_ns: u64, late_ns: u64) -> u64 {
        let delivered_ns = link.enqueue(sender, &MILLISECOND_FRAME, sent_ns).unwrap() + late_ns;
        link.dequeue(sender, delivered_ns).unwrap();
        delivered_ns
    }

    /// Enqueues frames from the server at time 0, and returns when each is due.
    fn enqueue_burst(link: &mut LaneLink, frames: usize) -> Vec<u64> {
        (0..frames).map(|_| link.enqueue(Side::Server, &MILLISECOND_FRAME, 0).unwrap()).collect()
    }

    #[test]
    fn distortion_adds_up_over_round_trips() {
        let mut link = lossless_link();
        let mut now_ns = 0;
        for (sender, late_ms) in [(Side::Client, 1), (Side::Server, 2), (Side::Client, 0), (Side::Server, 4)]
        {
            now_ns = deliver_late(&mut link, sender, now_ns, late_ms * MS);
        }
        assert_eq!(link.distortion_ns(now_ns), now_ns - 4 * 11 * MS);
        assert_eq!([0, now_ns - 1, now_ns].map(|at_ns| link.distortion_ns(at_ns)), [0, 3 * MS, 7 * MS]);
    }

    #[test]
    fn a_late_burst_counts_once_in_the_distortion() {
        let mut link = lossless_link();
        for due_ns in enqueue_burst(&mut link, 20) {
            link.dequeue(Side::Server, due_ns + 3 * MS).unwrap();
        }
        assert_eq!(link.distortion_ns(u64::MAX), 3 * MS);
    }

    #[test]
    fn a_late_ack_adds_no_distortion_while_the_wire_is_busy() {
        let mut link = lossless_link();
        let mut due_times_ns = enqueue_burst(&mut link, 50);
        let acked_ns = deliver_late(&mut link, Side::Client, 0, 5 * MS);
        due_times_ns.extend(link.enqueue(Side::Server, &MILLISECOND_FRAME, acked_ns));
        for due_ns in due_times_ns {
            link.dequeue(Side::Server, due_ns).unwrap();
        }
        assert_eq!(link.distortion_ns(u64::MAX), 0);
    }

    #[test]
    fn queue_drops_are_counted_and_random_losses_are_not() {
        let lossy = shaper_with(|shape| shape.loss = independent_loss(1.0));
        let mut link = LaneLink::new([lossy, shaper_with(|shape| shape.queue_packets = 3)]);
        for sender in Side::BOTH {
            for _ in 0..5 {
                link.enqueue(sender, &MILLISECOND_FRAME, 0);
            }
        }
        assert_eq!(link.queue_drops, 2);
    }
}
