//! This module implements `TlsSession` for rustls, by moving records between a rustls
//! connection and a stream.

use std::io::{self, Read, Write};

use rustls::pki_types::CertificateDer;
use rustls::{CertificateError, CipherSuite, Connection, Error, NamedGroup};

use super::{RustlsConfig, hooks};
use crate::failure::{Failure, FailureKind::Certificate, FailureKind::Tls};
use crate::scheme::PRIVATE_GROUP;
use crate::tls::{HandshakeKind, NegotiatedParams, PRIVATE_GROUP_NAME, TlsSession};

pub const RECORD_HEADER_BYTES: usize = 5;
/// A ChangeCipherSpec record has this size. A rustls client has that record ready before the rest of its
/// flight, and it is held back until then, because it would otherwise take a TCP segment of its own.
const CHANGE_CIPHER_SPEC_BYTES: usize = RECORD_HEADER_BYTES + 1;

/// A `RustlsSession` is one TLS connection on rustls, with the stream that carries it.
pub struct RustlsSession<S> {
    config: RustlsConfig,
    /// The connection is created on first use, because creating it generates the client's key shares, and
    /// that work must be part of the measured time.
    connection: Option<Connection>,
    stream: S,
}

impl<S> RustlsSession<S> {
    pub fn new(config: RustlsConfig, stream: S) -> Self {
        Self { config, connection: None, stream }
    }

    fn connection_and_stream(&mut self) -> Result<(&mut Connection, &mut S), Failure> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(self.config.new_connection().map_err(classify_error)?),
        };
        Ok((connection, &mut self.stream))
    }
}

impl<S: Read + Write> TlsSession<S> for RustlsSession<S> {
    fn stream(&mut self) -> &mut S {
        &mut self.stream
    }

    fn handshake(&mut self) -> Result<(), Failure> {
        let (connection, stream) = self.connection_and_stream()?;
        loop {
            let state = connection.process_new_packets().map_err(classify_error)?;
            if state.tls_bytes_to_write() > CHANGE_CIPHER_SPEC_BYTES {
                write_pending_records(connection, stream)?;
            }
            if !connection.is_handshaking() {
                return Ok(stream.flush()?);
            }
            if !read_one_record(connection, stream)? {
                return Err(Failure::new(Tls, "the peer closed during the handshake"));
            }
        }
    }

    fn negotiated_params(&mut self) -> NegotiatedParams {
        let connection = self.connection.as_ref().expect("the handshake has ended");
        let group = connection.negotiated_key_exchange_group().map(|group| group.name());
        let suite = connection.negotiated_cipher_suite().map(|suite| suite.suite());
        let handshake = match connection.handshake_kind() {
            Some(rustls::HandshakeKind::Resumed) => HandshakeKind::Resumed,
            Some(rustls::HandshakeKind::FullWithHelloRetryRequest) => HandshakeKind::Retry,
            Some(rustls::HandshakeKind::Full) | None => HandshakeKind::Full,
        };
        negotiated_params(group, suite, handshake, connection.peer_certificates().unwrap_or_default())
    }

    fn send(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        let (connection, stream) = self.connection_and_stream()?;
        while !bytes.is_empty() {
            bytes = &bytes[connection.writer().write(bytes)?..];
            write_pending_records(connection, stream)?;
        }
        Ok(())
    }

    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        let (connection, stream) = self.connection_and_stream()?;
        loop {
            match connection.reader().read(out) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => (),
                read => return Ok(read?),
            }
            if !read_one_record(connection, stream)? {
                return Ok(0);
            }
        }
    }

    fn send_closing_alert(&mut self) {
        if let Some(connection) = &mut self.connection {
            connection.send_close_notify();
            let _ = write_pending_records(connection, &mut self.stream).and_then(|()| self.stream.flush());
        }
    }
}

/// Describes the handshake that the calling thread's client has just finished, over either transport.
pub fn negotiated_params(
    group: Option<NamedGroup>,
    suite: Option<CipherSuite>,
    handshake: HandshakeKind,
    chain: &[CertificateDer<'_>],
) -> NegotiatedParams {
    let name_of =
        |group: NamedGroup| group.as_str().or((group == PRIVATE_GROUP).then_some(PRIVATE_GROUP_NAME));
    NegotiatedParams {
        // The client is configured with no other version.
        is_tls13: true,
        group: group.and_then(name_of).unwrap_or("no group").to_owned(),
        cipher_suite: suite.and_then(|suite| suite.as_str()).unwrap_or_default().replace("TLS13_", "TLS_"),
        handshake,
        server_chain: chain.iter().map(|der| der.to_vec()).collect(),
        chain_was_compressed: hooks::DECOMPRESSED_CHAIN.get(),
        sent_client_certificate: hooks::SENT_CLIENT_CERTIFICATE.get(),
    }
}

/// Classifies an error of the calling thread's own TLS session, of which quinn has kept only the text.
pub fn classify_error_text(text: &str) -> Failure {
    let kind = if text.contains("certificate") { Certificate } else { Tls };
    hooks::CERTIFICATE_ERROR.take().map_or_else(|| Failure::new(kind, text), classify_error)
}

fn write_pending_records(connection: &mut Connection, stream: &mut impl Write) -> io::Result<()> {
    while connection.wants_write() {
        connection.write_tls(stream)?;
    }
    Ok(())
}

/// Reads and processes exactly one TLS record, as s2n-tls does, so that the bytes that follow a handshake are
/// not counted as part of it. Returns false if the stream ends first.
fn read_one_record(connection: &mut Connection, stream: &mut impl Read) -> Result<bool, Failure> {
    let mut header = [0; RECORD_HEADER_BYTES];
    match stream.read_exact(&mut header) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        read => read?,
    }
    let mut record = header.chain(stream.take(u16::from_be_bytes([header[3], header[4]]).into()));
    loop {
        let read = connection.read_tls(&mut record).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Failure::new(Tls, error),
            _ => error.into(),
        })?;
        if read == 0 {
            return Ok(false);
        }
        // rustls parses after every read, so that a header that is not TLS fails without a wait for its body.
        connection.process_new_packets().map_err(classify_error)?;
        if record.get_ref().1.limit() == 0 {
            return Ok(true);
        }
    }
}

fn classify_error(error: Error) -> Failure {
    match error {
        Error::AlertReceived(alert) => Failure::from_alert(alert.into()),
        // rustls's message for this error lists the certificate's names, which must not reach
        // the stored results.
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            Failure::new(Certificate, "the certificate is not valid for the host's name")
        }
        Error::InvalidCertificate(CertificateError::Other(cause)) if cause.0.is::<io::Error>() => {
            Failure::new(Certificate, cause)
        }
        Error::InvalidCertificate(_) | Error::NoCertificatesPresented => Failure::new(Certificate, error),
        _ => Failure::new(Tls, error),
    }
}
