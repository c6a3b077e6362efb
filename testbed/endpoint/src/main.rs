//! The TLS client and server that pqttlb measures, their handshake with no network, and the benchmark.
//!
//! Each job reads JSON lines on standard input, answers each with one line, and ends when its input
//! does. Keys travel through those pipes.

mod bench;
mod client;
mod control;
mod failure;
mod http;
mod meter;
mod rehearsal;
mod rustls;
mod s2n;
mod secrets;
mod server;
mod tcp;
mod tls;
mod wire;
mod x25519;
mod yardstick;

use anyhow::anyhow;

fn main() {
    let ended = match std::env::args().nth(1).as_deref() {
        Some("in-memory-handshake") => rehearsal::run(),
        Some("client") => client::run(),
        Some("server") => server::run(),
        Some("bench") => bench::run(),
        _ => Err(anyhow!(
            "pqttlb starts this program, as `pqttlb-endpoint in-memory-handshake|client|server|bench`"
        )),
    };
    control::exit(ended)
}
