//! `pqttlb-endpoint` is the TLS 1.3 client and server that pqttlb measures. It has five subcommands.
//!
//! - `client` makes connections and times them.
//! - `server` serves those connections.
//! - `in-memory-handshake` runs a client against a server without a network, to size and time their
//!   flights.
//! - `simulate-quic` predicts the times of connections over QUIC.
//! - `bench` times cryptographic operations.
//!
//! Each subcommand answers JSON commands from pqttlb's Python process, and exits when its standard input
//! ends. Private keys reach it through that pipe, and never through a file.
//!
//! A connection over TCP has these layers, from the top: `http` or `http2`, then `tls` on either `s2n` or
//! `rustls`, then `stream`, which buffers bytes and drives the socket, and `tcp`, which sets the socket's
//! options. A connection over QUIC is in `quic`, and uses `tls` only for its configuration. A `workload`
//! gives a connection its requests, and `page` shares those of a page among several connections.

mod bench;
mod client;
mod computing;
mod connection_threads;
mod control;
mod credential;
mod encoding;
mod failure;
mod hello;
mod http;
mod http2;
mod http_messages;
mod in_memory_handshake;
mod key_log;
mod memory_stream;
mod meter;
mod multiplexing;
mod page;
mod quic;
mod rustls;
mod s2n;
mod scheme;
mod server;
mod stream;
mod tcp;
mod tcp_client;
mod tcp_server;
mod tls;
mod udp;
mod usage;
mod workload;
mod x25519;
mod yardstick;

const USAGE: &str = "pqttlb-endpoint in-memory-handshake|client|server|simulate-quic|bench";

fn main() {
    control::exit_process(run_subcommand())
}

fn run_subcommand() -> anyhow::Result<()> {
    let commands = pqttlb_json_lines::CommandReader::from_stdin()?;
    match std::env::args().nth(1).as_deref() {
        Some("in-memory-handshake") => in_memory_handshake::run(commands),
        Some("client") => client::run(commands),
        Some("server") => server::run(commands),
        Some("simulate-quic") => quic::simulation::run(commands),
        Some("bench") => bench::run(commands),
        _ => anyhow::bail!("pqttlb starts this program, as `{USAGE}`"),
    }
}
