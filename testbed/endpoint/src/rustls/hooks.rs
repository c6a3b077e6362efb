//! This module has the callbacks that control a rustls client or server, or observe what its connection
//! does not report.
//!
//! A thread serves one connection at a time, so the callbacks keep their state in thread-local variables.

use std::cell::Cell;
use std::sync::Arc;

use rustls::client::{
    ClientSessionStore, KeyShareSelection, KeyShareSelector, ResolvesClientCert, Tls12ClientSessionValue,
    Tls13ClientSessionValue,
};
use rustls::compress::{self, CertDecompressor, DecompressionFailed};
use rustls::crypto::SupportedKxGroup;
use rustls::pki_types::ServerName;
use rustls::server::StoresServerSessions;
use rustls::sign::CertifiedKey;
use rustls::{CertificateCompressionAlgorithm, KeyLog, NamedGroup, SignatureScheme};

thread_local! {
    static SESSION_TICKET: Cell<Option<Tls13ClientSessionValue>> = const { Cell::new(None) };
    static STORED_SESSION: Cell<Option<(Vec<u8>, Vec<u8>)>> = const { Cell::new(None) };
    /// quinn passes on only the text of an error, so the verifier leaves its own error here.
    pub static CERTIFICATE_ERROR: Cell<Option<rustls::Error>> = const { Cell::new(None) };
    pub static SENT_CLIENT_CERTIFICATE: Cell<bool> = const { Cell::new(false) };
    pub static DECOMPRESSED_CHAIN: Cell<bool> = const { Cell::new(false) };
}

pub fn forget_ticket() {
    SESSION_TICKET.take();
}

pub fn has_ticket() -> bool {
    let ticket = SESSION_TICKET.take();
    let is_present = ticket.is_some();
    SESSION_TICKET.set(ticket);
    is_present
}

pub fn reset_handshake_flags() {
    CERTIFICATE_ERROR.take();
    SENT_CLIENT_CERTIFICATE.set(false);
    DECOMPRESSED_CHAIN.set(false);
}

/// `OfferedKeyShares` says which of the client's groups get a key share in its first ClientHello. Offering
/// only the second group, which the server lacks, provokes a HelloRetryRequest.
#[derive(Debug)]
pub enum OfferedKeyShares {
    AllGroups,
    SecondGroupOnly,
}

impl KeyShareSelector for OfferedKeyShares {
    fn select_key_shares(&self, _: Option<usize>, groups: &[&dyn SupportedKxGroup]) -> KeyShareSelection {
        let first = matches!(self, Self::SecondGroupOnly).into();
        (first..groups.len()).fold(KeyShareSelection::new(), KeyShareSelection::with)
    }
}

/// A `ThreadLocalTicketStore` remembers one TLS 1.3 session ticket per thread, and nothing else
/// about a server.
#[derive(Debug)]
pub struct ThreadLocalTicketStore;

impl ClientSessionStore for ThreadLocalTicketStore {
    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        SESSION_TICKET.set(Some(ticket));
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        SESSION_TICKET.take()
    }

    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        None
    }

    fn set_tls12_session(&self, _: ServerName<'static>, _: Tls12ClientSessionValue) {}

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        None
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {}
}

/// A `ThreadLocalSessionStore` remembers a server's latest session on each thread, by its ticket.
#[derive(Debug)]
pub struct ThreadLocalSessionStore;

impl StoresServerSessions for ThreadLocalSessionStore {
    fn put(&self, ticket: Vec<u8>, session: Vec<u8>) -> bool {
        STORED_SESSION.set(Some((ticket, session)));
        true
    }

    fn take(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        STORED_SESSION.take().filter(|(stored, _)| stored == ticket).map(|(_, session)| session)
    }

    /// Only TLS 1.2 looks a session up without using it up.
    fn get(&self, _: &[u8]) -> Option<Vec<u8>> {
        None
    }

    fn can_cache(&self) -> bool {
        true
    }
}

/// A `ClientCertificateResolver` gives rustls the client's certificate, if it has one, and
/// notes whether it was sent.
#[derive(Debug)]
pub struct ClientCertificateResolver(pub Option<Arc<CertifiedKey>>);

impl ResolvesClientCert for ClientCertificateResolver {
    fn resolve(&self, _: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let usable = self.0.clone().filter(|identity| identity.key.choose_scheme(schemes).is_some());
        SENT_CLIENT_CERTIFICATE.set(usable.is_some());
        usable
    }

    fn has_certs(&self) -> bool {
        self.0.is_some()
    }
}

/// A `RecordingDecompressor` decompresses a certificate chain, and notes that the peer did compress it.
#[derive(Debug)]
pub struct RecordingDecompressor(&'static dyn CertDecompressor);

pub static ZLIB_DECOMPRESSOR: RecordingDecompressor = RecordingDecompressor(compress::ZLIB_DECOMPRESSOR);
pub static BROTLI_DECOMPRESSOR: RecordingDecompressor = RecordingDecompressor(compress::BROTLI_DECOMPRESSOR);

impl CertDecompressor for RecordingDecompressor {
    fn decompress(&self, input: &[u8], output: &mut [u8]) -> Result<(), DecompressionFailed> {
        DECOMPRESSED_CHAIN.set(true);
        self.0.decompress(input, output)
    }

    fn algorithm(&self) -> CertificateCompressionAlgorithm {
        self.0.algorithm()
    }
}

/// A `KeyLogWriter` appends each TLS secret that rustls derives to the calling thread's key log.
#[derive(Debug)]
pub struct KeyLogWriter;

impl KeyLog for KeyLogWriter {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let (client_random, secret) = (hex::encode(client_random), hex::encode(secret));
        crate::key_log::append_line(&format!("{label} {client_random} {secret}"));
    }
}
