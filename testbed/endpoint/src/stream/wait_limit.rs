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
    /// Sleeps until the socket is ready for `events`, or until `timer`. Fails with `TimedOut` if the limit is
    /// reached first.
    pub fn poll_socket(
        &self,
        socket: &impl AsFd,
        events: PollFlags,
        timer: Option<Instant>,
    ) -> io::Result<()> {
        self.poll(Some(PollFd::new(socket.as_fd(), events)), timer)
    }

    fn poll(&self, socket: Option<PollFd<'_>>, timer: Option<Instant>) -> io::Result<()> {
        loop {
            let (mut fds, mut wake_at) = (Vec::from_iter(socket.clone()), timer);
            match self {
                Self::Deadline(at) => wake_at = Some(timer.map_or(*at, |timer| timer.min(*at))),
                Self::StopEvent(event) => fds.push(PollFd::new(event.as_fd(), PollFlags::POLLIN)),
            }
            let timeout = wake_at.map(|at| at.saturating_duration_since(Instant::now()).into());
            let ready_count = match ppoll(&mut fds, timeout, None) {
                Err(nix::errno::Errno::EINTR) => continue,
                result => result?,
            };
            let is_timer = ready_count == 0 && wake_at == timer;
            let is_ready = socket.is_some() && fds[0].any() == Some(true);
            return if is_ready || is_timer { Ok(()) } else { Err(TimedOut.into()) };
        }
    }

    /// Sleeps until `timer`. Fails with `TimedOut` if the limit is reached first.
    pub fn sleep_until(&self, timer: Instant) -> io::Result<()> {
        self.poll(None, Some(timer))
    }

    /// Sleeps until the server's `stop` command has come, and takes it.
    pub fn wait_for_stop(&self) -> io::Result<()> {
        if let Self::StopEvent(event) = self {
            event.read()?;
        }
        Ok(())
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
