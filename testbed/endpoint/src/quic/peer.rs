//! This module holds one end of a QUIC connection, with its HTTP/3 task. It does no I/O and reads no clock.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use anyhow::Result;
use quinn_proto::{
    Connection, ConnectionError, ConnectionHandle, DatagramEvent, Endpoint, Event, Incoming,
    TransportErrorCode,
};

use super::config::{self, AddressValidation, CRYPTO_BUFFER_BYTES, Crypto, IDLE_TIMEOUT, QuicSettings};
use super::h3_streams::SharedConnection;
use super::http3;
use super::send_log::SendLog;
use super::tls::with_flights;
use crate::failure::{Failure, FailureKind};
use crate::workload::{Exchanges, Stage};

/// quinn keeps each write until all of it and all before it are acknowledged, which after a loss takes
/// several round trips. So that its buffer never limits a sender, it holds this many of its largest window so
/// far, and two writes.
const WINDOWS_IN_SEND_BUFFER: u64 = 8;
const SPARE_SEND_BUFFER_BYTES: u64 = 128 * 1024;

type HttpTask = Pin<Box<dyn Future<Output = Result<(), Failure>>>>;

/// A `Peer` is the client or the server of one connection.
pub struct Peer {
    endpoint: Endpoint,
    /// A server has no connection until it has accepted one.
    connection: Option<(ConnectionHandle, SharedConnection)>,
    host: String,
    sends_retry: bool,
    /// A datagram that the endpoint answers with by itself, such as a Retry, waits here.
    stateless_reply: Vec<u8>,
    http: Option<HttpTask>,
    largest_window_bytes: u64,
    stage: Rc<Cell<Stage>>,
    pub is_connected: bool,
    pub failure: Option<Failure>,
    pub log: SendLog,
}

impl Peer {
    /// Returns an end that has done nothing yet. All that a real client or server would have ready is made
    /// here.
    pub fn new(crypto: &Crypto, settings: &QuicSettings) -> Self {
        let server = match crypto {
            Crypto::Server(base) => Some(config::server_config(base, settings)),
            Crypto::Client(..) => None,
        };
        Self {
            endpoint: config::new_endpoint(server),
            connection: None,
            host: String::new(),
            sends_retry: settings.address_validation == AddressValidation::Retry,
            stateless_reply: Vec::new(),
            http: None,
            largest_window_bytes: 0,
            stage: Rc::new(Cell::new(Stage::Started)),
            is_connected: false,
            failure: None,
            log: SendLog::new(),
        }
    }

    /// Makes the client's hello, with its key shares.
    pub fn connect(
        &mut self,
        now: Instant,
        crypto: &Crypto,
        settings: &QuicSettings,
        server: SocketAddr,
    ) -> Result<()> {
        let Crypto::Client(base, host) = crypto else { anyhow::bail!("only a client connects") };
        let opened = self.endpoint.connect(now, config::client_config(base, settings), server, host)?;
        self.host.clone_from(host);
        self.adopt(opened);
        Ok(())
    }

    fn adopt(&mut self, (handle, connection): (ConnectionHandle, Connection)) -> SharedConnection {
        let shared = SharedConnection(Rc::new(RefCell::new(connection)));
        self.connection.insert((handle, shared)).1.clone()
    }

    /// Has the client make its requests, as soon as it may: in 0-RTT, or else when the handshake has ended.
    pub fn request(&mut self, exchanges: Rc<Exchanges>) {
        let (_, connection) = self.connection.clone().expect("the client has connected");
        self.stage = exchanges.stage.clone();
        self.http = Some(Box::pin(http3::fetch(connection, self.host.clone(), exchanges)));
    }

    pub fn with_connection<T>(&self, read: impl FnOnce(&mut Connection) -> T) -> Option<T> {
        self.connection.as_ref().map(|(_, shared)| read(&mut shared.0.borrow_mut()))
    }

    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    pub fn next_timeout(&self) -> Option<Instant> {
        self.with_connection(Connection::poll_timeout)?
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.with_connection(|connection| connection.handle_timeout(now));
        self.log.note_input(true);
        self.handle_events();
    }

    pub fn receive(&mut self, now: Instant, sender: SocketAddr, datagram: &[u8]) {
        let mut reply = Vec::new();
        match self.endpoint.handle(now, sender, None, None, datagram.into(), &mut reply) {
            Some(DatagramEvent::ConnectionEvent(_, event)) => {
                self.with_connection(|connection| connection.handle_event(event));
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.answer(now, incoming, &mut reply),
            Some(DatagramEvent::Response(_)) | None => (),
        }
        self.stateless_reply = reply;
        self.log.note_input(false);
        self.handle_events();
    }

    /// Accepts the first connection that may be accepted, or asks it for a Retry.
    fn answer(&mut self, now: Instant, incoming: Incoming, reply: &mut Vec<u8>) {
        if self.connection.is_some() {
            self.endpoint.ignore(incoming);
        } else if self.sends_retry && !incoming.remote_address_validated() {
            let _ = self.endpoint.retry(incoming, reply);
        } else {
            match self.endpoint.accept(incoming, now, reply, None) {
                Ok(opened) => {
                    let connection = self.adopt(opened);
                    self.http = Some(Box::pin(http3::serve(connection, self.stage.clone())));
                }
                Err(error) => self.failure = Some(classify_error(error.cause, "the handshake stalled")),
            }
        }
    }

    fn handle_events(&mut self) {
        let Some((handle, shared)) = &self.connection else { return };
        let mut connection = shared.0.borrow_mut();
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(*handle, event) {
                connection.handle_event(answer);
            }
        }
        while let Some(event) = connection.poll() {
            match event {
                Event::Connected => self.is_connected = true,
                Event::ConnectionLost { reason } => {
                    let stall = describe_stall(&connection, self.is_connected);
                    self.failure = Some(classify_error(reason, stall));
                }
                _ => (),
            }
        }
    }

    /// Lets HTTP/3 read what has arrived, and write what there is room for.
    pub fn run_http(&mut self) {
        let window_bytes = self.with_connection(|connection| connection.congestion_state().window());
        self.largest_window_bytes = self.largest_window_bytes.max(window_bytes.unwrap_or(0));
        let buffer_bytes = WINDOWS_IN_SEND_BUFFER * self.largest_window_bytes + SPARE_SEND_BUFFER_BYTES;
        self.with_connection(|connection| connection.set_send_window(buffer_bytes));
        if let Some(task) = self.http.as_mut().filter(|_| self.failure.is_none())
            && let Poll::Ready(result) = task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        {
            (self.http, self.failure) = (None, result.err());
        }
    }

    /// Puts the next datagram that may leave now into `datagram`, and returns false if there is none.
    pub fn transmit(&mut self, now: Instant, datagram: &mut Vec<u8>) -> bool {
        datagram.clear();
        if !self.stateless_reply.is_empty() {
            datagram.append(&mut self.stateless_reply);
            self.log.note_stateless_reply();
            return true;
        }
        let has_datagram = self.with_connection(|c| c.poll_transmit(now, 1, datagram)).flatten().is_some();
        self.log.note_poll(has_datagram);
        has_datagram
    }

    /// Ends the connection, and returns the datagram that would tell the peer so.
    pub fn close(&mut self, now: Instant) -> Vec<u8> {
        let mut datagram = Vec::new();
        let no_error =
            quinn_proto::VarInt::from_u64(h3::error::Code::H3_NO_ERROR.value()).unwrap_or_default();
        self.with_connection(|connection| {
            connection.close(now, no_error, bytes::Bytes::new());
            connection.poll_transmit(now, 1, &mut datagram)
        });
        datagram
    }
}

/// Says what a connection that has made no progress is waiting for.
fn describe_stall(connection: &Connection, is_connected: bool) -> &'static str {
    let has_gap = connection.stats().frame_rx.crypto > 0 && with_flights(|flights| flights.len() == 1);
    if is_connected {
        "the transfer stalled"
    } else if connection.side().is_client() && has_gap {
        "the handshake stalled, because quinn's server never sent a lost part of its ServerHello again"
    } else {
        "the handshake stalled"
    }
}

fn classify_error(error: ConnectionError, stall: &str) -> Failure {
    let (code, is_ours) = match &error {
        ConnectionError::TransportError(error) => (error.code, true),
        ConnectionError::ConnectionClosed(close) => (close.error_code, false),
        ConnectionError::TimedOut => {
            let message = format!("{stall} (idle timeout of {} s)", IDLE_TIMEOUT.as_secs());
            return Failure::new(FailureKind::Stalled, message);
        }
        // A peer's reason phrase is its own text, which must not reach the stored results.
        ConnectionError::ApplicationClosed(close) => {
            return Failure::new(
                FailureKind::Connection,
                format!("the peer closed with code {}", close.error_code),
            );
        }
        _ => return Failure::new(FailureKind::Connection, error),
    };
    // The codes from 0x100 on are TLS's alerts (RFC 9001, section 4.8).
    match (u8::try_from(u64::from(code).wrapping_sub(0x100)), error) {
        (Ok(_), ConnectionError::TransportError(error)) => crate::rustls::classify_error_text(&error.reason),
        (Ok(alert), _) => Failure::from_alert(alert),
        _ if code == TransportErrorCode::CRYPTO_BUFFER_EXCEEDED => {
            let (whose, kib) = (if is_ours { "its" } else { "the peer's" }, CRYPTO_BUFFER_BYTES / 1024);
            Failure::new(
                FailureKind::CryptoBuffer,
                format!("after a loss, the flight overran {whose} CRYPTO buffer of {kib} KiB"),
            )
        }
        (_, ConnectionError::TransportError(error)) => Failure::new(FailureKind::Connection, error),
        _ => Failure::new(FailureKind::Connection, format!("the peer closed: {code}")),
    }
}
