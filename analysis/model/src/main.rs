//! `pqttlb-model` predicts how long a TLS connection takes over Linux's TCP on a lossless link.
//!
//! Each line of standard input is a JSON `Scenario`, and gets a JSON `Prediction` on standard output. The
//! model is a discrete-event simulation of single packets. It runs no TLS: each end is a list of
//! writes, and a write happens once that end has read enough bytes and has computed for a given time.
//!
//! - `connection.rs` has the event loop, the link, and the two hosts. Each host has a sender and a receiver.
//! - `sender.rs` sends what the congestion window and the receive window allow, and runs the
//!   TLP and RTO timers.
//! - `congestion.rs` grows the congestion window, by slow start, HyStart and CUBIC.
//! - `rtt.rs` estimates the RTT and the RTO.
//! - `receiver.rs` decides when to acknowledge, and grows the receive window.
//! - `timer.rs` rounds timeouts to the kernel's tick.
//!
//! Loss recovery is not modelled. Where a scenario would need it, or is otherwise outside what the model has
//! been checked for, the prediction gives a reason in `outside_model`. Every constant comes from a protocol
//! or from Linux, and names its source. None is fitted to measurements.

mod congestion;
mod connection;
#[path = "../../../testbed/endpoint/src/http_messages.rs"]
mod http_messages;
mod receiver;
mod rtt;
mod sender;
mod timer;

use std::io::{self, BufRead, BufWriter, Write};

/// `Nanoseconds` is a duration, or a simulated time that counts from just before the client's `connect()`.
type Nanoseconds = u64;
const MILLISECOND: Nanoseconds = 1_000_000;

fn main() -> anyhow::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let mut scenario: connection::Scenario = serde_json::from_str(&line?)?;
        scenario.append_http_exchange()?;
        writeln!(output, "{}", serde_json::to_string(&connection::predict(&scenario))?)?;
    }
    Ok(output.flush()?)
}
