//! This module keeps a copy of the bytes of a client's TLS handshake.

/// A `Transcript` holds the TLS records that were sent and received while it was recording.
///
/// The client records every handshake, and reports the two lengths as the handshake's size. Python decrypts
/// the transcript of a traced sample to find the size of each handshake message.
#[derive(Default)]
pub struct Transcript {
    pub is_recording: bool,
    pub sent: Vec<u8>,
    pub received: Vec<u8>,
    /// So many bytes were sent before any had been received.
    pub first_flight_bytes: usize,
}

impl Transcript {
    /// Stops recording and empties the transcript, but keeps its memory for the next connection.
    pub fn reset(&mut self) {
        self.is_recording = false;
        self.sent.clear();
        self.received.clear();
    }

    pub fn record_sent(&mut self, bytes: &[u8]) {
        self.sent.extend_from_slice(if self.is_recording { bytes } else { &[] });
        if self.received.is_empty() {
            self.first_flight_bytes = self.sent.len();
        }
    }

    pub fn record_received(&mut self, bytes: &[u8]) {
        self.received.extend_from_slice(if self.is_recording { bytes } else { &[] });
    }
}
