//! This module follows the boundaries of the TLS records in a received byte stream.

const HEADER_BYTES: usize = 5;

/// `RecordFraming` knows how far the stream has come in its present record.
#[derive(Default)]
pub struct RecordFraming {
    header: Vec<u8>,
    /// So much of the record's body has not come yet. It is 0 until the whole header has come.
    pub missing_bytes: usize,
}

impl RecordFraming {
    pub fn advance(&mut self, mut received: &[u8]) {
        loop {
            let body_bytes = self.missing_bytes.min(received.len());
            self.missing_bytes -= body_bytes;
            let Some((&byte, rest)) = received[body_bytes..].split_first() else { return };
            received = rest;
            self.header.push(byte);
            if self.header.len() == HEADER_BYTES {
                self.missing_bytes = u16::from_be_bytes([self.header[3], self.header[4]]).into();
                self.header.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_missing_bytes_do_not_depend_on_how_the_stream_is_cut() {
        let stream = [&[23, 3, 3, 0, 2, 9, 9][..], &[23, 3, 3, 0, 0], &[23, 3, 3, 1, 4, 9, 9, 9]].concat();
        for size in 1..=stream.len() {
            let mut framing = RecordFraming::default();
            stream.chunks(size).for_each(|chunk| framing.advance(chunk));
            assert_eq!(framing.missing_bytes, 260 - 3);
        }
    }
}
