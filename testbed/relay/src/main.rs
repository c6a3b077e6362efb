//! `pqttlb-relay` is the program that handles packets in userspace. Its subcommand chooses one of three jobs.
//!
//! - With no subcommand it is the link emulator for kernels that lack netem (`relay.rs`).
//! - `tap` observes the packets at both ends of every lane (`tap/`).
//! - `keep-awake` stops idle CPUs from halting (`keep_awake.rs`).
//!
//! Each job ends when its standard input does.

mod clock;
mod departures;
mod keep_awake;
mod lane;
mod packet_ring;
mod protocol;
mod rate;
mod relay;
mod shaper;
mod tap;

use std::process::ExitCode;

use anyhow::{Result, bail};
use pqttlb_json_lines::CommandReader;

fn main() -> ExitCode {
    let Err(error) = run_subcommand() else { return ExitCode::SUCCESS };
    eprintln!("pqttlb-relay: {error:#}");
    ExitCode::FAILURE
}

fn run_subcommand() -> Result<()> {
    let commands = CommandReader::from_stdin()?;
    match std::env::args().nth(1).as_deref() {
        None => relay::run(commands),
        Some("keep-awake") => keep_awake::spin_on_every_cpu(commands),
        Some("tap") => tap::run(commands),
        Some(_) => bail!("pqttlb starts this program, as `pqttlb-relay [keep-awake|tap]`"),
    }
}
