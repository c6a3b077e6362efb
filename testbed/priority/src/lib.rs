//! Which thread gets a CPU first: the relay, then the endpoints from the shortest connection to the
//! longest, then all that is not timed. A millisecond's wait is much to the first and nothing to the last.
#![allow(unsafe_code, reason = "no crate wraps sched_setattr(2)")]

use nix::libc;

/// Below the kernel's interrupt threads, at 50.
const TOP_PRIORITY: u32 = 49;
/// The least that the kernel takes.
const SHORTEST_SLICE_NS: u64 = 100_000;
const SLICES_A_SPAN: u64 = 1000;

/// `struct sched_attr`, in its first published size.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    size: u32,
    policy: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    runtime_ns: u64,
    deadline_ns: u64,
    period_ns: u64,
}

fn apply(policy: i32, attributes: Attributes) -> bool {
    let attributes = Attributes { size: size_of::<Attributes>() as u32, policy: policy as u32, ..attributes };
    // SAFETY: the kernel reads `size` bytes of a live struct that has its layout.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
}

/// A slice of 0 is the kernel's own.
fn ordinary(slice_ns: u64) {
    // SAFETY: it takes and returns only integers.
    let nice = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    apply(libc::SCHED_OTHER, Attributes { nice, runtime_ns: slice_ns, ..Default::default() });
}

/// Two steps down for each doubling of the span, from 1 ms on.
fn priority_for(span_ns: u64) -> u32 {
    let steps = (2.0 * (span_ns as f64 / 1e6).log2()).max(f64::from(span_ns > 0)) as u32;
    TOP_PRIORITY.saturating_sub(steps).max(1)
}

/// Puts this thread ahead of those whose work spans a longer time, and tells whether that is assured.
///
/// It is, where real-time priority is allowed. Otherwise it asks for a short time slice, which needs no
/// privilege: since Linux 6.12 a task with a shorter slice preempts the running one when it wakes. Older
/// kernels ignore the request.
pub fn hurry(span_ns: u64) -> bool {
    let realtime =
        apply(libc::SCHED_FIFO, Attributes { priority: priority_for(span_ns), ..Default::default() });
    if !realtime {
        ordinary(SHORTEST_SLICE_NS + span_ns / SLICES_A_SPAN);
    }
    realtime
}

/// Undoes `hurry`.
pub fn relax() {
    ordinary(0);
}

/// Makes this thread run only when no other wants to, and tells whether that worked.
pub fn lower_to_idle() -> bool {
    // The nice value books its time apart in /proc/stat, and only an ordinary policy takes one.
    [libc::SCHED_OTHER, libc::SCHED_IDLE]
        .into_iter()
        .all(|policy| apply(policy, Attributes { nice: 19, ..Default::default() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_relay_comes_first_and_a_shorter_connection_before_a_longer() {
        let order = [0, 1, 10_000_000, 70_000_000, 140_000_000, 10_000_000_000, u64::MAX].map(priority_for);
        assert!(order.is_sorted_by(|a, b| a > b), "{order:?}");
        assert_eq!((order[0], order[6]), (TOP_PRIORITY, 1));
    }
}
