//! This module writes a pcapng capture that embeds the connection's TLS key log, so Wireshark can decrypt it.

use std::time::Duration;

use anyhow::Result;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::unknown::UnknownBlock;
use pcap_file::{DataLink, Endianness};

use super::recording::CapturedFrame;

/// The `pcap-file` crate lacks the Decryption Secrets Block (draft-ietf-opsawg-pcapng), so it
/// is built by hand.
const DECRYPTION_SECRETS_BLOCK_TYPE: u32 = 10;
const TLS_KEY_LOG_SECRETS_TYPE: &[u8] = b"TLSK";

pub fn encode_capture_file(frames: &[CapturedFrame], key_log: &str) -> Result<Vec<u8>> {
    let mut writer = PcapNgWriter::with_endianness(Vec::new(), Endianness::Big)?;
    let mut interface = InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0);
    interface.options.push(InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO));
    writer.write_pcapng_block(interface)?;
    let body = [TLS_KEY_LOG_SECRETS_TYPE, &(key_log.len() as u32).to_be_bytes(), key_log.as_bytes()].concat();
    writer.write_pcapng_block(UnknownBlock::new(DECRYPTION_SECRETS_BLOCK_TYPE, 0, &body))?;
    for frame in frames {
        writer.write_pcapng_block(EnhancedPacketBlock {
            timestamp: Duration::from_nanos(frame.unix_ns),
            original_len: frame.bytes.len() as u32,
            data: frame.bytes.as_slice().into(),
            ..Default::default()
        })?;
    }
    Ok(writer.into_inner())
}
