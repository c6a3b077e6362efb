//! This module has the stream over which two TLS sessions in one thread exchange their bytes.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use crate::computing::clock_ns;

/// A `MemoryStream` takes the place of a socket. Reading from it fails with `WouldBlock` while it is empty.
#[derive(Default)]
pub struct MemoryStream {
    pub incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
    /// If this is a list, each read adds how many bytes were still unread, and the thread's clock.
    pub reads: Option<Vec<(usize, u64)>>,
}

impl MemoryStream {
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.outgoing)
    }
}

impl Read for MemoryStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(reads) = &mut self.reads {
            reads.push((self.incoming.len(), clock_ns()));
        }
        if self.incoming.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { self.incoming.read(out) }
    }
}

impl Write for MemoryStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
