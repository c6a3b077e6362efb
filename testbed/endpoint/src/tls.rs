//! This module defines a TLS profile, and one interface to the two TLS stacks, s2n-tls and rustls.
//!
//! The rest of the endpoint uses TLS only through `TlsConfig` and `TlsSession`.

use std::cell::Cell;
use std::io::{Read, Write};

use anyhow::{Result, bail};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use crate::credential::Trust;
use crate::failure::{Failure, FailureKind};
use crate::hello::HelloSize;
use crate::memory_stream::MemoryStream;
use crate::quic;
use crate::rustls::RustlsConfig;
use crate::scheme::{GroupPart, Provider};
use crate::x25519::{self, X25519Provider};

/// `NegotiatedParams` gives this name to a group that the TLS library lacks.
pub const PRIVATE_GROUP_NAME: &str = "a private group";

thread_local! {
    /// Neither stack reports whether a staple came, so the code that verifies one notes it here.
    pub static RECEIVED_STAPLE: Cell<bool> = const { Cell::new(false) };
}

/// A `TlsStack` is one of the two TLS libraries that the endpoint can run on.
#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum TlsStack {
    #[serde(rename = "s2n-tls")]
    S2n,
    #[serde(rename = "rustls")]
    Rustls,
}

/// A `HandshakeKind` says whether a handshake is full, resumed with a ticket, or full with a
/// HelloRetryRequest.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum HandshakeKind {
    Full,
    Resumed,
    Retry,
    /// The handshake is resumed, and the request goes out with the hello.
    #[serde(rename = "0-rtt")]
    ZeroRtt,
}

impl HandshakeKind {
    pub fn resumes(self) -> bool {
        matches!(self, Self::Resumed | Self::ZeroRtt)
    }

    /// Returns the kind of handshake that the same client makes while it has no ticket.
    pub fn without_ticket(self) -> Self {
        if self.resumes() { Self::Full } else { self }
    }
}

/// A `Transport` carries TLS: in records over TCP, or in QUIC's CRYPTO frames.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Tcp,
    Quic,
}

/// `CertificateCompression` is an algorithm for compressing a certificate chain in the handshake (RFC 8879).
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CertificateCompression {
    Zlib,
    Brotli,
}

/// A `Role` says whether this end of a TLS connection is the client or the server.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Client,
    Server,
}

/// An `Identity` is the certificate chain and the private key with which one end authenticates itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub chain_pem: String,
    pub key_pem: String,
    staple_hex: Option<String>,
    /// If the TLS library lacks the key's algorithm, this runs it, and `key_pem` holds the bare secret key.
    pub provider: Option<Provider>,
}

impl Identity {
    /// Returns the OCSP response to staple to the leaf, if there is one.
    pub fn staple(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.staple_hex.as_ref().map(hex::decode).transpose()?)
    }
}

/// An `ExpectedPeer` says who the other end must prove to be: its host name, its issuer and its exact chain.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedPeer {
    pub host: String,
    /// The host name is verified only if the subjectAltName of the peer's leaf certificate lists it.
    pub verify_host_name: bool,
    pub trust: Trust,
    pub chain_pem: String,
    pub is_stapled: bool,
}

/// A `Profile` holds one end's TLS settings. Without mutual TLS, a client has no `identity` and
/// a server no `peer`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub transport: Transport,
    pub stack: TlsStack,
    /// The key exchange group is given by its IANA name, such as `X25519MLKEM768`.
    pub group: String,
    /// A group that the TLS library lacks is made of these one or two parts. Any other has none.
    pub group_parts: Vec<GroupPart>,
    /// A client also sends a key share for this second group. To provoke a HelloRetryRequest, its first
    /// ClientHello has a key share for the second group alone.
    pub second_group: Option<String>,
    pub handshake: HandshakeKind,
    pub compression: Option<CertificateCompression>,
    pub x25519: X25519Provider,
    pub identity: Option<Identity>,
    pub peer: Option<ExpectedPeer>,
    pub hello: Option<HelloSize>,
}

/// `NegotiatedParams` describes the handshake that a client really got, to be compared with its profile.
pub struct NegotiatedParams {
    pub is_tls13: bool,
    pub group: String,
    /// The cipher suite is given by its IANA name. The server chooses among the three that the client offers.
    pub cipher_suite: String,
    pub handshake: HandshakeKind,
    /// The server's certificates are in DER, leaf first. s2n-tls reports only those that it
    /// used to verify the leaf.
    pub server_chain: Vec<Vec<u8>>,
    pub chain_was_compressed: bool,
    pub sent_client_certificate: bool,
}

/// A `TlsSession` is one TLS connection over a byte stream, on either stack. A call that fails with
/// `FailureKind::WouldBlock` can be repeated once the stream has more to read.
pub trait TlsSession<Stream> {
    fn stream(&mut self) -> &mut Stream;
    /// Performs the handshake, and returns once this end has sent its last flight and may send
    /// application data.
    fn handshake(&mut self) -> Result<(), Failure>;
    /// Returns what the handshake agreed on. The handshake must have finished.
    fn negotiated_params(&mut self) -> NegotiatedParams;
    /// Encrypts all of `bytes` into the stream, and does not flush it.
    fn send(&mut self, bytes: &[u8]) -> Result<(), Failure>;
    /// Decrypts at most one record of data. Returns 0 once the peer has closed, with or without
    /// a close_notify.
    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure>;
    /// Sends the TLS alert that a failed call left pending, or else a close_notify, if the connection allows.
    fn send_closing_alert(&mut self);
}

/// A `StackConfig` is a profile in the form that its TLS library takes.
enum StackConfig {
    S2n(crate::s2n::S2nConfig),
    Rustls(RustlsConfig),
    Quic(quic::Crypto),
}

impl StackConfig {
    fn new(role: Role, profile: &Profile, alpn: &[Vec<u8>]) -> Result<Self> {
        Ok(match (profile.transport, profile.stack) {
            (Transport::Tcp, TlsStack::S2n) => Self::S2n(crate::s2n::S2nConfig::new(role, profile, alpn)?),
            (Transport::Tcp, TlsStack::Rustls) => Self::Rustls(RustlsConfig::new(role, profile, alpn)?),
            (Transport::Quic, TlsStack::S2n) => bail!("QUIC runs only on rustls"),
            (Transport::Quic, TlsStack::Rustls) => {
                Self::Quic(quic::Crypto::new(RustlsConfig::new(role, profile, alpn)?)?)
            }
        })
    }

    fn new_session<'a, S: Read + Write + 'a>(&self, stream: S) -> Result<Box<dyn TlsSession<S> + 'a>> {
        Ok(match self {
            Self::S2n(config) => Box::new(config.new_session(stream)?),
            Self::Rustls(config) => Box::new(config.new_session(stream)),
            Self::Quic(_) => bail!("the profile is for QUIC"),
        })
    }

    /// Returns the first hello of a client that has no session ticket.
    fn first_hello(&self) -> Result<Vec<u8>> {
        forget_ticket();
        if let Self::Quic(crypto) = self {
            return quic::in_memory::first_hello(crypto);
        }
        let mut session = self.new_session(MemoryStream::default())?;
        match session.handshake() {
            Err(failure) if failure.kind != FailureKind::WouldBlock => Err(failure.into()),
            _ => Ok(session.stream().take_outgoing()),
        }
    }
}

/// A `TlsConfig` is a profile that is ready for use, with its keys loaded. All of the profile's
/// connections share it.
pub struct TlsConfig {
    pub profile: Profile,
    stack_config: StackConfig,
    expected_peer_chain: Vec<CertificateDer<'static>>,
}

impl TlsConfig {
    pub fn new(role: Role, profile: Profile) -> Result<Self> {
        // HTTP/3 must be named in the hello, and HTTP/1.1 need not be.
        let protocol = (profile.transport == Transport::Quic).then_some(quic::HTTP_3);
        let mut stack_config = StackConfig::new(role, &profile, protocol.map(Vec::from).as_slice())?;
        if let Some(size) = profile.hello {
            let names = size.alpn_names(&stack_config.first_hello()?, protocol)?;
            stack_config = StackConfig::new(role, &profile, &names)?;
        }
        let peer_chain_pem = profile.peer.as_ref().map_or("", |peer| &peer.chain_pem);
        Ok(Self { expected_peer_chain: parse_certificates(peer_chain_pem)?, profile, stack_config })
    }

    /// Creates a TLS session over a stream. A client that is to resume uses up the last ticket
    /// that its thread received.
    pub fn new_session<'a, S: Read + Write + 'a>(&self, stream: S) -> Result<Box<dyn TlsSession<S> + 'a>> {
        self.prepare_thread();
        self.stack_config.new_session(stream)
    }

    /// Returns what quinn needs for the calling thread's next connection.
    pub fn start_quic(&self) -> Result<&quic::Crypto> {
        self.prepare_thread();
        let StackConfig::Quic(crypto) = &self.stack_config else { bail!("the profile is for TCP") };
        Ok(crypto)
    }

    fn prepare_thread(&self) {
        x25519::select_provider(self.profile.x25519);
        crate::key_log::clear();
        RECEIVED_STAPLE.set(false);
        crate::rustls::reset_handshake_flags();
    }

    /// Fails unless a client negotiated exactly what its profile asks for, in a handshake of the given kind.
    pub fn verify_negotiated(&self, actual: &NegotiatedParams, kind: HandshakeKind) -> Result<(), Failure> {
        let (profile, expected_chain) = (&self.profile, &self.expected_peer_chain);
        let has_certificates = !actual.handshake.resumes();
        let wants_staple = profile.peer.as_ref().is_some_and(|peer| peer.is_stapled);
        // A user's server may send further certificates, or ask for another hello. Python counts both.
        let sent_chain = actual.server_chain.iter().take(expected_chain.len()).map(Vec::as_slice);
        let is_own_retry = kind == HandshakeKind::Full && actual.handshake == HandshakeKind::Retry;
        let group = if profile.group_parts.is_empty() { &profile.group } else { PRIVATE_GROUP_NAME };
        let mismatch = if !actual.is_tls13 {
            "did not speak TLS 1.3".to_owned()
        } else if !actual.group.eq_ignore_ascii_case(group) {
            format!("chose {}, not {}", actual.group, profile.group)
        } else if actual.handshake != kind && !is_own_retry {
            match kind {
                HandshakeKind::Resumed => "did not resume",
                HandshakeKind::ZeroRtt => "did not resume, or refused the early data",
                HandshakeKind::Retry => "asked for no other key share",
                HandshakeKind::Full => "resumed a session",
            }
            .to_owned()
        } else if has_certificates && !sent_chain.eq(expected_chain.iter().map(AsRef::as_ref)) {
            "sent another chain than the profile's".to_owned()
        } else if has_certificates && wants_staple && !RECEIVED_STAPLE.get() {
            "stapled no OCSP response".to_owned()
        } else if has_certificates && profile.compression.is_some() && !actual.chain_was_compressed {
            "did not compress its chain".to_owned()
        } else if has_certificates && profile.identity.is_some() && !actual.sent_client_certificate {
            "did not ask for the client's certificate".to_owned()
        } else {
            return Ok(());
        };
        Err(Failure::new(FailureKind::Negotiation, format!("the server {mismatch}")))
    }
}

/// Discards the calling thread's session ticket and token, so that its next connection has neither.
pub fn forget_ticket() {
    crate::s2n::forget_ticket();
    crate::rustls::forget_ticket();
    quic::forget_token();
}

pub fn parse_certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?)
}
