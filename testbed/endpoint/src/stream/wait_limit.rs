//! This module bounds every wait on a socket, so that a silent peer cannot block a lane for ever.

use std::io::{self, ErrorKind::TimedOut};
use std::{os::fd::AsFd, sync::Arc, time::Instant};

use nix::poll::{PollFd, PollFlags, ppoll};

/// A `WaitLimit` ends a wait for the peer. The client gives up at the sample's deadline, and the server when
/// Python's `stop` command signals an eventfd.
pub enum WaitLimit {
    Deadline(Instant),
    StopEvent(Arc<nix::sys::eventfd::EventFd>),
}

impl WaitLimit {
    /// Sleeps until the socket is ready for `events`. Fails with `TimedOut` if the limit is reached first.
    pub fn poll_socket(&self, socket: &impl AsFd, events: PollFlags) -> io::Result<()> {
        loop {
            let mut fds = vec![PollFd::new(socket.as_fd(), events)];
            let mut timeout = None;
            match self {
                Self::Deadline(at) => timeout = Some(at.saturating_duration_since(Instant::now()).into()),
                Self::StopEvent(event) => fds.push(PollFd::new(event.as_fd(), PollFlags::POLLIN)),
            }
            match ppoll(&mut fds, timeout, None) {
                Err(nix::errno::Errno::EINTR) => continue,
                result => result?,
            };
            return if fds[0].any() == Some(true) { Ok(()) } else { Err(TimedOut.into()) };
        }
    }

    /// Fails with `TimedOut` if the deadline has passed, so that even a transfer that never
    /// sleeps ends on time.
    pub fn check_deadline(&self) -> io::Result<()> {
        match *self {
            Self::Deadline(at) if Instant::now() > at => Err(TimedOut.into()),
            _ => Ok(()),
        }
    }
}
