//! The TLS client and server that pqttlb measures, the minting of their chains, and the benchmark.
//!
//! Each job reads JSON lines on standard input, answers each with one line, and ends when its input
//! does. Keys travel through those pipes and never touch a disk.

mod bench;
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
mod x25519;

use anyhow::anyhow;

fn main() {
    let ended = match std::env::args().nth(1).as_deref() {
        Some("mint") => chain::run(),
        Some("client") => client::run(),
        Some("server") => server::run(),
        Some("bench") => bench::run(),
        _ => Err(anyhow!("pqttlb starts this program, as `pqttlb-endpoint mint|client|server|bench`")),
    };
    control::exit(ended)
}
