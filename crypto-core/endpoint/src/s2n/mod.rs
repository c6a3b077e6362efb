//! TLS by s2n-tls on AWS-LC: configurations, and a blocking session over a `Wire`.

mod bridge;
mod memory;

use std::collections::BTreeMap;
use std::io::Write;
use std::task::Poll;

use anyhow::{Context, Result};
use s2n_tls::config::{Builder, Config as S2nConfig};
use s2n_tls::connection::Connection;
use s2n_tls::enums::{Mode, Version};
use s2n_tls::error::{Error, ErrorType};
use s2n_tls::security::Policy;

use crate::failure::{Failure, Kind};
use crate::signature::Signature;
use crate::wire::Wire;
use bridge::Bridge;
pub use memory::handshake_in_memory;

/// The C library's default. The Rust bindings would raise it to 16 KB.
pub const RECORD_BYTES: u16 = 8087;

pub fn versions() -> BTreeMap<&'static str, &'static str> {
    BTreeMap::from([("s2n-tls", env!("S2N_TLS_VERSION")), ("aws-lc", aws_lc_rs::awslc_version())])
}

pub struct Config {
    inner: S2nConfig,
    /// The host that a client asks for and verifies. A server has none.
    host: Option<String>,
}

impl Config {
    pub fn client(group: &str, root_pem: &str, host: &str) -> Result<Self> {
        let mut builder = builder(group)?;
        builder.trust_pem(root_pem.as_bytes()).context("bad root certificate")?;
        Ok(Self { inner: builder.build()?, host: Some(host.to_owned()) })
    }

    pub fn server(group: &str, chain_pem: &str, key_pem: &str) -> Result<Self> {
        let mut builder = builder(group)?;
        builder.load_pem(chain_pem.as_bytes(), key_pem.as_bytes()).context("bad chain or key")?;
        Ok(Self { inner: builder.build()?, host: None })
    }

    fn connection(&self) -> Result<Connection> {
        let mut connection = Connection::new(if self.host.is_some() { Mode::Client } else { Mode::Server });
        connection.set_config(self.inner.clone())?;
        if let Some(host) = &self.host {
            connection.set_server_name(host)?;
        }
        Ok(connection)
    }
}

fn builder(group: &str) -> Result<Builder> {
    let mut builder = Builder::new();
    builder
        .set_security_policy(&Policy::from_version(group)?)
        .with_context(|| format!("no group {group}"))?;
    builder.with_system_certs(false)?.set_max_fragment_length(RECORD_BYTES)?;
    // Blinding would sleep for up to 30 s after a failed handshake.
    builder.set_max_blinding_delay(0)?;
    Ok(builder)
}

pub struct Session<'a>(Bridge<Wire<'a>>);

impl<'a> Session<'a> {
    pub fn new(config: &Config, wire: Wire<'a>) -> Result<Self> {
        Ok(Self(Bridge::new(config.connection()?, wire)?))
    }

    pub fn wire(&mut self) -> &mut Wire<'a> {
        self.0.stream()
    }

    /// Returns once this end has sent its last flight and may send data.
    pub fn handshake(&mut self) -> Result<(), Failure> {
        self.drive(|connection| connection.poll_negotiate().map_ok(drop))?;
        self.flush()
    }

    /// Fails unless the handshake used exactly these.
    pub fn check_negotiated(&mut self, group: &str, signature: Signature) -> Result<(), Failure> {
        let connection = self.0.connection();
        let version = connection.actual_protocol_version().ok();
        let key = connection.signature_public_key_type(Mode::Server).ok();
        let got = (version, connection.selected_key_exchange_group(), key.as_deref());
        let asked = (Some(Version::TLS13), Some(group), Some(key_name(signature)));
        if got == asked {
            return Ok(());
        }
        let (group_got, key_got) = (got.1.unwrap_or("no group"), got.2.unwrap_or("no key"));
        let message = format!("asked for {group} and {}, got {group_got} and {key_got}", key_name(signature));
        Err(Failure::new(Kind::Negotiation, message))
    }

    /// Encrypts all of `bytes`, which leave with the next flush or read.
    pub fn send(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        while !bytes.is_empty() {
            bytes = &bytes[self.drive(|connection| connection.poll_send(bytes))?..];
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        Ok(self.wire().flush()?)
    }

    /// Decrypts at most one record. Returns 0 once the peer has closed, with or without saying so.
    pub fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        self.drive(|connection| match connection.poll_recv(out) {
            Poll::Ready(Err(error)) if error.kind() == ErrorType::ConnectionClosed => Poll::Ready(Ok(0)),
            polled => polled,
        })
    }

    /// Sends the alert that a failure left pending, if the connection still allows it.
    pub fn send_alert(&mut self) {
        let _ = self.0.connection().poll_shutdown_send();
        let _ = self.flush();
    }

    fn drive<T>(
        &mut self,
        step: impl FnOnce(&mut Connection) -> Poll<Result<T, Error>>,
    ) -> Result<T, Failure> {
        let polled = step(self.0.connection());
        if let Some(error) = self.0.take_error() {
            return Err(error.into());
        }
        match polled {
            Poll::Ready(result) => result.map_err(|error| classify(&error)),
            Poll::Pending => unreachable!("the wire blocks, and no callback is asynchronous"),
        }
    }
}

/// How s2n-tls names the key of the certificate that signed the handshake.
fn key_name(signature: Signature) -> &'static str {
    match signature {
        Signature::Rsa2048 => "rsa2048",
        Signature::EcdsaP256 => "ecdsa_secp256r1",
        Signature::EcdsaP384 => "ecdsa_secp384r1",
        Signature::MlDsa44 => "mldsa44",
        Signature::MlDsa65 => "mldsa65",
        Signature::MlDsa87 => "mldsa87",
    }
}

/// A close counts as a TLS error: it is how an s2n-tls server refuses a handshake.
fn classify(error: &Error) -> Failure {
    let kind = if error.name().starts_with("S2N_ERR_CERT_") { Kind::Certificate } else { Kind::Tls };
    Failure::new(kind, error.message())
}
