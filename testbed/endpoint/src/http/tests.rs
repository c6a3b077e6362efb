//! These tests feed the HTTP client and server valid, truncated and corrupted messages, without TLS.

use std::collections::VecDeque;
use std::io::Read;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::tls::NegotiatedParams;

const BODY_BYTES: u64 = 5;
const VALID_RESPONSES: [&str; 4] = [
    "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\n\r\n",
    "HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nhello",
    "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
];
const VALID_REQUEST: &str = "GET /1234 HTTP/1.1\r\nHost: a\r\n\r\n";

/// A `ScriptedPeer` is a fake TLS session that delivers fixed bytes in records of one size, and then closes.
struct ScriptedPeer {
    bytes: VecDeque<u8>,
    record_bytes: usize,
    sent: Vec<u8>,
}

fn scripted_peer(bytes: impl Into<Vec<u8>>, record_bytes: usize) -> ScriptedPeer {
    ScriptedPeer { bytes: bytes.into().into(), record_bytes, sent: Vec::new() }
}

impl TlsSession<Vec<u8>> for ScriptedPeer {
    fn stream(&mut self) -> &mut Vec<u8> {
        &mut self.sent
    }
    fn handshake(&mut self) -> Result<()> {
        unreachable!("HTTP starts after the handshake")
    }
    fn negotiated_params(&mut self) -> NegotiatedParams {
        unreachable!("HTTP does not ask what was negotiated")
    }
    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.sent.write_all(bytes)?)
    }
    fn receive(&mut self, out: &mut [u8]) -> Result<usize> {
        Ok((&mut self.bytes).take(self.record_bytes as u64).read(out)?)
    }
    fn send_closing_alert(&mut self) {}
}

/// Fetches a body from the peer. Returns whether that succeeded, and whether the last-byte callback ran.
fn fetch_from(mut peer: ScriptedPeer) -> (bool, bool) {
    let mut saw_last_byte = false;
    let request = PlannedRequest { payload_bytes: BODY_BYTES, ..PlannedRequest::default() };
    (fetch_payload(&mut peer, "a", request, |_| (), |_| saw_last_byte = true).is_ok(), saw_last_byte)
}

/// Each of the `ByteEdits` is a position in a message, a number of bytes to remove there, and
/// the bytes to insert.
type ByteEdits = Vec<(Index, Index, Vec<u8>)>;

/// Generates one to three edits, each of which replaces a few bytes of a message with a few random ones.
fn random_edits() -> impl Strategy<Value = ByteEdits> {
    let byte = prop_oneof![any::<u8>(), select(b"\r\n 0159fF:;-".as_slice())];
    prop::collection::vec((any::<Index>(), any::<Index>(), prop::collection::vec(byte, 0..20)), 1..4)
}

fn apply_edits(text: &str, edits: ByteEdits) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (start, length, new) in edits {
        let start = start.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + length.index(4)), new);
    }
    bytes
}

#[test]
fn an_endless_http_head_is_refused() {
    let endless =
        |start: &str| scripted_peer(format!("{start}\r\nA: {}", "a".repeat(2 * MAX_HEAD_BYTES)), 999);
    assert_eq!(fetch_from(endless("HTTP/1.1 200 OK")), (false, false));
    assert!(receive_request(&mut endless("GET /1 HTTP/1.1")).is_err());
}

#[test]
fn a_long_header_and_many_headers_are_read() {
    for headers in [format!("A: {}\r\n", "a".repeat(17_000)), "Set-Cookie: a=b\r\n".repeat(5000)] {
        let response = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 5\r\n\r\nhello");
        assert_eq!(fetch_from(scripted_peer(response, PLAINTEXT_BUFFER_BYTES)), (true, true));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn parsing_does_not_depend_on_record_boundaries(
        response in select(&VALID_RESPONSES[..]), record_bytes in 1..99_usize
    ) {
        prop_assert_eq!(fetch_from(scripted_peer(response, record_bytes)), (true, true));
        let request = receive_request(&mut scripted_peer(VALID_REQUEST, record_bytes));
        prop_assert_eq!(request.ok().map(|request| request.payload_bytes), Some(1234));
    }

    #[test]
    fn a_response_that_is_cut_short_fails(response in select(&VALID_RESPONSES[..]), end in any::<Index>()) {
        prop_assert!(!fetch_from(scripted_peer(&response[..end.index(response.len())], 7)).0);
    }

    #[test]
    fn a_corrupted_message_never_hangs_and_every_success_reports_its_last_byte(
        response in select(&VALID_RESPONSES[..]), edits in random_edits(), record_bytes in 1..99_usize
    ) {
        let response = apply_edits(response, edits.clone());
        let (succeeded, saw_last_byte) = fetch_from(scripted_peer(response, record_bytes));
        prop_assert!(saw_last_byte || !succeeded);
        let request = apply_edits(VALID_REQUEST, edits);
        if let Ok(size) = receive_request(&mut scripted_peer(request.clone(), record_bytes)) {
            prop_assert!(String::from_utf8_lossy(&request).contains(&size.payload_bytes.to_string()));
        }
    }
}
