//! Counts the round trips that a handshake needed, from the packets that its two ends sent.
//!
//! Each packet gets a depth: the number of times that the link had to be crossed, one after another,
//! for it to arrive. A SYN has depth 1. Any other packet is one deeper than the deepest of these:
//!
//! - the data that it acknowledges, which it may be the answer to;
//! - the ACK that made room for it in the congestion window, which grows by a segment for each one
//!   acknowledged;
//! - the ACK that made room for it in the receive window;
//! - the ACK that Nagle's algorithm held it back for.
//!
//! An ACK that merely happened to come first adds nothing, so the count is the same at any RTT and
//! bandwidth, and however long an end computes. A retransmission adds nothing either.

/// The kernel sends a segment that Nagle's algorithm has held back within this time of the ACK.
const AT_ONCE_NS: u64 = 100_000;
/// A program's consecutive writes are closer together than this, and an ACK may fall between them.
const PAUSE_NS: u64 = 1_000_000;

/// One packet. Positions are in its own or its peer's stream, in which the SYN is byte 0.
#[derive(Clone, Copy)]
pub struct Packet {
    pub is_up: bool,
    pub sent_ns: u64,
    pub arrived_ns: Option<u64>,
    pub start: u32,
    pub end: u32,
    pub acknowledged: u32,
    pub window_end: u32,
}

#[derive(Debug, PartialEq, serde::Serialize)]
pub struct Counts {
    pub round_trips: u32,
    pub segments_down: u32,
}

/// The first transmission of some data.
struct Segment {
    end: u32,
    depth: u32,
    packet: Packet,
}

#[derive(Default)]
struct Sender {
    /// Each with its depth.
    packets: Vec<(Packet, u32)>,
    segments: Vec<Segment>,
    /// The index of the first segment of the flight, which is what it has sent since the peer's last data.
    flight: usize,
    /// The congestion window at the start of the flight, in segments.
    window: usize,
}

impl Sender {
    /// The depth of the segment with which its stream reached that position.
    fn depth_at(&self, position: u32) -> u32 {
        self.segments.iter().find(|segment| segment.end >= position).map_or(0, |segment| segment.depth)
    }

    fn first_depth(&self, wanted: impl Fn(&Packet) -> bool) -> Option<u32> {
        self.packets.iter().find(|(packet, _)| wanted(packet)).map(|&(_, depth)| depth)
    }

    fn send(&mut self, packet: Packet, peer: &Sender, segment_bytes: u32) {
        let mut depth = 1 + if packet.acknowledged > 0 { peer.depth_at(packet.acknowledged) } else { 0 };
        // With segmentation offload, one packet holds several segments.
        for start in (packet.start..packet.end).step_by(segment_bytes as usize) {
            let end = packet.end.min(start.saturating_add(segment_bytes));
            let last = self.segments.last();
            if last.is_some_and(|last| end <= last.end) {
                continue;
            }
            depth = depth.max(last.map_or(0, |last| last.depth));
            if last.is_some_and(|last| last.end == 1 || last.packet.acknowledged < packet.acknowledged) {
                self.flight = self.segments.len();
            }
            let awaited = [
                self.congestion_window_ack(peer),
                peer.first_depth(|ack| ack.window_end >= end).filter(|_| start > 0),
                self.nagle_ack(&packet, peer, segment_bytes),
            ];
            depth = awaited.into_iter().flatten().fold(depth, |most, ack| most.max(ack + 1));
            self.segments.push(Segment { end, depth, packet });
        }
        self.packets.push((packet, depth));
    }

    /// The depth of the ACK without which the flight's next segment could not leave.
    fn congestion_window_ack(&mut self, peer: &Sender) -> Option<u32> {
        let flight = &self.segments[self.flight..];
        let needed = &flight[flight.len().checked_sub(self.window)? / 2];
        let depth = peer.first_depth(|ack| ack.acknowledged >= needed.end);
        // It left without that ACK, so an earlier flight has grown the window.
        self.window += usize::from(depth.is_none());
        depth
    }

    /// The depth of the ACK of a short segment, if this packet left just when that arrived.
    fn nagle_ack(&self, packet: &Packet, peer: &Sender, segment_bytes: u32) -> Option<u32> {
        let is_short = |own: &&Segment| !(own.packet.end - own.packet.start).is_multiple_of(segment_bytes);
        let short = self.segments[self.flight..].iter().rfind(is_short)?;
        let (ack, depth) = peer.packets.iter().find(|(ack, _)| ack.acknowledged >= short.end)?;
        let has_paused = packet.sent_ns > self.segments.last()?.packet.sent_ns + PAUSE_NS;
        (has_paused && packet.sent_ns.checked_sub(ack.arrived_ns?)? < AT_ONCE_NS).then_some(*depth)
    }
}

/// What it took for the client to have `bytes_down` of the server's data. TCP's own round trip is one.
///
/// The packets are in the order in which they were sent. `initcwnd` has the client's, then the server's.
pub fn count(
    packets: &[Packet],
    bytes_down: u32,
    initcwnd: [usize; 2],
    segment_bytes: u32,
) -> Option<Counts> {
    let [mut client, mut server] =
        initcwnd.map(|window| Sender { window: window.max(1), ..Sender::default() });
    for &packet in packets {
        if packet.is_up {
            client.send(packet, &server, segment_bytes);
            continue;
        }
        server.send(packet, &client, segment_bytes);
        if let Some(index) = server.segments.iter().position(|segment| segment.end > bytes_down) {
            // The SYN-ACK is at index 0, and holds no data.
            return Some(Counts {
                round_trips: server.segments[index].depth / 2,
                segments_down: index as u32,
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: u32 = 1000;
    const MS: u64 = 1_000_000;

    /// A connection whose packets leave a millisecond apart, and arrive at once.
    struct Script {
        packets: Vec<Packet>,
        sent: [u32; 2],
        window: u32,
    }

    impl Script {
        /// Up to the client's hello. The client's receive window stays at `window` bytes.
        fn new(window: u32) -> Self {
            let mut script = Self { packets: Vec::new(), sent: [0; 2], window };
            script.send(true, 1).send(false, 1).send(true, 200);
            script
        }

        /// The packet acknowledges all that the peer has sent.
        fn send(&mut self, is_up: bool, bytes: u32) -> &mut Self {
            let (own, sent_ns) = (usize::from(!is_up), self.packets.len() as u64 * MS);
            let (start, acknowledged) = (self.sent[own], self.sent[1 - own]);
            self.sent[own] += bytes;
            let window_end = acknowledged.max(1) + self.window;
            let (end, arrived_ns) = (start + bytes, Some(sent_ns));
            self.packets.push(Packet { is_up, sent_ns, arrived_ns, start, end, acknowledged, window_end });
            self
        }

        /// Each segment is acknowledged before the next leaves, as on a link with no delay.
        fn flight(&mut self, segments: u32) -> &mut Self {
            (0..segments).fold(self, |script, _| script.send(false, FULL).send(true, 0))
        }

        fn round_trips(&self) -> u32 {
            count(&self.packets, self.sent[1] - 1, [10, 10], FULL).unwrap().round_trips
        }
    }

    #[test]
    fn slow_start_carries_ten_then_twenty_then_forty_segments_however_soon_the_acks_come() {
        let counts = [1, 10, 11, 30, 31, 70, 71].map(|size| Script::new(1 << 20).flight(size).round_trips());
        assert_eq!(counts, [2, 2, 3, 3, 4, 4, 5]);
    }

    #[test]
    fn a_receive_window_of_four_segments_carries_four_a_round_trip() {
        assert_eq!([4, 5, 8, 9].map(|size| Script::new(4 * FULL).flight(size).round_trips()), [2, 3, 3, 4]);
    }

    #[test]
    fn a_second_hello_takes_a_round_trip_and_starts_a_new_flight() {
        let retried = |size| Script::new(1 << 20).send(false, 90).send(true, 200).flight(size).round_trips();
        assert_eq!([10, 11].map(retried), [3, 4]);
    }

    #[test]
    fn a_server_that_computes_between_two_writes_takes_no_round_trip_and_one_under_nagle_does() {
        let mut script = Script::new(1 << 20);
        assert_eq!(script.send(false, 130).send(true, 0).send(false, 900).round_trips(), 2);
        let [.., ack, last] = &mut script.packets[..] else { unreachable!() };
        ack.arrived_ns = Some(last.sent_ns - 10_000);
        assert_eq!(script.round_trips(), 3);
    }

    #[test]
    fn a_batch_counts_as_its_segments_and_a_retransmission_as_none() {
        let mut script = Script::new(1 << 20);
        script.send(false, 10 * FULL).send(true, 0);
        script.packets.push(script.packets[3]);
        script.send(false, FULL + 1);
        let counts = count(&script.packets, 11 * FULL + 1, [10, 10], FULL);
        assert_eq!(counts, Some(Counts { round_trips: 3, segments_down: 12 }));
    }
}
