//! `pqttlb-relay keep-awake`: keeps every allowed CPU from halting, with threads that yield to all others.

use std::thread;

use anyhow::{Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use serde::de::IgnoredAny;

use crate::control::Control;

const THIS_THREAD: Pid = Pid::from_raw(0);

pub fn run() -> Result<()> {
    let allowed = sched_getaffinity(THIS_THREAD)?;
    // A new thread inherits the policy and the affinity of the one that starts it.
    ensure!(pqttlb_priority::lower_to_idle(), "cannot take idle priority");
    for cpu in (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)) {
        let mut only = CpuSet::new();
        only.set(cpu)?;
        sched_setaffinity(THIS_THREAD, &only)?;
        thread::spawn(|| {
            loop {
                std::hint::spin_loop();
            }
        });
    }
    // Nothing is ever sent: this waits for the input to end.
    Control::new()?.receive::<IgnoredAny>().map(drop)
}
