//! This module bounds every wait on a socket, so that a silent peer cannot block a lane for ever.

use std::io::{self, ErrorKind::TimedOut};
use std::{os::fd::AsFd, sync::Arc, time::Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::EventFd;

/// A `WaitLimit` ends a wait for the peer, which then fails with `TimedOut`. The client gives up at the
/// sample's deadline, and when its page has ended. The server gives up at Python's `stop` command.
#[derive(Clone)]
pub struct WaitLimit {
    pub deadline: Option<Instant>,
    pub stop: Option<Arc<EventFd>>,
}

impl WaitLimit {
    pub fn until(deadline: Instant) -> Self {
        Self { deadline: Some(deadline), stop: None }
    }

    /// Sleeps until the socket is ready for `events`.
    pub fn poll_socket(&self, socket: &impl AsFd, events: PollFlags) -> io::Result<()> {
        self.poll(Some(PollFd::new(socket.as_fd(), events)), None, None).map(drop)
    }

    /// Sleeps until the socket can be read, `wake` is signalled or `timer` comes. Returns whether `wake` was.
    pub fn wait_for_input(
        &self,
        socket: &impl AsFd,
        wake: Option<&EventFd>,
        timer: Option<Instant>,
    ) -> io::Result<bool> {
        self.poll(Some(PollFd::new(socket.as_fd(), PollFlags::POLLIN)), wake, timer)
    }

    pub fn wait_for_wake(&self, wake: &EventFd) -> io::Result<()> {
        self.poll(None, Some(wake), None).map(drop)
    }

    pub fn sleep_until(&self, timer: Instant) -> io::Result<()> {
        self.poll(None, None, Some(timer)).map(drop)
    }

    /// Sleeps until the limit is reached.
    pub fn wait_for_stop(&self) {
        let _ = self.poll(None, None, None);
    }

    /// Sleeps until the socket is ready, `wake` is signalled or `timer` comes. Returns whether `wake` was.
    pub(super) fn poll(
        &self,
        socket: Option<PollFd<'_>>,
        wake: Option<&EventFd>,
        timer: Option<Instant>,
    ) -> io::Result<bool> {
        let events = [wake, self.stop.as_deref()].into_iter().flatten();
        let mut fds = Vec::from_iter(socket.clone());
        fds.extend(events.map(|event| PollFd::new(event.as_fd(), PollFlags::POLLIN)));
        let wake_at = self.deadline.into_iter().chain(timer).min();
        let ready_count = loop {
            let timeout = wake_at.map(|at| at.saturating_duration_since(Instant::now()).into());
            match ppoll(&mut fds, timeout, None) {
                Err(nix::errno::Errno::EINTR) => (),
                result => break result?,
            }
        };
        let is_ready = |index: usize| fds[index].any() == Some(true);
        if let Some(event) = wake.filter(|_| is_ready(socket.is_some().into())) {
            return Ok(event.read().map(|_| true)?);
        }
        let is_timer = ready_count == 0 && wake_at == timer;
        if is_timer || (socket.is_some() && is_ready(0)) { Ok(false) } else { Err(TimedOut.into()) }
    }

    /// Fails if the deadline has passed, so that even a transfer that never sleeps ends on time.
    pub fn check_deadline(&self) -> io::Result<()> {
        if self.deadline.is_some_and(|at| Instant::now() > at) { Err(TimedOut.into()) } else { Ok(()) }
    }
}
