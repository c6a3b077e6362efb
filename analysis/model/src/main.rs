//! Plays connections through, packet by packet, on a simulated clock. Each line of input gets one of output.
//!
//! Its constants are those of the protocols and of Linux, each named after its source. None is fitted.

mod connection;
mod receiver;
mod rtt;
mod sender;
mod timer;
mod window;

use std::io::{self, BufRead, BufWriter, Write};

use anyhow::Result;

/// Nanoseconds since just before `connect()`, or between two such times.
type Ns = u64;
const MS: Ns = 1_000_000;

fn main() -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let outcome = connection::play(&serde_json::from_str(&line?)?);
        writeln!(out, "{}", serde_json::to_string(&outcome)?)?;
    }
    Ok(out.flush()?)
}
