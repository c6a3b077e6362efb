//! This module defines the request and the response head of a sample, and the size of the TLS records.
//!
//! The model in analysis/model compiles this file too, so that it predicts the very bytes that the endpoint
//! sends. The file must therefore use nothing else from the endpoint.

use anyhow::Result;
use ureq_proto::client::{Call, state::SendRequest};

/// A TLS record holds at most this much plaintext, which is the default of the s2n-tls C library. Its Rust
/// bindings and rustls would both default to 16 KB.
pub const MAX_RECORD_BYTES: u16 = 8087;
/// A buffer of this size holds the client's HTTP request with any valid host name.
pub const MAX_REQUEST_BYTES: usize = 512;

pub fn payload_url(host: &str, payload_bytes: u64) -> String {
    let host = if host.contains(':') { &format!("[{host}]") } else { host };
    format!("https://{host}/{payload_bytes}")
}

/// Writes the HTTP request for a body of `payload_bytes` into `out`. Returns the request's length, and the
/// state of `ureq_proto` that goes on to parse the response.
pub fn encode_request(host: &str, payload_bytes: u64, out: &mut [u8]) -> Result<(usize, Call<SendRequest>)> {
    let request = ureq_proto::http::Request::get(payload_url(host, payload_bytes)).body(())?;
    let mut call = Call::new(request)?.proceed();
    Ok((call.write(out)?, call))
}

/// Returns the status line and the headers that the server sends before a body of `payload_bytes`.
pub fn format_response_head(payload_bytes: u64) -> String {
    format!("HTTP/1.1 200 OK\r\nContent-Length: {payload_bytes}\r\n\r\n")
}
