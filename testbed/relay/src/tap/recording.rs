//! This module records the packets on one lane: when each left its sender and reached its receiver.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::header::PacketHeader;
use super::round_trips::HandshakePacket;
use crate::lane::Side;
use crate::packet_ring::ReceivedFrame;

/// No handshake has this many packets in one direction, so counting its round trips needs no more.
const MAX_HANDSHAKE_PACKETS: usize = 512;
/// A link keeps packets in order, but two CPUs that send at once may not. So a sent packet is looked for
/// among this many of the oldest arrivals that have not been matched yet.
const REORDER_WINDOW_PACKETS: usize = 64;

/// A `CaptureLevel` says how much the tap returns about a connection. Each level includes the ones before it.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum CaptureLevel {
    /// The tap returns only the numbers of round trips, segments and retransmissions.
    Counts,
    /// The tap also returns a trace with the times and sizes of all packets.
    Headers,
    /// The tap also returns a pcapng capture of the whole frames, as the client's interface saw them.
    Frames,
}

/// A `TracedPacket` is one row of a packet trace, and reaches Python as a JSON array.
///
/// Its fields are: whether the client sent it; when it was sent and when it arrived, if it did,
/// in nanoseconds on the sample's clock; its relative sequence number; its length in sequence
/// numbers; and its frame's size.
#[derive(Debug, PartialEq, Serialize)]
pub struct TracedPacket(bool, i64, Option<i64>, u32, u32, u32);

/// A `CapturedFrame` is a copy of a whole Ethernet frame, with the kernel's timestamp, for a pcapng file.
pub struct CapturedFrame {
    pub unix_ns: u64,
    pub bytes: Vec<u8>,
    sender: Side,
    header: PacketHeader,
}

/// A `ClientFrame` is a packet as the client's interface saw it, and reaches Python as a JSON array.
///
/// Its fields are: its time on the wall clock; whether the client sent it; the client's port; whether it is
/// UDP; whether it is a SYN; its sequence number; and its payload, in Base64.
#[derive(Serialize)]
pub struct ClientFrame(u64, bool, u16, bool, bool, u32, String);

/// No client of a sample opens more connections than this, and the packets of further ones are not kept.
const MAX_CONNECTIONS: usize = 4096;
/// A lane keeps no more whole frames than this, which holds the largest payload that may be captured.
const MAX_CAPTURED_BYTES: usize = 64 << 20;

/// A `OneWayFlow` holds the packets of one direction of a TCP connection. `sent` has those seen at the sender
/// and `arrived` has those seen at the receiver, each with its timestamp.
#[derive(Default)]
struct OneWayFlow {
    initial_sequence_number: Option<u32>,
    window_scale: u8,
    /// `snd_nxt` is the relative sequence number that follows the highest one sent so far.
    snd_nxt: u32,
    retransmits: u32,
    sent: Vec<(u64, PacketHeader)>,
    arrived: Vec<(u64, PacketHeader)>,
}

impl OneWayFlow {
    /// Converts a sequence number to a relative one, by which the SYN is 0 and the first data byte is 1.
    fn relative_sequence(&self, sequence_number: u32) -> u32 {
        sequence_number.wrapping_sub(self.initial_sequence_number.unwrap_or_default())
    }

    /// Yields each sent packet with its send time and, unless it never reached the receiver,
    /// its arrival time.
    fn match_arrivals(&self) -> impl Iterator<Item = (&PacketHeader, u64, Option<u64>)> {
        let mut unmatched: Vec<_> = self.arrived.iter().rev().collect();
        self.sent.iter().map(move |(sent_ns, header)| {
            let window_start = unmatched.len().saturating_sub(REORDER_WINDOW_PACKETS);
            let found = unmatched[window_start..].iter().rposition(|(_, arrival)| arrival == header);
            (header, *sent_ns, found.map(|index| unmatched.remove(window_start + index).0))
        })
    }

    /// Updates the sender's sequence state for an outgoing packet, and counts the packet if it
    /// is a retransmission.
    fn track_sent_packet(&mut self, header: &PacketHeader) {
        self.initial_sequence_number.get_or_insert(header.sequence_number);
        self.window_scale = self.window_scale.max(header.window_scale);
        let (start, length) = (self.relative_sequence(header.sequence_number), header.sequence_length());
        if length > 0 {
            self.retransmits += u32::from(start < self.snd_nxt);
            self.snd_nxt = self.snd_nxt.max(start.saturating_add(length));
        }
    }
}

/// A `LaneRecording` holds what the tap has seen on a lane during one sample.
pub struct LaneRecording {
    level: CaptureLevel,
    /// A user's client may open several connections, and a user's server may still send to an earlier one.
    by_client_port: HashMap<u16, ConnectionRecording>,
    pub frames: Vec<CapturedFrame>,
    captured_bytes: usize,
}

impl LaneRecording {
    pub fn new(level: CaptureLevel) -> Self {
        Self { level, by_client_port: HashMap::new(), frames: Vec::new(), captured_bytes: 0 }
    }

    /// Records a frame that left or entered the interface of the side `seen_at`.
    pub fn add_frame(&mut self, seen_at: Side, frame: &ReceivedFrame) {
        let Some(header) = PacketHeader::parse(frame.bytes) else { return };
        let sender = if frame.is_outgoing { seen_at } else { seen_at.opposite() };
        let client_port = header.ports[sender as usize];
        if sender == Side::Client && self.by_client_port.len() < MAX_CONNECTIONS {
            self.by_client_port.entry(client_port).or_default();
        }
        let Some(connection) = self.by_client_port.get_mut(&client_port) else { return };
        let flow = &mut connection.flow_by_sender[sender as usize];
        if frame.is_outgoing {
            flow.track_sent_packet(&header);
        }
        let packets = if frame.is_outgoing { &mut flow.sent } else { &mut flow.arrived };
        if self.level != CaptureLevel::Counts || packets.len() < MAX_HANDSHAKE_PACKETS {
            packets.push((frame.unix_ns, header));
        }
        if self.level == CaptureLevel::Frames
            && seen_at == Side::Client
            && self.captured_bytes < MAX_CAPTURED_BYTES
        {
            self.captured_bytes += frame.bytes.len();
            self.frames.push(CapturedFrame {
                unix_ns: frame.unix_ns,
                bytes: frame.bytes.to_vec(),
                sender,
                header,
            });
        }
    }

    pub fn client_frames(&self) -> Vec<ClientFrame> {
        let describe = |&CapturedFrame { unix_ns, ref bytes, sender, header }| {
            let PacketHeader { is_udp, is_syn, sequence_number, frame_bytes, payload_bytes, .. } = header;
            let payload = bytes.get((frame_bytes - payload_bytes) as usize..frame_bytes as usize);
            let (is_up, port) = (sender == Side::Client, header.ports[sender as usize]);
            let payload = BASE64_STANDARD.encode(payload.unwrap_or_default());
            ClientFrame(unix_ns, is_up, port, is_udp, is_syn, sequence_number, payload)
        };
        self.frames.iter().map(describe).collect()
    }

    pub fn take_connection(&mut self, client_port: u16) -> ConnectionRecording {
        self.by_client_port.remove(&client_port).unwrap_or_default()
    }
}

/// A `ConnectionRecording` holds the packets of one connection, in both directions and at both ends.
#[derive(Default)]
pub struct ConnectionRecording {
    flow_by_sender: [OneWayFlow; 2],
}

impl ConnectionRecording {
    /// Returns the retransmissions of the client, and then of the server.
    pub fn retransmits(&self) -> [u32; 2] {
        self.flow_by_sender.each_ref().map(|flow| flow.retransmits)
    }

    /// Returns the packets that were sent before `until_ns`, on the sample's clock, in the order sent.
    pub fn packet_trace(&self, start_unix_ns: u64, until_ns: i64) -> Vec<TracedPacket> {
        let since_start = |unix_ns: u64| unix_ns as i64 - start_unix_ns as i64;
        let mut packets = Vec::new();
        for (sender, flow) in Side::BOTH.into_iter().zip(&self.flow_by_sender) {
            let wanted = flow.match_arrivals().take_while(|(_, sent_ns, _)| since_start(*sent_ns) < until_ns);
            packets.extend(wanted.map(|(header, sent_ns, arrived_ns)| {
                let (sent_ns, arrived_ns) = (since_start(sent_ns), arrived_ns.map(since_start));
                let start = flow.relative_sequence(header.sequence_number);
                let length = header.sequence_length();
                TracedPacket(sender == Side::Client, sent_ns, arrived_ns, start, length, header.frame_bytes)
            }));
        }
        packets.sort_by_key(|&TracedPacket(_, sent_ns, ..)| sent_ns);
        packets
    }

    /// Returns the connection's first packets, which cover its handshake, in the order in which
    /// they were sent.
    pub fn handshake_packets(&self) -> Vec<HandshakePacket> {
        let mut packets = Vec::new();
        for sender in Side::BOTH {
            let flow = &self.flow_by_sender[sender as usize];
            let reverse_flow = &self.flow_by_sender[sender.opposite() as usize];
            for (header, sent_ns, arrived_ns) in flow.match_arrivals().take(MAX_HANDSHAKE_PACKETS) {
                let sequence_start = flow.relative_sequence(header.sequence_number);
                let ack_number = header.ack_number.map_or(0, |number| reverse_flow.relative_sequence(number));
                // The receive window in a SYN is never scaled, and it starts after the peer's SYN.
                let scale = if header.is_syn { 0 } else { flow.window_scale };
                packets.push(HandshakePacket {
                    sender,
                    sent_ns,
                    arrived_ns,
                    sequence_start,
                    sequence_end: sequence_start.saturating_add(header.sequence_length()),
                    ack_number,
                    rwnd_end: ack_number.max(1).saturating_add(u32::from(header.unscaled_window) << scale),
                });
            }
        }
        packets.sort_by_key(|packet| packet.sent_ns);
        packets
    }
}

#[cfg(test)]
mod tests {
    use etherparse::TcpOptionElement::{MaximumSegmentSize, Noop, Timestamp, WindowScale};
    use etherparse::{PacketBuilder, TcpHeader};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::round_trips;
    use super::*;

    /// Builds an Ethernet frame with its payload cut off, as by a snap length. `id` tells equal frames apart.
    fn truncated_frame(
        id: u16,
        sequence_number: u32,
        payload_bytes: usize,
        edit: fn(&mut TcpHeader),
    ) -> Vec<u8> {
        let mut tcp = TcpHeader::new(443, 443, sequence_number, 1000);
        tcp.urgent_pointer = id;
        edit(&mut tcp);
        let builder = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv4([1; 4], [2; 4], 64).tcp_header(tcp);
        let mut frame = Vec::new();
        builder.write(&mut frame, &vec![0; payload_bytes]).unwrap();
        frame.truncate(frame.len() - payload_bytes);
        frame
    }

    fn record(recording: &mut LaneRecording, seen_at: Side, is_outgoing: bool, unix_ns: u64, bytes: &[u8]) {
        recording.add_frame(seen_at, &ReceivedFrame { interface: 0, unix_ns, is_outgoing, bytes });
    }

    #[test]
    fn a_lost_packet_has_no_arrival_and_its_retransmission_counts_even_where_the_sequence_wraps() {
        let mut recording = LaneRecording::new(CaptureLevel::Headers);
        let sent = [
            truncated_frame(0, u32::MAX, 0, |tcp| tcp.syn = true),
            truncated_frame(1, 0, 100, |_| ()),
            truncated_frame(2, 0, 100, |_| ()),
            truncated_frame(3, 100, 0, |_| ()),
            truncated_frame(4, 100, 0, |tcp| tcp.rst = true),
        ];
        recording.by_client_port.entry(443).or_default();
        for (time_ns, frame) in (10..).zip(&sent) {
            record(&mut recording, Side::Server, true, time_ns, frame);
            if time_ns != 11 {
                record(&mut recording, Side::Client, false, time_ns + 50, frame);
            }
        }
        let expected = [
            TracedPacket(false, 0, Some(50), 0, 1, 54),
            TracedPacket(false, 1, None, 1, 100, 154),
            TracedPacket(false, 2, Some(52), 1, 100, 154),
            TracedPacket(false, 3, Some(53), 101, 0, 54),
        ];
        let connection = recording.take_connection(443);
        assert_eq!(
            (connection.packet_trace(10, i64::MAX), connection.retransmits()),
            (expected.into(), [0, 1])
        );
    }

    #[test]
    fn the_window_scale_of_a_syn_applies_only_to_later_packets() {
        let syn = truncated_frame(0, 0, 0, |tcp| {
            tcp.syn = true;
            tcp.set_options(&[MaximumSegmentSize(1460), Timestamp(1, 0), Noop, WindowScale(7)]).unwrap();
        });
        let mut recording = LaneRecording::new(CaptureLevel::Counts);
        record(&mut recording, Side::Client, true, 0, &syn);
        record(&mut recording, Side::Client, true, 1, &truncated_frame(0, 1, 100, |_| ()));
        let window_ends: Vec<_> =
            recording.take_connection(443).handshake_packets().iter().map(|packet| packet.rwnd_end).collect();
        assert_eq!(window_ends, [1 + 1000, 1 + 128_000]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_frame_of_random_bytes_makes_at_most_one_packet(frames in any::<Vec<(bool, Vec<u8>)>>()) {
            let mut recording = LaneRecording::new(CaptureLevel::Frames);
            for (is_outgoing, mut bytes) in frames.clone() {
                // The EtherType, the IP version and the IP protocol make the frame pass for TCP or UDP.
                if bytes.len() > 23 {
                    (bytes[12], bytes[13], bytes[14], bytes[23]) = (8, 0, 0x45, [6, 17][bytes.len() % 2]);
                }
                record(&mut recording, Side::Client, is_outgoing, 0, &bytes);
            }
            prop_assert!(recording.client_frames().len() <= frames.len());
            for connection in recording.by_client_port.values() {
                prop_assert!(connection.packet_trace(0, i64::MAX).len() <= frames.len());
                let packets = connection.handshake_packets();
                prop_assert_eq!(round_trips::count_round_trips_and_segments(&packets, 1, [1, 1], 500), None);
            }
        }
    }
}
