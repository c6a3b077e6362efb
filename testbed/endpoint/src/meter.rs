//! This module measures a connection's CPU time, and the distortion from its thread's waits for a CPU.
//!
//! One thread serves one connection at a time, so the connection's CPU time is the growth of that thread's
//! CPU clock. Linux also keeps the total time for which a thread has been runnable but not running, in
//! `/proc/thread-self/schedstat`. Such a wait is distortion only if it delayed something that is timed. So
//! the meter reads that total at two kinds of moment, and judges the waiting since the previous reading:
//!
//! - The thread is about to send, or has just taken a time. The waiting has delayed that, so
//!   `add_run_queue_wait` adds it to the distortion.
//! - The thread has caught up and is about to sleep. The waiting has delayed nothing, so
//!   `discard_run_queue_wait` leaves it out.
//!
//! The distortion so far is noted at the end of the handshake and at the response's first byte, so that each
//! time of a sample has a distortion of its own.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use nix::time::ClockId;

use crate::computing;
use crate::stream::WaitLimit;

/// `StageDistortion` holds the time that a thread's waits for a CPU had added by each stage of
/// its connection.
#[derive(Clone, Copy, serde::Serialize)]
pub struct StageDistortion {
    handshake_ns: u64,
    ttfb_ns: u64,
    ttlb_ns: u64,
}

/// A `CpuMeter` measures the CPU time and the run-queue waits of one connection. It must stay on the thread
/// that started it.
#[derive(Default)]
pub struct CpuMeter {
    /// A kernel without `CONFIG_SCHED_INFO` has no `schedstat` file, and then the distortion is unknown.
    schedstat: Option<File>,
    cpu_at_start_ns: u64,
    last_run_queue_total_ns: Option<u64>,
    distortion_ns: Option<u64>,
    handshake_distortion_ns: Option<u64>,
    first_byte_distortion_ns: Option<u64>,
    /// Of the waits since the thread last slept, the distortion includes only what exceeds this credit.
    credit_ns: u64,
    /// The distortion includes this much for the present round trip.
    round_trip_distortion_ns: u64,
    has_stopped_counting: bool,
    /// The thread has slept this long in the place of computing, which counts as CPU time.
    pub slept_ns: u64,
    pub handshake_cpu_ns: Option<u64>,
}

pub fn thread_cpu_ns() -> u64 {
    Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock")).as_nanos() as u64
}

impl CpuMeter {
    pub fn start() -> Self {
        let schedstat = File::open("/proc/thread-self/schedstat").ok();
        let mut meter = Self { schedstat, cpu_at_start_ns: thread_cpu_ns(), ..Self::default() };
        meter.discard_run_queue_wait();
        meter.distortion_ns = meter.last_run_queue_total_ns.map(|_| 0);
        meter
    }

    /// Leaves the thread's run-queue time since the previous reading out of the distortion. Call this when
    /// the thread has caught up and is about to sleep, because that waiting has then delayed nothing.
    pub fn discard_run_queue_wait(&mut self) {
        self.round_trip_distortion_ns = 0;
        self.discard_run_queue_wait_within_round_trip();
    }

    /// Does the same for a thread that will be woken again within the round trip. A connection's critical
    /// path passes through only one of a round trip's wake-ups, so only the one that waited longest counts.
    pub fn discard_run_queue_wait_within_round_trip(&mut self) {
        self.credit_ns = self.round_trip_distortion_ns;
        self.last_run_queue_total_ns = self.read_run_queue_total_ns();
    }

    /// Adds the thread's run-queue time since the previous reading to the distortion. Call this when the
    /// thread sends data or takes a time, because that waiting has made it later.
    pub fn add_run_queue_wait(&mut self) {
        if !self.has_stopped_counting {
            let total_ns = self.read_run_queue_total_ns();
            let previous_ns = std::mem::replace(&mut self.last_run_queue_total_ns, total_ns);
            let Some((total_ns, previous_ns)) = total_ns.zip(previous_ns) else {
                self.distortion_ns = None;
                return;
            };
            let credited_ns = self.credit_ns.min(total_ns - previous_ns);
            self.credit_ns -= credited_ns;
            self.add_distortion(Duration::from_nanos(total_ns - previous_ns - credited_ns));
        }
    }

    pub fn add_distortion(&mut self, delay: Duration) {
        self.round_trip_distortion_ns += delay.as_nanos() as u64;
        self.distortion_ns = self.distortion_ns.map(|sum_ns| sum_ns + delay.as_nanos() as u64);
    }

    /// Freezes the distortion. Call this once all of a sample's times are taken, when no wait
    /// can change them.
    pub fn stop_counting_waits(&mut self) {
        self.has_stopped_counting = true;
    }

    /// Records the CPU time and the distortion so far as those of the handshake.
    pub fn mark_handshake_end(&mut self) {
        self.handshake_cpu_ns = Some(self.cpu_ns());
        self.handshake_distortion_ns = self.distortion_ns;
    }

    /// Records the distortion so far as that of the time to first byte. The server calls this just before it
    /// sends its response, and the client when it has decrypted the response's first record.
    pub fn mark_first_byte(&mut self) {
        self.add_run_queue_wait();
        self.first_byte_distortion_ns = self.distortion_ns;
    }

    pub fn cpu_ns(&self) -> u64 {
        thread_cpu_ns() - self.cpu_at_start_ns + self.slept_ns
    }

    /// Sleeps for the computing that the thread owes. A wait for a CPU before or after that sleep delays the
    /// end of the computing, so it is kept for the next reading.
    pub fn finish_computing(&mut self, limit: &WaitLimit) -> io::Result<()> {
        let (owed, start) = (computing::take_owed(), Instant::now());
        if owed.is_zero() {
            return Ok(());
        }
        let result = limit.sleep_until(start + owed);
        self.slept_ns += start.elapsed().min(owed).as_nanos() as u64;
        result
    }

    /// Returns the distortion at each stage, or `None` if the kernel does not account for run-queue time.
    /// A stage that the connection did not reach gets the connection's whole distortion.
    pub fn stage_distortion(&self) -> Option<StageDistortion> {
        self.distortion_ns.map(|ttlb_ns| StageDistortion {
            handshake_ns: self.handshake_distortion_ns.unwrap_or(ttlb_ns),
            ttfb_ns: self.first_byte_distortion_ns.unwrap_or(ttlb_ns),
            ttlb_ns,
        })
    }

    fn read_run_queue_total_ns(&self) -> Option<u64> {
        let mut line = [0; 64];
        let length = self.schedstat.as_ref()?.read_at(&mut line, 0).ok()?;
        parse_run_queue_ns(str::from_utf8(&line[..length]).ok()?)
    }
}

/// Returns a thread's total time on a run queue, the second field of its `schedstat` (Linux,
/// sched-stats.rst). A kernel that has this accounting turned off prints three zeros, even for
/// a thread that is running.
fn parse_run_queue_ns(schedstat: &str) -> Option<u64> {
    if schedstat.trim() == "0 0 0" { None } else { schedstat.split(' ').nth(1)?.parse().ok() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kernel_that_does_not_account_for_run_queue_time_gives_no_number() {
        let parsed = ["857080 74981 3\n", "0 0 1\n", "0 0 0\n"].map(super::parse_run_queue_ns);
        assert_eq!(parsed, [Some(74981), Some(0), None]);
    }
}
