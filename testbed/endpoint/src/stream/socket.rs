//! This module connects, accepts, sends and receives on a non-blocking TCP socket, and waits where it must.

use std::io::{self, ErrorKind::WouldBlock, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::{libc, sys::eventfd::EventFd};
use socket2::Socket;

use super::{SEND_BATCH_BYTES, WaitLimit};
use crate::usage::{ConnectionUsage, TransportUsage};
use crate::{meter::CpuMeter, tcp};

/// A `MeteredSocket` is a TCP socket whose calls block up to a limit. It tells the connection's `CpuMeter`
/// whenever it sends or sleeps, which decides whether a wait for the CPU counts as distortion.
pub struct MeteredSocket {
    /// The server's socket is its listening socket until `accept` replaces that with the connection.
    pub tcp: Socket,
    pub limit: WaitLimit,
    pub meter: CpuMeter,
    initial_rwnd_bytes: u32,
    low_water_bytes: usize,
}

impl MeteredSocket {
    pub fn new(tcp: Socket, limit: WaitLimit) -> Self {
        Self { tcp, limit, meter: CpuMeter::start(), initial_rwnd_bytes: 0, low_water_bytes: 1 }
    }

    pub fn connect(&mut self, address: std::net::SocketAddr) -> io::Result<()> {
        match self.tcp.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => self.meter.add_run_queue_wait(),
        }
        // Until a socket has received data, `rcv_ssthresh` is the receive window that it started with.
        self.initial_rwnd_bytes = tcp::read_tcp_info(&self.tcp)?.tcpi_rcv_ssthresh;
        self.wait_until_ready(PollFlags::POLLOUT)?;
        self.tcp.take_error()?.map_or_else(|| self.tcp.set_tcp_quickack(true), Err)
    }

    /// Waits for the first connection, and replaces the listening socket with it.
    pub fn accept(&mut self) -> io::Result<()> {
        self.wait_until_ready(PollFlags::POLLIN)?;
        self.tcp = self.tcp.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?.0;
        self.tcp.set_tcp_quickack(true)
    }

    pub fn send_all(&mut self, mut bytes: &[u8], flags: i32) -> io::Result<()> {
        while !bytes.is_empty() {
            self.meter.finish_computing(&self.limit)?;
            // The meter is read before `send`, because a wait for the CPU after it cannot delay these bytes.
            // A wait before it has delayed nothing either, if TCP still has a whole batch of unsent data.
            if tcp::read_tcp_info(&self.tcp)?.tcpi_notsent_bytes < SEND_BATCH_BYTES as u32 {
                self.meter.add_run_queue_wait();
            } else {
                self.meter.discard_run_queue_wait();
            }
            match self.tcp.send_with_flags(bytes, flags | libc::MSG_NOSIGNAL) {
                Err(error) if error.kind() == WouldBlock => self.wait_until_ready(PollFlags::POLLOUT)?,
                length => bytes = &bytes[length?..],
            }
        }
        Ok(())
    }

    /// Waits for data, and returns how many bytes it has put into `buffer`. Returns 0 once the peer has
    /// closed. If it has to sleep, it sleeps until `wanted_bytes` have come.
    pub fn receive(&mut self, buffer: &mut [u8], wanted_bytes: usize) -> io::Result<usize> {
        self.meter.finish_computing(&self.limit)?;
        let mut length = 0;
        while length == 0 {
            match (&self.tcp).read(buffer) {
                Ok(0) => break,
                Err(error) if error.kind() == WouldBlock => {
                    self.set_low_water(wanted_bytes)?;
                    self.wait_until_ready(PollFlags::POLLIN)?;
                }
                result => length = result?,
            }
            self.limit.check_deadline()?;
        }
        Ok(length)
    }

    /// Reads the statistics of a connection that is over, before its socket closes.
    pub fn usage(&self) -> io::Result<ConnectionUsage> {
        let (congestion_control, initial_rwnd_bytes) =
            (tcp::congestion_control(&self.tcp)?, self.initial_rwnd_bytes);
        let retransmits = tcp::read_tcp_info(&self.tcp)?.tcpi_total_retrans;
        Ok(ConnectionUsage::new(
            &self.meter,
            retransmits,
            TransportUsage::Tcp { congestion_control, initial_rwnd_bytes },
        ))
    }

    fn set_low_water(&mut self, bytes: usize) -> io::Result<()> {
        if std::mem::replace(&mut self.low_water_bytes, bytes) == bytes {
            return Ok(());
        }
        tcp::set_receive_low_water(&self.tcp, bytes)
    }

    fn wait_until_ready(&mut self, events: PollFlags) -> io::Result<()> {
        self.meter.discard_run_queue_wait();
        self.limit.poll_socket(&self.tcp, events)
    }

    /// Returns whether a batch can be sent without a wait. The kernel calls a socket writable below half of
    /// `tcp_notsent_lowat`, and takes data up to the whole of it, which leaves room for several batches.
    pub fn has_room(&self) -> io::Result<bool> {
        Ok(poll(&mut [PollFd::new(self.tcp.as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO)? > 0)
    }

    /// Sleeps until the socket can be read, `wake` is signalled or, with `or_room`, the socket has room.
    pub fn wait_for_input(&mut self, or_room: bool, wake: Option<&EventFd>) -> io::Result<()> {
        self.set_low_water(1)?;
        self.meter.discard_run_queue_wait();
        let events = if or_room { PollFlags::POLLIN | PollFlags::POLLOUT } else { PollFlags::POLLIN };
        self.limit.poll(Some(PollFd::new(self.tcp.as_fd(), events)), wake, None).map(drop)
    }
}
