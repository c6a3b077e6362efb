//! This module records the TLS messages of a QUIC client, and reads from them what was negotiated, which
//! quinn does not report.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use anyhow::Result;
use quinn_proto::crypto::{self, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, Session};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, Connection, ConnectionId, Side, TransportError};
use rustls::pki_types::CertificateDer;

use crate::computing;
use crate::encoding::TlsReader;
use crate::tls::{HandshakeKind, NegotiatedParams};

const PRE_SHARED_KEY: u64 = 41;
const KEY_SHARE: u64 = 51;

thread_local! {
    /// These are the flights of the thread's latest handshake. They alternate, and the client's comes first.
    static FLIGHTS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    /// The thread's sessions have read this much since it was last taken.
    pub static READ_BYTES: Cell<u64> = const { Cell::new(0) };
}

pub fn with_flights<T>(read: impl FnOnce(&[Vec<u8>]) -> T) -> T {
    FLIGHTS.with_borrow(|flights| read(flights))
}

fn record(is_sent: bool, bytes: &[u8]) {
    FLIGHTS.with_borrow_mut(|flights| {
        if !bytes.is_empty() && flights.len().is_multiple_of(2) == is_sent {
            flights.push(Vec::new());
        }
        flights.last_mut().into_iter().for_each(|flight| flight.extend(bytes));
    });
}

/// Returns all that the client sent and all that it received, up to its last flight.
pub fn handshake_transcript() -> [Vec<u8>; 2] {
    with_flights(|flights| {
        let handshake =
            &flights[..flights.len() - usize::from(flights.len().is_multiple_of(2) && flights.len() > 2)];
        [0, 1].map(|first| handshake.iter().skip(first).step_by(2).flatten().copied().collect())
    })
}

/// Returns what a client's finished handshake agreed on.
pub fn negotiated_params(connection: &Connection) -> Result<NegotiatedParams> {
    let identity = connection.crypto_session().peer_identity();
    let chain =
        identity.and_then(|any| any.downcast::<Vec<CertificateDer<'static>>>().ok()).unwrap_or_default();
    with_flights(|flights| {
        // A HelloRetryRequest adds two flights before the ServerHello.
        let has_retried = flights.len() > 4;
        let mut hello = TlsReader(&flights[if has_retried { 3 } else { 1 }]);
        let (_header_version_and_random, _session_id) = (hello.bytes(4 + 2 + 32)?, hello.vector(1)?);
        let (suite, _compression) = (hello.integer(2)? as u16, hello.bytes(1)?);
        let (mut extensions, mut group, mut handshake) =
            (TlsReader(hello.vector(2)?), None, HandshakeKind::Full);
        while !extensions.is_empty() {
            match (extensions.integer(2)?, extensions.vector(2)?) {
                (KEY_SHARE, share) => group = Some((TlsReader(share).integer(2)? as u16).into()),
                (PRE_SHARED_KEY, _) if connection.accepted_0rtt() => handshake = HandshakeKind::ZeroRtt,
                (PRE_SHARED_KEY, _) => handshake = HandshakeKind::Resumed,
                _ => (),
            }
        }
        let handshake = if has_retried { HandshakeKind::Retry } else { handshake };
        Ok(crate::rustls::negotiated_params(group, Some(suite.into()), handshake, &chain))
    })
}

/// A `RecordingConfig` starts TLS sessions that record their messages for the calling thread.
pub struct RecordingConfig<Config>(pub Arc<Config>);

impl<Config: crypto::ServerConfig> crypto::ServerConfig for RecordingConfig<Config> {
    fn initial_keys(
        &self,
        version: u32,
        destination: &ConnectionId,
    ) -> Result<Keys, crypto::UnsupportedVersion> {
        self.0.initial_keys(version, destination)
    }

    fn retry_tag(&self, version: u32, original: &ConnectionId, packet: &[u8]) -> [u8; 16] {
        self.0.retry_tag(version, original, packet)
    }

    fn start_session(self: Arc<Self>, version: u32, params: &TransportParameters) -> Box<dyn Session> {
        Box::new(RecordingSession(self.0.clone().start_session(version, params), Side::Server))
    }
}

impl<Config: crypto::ClientConfig> crypto::ClientConfig for RecordingConfig<Config> {
    fn start_session(
        self: Arc<Self>,
        version: u32,
        host: &str,
        params: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        FLIGHTS.with_borrow_mut(Vec::clear);
        Ok(Box::new(RecordingSession(self.0.clone().start_session(version, host, params)?, Side::Client)))
    }
}

/// A `RecordingSession` notes when a TLS session reads and writes, and records a client's messages. Otherwise
/// it only passes calls on.
struct RecordingSession(Box<dyn Session>, Side);

impl Session for RecordingSession {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        computing::note_read(bytes.len());
        READ_BYTES.set(READ_BYTES.get() + bytes.len() as u64);
        if self.1.is_client() {
            record(false, bytes);
        }
        self.0.read_handshake(bytes)
    }

    fn write_handshake(&mut self, out: &mut Vec<u8>) -> Option<Keys> {
        let (start, keys) = (out.len(), self.0.write_handshake(out));
        if out.len() > start {
            computing::note_write();
        }
        if self.1.is_client() {
            record(true, &out[start..]);
        }
        keys
    }

    fn initial_keys(&self, destination: &ConnectionId, side: Side) -> Keys {
        self.0.initial_keys(destination, side)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        self.0.handshake_data()
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.0.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.0.early_crypto()
    }

    fn early_data_accepted(&self) -> Option<bool> {
        self.0.early_data_accepted()
    }

    fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        self.0.transport_parameters()
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.0.next_1rtt_keys()
    }

    fn is_valid_retry(&self, original: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.0.is_valid_retry(original, header, payload)
    }

    fn export_keying_material(
        &self,
        out: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.0.export_keying_material(out, label, context)
    }
}
