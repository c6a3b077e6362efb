//! A profile, and the TLS that either stack makes of it. All else in the endpoint sees only this.

use std::io::{Read, Write};

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use crate::failure::{Failure, Kind};
use crate::x25519::{self, Provider};

/// The default of the s2n-tls C library. Its Rust bindings and rustls would take 16 KB.
pub const RECORD_BYTES: u16 = 8087;

#[derive(Clone, Copy, Deserialize)]
pub enum Stack {
    #[serde(rename = "s2n-tls")]
    S2n,
    #[serde(rename = "rustls")]
    Rustls,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Handshake {
    Full,
    Resumed,
    Retry,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Zlib,
    Brotli,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Client,
    Server,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub chain_pem: String,
    pub key_pem: String,
}

/// Who the other end must prove to be.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peer {
    pub host: String,
    /// Whether its leaf's subjectAltName has the host. If not, no name is verified.
    pub verify_host_name: bool,
    pub root_pem: String,
    pub chain_pem: String,
}

/// One end's part. Without mutual TLS, a client has no `identity` and a server no `peer`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub stack: Stack,
    pub group: String,
    /// A client sends a key share of this group too, or for a retry, at first of this alone.
    pub second_group: Option<String>,
    pub handshake: Handshake,
    pub compression: Option<Compression>,
    pub x25519: Provider,
    pub identity: Option<Identity>,
    pub peer: Option<Peer>,
}

/// What a client's handshake turned out to be.
pub struct Negotiated {
    pub is_tls13: bool,
    pub group: String,
    /// By its IANA name. The server chooses among the three that the client offers.
    pub cipher_suite: String,
    pub handshake: Handshake,
    /// The server's, from the leaf up. s2n-tls tells only of those that it used.
    pub chain: Vec<Vec<u8>>,
    pub was_compressed: bool,
    pub sent_certificate: bool,
}

/// One connection over a stream. A call that fails as `Blocked` can be made again.
pub trait Session<Stream> {
    fn stream(&mut self) -> &mut Stream;
    /// Returns once this end has sent its last flight and may send data.
    fn handshake(&mut self) -> Result<(), Failure>;
    fn negotiated(&mut self) -> Negotiated;
    /// Encrypts all of `bytes` into the stream, and does not flush it.
    fn send(&mut self, bytes: &[u8]) -> Result<(), Failure>;
    /// Decrypts at most one record of data. Returns 0 once the peer has closed, with or without saying so.
    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure>;
    /// Sends the alert that a failure left pending, if the connection still allows it.
    fn send_alert(&mut self);
}

enum Library {
    S2n(crate::s2n::Config),
    Rustls(crate::rustls::Config),
}

pub struct Config {
    pub profile: Profile,
    library: Library,
    peer_chain: Vec<CertificateDer<'static>>,
}

impl Config {
    pub fn new(role: Role, profile: Profile) -> Result<Self> {
        let library = match profile.stack {
            Stack::S2n => Library::S2n(crate::s2n::Config::new(role, &profile)?),
            Stack::Rustls => Library::Rustls(crate::rustls::Config::new(role, &profile)?),
        };
        let peer_chain = certificates(profile.peer.as_ref().map_or("", |peer| &peer.chain_pem))?;
        Ok(Self { profile, library, peer_chain })
    }

    /// A client that is to resume uses up the last ticket that this thread was given.
    pub fn open<'a, S: Read + Write + 'a>(&self, stream: S) -> Result<Box<dyn Session<S> + 'a>> {
        x25519::choose(self.profile.x25519);
        crate::secrets::forget();
        Ok(match &self.library {
            Library::S2n(config) => Box::new(config.open(stream)?),
            Library::Rustls(config) => Box::new(config.open(stream)),
        })
    }

    /// Fails unless a client got exactly what its profile asks for, in this kind of handshake.
    pub fn check(&self, got: &Negotiated, handshake: Handshake) -> Result<(), Failure> {
        let asked = &self.profile;
        let has_certificates = got.handshake != Handshake::Resumed;
        // What s2n-tls used goes on to the root.
        let most = if matches!(asked.stack, Stack::S2n) { self.peer_chain.len() } else { usize::MAX };
        let sent_chain = got.chain.iter().take(most).map(Vec::as_slice);
        let fault = if !got.is_tls13 {
            "did not speak TLS 1.3".to_owned()
        } else if !got.group.eq_ignore_ascii_case(&asked.group) {
            format!("chose {}, not {}", got.group, asked.group)
        } else if got.handshake != handshake {
            match handshake {
                Handshake::Resumed => "did not resume",
                Handshake::Retry => "asked for no other key share",
                Handshake::Full => "asked for another hello",
            }
            .to_owned()
        } else if has_certificates && !sent_chain.eq(self.peer_chain.iter().map(AsRef::as_ref)) {
            "sent another chain than the profile's".to_owned()
        } else if has_certificates && asked.compression.is_some() && !got.was_compressed {
            "did not compress its chain".to_owned()
        } else if has_certificates && asked.identity.is_some() && !got.sent_certificate {
            "did not ask for the client's certificate".to_owned()
        } else {
            return Ok(());
        };
        Err(Failure::new(Kind::Negotiation, format!("the server {fault}")))
    }
}

/// This thread's next connection makes a full handshake.
pub fn forget_ticket() {
    crate::s2n::forget_ticket();
    crate::rustls::forget_ticket();
}

pub fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?)
}

/// The alerts by which a peer refuses our certificate (RFC 8446, section 6.2).
pub fn refuses_certificate(alert: u8) -> bool {
    matches!(alert, 42..=46 | 48 | 49 | 116)
}
