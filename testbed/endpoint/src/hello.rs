//! This module pads a client's hello with ALPN names, which any server accepts. Neither TLS stack can send
//! the padding extension.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::encoding::TlsReader;

/// A server that reads the names must find one that it speaks, or it ends the handshake.
const HTTP_1: &[u8] = b"http/1.1";
/// The extension's type, its length and the list's length take two bytes each.
const ALPN_HEADER_BYTES: usize = 6;
/// A name takes one byte more than its length, which is from 1 to 255.
const MIN_ENTRY_BYTES: usize = 2;
const MAX_ENTRY_BYTES: usize = 256;
/// The message's header, the version and the random number come before any vector.
const FIXED_FIELDS_BYTES: usize = 4 + 2 + 32;
const RECORD_HEADER_BYTES: usize = 5;
const SERVER_NAME: u64 = 0;
const KEY_SHARE: u64 = 51;
const QUIC_TRANSPORT_PARAMETERS: u64 = 57;

/// A `HelloSize` is the size to which a client pads its first hello. A session ticket adds to it.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HelloSize {
    size_bytes: usize,
    /// With this flag, the key shares, the server name and QUIC's transport parameters add to the size too.
    is_beside_key_shares: bool,
}

impl HelloSize {
    /// Returns the ALPN names that pad this hello to the size. `protocol` is the name that it has already,
    /// which only a hello over QUIC has. A hello over TCP is given with its record's header.
    pub fn alpn_names(self, hello: &[u8], protocol: Option<&[u8]>) -> Result<Vec<Vec<u8>>> {
        let message = &hello[if protocol.is_some() { 0 } else { RECORD_HEADER_BYTES }..];
        let size_bytes =
            self.size_bytes + if self.is_beside_key_shares { variable_bytes(message)? } else { 0 };
        if size_bytes == hello.len() {
            return Ok(protocol.map(Vec::from).into_iter().collect());
        }
        let used_bytes = hello.len() + protocol.map_or(ALPN_HEADER_BYTES + 1 + HTTP_1.len(), |_| 0);
        let (own, least) = (hello.len(), used_bytes + MIN_ENTRY_BYTES);
        // Python reports an error that begins with this key as a fault in the user's sweep.
        ensure!(
            size_bytes >= least,
            "client_hello: the hello has {own} bytes of its own: ask for {least}B or more"
        );
        let room_bytes = size_bytes - used_bytes;
        // The room is shared evenly, so that no name is empty.
        let count = room_bytes.div_ceil(MAX_ENTRY_BYTES);
        let unused = (0..count).map(|index| vec![b'x'; (room_bytes + index) / count - 1]);
        Ok([protocol.unwrap_or(HTTP_1).to_vec()].into_iter().chain(unused).collect())
    }
}

/// Returns the bytes that a hello's key shares, server name and transport parameters take.
fn variable_bytes(hello: &[u8]) -> Result<usize> {
    let mut hello = TlsReader(hello);
    hello.bytes(FIXED_FIELDS_BYTES)?;
    let (_session_id, _suites, _compression) = (hello.vector(1)?, hello.vector(2)?, hello.vector(1)?);
    let (mut extensions, mut total) = (TlsReader(hello.vector(2)?), 0);
    while !extensions.is_empty() {
        total += match (extensions.integer(2)?, extensions.vector(2)?) {
            (SERVER_NAME | QUIC_TRANSPORT_PARAMETERS, data) => 4 + data.len(),
            (KEY_SHARE, shares) => TlsReader(shares).vector(2)?.len(),
            _ => 0,
        };
    }
    Ok(total)
}
