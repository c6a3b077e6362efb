//! The TLS client and server that pqttlb measures, and the minting of their certificate chains.
//!
//! Each job reads JSON lines on standard input, answers each with one line, and ends when its input
//! does. Keys travel through those pipes and never touch a disk.

mod chain;
mod client;
mod control;
mod failure;
mod http;
mod meter;
mod s2n;
mod server;
mod signature;
mod tcp;
mod wire;

use anyhow::anyhow;

fn main() {
    let ended = match std::env::args().nth(1).as_deref() {
        Some("mint") => chain::run(),
        Some("client") => client::run(),
        Some("server") => server::run(),
        _ => Err(anyhow!("pqttlb starts this program, as `pqttlb-endpoint mint|client|server`")),
    };
    control::exit(ended)
}
