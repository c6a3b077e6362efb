//! Joins a rustls connection to a stream.

use std::io::{self, Read, Write};

use rustls::{CertificateError, Connection, Error, HandshakeKind, ProtocolVersion};

use super::{Config, hooks};
use crate::failure::{Failure, Kind};
use crate::tls::{self, Handshake, Negotiated, Session};

pub const HEADER_BYTES: usize = 5;
/// A client has this record ready early. It waits for the rest of its flight, or it would take a segment.
const CHANGE_CIPHER_SPEC_BYTES: usize = HEADER_BYTES + 1;

pub struct Rustls<S> {
    config: Config,
    /// Made on first use: a client makes its key shares at once, and that belongs inside the clock.
    connection: Option<Connection>,
    stream: S,
}

impl<S> Rustls<S> {
    pub fn new(config: Config, stream: S) -> Self {
        Self { config, connection: None, stream }
    }

    fn halves(&mut self) -> Result<(&mut Connection, &mut S), Failure> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(self.config.connection().map_err(classify)?),
        };
        Ok((connection, &mut self.stream))
    }
}

impl<S: Read + Write> Session<S> for Rustls<S> {
    fn stream(&mut self) -> &mut S {
        &mut self.stream
    }

    fn handshake(&mut self) -> Result<(), Failure> {
        let (connection, stream) = self.halves()?;
        loop {
            let waiting_bytes = connection.process_new_packets().map_err(classify)?.tls_bytes_to_write();
            if waiting_bytes > CHANGE_CIPHER_SPEC_BYTES {
                write_records(connection, stream)?;
            }
            if !connection.is_handshaking() {
                return Ok(stream.flush()?);
            }
            if !read_record(connection, stream)? {
                return Err(Failure::new(Kind::Tls, "the peer closed during the handshake"));
            }
        }
    }

    fn negotiated(&mut self) -> Negotiated {
        let connection = self.connection.as_ref().expect("the handshake has ended");
        let group = connection.negotiated_key_exchange_group().and_then(|group| group.name().as_str());
        let suite = connection.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str());
        Negotiated {
            is_tls13: connection.protocol_version() == Some(ProtocolVersion::TLSv1_3),
            group: group.unwrap_or("no group").to_owned(),
            cipher_suite: suite.unwrap_or_default().replace("TLS13_", "TLS_"),
            handshake: match connection.handshake_kind() {
                Some(HandshakeKind::Resumed) => Handshake::Resumed,
                Some(HandshakeKind::FullWithHelloRetryRequest) => Handshake::Retry,
                Some(HandshakeKind::Full) | None => Handshake::Full,
            },
            chain: connection.peer_certificates().into_iter().flatten().map(|der| der.to_vec()).collect(),
            was_compressed: hooks::DECOMPRESSED.get(),
            sent_certificate: hooks::SENT_CERTIFICATE.get(),
        }
    }

    fn send(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        let (connection, stream) = self.halves()?;
        while !bytes.is_empty() {
            bytes = &bytes[connection.writer().write(bytes)?..];
            write_records(connection, stream)?;
        }
        Ok(())
    }

    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        let (connection, stream) = self.halves()?;
        loop {
            match connection.reader().read(out) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => (),
                read => return Ok(read?),
            }
            if !read_record(connection, stream)? {
                return Ok(0);
            }
        }
    }

    fn send_alert(&mut self) {
        if let Some(connection) = &mut self.connection {
            let _ = write_records(connection, &mut self.stream).and_then(|()| self.stream.flush());
        }
    }
}

fn write_records(connection: &mut Connection, stream: &mut impl Write) -> io::Result<()> {
    while connection.wants_write() {
        connection.write_tls(stream)?;
    }
    Ok(())
}

/// Takes exactly one, as s2n-tls does, so that what follows a handshake is not counted in it.
/// Returns false if the stream ends first.
fn read_record(connection: &mut Connection, stream: &mut impl Read) -> Result<bool, Failure> {
    let mut header = [0; HEADER_BYTES];
    match stream.read_exact(&mut header) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(false),
        read => read?,
    }
    let mut record = header.chain(stream.take(u16::from_be_bytes([header[3], header[4]]).into()));
    loop {
        let read = connection.read_tls(&mut record).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => Failure::new(Kind::Tls, error),
            _ => error.into(),
        })?;
        if read == 0 {
            return Ok(false);
        }
        // At each step, so that a header that is no TLS fails before its body is awaited.
        connection.process_new_packets().map_err(classify)?;
        if record.get_ref().1.limit() == 0 {
            return Ok(true);
        }
    }
}

fn classify(error: Error) -> Failure {
    match error {
        Error::AlertReceived(alert) if tls::refuses_certificate(alert.into()) => {
            Failure::refused_certificate(alert.into())
        }
        // Its own text has the certificate's names, and errors are stored with the results.
        Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. }) => {
            Failure::new(Kind::Certificate, "the certificate is not valid for the host's name")
        }
        Error::InvalidCertificate(_) | Error::NoCertificatesPresented => {
            Failure::new(Kind::Certificate, error)
        }
        _ => Failure::new(Kind::Tls, error),
    }
}
