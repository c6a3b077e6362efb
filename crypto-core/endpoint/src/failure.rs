//! Why a connection failed. The kind is the sample's `outcome`.

use std::fmt::Display;
use std::io;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Timeout,
    /// TCP was refused or reset, or closed before the response.
    Connection,
    /// The chain or the host name did not verify.
    Certificate,
    /// Any other TLS error, alerts included.
    Tls,
    /// The handshake succeeded with another version, group or signature than was asked for.
    Negotiation,
    Http,
    BodyLength,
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
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(
            if error.kind() == io::ErrorKind::TimedOut { Kind::Timeout } else { Kind::Connection },
            error,
        )
    }
}
