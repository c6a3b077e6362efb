//! What steers a rustls client, and what tells us things that its connection does not.
//!
//! A thread serves one connection at a time, so the state is the thread's.

use std::cell::Cell;
use std::sync::Arc;

use rustls::client::{
    ClientSessionStore, KeyShareSelection, KeyShareSelector, ResolvesClientCert, Tls12ClientSessionValue,
    Tls13ClientSessionValue,
};
use rustls::compress::{CertDecompressor, DecompressionFailed};
use rustls::crypto::SupportedKxGroup;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{CertificateCompressionAlgorithm, KeyLog, NamedGroup, SignatureScheme};

thread_local! {
    static TICKET: Cell<Option<Tls13ClientSessionValue>> = const { Cell::new(None) };
    pub static SENT_CERTIFICATE: Cell<bool> = const { Cell::new(false) };
    pub static DECOMPRESSED: Cell<bool> = const { Cell::new(false) };
}

pub fn forget_ticket() {
    TICKET.take();
}

pub fn forget_seen() {
    SENT_CERTIFICATE.set(false);
    DECOMPRESSED.set(false);
}

/// Which of its groups the first hello has a key share for.
#[derive(Debug)]
pub enum Shares {
    All,
    Second,
}

impl KeyShareSelector for Shares {
    fn select_key_shares(&self, _: Option<usize>, groups: &[&dyn SupportedKxGroup]) -> KeyShareSelection {
        let first = matches!(self, Self::Second).into();
        (first..groups.len()).fold(KeyShareSelection::new(), KeyShareSelection::with)
    }
}

/// Remembers one ticket, and nothing else about a server.
#[derive(Debug)]
pub struct ThreadsTicket;

impl ClientSessionStore for ThreadsTicket {
    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        TICKET.set(Some(ticket));
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        TICKET.take()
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

#[derive(Debug)]
pub struct ClientCertificate(pub Option<Arc<CertifiedKey>>);

impl ResolvesClientCert for ClientCertificate {
    fn resolve(&self, _: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let usable = self.0.clone().filter(|own| own.key.choose_scheme(schemes).is_some());
        SENT_CERTIFICATE.set(usable.is_some());
        usable
    }

    fn has_certs(&self) -> bool {
        self.0.is_some()
    }
}

#[derive(Debug)]
pub struct Watched(pub &'static dyn CertDecompressor);

impl CertDecompressor for Watched {
    fn decompress(&self, input: &[u8], output: &mut [u8]) -> Result<(), DecompressionFailed> {
        DECOMPRESSED.set(true);
        self.0.decompress(input, output)
    }

    fn algorithm(&self) -> CertificateCompressionAlgorithm {
        self.0.algorithm()
    }
}

#[derive(Debug)]
pub struct Secrets;

impl KeyLog for Secrets {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        crate::secrets::add(&format!("{label} {} {}", hex::encode(client_random), hex::encode(secret)));
    }
}
