//! What a lane's thread spent: CPU time, and time waiting for a CPU when the connection needed it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use nix::time::ClockId;
use serde::Serialize;

/// How long a thread had waited for a CPU by each stage of its connection.
#[derive(Clone, Copy, Serialize)]
pub struct Lateness {
    handshake_ns: u64,
    ttfb_ns: u64,
    ttlb_ns: u64,
}

/// Belongs to the thread that made it.
pub struct Meter {
    /// Absent on a kernel without `CONFIG_SCHED_INFO`.
    schedstat: Option<File>,
    cpu_at_start_ns: u64,
    waited_at_mark_ns: Option<u64>,
    late_ns: Option<u64>,
    late_at_handshake_ns: Option<u64>,
    late_at_first_byte_ns: Option<u64>,
    is_stopped: bool,
    pub handshake_cpu_ns: Option<u64>,
}

pub fn thread_cpu_ns() -> u64 {
    Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock")).as_nanos() as u64
}

impl Meter {
    pub fn start() -> Self {
        let schedstat = File::open("/proc/thread-self/schedstat").ok();
        let mut meter = Self {
            schedstat,
            cpu_at_start_ns: thread_cpu_ns(),
            waited_at_mark_ns: None,
            late_ns: None,
            late_at_handshake_ns: None,
            late_at_first_byte_ns: None,
            is_stopped: false,
            handshake_cpu_ns: None,
        };
        meter.idle();
        meter.late_ns = meter.waited_at_mark_ns.map(|_| 0);
        meter
    }

    /// The thread has caught up and is about to sleep. What it waited since its last act cost nothing.
    pub fn idle(&mut self) {
        self.waited_at_mark_ns = self.waited_ns();
    }

    /// The thread has sent something or stopped a clock, later by all that it waited since it slept.
    pub fn acted(&mut self) {
        if self.is_stopped {
            return;
        }
        let before_ns = self.waited_at_mark_ns;
        self.idle();
        self.late_ns = (|| Some(self.late_ns? + self.waited_at_mark_ns? - before_ns?))();
    }

    /// No later wait can change a time.
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn handshake_ended(&mut self) {
        self.handshake_cpu_ns = Some(self.cpu_ns());
        self.late_at_handshake_ns = self.late_ns;
    }

    /// The server is about to send its response, or the client has decrypted the first record of that.
    pub fn response_began(&mut self) {
        self.acted();
        self.late_at_first_byte_ns = self.late_ns;
    }

    pub fn cpu_ns(&self) -> u64 {
        thread_cpu_ns() - self.cpu_at_start_ns
    }

    /// `None` where the kernel does not tell. A stage that was not reached has all the waiting there was.
    pub fn lateness(&self) -> Option<Lateness> {
        self.late_ns.map(|ttlb_ns| Lateness {
            handshake_ns: self.late_at_handshake_ns.unwrap_or(ttlb_ns),
            ttfb_ns: self.late_at_first_byte_ns.unwrap_or(ttlb_ns),
            ttlb_ns,
        })
    }

    fn waited_ns(&self) -> Option<u64> {
        let mut line = [0; 64];
        let length = self.schedstat.as_ref()?.read_at(&mut line, 0).ok()?;
        run_queue_ns(str::from_utf8(&line[..length]).ok()?)
    }
}

/// A thread's time on a run queue so far is the second field of its `schedstat` (Linux, sched-stats.rst).
/// A kernel that has the accounting turned off prints three zeros, even for a thread that is running.
fn run_queue_ns(line: &str) -> Option<u64> {
    if line.trim() == "0 0 0" { None } else { line.split(' ').nth(1)?.parse().ok() }
}

#[test]
fn a_kernel_that_does_not_account_for_waits_gives_no_number() {
    assert_eq!(["857080 74981 3\n", "0 0 1\n", "0 0 0\n"].map(run_queue_ns), [Some(74981), Some(0), None]);
}
