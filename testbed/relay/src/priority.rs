//! Scheduling policies.
#![allow(unsafe_code, reason = "no crate wraps sched_setattr(2)")]

use nix::libc;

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

fn apply(attributes: Attributes) -> bool {
    let attributes = Attributes { size: size_of::<Attributes>() as u32, ..attributes };
    // SAFETY: the kernel reads `size` bytes of a live struct that has its layout.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
}

/// Takes real-time priority where that is allowed, and tells whether it was.
///
/// Otherwise it asks for the shortest time slice, which needs no privilege: since Linux 6.12 a task
/// with a shorter slice preempts the running one when it wakes. Older kernels ignore the request.
pub fn raise() -> bool {
    let realtime = apply(Attributes { policy: libc::SCHED_FIFO as u32, priority: 10, ..Default::default() });
    if !realtime {
        apply(Attributes { policy: libc::SCHED_OTHER as u32, runtime_ns: 100_000, ..Default::default() });
    }
    realtime
}

/// Makes this thread run only when no other wants to, and tells whether that worked.
pub fn lower_to_idle() -> bool {
    apply(Attributes { policy: libc::SCHED_IDLE as u32, nice: 19, ..Default::default() })
}
