//! One connection's packets: when each left its sender, and when it reached the other end.

use serde::{Deserialize, Serialize};

use super::header::Header;
use super::round_trips;
use crate::lane::Side;
use crate::ring::Received;

/// A recording that keeps only counts holds so many packets each way, which is more than any handshake has.
const HANDSHAKE_PACKETS: usize = 512;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    Counts,
    Headers,
    /// As the client saw them.
    Frames,
}

/// As `Packet` in testbed/traces.py.
#[derive(Debug, PartialEq, Serialize)]
pub struct Packet(bool, i64, Option<i64>, u32, u32, u32);

pub struct Frame {
    pub stamp_ns: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
struct Direction {
    first_sequence: Option<u32>,
    window_scale: u8,
    /// Counted from the SYN, which takes one number.
    sent_up_to: u32,
    retransmits: u32,
    sent: Vec<(u64, Header)>,
    arrived: Vec<(u64, Header)>,
}

impl Direction {
    fn offset(&self, sequence: u32) -> u32 {
        sequence.wrapping_sub(self.first_sequence.unwrap_or_default())
    }

    /// Each packet that was sent, with when that was and when it arrived.
    fn journeys(&self) -> impl Iterator<Item = (&Header, u64, Option<u64>)> {
        // A link keeps the order, but two CPUs that send at once may not.
        let mut arrived: Vec<_> = self.arrived.iter().rev().collect();
        self.sent.iter().map(move |(sent_ns, header)| {
            let soon = arrived.len().saturating_sub(64);
            let found = arrived[soon..].iter().rposition(|(_, own)| own == header);
            (header, *sent_ns, found.map(|place| arrived.remove(soon + place).0))
        })
    }

    fn count(&mut self, header: &Header) {
        self.first_sequence.get_or_insert(header.sequence);
        self.window_scale = self.window_scale.max(header.window_scale);
        let (offset, length) = (self.offset(header.sequence), header.length());
        if length > 0 {
            self.retransmits += u32::from(offset < self.sent_up_to);
            self.sent_up_to = self.sent_up_to.max(offset.saturating_add(length));
        }
    }
}

pub struct Recording {
    keep: Keep,
    /// By the side that sends.
    directions: [Direction; 2],
    frames: Vec<Frame>,
}

impl Recording {
    pub fn new(keep: Keep) -> Self {
        Self { keep, directions: Default::default(), frames: Vec::new() }
    }

    pub fn see(&mut self, at: Side, frame: &Received) {
        let Some(header) = Header::of(frame.bytes) else { return };
        let direction = &mut self.directions[if frame.is_outgoing { at } else { at.other() } as usize];
        if frame.is_outgoing {
            direction.count(&header);
        }
        let seen = if frame.is_outgoing { &mut direction.sent } else { &mut direction.arrived };
        if self.keep != Keep::Counts || seen.len() < HANDSHAKE_PACKETS {
            seen.push((frame.stamp_ns, header));
        }
        if self.keep == Keep::Frames && at == Side::Client {
            self.frames.push(Frame { stamp_ns: frame.stamp_ns, bytes: frame.bytes.to_vec() });
        }
    }

    pub fn server_retransmits(&self) -> u32 {
        self.directions[Side::Server as usize].retransmits
    }

    pub fn frames(&self) -> Option<&[Frame]> {
        (self.keep == Keep::Frames).then_some(&self.frames)
    }

    /// In the order in which they were sent. None are given if only counts were to be kept.
    pub fn packets(&self, start_ns: u64) -> Vec<Packet> {
        if self.keep == Keep::Counts {
            return Vec::new();
        }
        let since_start = |stamp_ns: u64| stamp_ns as i64 - start_ns as i64;
        let mut packets = Vec::new();
        for (side, direction) in Side::BOTH.into_iter().zip(&self.directions) {
            packets.extend(direction.journeys().map(|(header, sent_ns, arrived_ns)| {
                Packet(
                    side == Side::Client,
                    since_start(sent_ns),
                    arrived_ns.map(since_start),
                    direction.offset(header.sequence),
                    header.length(),
                    header.frame_bytes,
                )
            }));
        }
        packets.sort_by_key(|packet| packet.1);
        packets
    }

    /// The counts of a handshake in which the client read so many bytes.
    pub fn handshake(
        &self,
        bytes_down: u32,
        initcwnd: [usize; 2],
        segment_bytes: u32,
    ) -> Option<round_trips::Counts> {
        let mut packets = Vec::new();
        for side in Side::BOTH {
            let (own, peer) = (&self.directions[side as usize], &self.directions[side.other() as usize]);
            packets.extend(own.journeys().take(HANDSHAKE_PACKETS).map(|(header, sent_ns, arrived_ns)| {
                let start = own.offset(header.sequence);
                let acknowledged = header.acknowledgment.map_or(0, |sequence| peer.offset(sequence));
                // The window of a SYN is never scaled, and starts after the peer's SYN.
                let window = u32::from(header.window) << if header.is_syn { 0 } else { own.window_scale };
                round_trips::Packet {
                    is_up: side == Side::Client,
                    sent_ns,
                    arrived_ns,
                    start,
                    end: start.saturating_add(header.length()),
                    acknowledged,
                    window_end: acknowledged.max(1).saturating_add(window),
                }
            }));
        }
        packets.sort_by_key(|packet| packet.sent_ns);
        round_trips::count(&packets, bytes_down, initcwnd, segment_bytes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::header::{IP, TCP};
    use super::*;

    const SYN: u8 = 0x02;

    fn frame(id: u8, sequence: u32, flags: u8, data_bytes: u8) -> [u8; TCP + 20] {
        let mut frame = [0; TCP + 20];
        (frame[12], frame[IP + 3], frame[IP + 5], frame[IP + 9]) = (8, 40 + data_bytes, id, 6);
        frame[TCP + 4..TCP + 8].copy_from_slice(&sequence.to_be_bytes());
        (frame[TCP + 12], frame[TCP + 13]) = (5 << 4, flags);
        frame
    }

    fn see(recording: &mut Recording, at: Side, is_outgoing: bool, stamp_ns: u64, bytes: &[u8]) {
        recording.see(at, &Received { interface: 0, stamp_ns, is_outgoing, bytes });
    }

    #[test]
    fn a_lost_packet_has_no_arrival_and_its_repeat_counts_even_where_the_sequence_wraps() {
        let mut recording = Recording::new(Keep::Headers);
        let sent =
            [frame(0, u32::MAX, SYN, 0), frame(1, 0, 0, 100), frame(2, 0, 0, 100), frame(3, 100, 0, 0)];
        for (time_ns, frame) in (10..).zip(&sent) {
            see(&mut recording, Side::Server, true, time_ns, frame);
            if time_ns != 11 {
                see(&mut recording, Side::Client, false, time_ns + 50, frame);
            }
        }
        let expected = [
            Packet(false, 0, Some(50), 0, 1, 54),
            Packet(false, 1, None, 1, 100, 154),
            Packet(false, 2, Some(52), 1, 100, 154),
            Packet(false, 3, Some(53), 101, 0, 54),
        ];
        assert_eq!((recording.packets(10), recording.server_retransmits()), (expected.into(), 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_bytes_make_at_most_one_packet_each(frames in any::<Vec<(bool, Vec<u8>)>>()) {
            let mut recording = Recording::new(Keep::Frames);
            for (is_outgoing, mut bytes) in frames.clone() {
                if bytes.len() > TCP {
                    (bytes[12], bytes[13], bytes[IP + 9]) = (8, 0, 6);
                }
                see(&mut recording, Side::Client, is_outgoing, 0, &bytes);
            }
            prop_assert!(recording.packets(0).len() <= frames.len());
            prop_assert_eq!(recording.handshake(1, [1, 1], 500), None);
        }
    }
}
