//! Why a connection failed. The kind is the sample's `outcome`.

use std::fmt::{self, Display};
use std::io;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Timeout,
    /// TCP was refused or reset, or closed before the response.
    Connection,
    /// A chain or a host name did not verify, at either end.
    Certificate,
    /// Any other TLS error, alerts included.
    Tls,
    /// The handshake succeeded, but was not the one that was asked for.
    Negotiation,
    Http,
    BodyLength,
    /// The stream has nothing to read yet. A wire waits instead, so this is no sample's outcome.
    Blocked,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn refused_certificate(alert: u8) -> Self {
        Self::new(Kind::Certificate, format!("the peer refused our certificate, with alert {alert}"))
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(formatter)
    }
}

impl std::error::Error for Failure {}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::TimedOut => Kind::Timeout,
            io::ErrorKind::WouldBlock => Kind::Blocked,
            _ => Kind::Connection,
        };
        Self::new(kind, error)
    }
}
