//! This module drives a `Peer` on a UDP socket and the monotonic clock, for the client and the server alike.

use std::io::{self, ErrorKind};
use std::net::UdpSocket;
use std::time::Instant;

use nix::poll::PollFlags;
use nix::sys::eventfd::EventFd;

use super::peer::Peer;
use crate::failure::Failure;
use crate::meter::CpuMeter;
use crate::stream::WaitLimit;
use crate::udp;
use crate::usage::{ConnectionUsage, TransportUsage};

/// A user's server may send datagrams of any size that the lane's interfaces carry.
const MAX_DATAGRAM_BYTES: usize = 16 * 1024;

/// A `Driver` moves datagrams between a `Peer` and its socket, and fires its timers.
pub struct Driver {
    pub peer: Peer,
    pub socket: UdpSocket,
    /// A server learns its client's address from the first datagram.
    is_socket_connected: bool,
    pub limit: WaitLimit,
    pub meter: CpuMeter,
    round_trip_start: Instant,
    incoming: [u8; MAX_DATAGRAM_BYTES],
    outgoing: Vec<u8>,
}

impl Driver {
    pub fn new(peer: Peer, socket: UdpSocket, limit: WaitLimit) -> Self {
        let (is_socket_connected, outgoing) =
            (socket.peer_addr().is_ok(), Vec::with_capacity(super::DATAGRAM_BYTES));
        let (meter, round_trip_start) = (CpuMeter::start(), Instant::now());
        Self { peer, socket, is_socket_connected, limit, meter, round_trip_start, incoming: [0; _], outgoing }
    }

    /// Sends all that the peer may send now, and then fails if its connection has.
    pub fn flush(&mut self) -> Result<(), Failure> {
        self.meter.finish_computing(&self.limit)?;
        let mut is_first = true;
        while self.peer.transmit(Instant::now(), &mut self.outgoing) {
            if std::mem::take(&mut is_first) {
                self.meter.add_run_queue_wait();
            }
            while let Err(error) = self.socket.send(&self.outgoing) {
                if error.kind() != ErrorKind::WouldBlock {
                    return Err(error.into());
                }
                self.limit.poll_socket(&self.socket, PollFlags::POLLOUT)?;
            }
        }
        self.peer.failure.take().map_or(Ok(()), Err)
    }

    /// Gives the peer one datagram, or else waits for one, for its next timer or for `wake`.
    pub fn take_next_input(&mut self, wake: Option<&EventFd>) -> io::Result<()> {
        self.limit.check_deadline()?;
        loop {
            match self.socket.recv_from(&mut self.incoming) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => (),
                received => {
                    let (length, sender) = received?;
                    if !std::mem::replace(&mut self.is_socket_connected, true) {
                        self.socket.connect(sender)?;
                    }
                    self.peer.receive(Instant::now(), sender, &self.incoming[..length]);
                    return self.meter.finish_computing(&self.limit);
                }
            }
            let (timeout, now) = (self.peer.next_timeout(), Instant::now());
            if timeout.is_some_and(|at| at <= now) {
                self.peer.handle_timeout(now);
                return Ok(());
            }
            self.note_sleep(now);
            if self.limit.wait_for_input(&self.socket, wake, timeout)? {
                return Ok(());
            }
        }
    }

    /// Tells the meter that the thread has caught up. An end is woken for every datagram, but a connection's
    /// critical path passes through it only once in each round trip.
    fn note_sleep(&mut self, now: Instant) {
        let rtt = self.peer.with_connection(|connection| connection.min_rtt()).unwrap_or_default();
        if now >= self.round_trip_start + rtt / 2 {
            self.round_trip_start = now;
            self.meter.discard_run_queue_wait();
        } else {
            self.meter.discard_run_queue_wait_within_round_trip();
        }
    }

    /// Reads the statistics of a connection that began at `start`. A trace needs the log of all its
    /// datagrams.
    pub fn usage(&mut self, start: Instant, with_trace: bool) -> io::Result<ConnectionUsage> {
        // Datagrams that a full socket dropped are no loss of the link's, and may have cost any amount of
        // time.
        if udp::dropped_datagrams(&self.socket)? > 0 {
            self.meter.add_distortion(start.elapsed());
        }
        Ok(ConnectionUsage::new(
            &self.meter,
            self.peer.log.retransmissions(),
            TransportUsage::Quic { datagrams: self.peer.log.rows(with_trace) },
        ))
    }
}
