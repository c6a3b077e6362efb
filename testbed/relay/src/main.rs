//! The userspace link. It runs in the router's namespace and carries frames between the two
//! interfaces of each lane, as late as that lane's link would. It ends when its input does.

mod clock;
mod control;
mod lane;
mod path;
mod priority;
mod relay;
mod ring;

use std::process::ExitCode;

fn main() -> ExitCode {
    match relay::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pqttlb-relay: {error:#}");
            ExitCode::FAILURE
        }
    }
}
