//! This module reads the relay's clocks, in nanoseconds, and has the timer that wakes it to send a frame.

use std::time::Duration;

use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::ClockId;

fn read_clock_ns(clock: ClockId) -> u64 {
    Duration::from(clock.now().expect("Linux has this clock")).as_nanos() as u64
}

pub fn monotonic_ns() -> u64 {
    read_clock_ns(ClockId::CLOCK_MONOTONIC)
}

pub fn thread_cpu_ns() -> u64 {
    read_clock_ns(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Converts a past time from the wall clock, by which the kernel timestamps packets, to the monotonic clock.
///
/// The wall clock is read first, so an interruption between the two readings can make a packet seem
/// to have arrived later than it did, and never sooner.
pub fn unix_to_monotonic_ns(unix_ns: u64) -> u64 {
    let age_ns = read_clock_ns(ClockId::CLOCK_REALTIME).saturating_sub(unix_ns);
    monotonic_ns().saturating_sub(age_ns)
}

/// A `DepartureTimer` is a timerfd that becomes readable when the next frame is due to leave the relay.
///
/// The timeout of `ppoll` would not do, because the kernel's timer slack lets it expire 0.1% late.
pub struct DepartureTimer {
    pub fd: TimerFd,
    expiry_ns: Option<u64>,
}

impl DepartureTimer {
    pub fn new() -> nix::Result<Self> {
        let fd = TimerFd::new(timerfd::ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC)?;
        Ok(Self { fd, expiry_ns: None })
    }

    /// Arms the timer for a time on the monotonic clock, or disarms it. An unchanged time costs
    /// no system call.
    pub fn set_expiry(&mut self, expiry_ns: Option<u64>) -> nix::Result<()> {
        if std::mem::replace(&mut self.expiry_ns, expiry_ns) == expiry_ns {
            return Ok(());
        }
        let Some(expiry) = expiry_ns.map(Duration::from_nanos) else { return self.fd.unset() };
        self.fd.set(Expiration::OneShot(expiry.into()), TimerSetTimeFlags::TFD_TIMER_ABSTIME)
    }
}
