use std::collections::VecDeque;
use std::io::Read;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::tls::Negotiated;

const BODY_BYTES: u64 = 5;
const RESPONSES: [&str; 4] = [
    "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\n\r\n",
    "HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nhello",
    "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
];
const REQUEST: &str = "GET /1234 HTTP/1.1\r\nHost: a\r\n\r\n";

/// A peer that sends these bytes in records of one size, and then closes.
struct Script {
    bytes: VecDeque<u8>,
    record_bytes: usize,
    sent: Vec<u8>,
}

fn script(bytes: impl Into<Vec<u8>>, record_bytes: usize) -> Script {
    Script { bytes: bytes.into().into(), record_bytes, sent: Vec::new() }
}

impl Session<Vec<u8>> for Script {
    fn stream(&mut self) -> &mut Vec<u8> {
        &mut self.sent
    }
    fn handshake(&mut self) -> Result<(), Failure> {
        unreachable!("HTTP comes after it")
    }
    fn negotiated(&mut self) -> Negotiated {
        unreachable!("HTTP does not ask")
    }
    fn send(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        Ok(self.sent.write_all(bytes)?)
    }
    fn receive(&mut self, out: &mut [u8]) -> Result<usize, Failure> {
        Ok((&mut self.bytes).take(self.record_bytes as u64).read(out)?)
    }
    fn send_alert(&mut self) {}
}

/// Whether it succeeded, and whether it stopped the clock.
fn fetch(mut peer: Script) -> (bool, bool) {
    let mut stopped = false;
    (get(&mut peer, "a", BODY_BYTES, |_| (), |_| stopped = true).is_ok(), stopped)
}

type Edits = Vec<(Index, Index, Vec<u8>)>;

/// Each puts a few bytes in the place of a few.
fn edits() -> impl Strategy<Value = Edits> {
    let byte = prop_oneof![any::<u8>(), select(b"\r\n 0159fF:;-".as_slice())];
    prop::collection::vec((any::<Index>(), any::<Index>(), prop::collection::vec(byte, 0..20)), 1..4)
}

fn edited(text: &str, edits: Edits) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (start, length, new) in edits {
        let start = start.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + length.index(4)), new);
    }
    bytes
}

#[test]
fn a_head_without_an_end_is_refused() {
    let endless = |start: &str| script(format!("{start}\r\nA: {}", "a".repeat(2 * MOST_HEAD_BYTES)), 999);
    assert_eq!(fetch(endless("HTTP/1.1 200 OK")), (false, false));
    assert!(receive_request(&mut endless("GET /1 HTTP/1.1")).is_err());
}

#[test]
fn a_long_header_and_many_headers_are_read() {
    for headers in [format!("A: {}\r\n", "a".repeat(17_000)), "Set-Cookie: a=b\r\n".repeat(5000)] {
        let response = format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: 5\r\n\r\nhello");
        assert_eq!(fetch(script(response, BUFFER_BYTES)), (true, true));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn where_records_end_does_not_matter(response in select(&RESPONSES[..]), record_bytes in 1..99_usize) {
        prop_assert_eq!(fetch(script(response, record_bytes)), (true, true));
        prop_assert_eq!(receive_request(&mut script(REQUEST, record_bytes)).ok(), Some(1234));
    }

    #[test]
    fn a_response_that_is_cut_short_fails(response in select(&RESPONSES[..]), end in any::<Index>()) {
        prop_assert!(!fetch(script(&response[..end.index(response.len())], 7)).0);
    }

    #[test]
    fn a_mangled_message_ends_and_no_success_lacks_its_time(
        response in select(&RESPONSES[..]), edits in edits(), record_bytes in 1..99_usize
    ) {
        let (succeeded, stopped) = fetch(script(edited(response, edits.clone()), record_bytes));
        prop_assert!(stopped || !succeeded);
        let request = edited(REQUEST, edits);
        if let Ok(size) = receive_request(&mut script(request.clone(), record_bytes)) {
            prop_assert!(String::from_utf8_lossy(&request).contains(&size.to_string()));
        }
    }
}
