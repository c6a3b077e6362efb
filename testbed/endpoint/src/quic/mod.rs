//! This module runs a sample over QUIC and HTTP/3, with quinn's protocol logic and no asynchronous runtime.
//!
//! A `Peer` is one end of one connection. It does no I/O and reads no clock, so `driver.rs` runs it on a
//! socket for real samples, and `simulation.rs` on a simulated link for the model and for sizing flights.
//! Each hands it one datagram at a time, and then sends all that it may. A connection's datagrams therefore
//! do not depend on how promptly its thread is woken.

pub mod client;
mod config;
mod driver;
mod h3_streams;
mod http3;
pub mod in_memory;
mod peer;
mod quinn_events;
mod scripted_tls;
mod send_log;
pub mod server;
pub mod simulation;
mod tls;

pub use config::{Crypto, QuicSettings, forget_token};
pub use send_log::SentDatagram;

/// Every datagram's UDP payload is at most this long. It is the least that QUIC requires of a path.
const DATAGRAM_BYTES: usize = 1200;
/// This is the ALPN name of HTTP/3.
pub const HTTP_3: &[u8] = b"h3";
