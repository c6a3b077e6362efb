//! The HTTP/1.1 that lets any server or client take a side: `GET /N` returns N bytes.

use std::fmt::Display;
use std::io::Write;

use httparse::{EMPTY_HEADER, Header, Request, Response, Status};
use ureq_proto::BodyMode;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvResponseResult, SendRequestResult};

use crate::failure::{Failure, Kind};
use crate::tls::{RECORD_BYTES, Session};

/// Holds the largest TLS record.
const BUFFER_BYTES: usize = 16 * 1024;
/// The limit that Chromium has too.
const MOST_HEAD_BYTES: usize = 256 * 1024;
/// The headers that say where a body ends.
const FRAMING: [&str; 3] = ["content-length", "transfer-encoding", "connection"];

/// Decrypted bytes that have not been parsed yet.
struct Inbox {
    bytes: Vec<u8>,
    filled: usize,
}

impl Inbox {
    fn new() -> Self {
        Self { bytes: vec![0; BUFFER_BYTES], filled: 0 }
    }

    fn waiting(&self) -> &[u8] {
        &self.bytes[..self.filled]
    }

    /// Room for every header of a head that is waiting, which ends at the first empty line.
    fn room_for_headers(&self) -> Vec<Header<'_>> {
        let lines = self.waiting().split(|&byte| byte == b'\n');
        vec![EMPTY_HEADER; lines.take_while(|line| line.len() > 1).count() + 1]
    }

    fn take(&mut self, used: usize) {
        self.bytes.copy_within(used..self.filled, 0);
        self.filled -= used;
    }

    /// Returns false once the peer has closed.
    fn fill<S>(&mut self, session: &mut dyn Session<S>) -> Result<bool, Failure> {
        if self.filled == MOST_HEAD_BYTES {
            return Err(bad("the HTTP head is longer than 256 KiB"));
        }
        if self.filled == self.bytes.len() {
            self.bytes.resize(2 * self.filled, 0);
        }
        let bytes = session.receive(&mut self.bytes[self.filled..])?;
        self.filled += bytes;
        Ok(bytes > 0)
    }

    fn fill_head<S>(&mut self, session: &mut dyn Session<S>) -> Result<(), Failure> {
        let closed = || Failure::new(Kind::Connection, "closed before the end of the HTTP head");
        self.fill(session)?.then_some(()).ok_or_else(closed)
    }
}

fn bad(error: impl Display) -> Failure {
    Failure::new(Kind::Http, error)
}

/// Returns the size of the body that the client asks for.
pub fn receive_request<S>(session: &mut dyn Session<S>) -> Result<u64, Failure> {
    let mut inbox = Inbox::new();
    loop {
        inbox.fill_head(session)?;
        let mut headers = inbox.room_for_headers();
        let mut request = Request::new(&mut headers);
        if request.parse(inbox.waiting()).map_err(bad)?.is_complete() {
            let size = request.path.and_then(|path| path.strip_prefix('/')?.parse().ok());
            return size.ok_or_else(|| bad("the path is not a number of bytes"));
        }
    }
}

/// Sends full records from the first byte on: the head shares one with the start of the body.
pub fn send_response<S: Write>(session: &mut dyn Session<S>, payload_bytes: u64) -> Result<(), Failure> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {payload_bytes}\r\n\r\n");
    let mut record = [b'x'; RECORD_BYTES as usize];
    record[..head.len()].copy_from_slice(head.as_bytes());
    let mut left = payload_bytes.saturating_add(head.len() as u64);
    while left > 0 {
        let bytes = left.min(RECORD_BYTES.into());
        session.send(&record[..bytes as usize])?;
        record[..head.len()].fill(b'x');
        left -= bytes;
    }
    Ok(session.stream().flush()?)
}

/// Asks for a body that must have `payload_bytes`, and calls back at the first byte and at the body's last.
pub fn get<S: Write>(
    session: &mut dyn Session<S>,
    host: &str,
    payload_bytes: u64,
    at_first_byte: impl FnOnce(&mut S),
    at_last_byte: impl FnOnce(&mut S),
) -> Result<(), Failure> {
    let call = send_request(session, host, payload_bytes)?;
    let mut inbox = Inbox::new();
    inbox.fill_head(session)?;
    at_first_byte(session.stream());
    match receive_head(session, &mut inbox, call)? {
        Some(body) => receive_body(session, &mut inbox, body, payload_bytes, at_last_byte),
        None => check_length(payload_bytes, 0),
    }
}

fn send_request<S: Write>(
    session: &mut dyn Session<S>,
    host: &str,
    payload_bytes: u64,
) -> Result<Call<RecvResponse>, Failure> {
    let host = if host.contains(':') { &format!("[{host}]") } else { host };
    let request = ureq_proto::http::Request::get(format!("https://{host}/{payload_bytes}")).body(());
    let mut call = Call::new(request.map_err(bad)?).map_err(bad)?.proceed();
    let mut head = [0; 512];
    let bytes = call.write(&mut head).map_err(bad)?;
    session.send(&head[..bytes])?;
    session.stream().flush()?;
    match call.proceed().map_err(bad)? {
        Some(SendRequestResult::RecvResponse(call)) => Ok(call),
        _ => Err(bad("the request is too long")),
    }
}

/// Passes over interim responses, such as 103 Early Hints. Returns nothing if there is no body.
fn receive_head<S>(
    session: &mut dyn Session<S>,
    inbox: &mut Inbox,
    mut call: Call<RecvResponse>,
) -> Result<Option<Call<RecvBody>>, Failure> {
    let status = loop {
        let Some((used, head)) = framing_of_head(inbox)? else {
            inbox.fill_head(session)?;
            continue;
        };
        inbox.take(used);
        if let (_, Some(response)) = call.try_response(&head, false).map_err(bad)? {
            break response.status().as_u16();
        }
    };
    match call.proceed() {
        _ if status != 200 => Err(bad(format!("status {status}"))),
        Some(RecvResponseResult::RecvBody(body)) => Ok(Some(body)),
        _ => Ok(None),
    }
}

/// The length of a whole head, and that head with only its framing: `ureq_proto` takes at most 128 headers.
fn framing_of_head(inbox: &Inbox) -> Result<Option<(usize, Vec<u8>)>, Failure> {
    let mut headers = inbox.room_for_headers();
    let mut response = Response::new(&mut headers);
    let Status::Complete(used) = response.parse(inbox.waiting()).map_err(bad)? else { return Ok(None) };
    let (version, code) = (response.version.unwrap_or(1), response.code.unwrap_or(0));
    let mut head = format!("HTTP/1.{version} {code:03} -\r\n").into_bytes();
    for header in response.headers.iter() {
        if FRAMING.iter().any(|name| name.eq_ignore_ascii_case(header.name)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    Ok(Some((used, head)))
}

/// Reads on after the last byte, until the last chunk or the close shows that it was the last.
fn receive_body<S>(
    session: &mut dyn Session<S>,
    inbox: &mut Inbox,
    mut body: Call<RecvBody>,
    payload_bytes: u64,
    at_last_byte: impl FnOnce(&mut S),
) -> Result<(), Failure> {
    let mode = body.body_mode();
    if let BodyMode::LengthDelimited(declared) = mode {
        check_length(payload_bytes, declared)?;
    }
    let ends_with_close = matches!(mode, BodyMode::CloseDelimited);
    let (mut received, mut at_last_byte, mut decoded) = (0, Some(at_last_byte), [0; BUFFER_BYTES]);
    while received <= payload_bytes && (ends_with_close || !body.can_proceed()) {
        let (used, bytes) = body.read(inbox.waiting(), &mut decoded).map_err(bad)?;
        inbox.take(used);
        received += bytes as u64;
        if let Some(call) = at_last_byte.take_if(|_| received == payload_bytes) {
            call(session.stream());
        }
        if used == 0 && !inbox.fill(session)? {
            check_length(payload_bytes, received)?;
            return if ends_with_close { Ok(()) } else { Err(bad("closed before the last chunk")) };
        }
    }
    check_length(payload_bytes, received)
}

fn check_length(asked_bytes: u64, got_bytes: u64) -> Result<(), Failure> {
    if asked_bytes == got_bytes {
        return Ok(());
    }
    Err(Failure::new(Kind::BodyLength, format!("asked for {asked_bytes} bytes of body, got {got_bytes}")))
}

#[cfg(test)]
mod tests;
