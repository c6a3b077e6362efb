//! The least HTTP/1.1 that lets any server or client take a side: `GET /N` returns N bytes.

use httparse::{EMPTY_HEADER, Request, Response, Status};

use crate::failure::{Failure, Kind};
use crate::s2n::{RECORD_BYTES, Session};

/// Holds the largest TLS record, and bounds the head of a message.
const BUFFER_BYTES: usize = 16 * 1024;
const HEADERS: usize = 64;

pub fn send_request(session: &mut Session, host: &str, payload_bytes: u64) -> Result<(), Failure> {
    session.send(format!("GET /{payload_bytes} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes())?;
    session.flush()
}

/// Returns the size of the body that the client asks for.
pub fn receive_request(session: &mut Session) -> Result<u64, Failure> {
    let (size, _) = receive_head(
        session,
        || (),
        |bytes| {
            let mut headers = [EMPTY_HEADER; HEADERS];
            let mut request = Request::new(&mut headers);
            let status = request.parse(bytes)?;
            Ok((status, request.path.and_then(|path| path.strip_prefix('/')?.parse().ok())))
        },
    )?;
    size.ok_or_else(|| Failure::new(Kind::Http, "the path is not a number of bytes"))
}

/// Sends full records from the first byte on: the head shares one with the start of the body.
pub fn send_response(session: &mut Session, payload_bytes: u64) -> Result<(), Failure> {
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
    session.flush()
}

/// Reads a response whose body must have `payload_bytes`, and calls back at its first and last byte.
pub fn receive_response(
    session: &mut Session,
    payload_bytes: u64,
    at_first_byte: impl FnOnce(),
    at_last_byte: impl FnOnce(&mut Session),
) -> Result<(), Failure> {
    let ((code, declared), mut received) = receive_head(session, at_first_byte, |bytes| {
        let mut headers = [EMPTY_HEADER; HEADERS];
        let mut response = Response::new(&mut headers);
        let status = response.parse(bytes)?;
        let length =
            response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let declared = length.and_then(|header| str::from_utf8(header.value).ok()?.parse::<u64>().ok());
        Ok((status, (response.code.unwrap_or_default(), declared)))
    })?;
    if code != 200 {
        return Err(Failure::new(Kind::Http, format!("status {code}")));
    }
    let wrong_length = |bytes| {
        Failure::new(Kind::BodyLength, format!("asked for {payload_bytes} bytes of body, got {bytes}"))
    };
    if let Some(declared) = declared.filter(|&declared| declared != payload_bytes) {
        return Err(wrong_length(declared));
    }
    let mut buffer = [0; BUFFER_BYTES];
    while received < payload_bytes {
        match session.receive(&mut buffer)? {
            0 => return Err(wrong_length(received)),
            bytes => received += bytes as u64,
        }
    }
    at_last_byte(session);
    if declared.is_none() {
        // Only the close shows that this was all.
        received += session.receive(&mut buffer)? as u64;
    }
    if received == payload_bytes { Ok(()) } else { Err(wrong_length(received)) }
}

/// Reads until `parse` finds a whole head. Returns its finding, and how many bytes came after the head.
fn receive_head<T>(
    session: &mut Session,
    at_first_byte: impl FnOnce(),
    parse: impl Fn(&[u8]) -> Result<(Status<usize>, T), httparse::Error>,
) -> Result<(T, u64), Failure> {
    let mut at_first_byte = Some(at_first_byte);
    let mut buffer = [0; BUFFER_BYTES];
    let mut filled = 0;
    while filled < buffer.len() {
        match session.receive(&mut buffer[filled..])? {
            0 => return Err(Failure::new(Kind::Connection, "closed before the end of the HTTP head")),
            bytes => filled += bytes,
        }
        if let Some(call) = at_first_byte.take() {
            call();
        }
        if let (Status::Complete(head_bytes), found) =
            parse(&buffer[..filled]).map_err(|error| Failure::new(Kind::Http, error))?
        {
            return Ok((found, (filled - head_bytes) as u64));
        }
    }
    Err(Failure::new(Kind::Http, "the HTTP head is too long"))
}
