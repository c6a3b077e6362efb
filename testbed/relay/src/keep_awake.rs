//! The `keep-awake` subcommand spins one thread at idle priority on every allowed CPU.
//!
//! A halted virtual CPU can take milliseconds to wake, and that delay would be added to samples.

use anyhow::{Result, ensure};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use pqttlb_json_lines::CommandReader;

const CALLING_THREAD: Pid = Pid::from_raw(0);

pub fn spin_on_every_cpu(mut commands: CommandReader) -> Result<()> {
    let allowed_cpus = sched_getaffinity(CALLING_THREAD)?;
    // A new thread inherits the scheduling policy and the CPU affinity of the thread that starts it.
    ensure!(pqttlb_priority::lower_to_idle_priority(), "cannot take idle priority");
    for cpu in (0..CpuSet::count()).filter(|&cpu| allowed_cpus.is_set(cpu) == Ok(true)) {
        let mut affinity = CpuSet::new();
        affinity.set(cpu)?;
        sched_setaffinity(CALLING_THREAD, &affinity)?;
        std::thread::spawn(|| {
            loop {
                std::hint::spin_loop();
            }
        });
    }
    // Python never sends this process a command, so the read only waits for standard input to end.
    commands.receive::<serde::de::IgnoredAny>().map(drop)
}
