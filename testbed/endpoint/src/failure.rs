//! This module describes why a connection failed.

use std::fmt::Display;
use std::io;

use serde::Serialize;

/// A `FailureKind` is the class of a failure. Its name, in snake case, is stored as the sample's `outcome`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    /// The connection was refused or reset, or was closed before the response.
    Connection,
    /// A certificate chain or a host name did not verify, at either end.
    Certificate,
    /// TLS failed for a reason other than a certificate, or the peer sent a fatal alert.
    Tls,
    /// The handshake succeeded, but was not the one that the profile asks for.
    Negotiation,
    /// An HTTP message was malformed, or the response's status was not 200.
    Http,
    /// The response's body was not of the size that the client asked for.
    BodyLength,
    /// QUIC's idle timeout passed with nothing from the peer.
    Stalled,
    /// More of QUIC's handshake came behind a lost packet than its receiver buffers.
    CryptoBuffer,
    /// An in-memory stream has nothing to read yet. A socket waits instead, so no sample has this outcome.
    WouldBlock,
}

/// A `Failure` is the reason why one connection failed. Both fields are stored with the sample.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Returns the failure for a fatal TLS alert from the peer, with the same message on both TLS stacks.
    pub fn from_alert(alert: u8) -> Self {
        // These are the alerts by which a peer refuses a certificate (RFC 8446, section 6.2).
        if matches!(alert, 42..=46 | 48 | 49 | 116) {
            let message = format!("the peer refused our certificate, with alert {alert}");
            return Self::new(FailureKind::Certificate, message);
        }
        Self::new(FailureKind::Tls, rustls::Error::AlertReceived(alert.into()))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::TimedOut => FailureKind::Timeout,
            io::ErrorKind::WouldBlock => FailureKind::WouldBlock,
            _ => FailureKind::Connection,
        };
        Self::new(kind, error)
    }
}
