//! This module models the kernel's TCP timers, which count whole ticks (jiffies).

use crate::{MILLISECOND, Nanoseconds};

/// A kernel tick lasts 4 ms with the usual `CONFIG_HZ` of 250.
const KERNEL_TICK: Nanoseconds = 4 * MILLISECOND;

/// A `TickPhase` is the part of a tick by which kernel timers fire late. A real timer is late by up to a
/// whole tick, depending on the moment within a tick at which it was set.
#[derive(Clone, Copy, Default)]
pub struct TickPhase(Nanoseconds);

impl TickPhase {
    pub const MEDIAN: Self = Self(KERNEL_TICK / 2);
    /// A quarter of all timers fire sooner than at the first of these phases, and a quarter
    /// later than the second.
    pub const QUARTILES: [Self; 2] = [Self(KERNEL_TICK / 4), Self(3 * KERNEL_TICK / 4)];

    /// Returns the time at which a kernel timer fires if it is set at `now` with the given timeout.
    pub fn firing_time(self, now: Nanoseconds, timeout: Nanoseconds) -> Nanoseconds {
        now + timeout.next_multiple_of(KERNEL_TICK) + self.0
    }
}
