//! Time, as nanoseconds on the monotonic clock.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::ClockId;

fn read_ns(clock: ClockId) -> u64 {
    Duration::from(clock.now().expect("Linux has this clock")).as_nanos() as u64
}

pub fn now_ns() -> u64 {
    read_ns(ClockId::CLOCK_MONOTONIC)
}

pub fn cpu_ns() -> u64 {
    read_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Converts a packet's timestamp, which the kernel takes from the wall clock.
///
/// The wall clock is read first, so an interruption between the two readings can make a packet seem
/// to have come later than it did, and never sooner.
pub fn from_wall_ns(stamp_ns: u64) -> u64 {
    let age_ns = read_ns(ClockId::CLOCK_REALTIME).saturating_sub(stamp_ns);
    now_ns().saturating_sub(age_ns)
}

/// A timer to poll on. The timeout of `ppoll` will not do: the kernel lets it run 0.1% late.
pub struct Alarm {
    timer: TimerFd,
    set_for_ns: Option<u64>,
}

impl Alarm {
    pub fn new() -> nix::Result<Self> {
        let timer = TimerFd::new(timerfd::ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        Ok(Self { timer, set_for_ns: None })
    }

    /// Makes the alarm readable from `at_ns` on, or never.
    pub fn set(&mut self, at_ns: Option<u64>) -> nix::Result<()> {
        if std::mem::replace(&mut self.set_for_ns, at_ns) == at_ns {
            return Ok(());
        }
        match at_ns {
            Some(at_ns) => self.timer.set(
                Expiration::OneShot(Duration::from_nanos(at_ns).into()),
                TimerSetTimeFlags::TFD_TIMER_ABSTIME,
            ),
            None => self.timer.unset(),
        }
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}
