//! This module speaks the minimal HTTP/1.1 of a sample: a request for `/N` returns a body of N bytes.
//!
//! Because it is real HTTP, any other web server or client can take one side of the connection. "Head" means
//! the start line and the headers of a message.

use std::fmt::Display;
use std::io::Write;

use httparse::{EMPTY_HEADER, Header, Request, Response, Status};
use ureq_proto::BodyMode;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};

use crate::failure::{Failure, FailureKind};
use crate::http_messages::{MAX_RECORD_BYTES, MAX_REQUEST_BYTES, encode_request, format_response_head};
use crate::tls::TlsSession;
use crate::workload::Request as PlannedRequest;

/// Every error of this module is a `Failure` of the connection, and becomes the sample's outcome.
type Result<T> = std::result::Result<T, Failure>;

/// A plaintext buffer starts large enough for the largest record that TLS allows.
const PLAINTEXT_BUFFER_BYTES: usize = 16 * 1024;
/// The start line and headers of an HTTP message may be this long, as in Chromium.
const MAX_HEAD_BYTES: usize = 256 * 1024;
/// These HTTP headers are the ones that determine where a body ends.
const FRAMING_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

/// A `MessageReader` parses HTTP messages from a TLS session, and buffers the plaintext that is
/// not parsed yet.
struct MessageReader<'a, S> {
    session: &'a mut dyn TlsSession<S>,
    buffer: Vec<u8>,
    buffered_bytes: usize,
}

impl<'a, S> MessageReader<'a, S> {
    fn new(session: &'a mut dyn TlsSession<S>) -> Self {
        Self { session, buffer: vec![0; PLAINTEXT_BUFFER_BYTES], buffered_bytes: 0 }
    }

    fn unparsed_bytes(&self) -> &[u8] {
        &self.buffer[..self.buffered_bytes]
    }

    /// Returns enough empty slots for `httparse` to parse every header that precedes the first empty line.
    fn allocate_header_slots(&self) -> Vec<Header<'_>> {
        let lines = self.unparsed_bytes().split(|&byte| byte == b'\n');
        vec![EMPTY_HEADER; lines.take_while(|line| line.len() > 1).count() + 1]
    }

    fn consume(&mut self, length: usize) {
        self.buffer.copy_within(length..self.buffered_bytes, 0);
        self.buffered_bytes -= length;
    }

    /// Appends at most one decrypted TLS record to the buffer. Returns false once the peer has closed.
    fn receive_more(&mut self) -> Result<bool> {
        if self.buffered_bytes == MAX_HEAD_BYTES {
            return Err(http_failure("the HTTP head is longer than 256 KiB"));
        }
        if self.buffered_bytes == self.buffer.len() {
            self.buffer.resize(2 * self.buffered_bytes, 0);
        }
        let length = self.session.receive(&mut self.buffer[self.buffered_bytes..])?;
        self.buffered_bytes += length;
        Ok(length > 0)
    }

    /// Appends more of an HTTP message's head to the buffer, and fails if the peer has closed instead.
    fn receive_more_of_head(&mut self) -> Result<()> {
        let closed = || Failure::new(FailureKind::Connection, "closed before the end of the HTTP head");
        self.receive_more()?.then_some(()).ok_or_else(closed)
    }

    /// Reads and discards a request's body.
    fn discard(&mut self, mut left_bytes: usize) -> Result<()> {
        while left_bytes > self.buffered_bytes {
            left_bytes -= std::mem::take(&mut self.buffered_bytes);
            if !self.receive_more()? {
                return Err(http_failure("closed before the end of the request"));
            }
        }
        Ok(())
    }

    /// Reads the response's head, skipping interim responses such as 103 Early Hints. Returns the parser for
    /// the body, or `None` if the response has no body.
    fn read_response_head(&mut self, mut call: Call<RecvResponse>) -> Result<Option<Call<RecvBody>>> {
        let status = loop {
            let head = self.read_head_that_frames_body()?;
            if let (_, Some(response)) = call.try_response(&head, false).map_err(http_failure)? {
                break response.status().as_u16();
            }
        };
        match call.proceed() {
            _ if status != 200 => Err(http_failure(format!("status {status}"))),
            Some(RecvResponseResult::RecvBody(body)) => Ok(Some(body)),
            _ => Ok(None),
        }
    }

    /// Reads one response head, and returns a copy with only the status and the headers that say where the
    /// body ends. The other headers are left out because `ureq_proto` takes at most 128.
    fn read_head_that_frames_body(&mut self) -> Result<Vec<u8>> {
        loop {
            let mut headers = self.allocate_header_slots();
            let mut response = Response::new(&mut headers);
            if let Status::Complete(length) = response.parse(self.unparsed_bytes()).map_err(http_failure)? {
                let (version, code) = (response.version.unwrap_or(1), response.code.unwrap_or(0));
                let mut head = format!("HTTP/1.{version} {code:03} -\r\n").into_bytes();
                for header in response.headers.iter() {
                    if FRAMING_HEADERS.iter().any(|name| name.eq_ignore_ascii_case(header.name)) {
                        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
                    }
                }
                head.extend(b"\r\n");
                self.consume(length);
                return Ok(head);
            }
            self.receive_more_of_head()?;
        }
    }

    /// Reads and discards a body of `size` bytes. Reading goes on after the expected last byte, until the
    /// final chunk or the close of the connection shows that the body is not longer.
    fn read_body(&mut self, mut body: Call<RecvBody>, size: u64, on_end: impl FnOnce(&mut S)) -> Result<()> {
        if let BodyMode::LengthDelimited(declared) = body.body_mode() {
            check_body_length(size, declared)?;
        }
        let ends_with_close = matches!(body.body_mode(), BodyMode::CloseDelimited);
        let (mut received, mut on_end, mut decoded) = (0, Some(on_end), [0; PLAINTEXT_BUFFER_BYTES]);
        while received <= size && (ends_with_close || !body.can_proceed()) {
            let (consumed, length) = body.read(self.unparsed_bytes(), &mut decoded).map_err(http_failure)?;
            self.consume(consumed);
            received += length as u64;
            if let Some(callback) = on_end.take_if(|_| received == size) {
                callback(self.session.stream());
            }
            if consumed == 0 && !self.receive_more()? {
                check_body_length(size, received)?;
                let truncated = || http_failure("closed before the last chunk");
                return ends_with_close.then_some(()).ok_or_else(truncated);
            }
        }
        check_body_length(size, received)
    }
}

pub fn http_failure(error: impl Display) -> Failure {
    Failure::new(FailureKind::Http, error)
}

/// A `PayloadRequest` is a client's `GET /N`, where N is the size of the body that it asks for.
#[derive(Debug, PartialEq)]
pub struct PayloadRequest {
    pub payload_bytes: u64,
    /// A client of HTTP/1.0, or one that sends `Connection: close`, may wait for the server to close.
    pub wants_close: bool,
}

pub fn receive_request<S>(session: &mut dyn TlsSession<S>) -> Result<PayloadRequest> {
    let mut reader = MessageReader::new(session);
    loop {
        reader.receive_more_of_head()?;
        let mut headers = reader.allocate_header_slots();
        let mut request = Request::new(&mut headers);
        if let Status::Complete(length) = request.parse(reader.unparsed_bytes()).map_err(http_failure)? {
            let size = request.path.and_then(|path| path.strip_prefix('/')?.parse().ok());
            let payload_bytes = size.ok_or_else(|| http_failure("the path is not a number of bytes"))?;
            let is_close = |header: &Header| {
                header.name.eq_ignore_ascii_case("connection") && header.value.eq_ignore_ascii_case(b"close")
            };
            let wants_close = request.version == Some(0) || request.headers.iter().any(is_close);
            let declared = request.headers.iter().find(|h| h.name.eq_ignore_ascii_case("content-length"));
            let upload_bytes = declared.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
            reader.consume(length);
            reader.discard(upload_bytes.unwrap_or(0))?;
            return Ok(PayloadRequest { payload_bytes, wants_close });
        }
    }
}

pub fn send_response<S: Write>(session: &mut dyn TlsSession<S>, payload_bytes: u64) -> Result<()> {
    send_message(session, &format_response_head(payload_bytes), payload_bytes)
}

/// Sends a message in full-sized TLS records. The head shares the first record with the start of the body.
fn send_message<S: Write>(session: &mut dyn TlsSession<S>, head: &str, body_bytes: u64) -> Result<()> {
    let mut record = [b'x'; MAX_RECORD_BYTES as usize];
    record[..head.len()].copy_from_slice(head.as_bytes());
    let mut remaining = body_bytes.saturating_add(head.len() as u64);
    while remaining > 0 {
        let bytes = remaining.min(MAX_RECORD_BYTES.into());
        session.send(&record[..bytes as usize])?;
        record[..head.len()].fill(b'x');
        remaining -= bytes;
    }
    Ok(session.stream().flush()?)
}

/// Makes a request, and fails if the body has another length than it asks for. The callbacks run when the
/// response's first byte and the body's last byte have been decrypted.
pub fn fetch_payload<S: Write>(
    session: &mut dyn TlsSession<S>,
    host: &str,
    request: PlannedRequest,
    on_first_byte: impl FnOnce(&mut S),
    on_last_byte: impl FnOnce(&mut S),
) -> Result<()> {
    let (call, payload_bytes) = (send_request(session, host, request)?, request.payload_bytes);
    let mut reader = MessageReader::new(session);
    reader.receive_more_of_head()?;
    on_first_byte(reader.session.stream());
    match reader.read_response_head(call)? {
        Some(body) => reader.read_body(body, payload_bytes, on_last_byte),
        None => check_body_length(payload_bytes, 0).map(|()| on_last_byte(reader.session.stream())),
    }
}

fn send_request<S: Write>(
    session: &mut dyn TlsSession<S>,
    host: &str,
    PlannedRequest { payload_bytes, upload_bytes, .. }: PlannedRequest,
) -> Result<Call<RecvResponse>> {
    let mut request = [0; MAX_REQUEST_BYTES];
    let (length, call) = encode_request(host, payload_bytes, &mut request).map_err(http_failure)?;
    if upload_bytes == 0 {
        session.send(&request[..length])?;
        session.stream().flush()?;
    } else {
        let head = format!(
            "POST /{payload_bytes} HTTP/1.1\r\nhost: {host}\r\ncontent-length: {upload_bytes}\r\n\r\n"
        );
        send_message(session, &head, upload_bytes)?;
    }
    match call.proceed().map_err(http_failure)? {
        Some(SendRequestResult::RecvResponse(call)) => Ok(call),
        _ => Err(http_failure("the request is too long")),
    }
}

pub fn check_body_length(expected: u64, actual: u64) -> Result<()> {
    let message = || format!("asked for {expected} bytes of body, got {actual}");
    if expected == actual { Ok(()) } else { Err(Failure::new(FailureKind::BodyLength, message())) }
}

#[cfg(test)]
mod tests;
