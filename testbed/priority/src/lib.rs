//! This crate sets the scheduling priorities of pqttlb's threads, so that waits for a CPU distort little.
//!
//! A wait of one millisecond ruins a 5 ms connection and is nothing to a 5 s one. So threads get a CPU in
//! this order:
//!
//! 1. the relay, which carries the packets of every connection;
//! 2. the threads of the client and the server, from the shortest expected connection to the longest;
//! 3. everything that is not timed, such as Python, at the normal priority;
//! 4. the threads that only keep the CPUs from halting, at `SCHED_IDLE`.
//!
//! Where real-time scheduling is permitted, `SCHED_FIFO` priorities guarantee the order of the first two.
//! Elsewhere those threads ask for short time slices, which needs no privilege: since Linux 6.12, a waking
//! task with a shorter slice preempts the running one. Older kernels ignore that request.
#![allow(unsafe_code, reason = "no crate wraps sched_setattr(2)")]

use nix::libc;

/// The highest real-time priority that pqttlb takes is just below the 50 of the kernel's interrupt threads.
const MAX_REALTIME_PRIORITY: u32 = 49;
/// The kernel grants no time slice that is shorter than this.
const MIN_SLICE_NS: u64 = 100_000;
/// Without real-time priority, a thread's time slice grows by its connection's duration divided by this.
const SLICES_PER_CONNECTION: u64 = 1000;

/// Calls sched_setattr(2) for the calling thread, and returns whether the kernel accepted the settings.
fn set_scheduling(policy: i32, nice: i32, realtime_priority: u32, slice_ns: u64) -> bool {
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: policy as u32,
        sched_flags: 0,
        sched_nice: nice,
        sched_priority: realtime_priority,
        sched_runtime: slice_ns,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: sched_setattr(2) only reads `attributes`, which is live and states its own size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
}

/// Puts the calling thread under `SCHED_OTHER` and keeps its nice value. A slice of 0 is the
/// kernel's default.
fn set_normal_scheduling(slice_ns: u64) {
    // SAFETY: getpriority(2) takes and returns only integers.
    let nice = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    set_scheduling(libc::SCHED_OTHER, nice, 0, slice_ns);
}

/// Returns a `SCHED_FIFO` priority that falls by two for each doubling of a connection's duration above 1 ms.
/// Only a duration of 0, which the relay gives, gets the highest priority.
fn realtime_priority(duration_ns: u64) -> u32 {
    let steps = (2.0 * (duration_ns as f64 / 1e6).log2()).max(f64::from(duration_ns > 0)) as u32;
    MAX_REALTIME_PRIORITY.saturating_sub(steps).max(1)
}

/// Schedules the calling thread ahead of the threads whose connections are expected to last longer.
/// Returns whether the thread got real-time priority, without which that order is not guaranteed.
pub fn raise_priority(expected_duration_ns: u64) -> bool {
    let is_realtime = set_scheduling(libc::SCHED_FIFO, 0, realtime_priority(expected_duration_ns), 0);
    if !is_realtime {
        set_normal_scheduling(MIN_SLICE_NS + expected_duration_ns / SLICES_PER_CONNECTION);
    }
    is_realtime
}

/// Returns the calling thread to normal scheduling after `raise_priority`.
pub fn restore_priority() {
    set_normal_scheduling(0);
}

/// Makes the calling thread run only when no other thread wants the CPU, and returns whether that worked.
pub fn lower_to_idle_priority() -> bool {
    // A nice value of 19 makes /proc/stat count the thread's time apart from that of ordinary work. Only a
    // normal policy takes a nice value, so the thread passes through SCHED_OTHER on its way to SCHED_IDLE.
    [libc::SCHED_OTHER, libc::SCHED_IDLE].into_iter().all(|policy| set_scheduling(policy, 19, 0, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_relay_has_the_highest_priority_and_a_shorter_connection_outranks_a_longer() {
        let durations_ns = [0, 1, 10_000_000, 70_000_000, 140_000_000, 10_000_000_000, u64::MAX];
        let priorities = durations_ns.map(realtime_priority);
        assert!(priorities.is_sorted_by(|a, b| a > b), "{priorities:?}");
        assert_eq!((priorities[0], priorities[6]), (MAX_REALTIME_PRIORITY, 1));
    }
}
