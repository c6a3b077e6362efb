//! This module parses the Ethernet, IPv4 and TCP or UDP headers of a captured frame, which may be truncated.

use etherparse::{
    EtherType, Ethernet2Slice, IpNumber, Ipv4HeaderSlice, TcpHeaderSlice, TcpOptionElement, UdpHeaderSlice,
};

/// RFC 7323 has a receiver treat any larger window scale as 14.
const MAX_WINDOW_SCALE: u8 = 14;

/// A `PacketHeader` holds the header fields that the tap uses. A UDP datagram has no sequence numbers.
///
/// Equal headers mean the same packet, seen at both ends of the link. A retransmission differs from the
/// original in its IP ID and in its TCP checksum, which covers the timestamp option.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PacketHeader {
    ip_id: u16,
    checksum: u16,
    /// The source port comes before the destination port.
    pub ports: [u16; 2],
    pub is_udp: bool,
    pub sequence_number: u32,
    pub ack_number: Option<u32>,
    pub unscaled_window: u16,
    /// A SYN's window scale option shifts the windows of its sender's later packets (RFC 7323). The value is
    /// 0 in every other packet.
    pub window_scale: u8,
    pub is_syn: bool,
    pub payload_bytes: u32,
    pub frame_bytes: u32,
}

impl PacketHeader {
    /// Returns `None` for a frame that is neither TCP nor UDP over IPv4, and for an RST, which only cleans up
    /// after a sample. Sizes come from the IP header, so the frame may be cut off anywhere after its headers.
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let ethernet = Ethernet2Slice::from_slice_without_fcs(frame).ok()?;
        let ip = Ipv4HeaderSlice::from_slice(ethernet.payload_slice()).ok()?;
        let transport_offset = ethernet.header_len() + ip.slice().len();
        let frame_bytes = ethernet.header_len() as u32 + u32::from(ip.total_len());
        let protocol = (ethernet.ether_type() == EtherType::IPV4).then(|| ip.protocol())?;
        if protocol == IpNumber::UDP {
            let udp = UdpHeaderSlice::from_slice(&frame[transport_offset..]).ok()?;
            return Some(Self {
                ip_id: ip.identification(),
                checksum: udp.checksum(),
                ports: [udp.source_port(), udp.destination_port()],
                is_udp: true,
                payload_bytes: frame_bytes.saturating_sub((transport_offset + udp.slice().len()) as u32),
                frame_bytes,
                ..Self::default()
            });
        }
        let tcp = TcpHeaderSlice::from_slice(&frame[transport_offset..]).ok()?;
        (protocol == IpNumber::TCP && !tcp.rst()).then(|| Self {
            ip_id: ip.identification(),
            checksum: tcp.checksum(),
            ports: [tcp.source_port(), tcp.destination_port()],
            is_udp: false,
            sequence_number: tcp.sequence_number(),
            ack_number: tcp.ack().then(|| tcp.acknowledgment_number()),
            unscaled_window: tcp.window_size(),
            window_scale: if tcp.syn() { parse_window_scale(&tcp).unwrap_or(0) } else { 0 },
            is_syn: tcp.syn(),
            payload_bytes: frame_bytes.saturating_sub((transport_offset + tcp.slice().len()) as u32),
            frame_bytes,
        })
    }

    /// Returns how many sequence numbers the packet occupies: one for each payload byte, and one for a SYN.
    pub fn sequence_length(&self) -> u32 {
        if self.is_udp { 0 } else { self.payload_bytes + u32::from(self.is_syn) }
    }
}

/// Finds the window scale among a SYN's options. `etherparse` stops at an option that it does not know, but
/// on a lane Linux puts only the MSS, SACK-permitted and timestamp options before the window scale.
fn parse_window_scale(tcp: &TcpHeaderSlice) -> Option<u8> {
    tcp.options_iterator().find_map(|option| match option {
        Ok(TcpOptionElement::WindowScale(shift)) => Some(shift.min(MAX_WINDOW_SCALE)),
        _ => None,
    })
}
