//! This module is the byte stream under TLS, which buffers the TLS library's reads and writes.
//!
//! A TLS library writes one record at a time, and a `send` for each record would put short segments into the
//! initial congestion window. So the stream collects a whole flight and sends it with one system call.
//! `socket.rs` makes the system calls, `wait_limit.rs` bounds the waits, and `transcript.rs` keeps a copy of
//! the handshake.

mod record_framing;
mod socket;
mod transcript;
mod wait_limit;

use std::io::{self, Read, Write};

use crate::computing;
pub use {socket::MeteredSocket, wait_limit::WaitLimit};

const RECEIVE_BUFFER_BYTES: usize = 64 * 1024;
/// A long body goes to the kernel in batches of about this size, which is more than any handshake flight.
const SEND_BATCH_BYTES: usize = 96 * 1024;

/// `StreamBuffers` are a lane's buffers. They outlast its connections, so that no sample pays
/// their page faults.
pub struct StreamBuffers {
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    pub transcript: transcript::Transcript,
}

impl StreamBuffers {
    /// Fills the buffers with ones, because the kernel would map pages of zeros only on first use.
    pub fn mapped() -> Self {
        Self::filled_with(1)
    }

    /// Returns buffers that take memory only as far as they are used, for the many connections of a page.
    pub fn unmapped() -> Self {
        Self::filled_with(0)
    }

    fn filled_with(byte: u8) -> Self {
        let [incoming, outgoing] =
            [0, SEND_BATCH_BYTES].map(|extra| vec![byte; RECEIVE_BUFFER_BYTES + extra]);
        Self { incoming, outgoing, transcript: Default::default() }
    }
}

/// A `BufferedStream` is the blocking, buffered TCP stream that a TLS session reads and writes.
pub struct BufferedStream<'a> {
    pub socket: MeteredSocket,
    pub buffers: &'a mut StreamBuffers,
    /// This range of the incoming buffer has come from the kernel, and has not been read by TLS yet.
    unread: std::ops::Range<usize>,
    /// Once reads no longer block, this is how much of the present TLS record is left to read.
    record_left_bytes: Option<usize>,
    framing: record_framing::RecordFraming,
    sleeps_until_whole_record: bool,
}

impl<'a> BufferedStream<'a> {
    /// Empties the buffers for a new connection, and starts to meter the calling thread's CPU time.
    pub fn new(tcp: socket2::Socket, limit: WaitLimit, buffers: &'a mut StreamBuffers) -> Self {
        buffers.outgoing.clear();
        buffers.transcript.reset();
        Self {
            socket: MeteredSocket::new(tcp, limit),
            buffers,
            unread: 0..0,
            record_left_bytes: None,
            framing: Default::default(),
            sleeps_until_whole_record: false,
        }
    }

    /// Makes a blocking read sleep until the rest of the present record has come, and not only its next
    /// segment. TLS can use no part of a record, and on a slow link each segment would wake the thread.
    pub fn sleep_until_whole_records(&mut self) {
        self.sleeps_until_whole_record = true;
    }

    /// Makes reads fail with `WouldBlock` until the next TLS record has arrived whole, because a session
    /// cannot go on from the middle of one. Call this between two records.
    pub fn stop_blocking_reads(&mut self) {
        self.record_left_bytes = Some(0);
    }

    /// Returns the size of the next TLS record, if the socket has all of it.
    fn buffer_whole_record(&mut self) -> io::Result<usize> {
        loop {
            let incoming = &mut self.buffers.incoming;
            if let Some((header, body)) = incoming[self.unread.clone()].split_first_chunk::<5>()
                && let Some(body) = body.get(..u16::from_be_bytes([header[3], header[4]]).into())
            {
                return Ok(header.len() + body.len());
            }
            incoming.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            self.socket.limit.check_deadline()?;
            match (&self.socket.tcp).read(&mut incoming[self.unread.end..])? {
                0 => return Err(io::ErrorKind::ConnectionAborted.into()),
                length => self.unread.end += length,
            }
        }
    }

    fn send_buffered(&mut self, flags: i32) -> io::Result<()> {
        self.socket.send_all(&self.buffers.outgoing, flags).map(|()| self.buffers.outgoing.clear())
    }
}

impl Write for BufferedStream<'_> {
    /// Buffers the bytes until the next flush or read, or until a whole batch has built up.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffers.outgoing.len() >= SEND_BATCH_BYTES {
            self.send_buffered(nix::libc::MSG_MORE)?;
        }
        computing::note_write();
        self.buffers.transcript.record_sent(bytes);
        self.buffers.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send_buffered(0)
    }
}

impl Read for BufferedStream<'_> {
    /// A blocking read first sends any buffered output, because an end that starts to read has finished its
    /// flight.
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.record_left_bytes == Some(0) {
            self.record_left_bytes = Some(self.buffer_whole_record()?);
        } else if self.record_left_bytes.is_none() {
            self.flush()?;
            if self.unread.is_empty() {
                let wanted_bytes =
                    if self.sleeps_until_whole_record { self.framing.missing_bytes } else { 0 };
                self.unread = 0..self.socket.receive(&mut self.buffers.incoming, wanted_bytes.max(1))?;
                self.framing.advance(&self.buffers.incoming[self.unread.clone()]);
            }
        }
        let limit_bytes = self.record_left_bytes.unwrap_or(usize::MAX);
        let length = self.buffers.incoming[self.unread.clone()].take(limit_bytes as u64).read(out)?;
        self.unread.start += length;
        self.record_left_bytes = self.record_left_bytes.map(|left_bytes| left_bytes - length);
        computing::note_read(length);
        self.buffers.transcript.record_received(&out[..length]);
        Ok(length)
    }
}
