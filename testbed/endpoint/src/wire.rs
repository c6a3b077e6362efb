//! The byte stream under TLS: it gathers flights, counts bytes, and never waits without a limit.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::EventFd;
use serde::Serialize;
use socket2::Socket;

use crate::meter::{Lateness, Meter};
use crate::{tcp, x25519, yardstick};

const RECEIVE_BYTES: usize = 64 * 1024;
/// More than any handshake flight. A long body goes to the kernel in pieces of about this size.
const GATHER_BYTES: usize = 96 * 1024;

/// What ends a wait that the peer does not.
pub enum Limit {
    Deadline(Instant),
    Signal(Arc<EventFd>),
}

/// One end's account of a connection.
#[derive(Serialize)]
pub struct Usage {
    cpu_ns: u64,
    handshake_cpu_ns: Option<u64>,
    yardstick_ns: u64,
    distortion: Option<Lateness>,
    retransmits: u32,
    congestion_control: String,
    initial_rwnd_bytes: u32,
    #[serde(flatten)]
    core_calls: x25519::Calls,
}

/// A lane's buffers. They outlast its connections, so that no sample pays for their pages.
pub struct Buffers {
    incoming: Vec<u8>,
    outgoing: Vec<u8>,
    /// What TLS wrote and what it read, while the wire was transcribing.
    pub transcript: [Vec<u8>; 2],
}

impl Buffers {
    pub fn new() -> Self {
        Self {
            incoming: vec![1; RECEIVE_BYTES],
            outgoing: vec![1; GATHER_BYTES + RECEIVE_BYTES],
            transcript: Default::default(),
        }
    }
}

pub struct Wire<'a> {
    /// The server's is its listener, until a client comes.
    pub socket: Socket,
    pub limit: Limit,
    pub meter: Meter,
    /// Bytes that TLS has written and read.
    pub bytes_out: u64,
    pub bytes_in: u64,
    pub is_transcribing: bool,
    initial_rwnd_bytes: u32,
    buffers: &'a mut Buffers,
    unread: Range<usize>,
}

impl<'a> Wire<'a> {
    pub fn new(socket: Socket, limit: Limit, buffers: &'a mut Buffers) -> Self {
        buffers.outgoing.clear();
        buffers.transcript.iter_mut().for_each(Vec::clear);
        Self {
            socket,
            limit,
            meter: Meter::start(),
            bytes_out: 0,
            bytes_in: 0,
            is_transcribing: false,
            initial_rwnd_bytes: 0,
            buffers,
            unread: 0..0,
        }
    }

    pub fn connect(&mut self, address: SocketAddr) -> io::Result<()> {
        match self.socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => self.meter.acted(),
        }
        self.initial_rwnd_bytes = tcp::first_window_bytes(&self.socket)?;
        self.wait(PollFlags::POLLOUT)?;
        match self.socket.take_error()? {
            Some(error) => Err(error),
            None => self.socket.set_tcp_quickack(true),
        }
    }

    /// Trades the listener for its first connection.
    pub fn accept(&mut self) -> io::Result<()> {
        self.wait(PollFlags::POLLIN)?;
        self.socket = self.socket.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?.0;
        self.socket.set_tcp_quickack(true)
    }

    pub fn usage(&self) -> io::Result<Usage> {
        Ok(Usage {
            cpu_ns: self.meter.cpu_ns(),
            handshake_cpu_ns: self.meter.handshake_cpu_ns,
            yardstick_ns: yardstick::measure_ns(),
            distortion: self.meter.lateness(),
            retransmits: tcp::retransmits(&self.socket)?,
            congestion_control: tcp::congestion_control(&self.socket)?,
            initial_rwnd_bytes: self.initial_rwnd_bytes,
            core_calls: x25519::core_calls(),
        })
    }

    fn wait(&mut self, events: PollFlags) -> io::Result<()> {
        self.meter.idle();
        loop {
            let mut sources = vec![PollFd::new(self.socket.as_fd(), events)];
            let timeout = match &self.limit {
                Limit::Deadline(at) => Some(at.saturating_duration_since(Instant::now()).into()),
                Limit::Signal(signal) => {
                    sources.push(PollFd::new(signal.as_fd(), PollFlags::POLLIN));
                    None
                }
            };
            match ppoll(&mut sources, timeout, None) {
                Err(Errno::EINTR) => continue,
                polled => polled?,
            };
            return if sources[0].any() == Some(true) { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) };
        }
    }

    /// A transfer that never has to wait must still end on time.
    fn check_deadline(&self) -> io::Result<()> {
        match self.limit {
            Limit::Deadline(at) if Instant::now() > at => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }

    fn send_gathered(&mut self, flags: i32) -> io::Result<()> {
        let mut sent = 0;
        while sent < self.buffers.outgoing.len() {
            // Before the call: a wait for the CPU after it no longer holds these bytes back. Nor did one
            // before it, if TCP has had a whole piece of unsent data all the while.
            if tcp::unsent_bytes(&self.socket)? < GATHER_BYTES as u32 {
                self.meter.acted();
            } else {
                self.meter.idle();
            }
            match self.socket.send_with_flags(&self.buffers.outgoing[sent..], flags | libc::MSG_NOSIGNAL) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(PollFlags::POLLOUT)?,
                bytes => sent += bytes?,
            }
        }
        self.buffers.outgoing.clear();
        Ok(())
    }
}

impl Write for Wire<'_> {
    /// Holds the bytes back. One `send` a record would put short segments into the initial window.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffers.outgoing.len() >= GATHER_BYTES {
            self.send_gathered(libc::MSG_MORE)?;
        }
        self.buffers.outgoing.extend_from_slice(bytes);
        self.bytes_out += bytes.len() as u64;
        if self.is_transcribing {
            self.buffers.transcript[0].extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.send_gathered(0)
    }
}

impl Read for Wire<'_> {
    /// Flushes first: an end that turns to reading has finished its flight.
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.flush()?;
        while self.unread.is_empty() {
            match (&self.socket).read(&mut self.buffers.incoming) {
                Ok(0) => return Ok(0),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait(PollFlags::POLLIN)?,
                bytes => self.unread = 0..bytes?,
            }
            self.check_deadline()?;
        }
        let bytes = (&self.buffers.incoming[self.unread.clone()]).read(out)?;
        self.unread.start += bytes;
        self.bytes_in += bytes as u64;
        if self.is_transcribing {
            self.buffers.transcript[1].extend_from_slice(&out[..bytes]);
        }
        Ok(bytes)
    }
}
