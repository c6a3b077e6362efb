//! This module counts the round trips that a handshake needed, from the packets that its two ends sent.
//!
//! Dividing the handshake's time by the RTT would mix in computing time and serialisation delay. Instead each
//! packet gets a *depth*: the number of times that the link had to be crossed, one after another, for that
//! packet to arrive. The client's SYN has depth 1. Any other packet is one deeper than the deepest of these:
//!
//! - the data that it acknowledges, which it may be the answer to;
//! - the ACK that made room for it in the congestion window, which in slow start grows by one segment for
//!   each segment acknowledged;
//! - the ACK that made room for it in the receive window;
//! - the ACK that Nagle's algorithm held it back for.
//!
//! The number of round trips is half the depth of the server's last handshake segment. An ACK that merely
//! happened to come first adds nothing, so the count is the same at any RTT and bandwidth, and however long
//! an end computes. A retransmission adds nothing either.

use crate::lane::Side;

/// A segment that Nagle's algorithm has held back leaves within this time of the ACK that releases it.
const MAX_NAGLE_RELEASE_NS: u64 = 100_000;
/// A program's consecutive writes are closer together than this, and an ACK can fall between them by chance.
/// So only a longer gap between two segments is put down to Nagle's algorithm.
const MIN_NAGLE_GAP_NS: u64 = 1_000_000;

/// A `HandshakePacket` is one TCP packet, with relative sequence numbers: each side's SYN is number 0.
#[derive(Clone, Copy)]
pub struct HandshakePacket {
    pub sender: Side,
    pub sent_ns: u64,
    pub arrived_ns: Option<u64>,
    pub sequence_start: u32,
    pub sequence_end: u32,
    pub ack_number: u32,
    /// `rwnd_end` is the right edge of the receive window that the packet advertises to the peer.
    pub rwnd_end: u32,
}

/// A `PacketWithDepth` pairs a packet with the number of consecutive link crossings that it took to arrive.
type PacketWithDepth = (HandshakePacket, u32);

/// `HandshakeCounts` holds the round trips of a handshake, TCP's included, and the server's
/// data segments in it.
#[derive(Debug, PartialEq, serde::Serialize)]
pub struct HandshakeCounts {
    pub round_trips: u32,
    pub segments_down: u32,
}

/// A `Segment` is the first transmission of a SYN or of at most one MSS of data.
struct Segment {
    sequence_end: u32,
    /// The depth is the number of consecutive link crossings that it took for the segment to arrive.
    depth: u32,
    packet: HandshakePacket,
}

/// A `SendHistory` holds what one end of the connection has sent so far, and that end's congestion window.
#[derive(Default)]
struct SendHistory {
    packets_with_depth: Vec<PacketWithDepth>,
    segments: Vec<Segment>,
    /// The current flight starts at this index of `segments`. A flight is all that an end has sent since it
    /// last received data from its peer.
    flight_start_index: usize,
    /// The congestion window is counted in segments, as it was at the start of the current flight.
    flight_cwnd: usize,
}

impl SendHistory {
    /// Returns the depth of the segment with which this end's stream reached the given sequence number.
    fn causal_depth_at_sequence(&self, sequence: u32) -> u32 {
        let segment = self.segments.iter().find(|segment| segment.sequence_end >= sequence);
        segment.map_or(0, |segment| segment.depth)
    }

    /// Returns the earliest packet from this end that satisfies the predicate, with that packet's depth.
    fn find_packet(&self, predicate: impl Fn(&HandshakePacket) -> bool) -> Option<PacketWithDepth> {
        self.packets_with_depth.iter().copied().find(|(packet, _)| predicate(packet))
    }

    /// Appends a packet that this end sent, and works out its depth from what the peer had sent before it.
    fn add_packet(&mut self, packet: HandshakePacket, peer: &Self, segment_bytes: u32) {
        let mut depth =
            1 + if packet.ack_number > 0 { peer.causal_depth_at_sequence(packet.ack_number) } else { 0 };
        // A packet holds several segments if the sender uses segmentation offload (GSO).
        for start in (packet.sequence_start..packet.sequence_end).step_by(segment_bytes as usize) {
            let sequence_end = packet.sequence_end.min(start.saturating_add(segment_bytes));
            if let Some(previous) = self.segments.last() {
                if sequence_end <= previous.sequence_end {
                    continue;
                }
                depth = depth.max(previous.depth);
                // A new flight starts after the SYN, and whenever new data has come from the peer.
                if previous.sequence_end == 1 || previous.packet.ack_number < packet.ack_number {
                    self.flight_start_index = self.segments.len();
                }
            }
            let awaited_acks = [
                self.find_ack_that_opened_cwnd(peer),
                peer.find_packet(|ack| ack.rwnd_end >= sequence_end).filter(|_| start > 0),
                self.find_nagle_ack(&packet, peer, segment_bytes),
            ];
            depth = awaited_acks.iter().flatten().map(|(_, ack_depth)| ack_depth + 1).fold(depth, u32::max);
            self.segments.push(Segment { sequence_end, depth, packet });
        }
        self.packets_with_depth.push((packet, depth));
    }

    /// Returns the ACK, with its depth, without which the congestion window had no room for the next segment.
    /// In slow start, each acknowledged segment makes room for two more.
    fn find_ack_that_opened_cwnd(&mut self, peer: &Self) -> Option<PacketWithDepth> {
        let flight = &self.segments[self.flight_start_index..];
        let must_be_acked = &flight[flight.len().checked_sub(self.flight_cwnd)? / 2];
        let ack = peer.find_packet(|ack| ack.ack_number >= must_be_acked.sequence_end);
        // A segment that left before the ACK it seemed to need shows that an earlier flight grew the window.
        self.flight_cwnd += usize::from(ack.is_none());
        ack
    }

    /// Returns the ACK, with its depth, that Nagle's algorithm held `packet` back for. That is the ACK of the
    /// flight's last short segment, if the sender had paused and `packet` left just as the ACK arrived.
    fn find_nagle_ack(&self, packet: &HandshakePacket, peer: &Self, mss: u32) -> Option<PacketWithDepth> {
        let is_short = |sent: HandshakePacket| !(sent.sequence_end - sent.sequence_start).is_multiple_of(mss);
        let flight = &self.segments[self.flight_start_index..];
        let short_segment = flight.iter().rfind(|segment| is_short(segment.packet))?;
        let (ack, depth) = peer.find_packet(|ack| ack.ack_number >= short_segment.sequence_end)?;
        let has_paused = packet.sent_ns > self.segments.last()?.packet.sent_ns + MIN_NAGLE_GAP_NS;
        let since_ack_ns = packet.sent_ns.checked_sub(ack.arrived_ns?)?;
        (has_paused && since_ack_ns < MAX_NAGLE_RELEASE_NS).then_some((ack, depth))
    }
}

/// Counts the round trips and segments that it took to bring the client the server's first `bytes_down`
/// bytes. Returns `None` if the server sent fewer bytes.
///
/// The packets must be in the order in which they were sent. `initcwnd` has the client's, then the server's.
pub fn count_round_trips_and_segments(
    packets: &[HandshakePacket],
    bytes_down: u32,
    initcwnd: [usize; 2],
    segment_bytes: u32,
) -> Option<HandshakeCounts> {
    let [mut client, mut server] =
        initcwnd.map(|cwnd| SendHistory { flight_cwnd: cwnd.max(1), ..SendHistory::default() });
    for &packet in packets {
        if packet.sender == Side::Client {
            client.add_packet(packet, &server, segment_bytes);
            continue;
        }
        server.add_packet(packet, &client, segment_bytes);
        if let Some(index) = server.segments.iter().position(|segment| segment.sequence_end > bytes_down) {
            // The server's segment 0 is its SYN-ACK, so a segment's index is also the number of
            // data segments.
            let round_trips = server.segments[index].depth / 2;
            return Some(HandshakeCounts { round_trips, segments_down: index as u32 });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::Side::{Client, Server};
    use super::*;

    const MSS: u32 = 1000;
    const MS: u64 = 1_000_000;
    const LARGE_RWND: u32 = 1 << 20;

    /// A `ScriptedConnection` makes up packets that leave a millisecond apart and arrive at once.
    struct ScriptedConnection {
        packets: Vec<HandshakePacket>,
        snd_nxt_by_side: [u32; 2],
        rwnd_bytes: u32,
    }

    /// Returns a connection that has sent SYN, SYN-ACK and ClientHello, and whose receive
    /// windows never change.
    fn after_client_hello(rwnd_bytes: u32) -> ScriptedConnection {
        let mut connection = ScriptedConnection { packets: Vec::new(), snd_nxt_by_side: [0; 2], rwnd_bytes };
        connection.send(Client, 1).send(Server, 1).send(Client, 200);
        connection
    }

    impl ScriptedConnection {
        /// Appends a packet that acknowledges everything that the peer has sent.
        fn send(&mut self, sender: Side, bytes: u32) -> &mut Self {
            let sent_ns = self.packets.len() as u64 * MS;
            let [sequence_start, ack_number] =
                [sender, sender.opposite()].map(|side| self.snd_nxt_by_side[side as usize]);
            self.snd_nxt_by_side[sender as usize] += bytes;
            self.packets.push(HandshakePacket {
                sender,
                sent_ns,
                arrived_ns: Some(sent_ns),
                sequence_start,
                sequence_end: sequence_start + bytes,
                ack_number,
                rwnd_end: ack_number.max(1) + self.rwnd_bytes,
            });
            self
        }

        /// Appends full segments from the server. Each is acknowledged before the next, as if the RTT were 0.
        fn send_server_flight(&mut self, segments: u32) -> &mut Self {
            (0..segments).fold(self, |connection, _| connection.send(Server, MSS).send(Client, 0))
        }

        fn round_trips(&self) -> u32 {
            count_round_trips_and_segments(&self.packets, self.snd_nxt_by_side[1] - 1, [10, 10], MSS)
                .unwrap()
                .round_trips
        }
    }

    #[test]
    fn slow_start_carries_ten_then_twenty_then_forty_segments_however_soon_the_acks_come() {
        let round_trips =
            |segments| after_client_hello(LARGE_RWND).send_server_flight(segments).round_trips();
        assert_eq!([1, 10, 11, 30, 31, 70, 71].map(round_trips), [2, 2, 3, 3, 4, 4, 5]);
    }

    #[test]
    fn a_receive_window_of_four_segments_carries_four_per_round_trip() {
        let round_trips = |segments| after_client_hello(4 * MSS).send_server_flight(segments).round_trips();
        assert_eq!([4, 5, 8, 9].map(round_trips), [2, 3, 3, 4]);
    }

    #[test]
    fn a_hello_retry_takes_a_round_trip_and_starts_a_new_flight() {
        let round_trips = |segments| {
            let mut connection = after_client_hello(LARGE_RWND);
            connection.send(Server, 90).send(Client, 200).send_server_flight(segments).round_trips()
        };
        assert_eq!([10, 11].map(round_trips), [3, 4]);
    }

    #[test]
    fn computing_between_two_writes_takes_no_round_trip_but_nagles_algorithm_does() {
        let mut connection = after_client_hello(LARGE_RWND);
        assert_eq!(connection.send(Server, 130).send(Client, 0).send(Server, 900).round_trips(), 2);
        let [.., ack, last] = &mut connection.packets[..] else { unreachable!() };
        ack.arrived_ns = Some(last.sent_ns - 10_000);
        assert_eq!(connection.round_trips(), 3);
    }

    #[test]
    fn a_gso_packet_counts_as_its_segments_and_a_retransmission_as_none() {
        let mut connection = after_client_hello(LARGE_RWND);
        connection.send(Server, 10 * MSS).send(Client, 0);
        connection.packets.push(connection.packets[3]);
        connection.send(Server, MSS + 1);
        let counts = count_round_trips_and_segments(&connection.packets, 11 * MSS + 1, [10, 10], MSS);
        assert_eq!(counts, Some(HandshakeCounts { round_trips: 3, segments_down: 12 }));
    }
}
