//! The fields of a TCP packet that the tap needs.

const SYN: u8 = 0x02;
const RST: u8 = 0x04;
const ACK: u8 = 0x10;
/// A lane's packets have no IP options.
pub const IP: usize = 14;
pub const TCP: usize = IP + 20;
const NO_OPERATION: u8 = 1;
const WINDOW_SCALE: u8 = 3;
const MOST_WINDOW_SCALE: u8 = 14;

/// Enough to tell a packet from every other: the checksum covers TCP's timestamps.
#[derive(Clone, Copy, PartialEq)]
pub struct Header {
    id: u16,
    checksum: u16,
    pub sequence: u32,
    pub acknowledgment: Option<u32>,
    pub window: u16,
    /// A SYN's option, by which the windows of its sender's later packets are shifted (RFC 7323).
    pub window_scale: u8,
    pub is_syn: bool,
    pub data_bytes: u32,
    pub frame_bytes: u32,
}

impl Header {
    /// A reset is no part of a sample.
    pub fn of(frame: &[u8]) -> Option<Self> {
        let head: &[u8; TCP + 20] = frame.first_chunk()?;
        let word = |at: usize| u16::from_be_bytes([head[at], head[at + 1]]);
        let number = |at: usize| u32::from(word(at)) << 16 | u32::from(word(at + 2));
        let (frame_bytes, flags) = (IP as u32 + u32::from(word(IP + 2)), head[TCP + 13]);
        let data_start = TCP + 4 * usize::from(head[TCP + 12] >> 4);
        (word(12) == 0x0800 && head[IP + 9] == 6 && flags & RST == 0).then(|| Self {
            id: word(IP + 4),
            checksum: word(TCP + 16),
            sequence: number(TCP + 4),
            acknowledgment: (flags & ACK != 0).then(|| number(TCP + 8)),
            window: word(TCP + 14),
            window_scale: frame.get(TCP + 20..data_start).and_then(window_scale).unwrap_or(0),
            is_syn: flags & SYN != 0,
            data_bytes: frame_bytes.saturating_sub(data_start as u32),
            frame_bytes,
        })
    }

    /// The sequence numbers that it takes. A SYN takes one.
    pub fn length(&self) -> u32 {
        self.data_bytes + u32::from(self.is_syn)
    }
}

fn window_scale(mut options: &[u8]) -> Option<u8> {
    loop {
        options = match *options {
            [WINDOW_SCALE, _, shift, ..] => return Some(shift.min(MOST_WINDOW_SCALE)),
            [NO_OPERATION, ..] => &options[1..],
            [_, length, ..] if length >= 2 => options.get(length.into()..)?,
            _ => return None,
        }
    }
}
