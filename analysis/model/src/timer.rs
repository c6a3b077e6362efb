//! The kernel's timers, which count whole ticks.

use crate::{MS, Ns};

/// That of the usual `CONFIG_HZ`, 250.
const TICK: Ns = 4 * MS;

/// A timer fires up to a tick late, depending on when within a tick it was set.
#[derive(Clone, Copy)]
pub struct Timers {
    late: Ns,
}

impl Timers {
    pub const USUAL: Self = Self { late: TICK / 2 };
    /// A quarter of all timers fire sooner than the first, and a quarter later than the second.
    pub const QUARTILES: [Self; 2] = [Self { late: TICK / 4 }, Self { late: 3 * TICK / 4 }];

    /// When one fires that is set now.
    pub fn after(self, now: Ns, delay: Ns) -> Ns {
        now + delay.next_multiple_of(TICK) + self.late
    }
}
