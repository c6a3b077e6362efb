//! Times the primitives and whole handshakes, a burst at a time. The orchestrator interleaves the bursts.

mod curve25519;
mod others;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use core25519::Backend;
use serde::{Deserialize, Serialize};

use crate::control;
use crate::meter::thread_cpu_ns;
use crate::rehearsal::{Ends, Pair};
use crate::x25519::Provider;

const AWS_LC: &str = "aws-lc";
/// As long as what a TLS 1.3 server signs.
const MESSAGE: &[u8] = &[b' '; 130];

#[derive(Serialize)]
struct Case {
    algorithm: String,
    operation: &'static str,
    /// AWS-LC, or one of the core's back ends.
    implementation: &'static str,
    /// Performs the operation once. It fails if the operation does.
    #[serde(skip)]
    once: Box<dyn FnMut() -> Result<()>>,
}

fn case(
    algorithm: &str,
    operation: &'static str,
    implementation: &'static str,
    once: impl FnMut() -> Result<()> + 'static,
) -> Case {
    Case { algorithm: algorithm.to_owned(), operation, implementation, once: Box::new(once) }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Setup {
    handshakes: Vec<Ends>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Burst {
    case_index: usize,
    duration_ns: u64,
}

#[derive(Serialize)]
struct Timing {
    operations: u64,
    cpu_ns: u64,
}

pub fn run() -> Result<()> {
    let Some(setup) = control::receive::<Setup>()? else { return Ok(()) };
    let mut cases = curve25519::cases();
    cases.extend(others::cases()?);
    for ends in setup.handshakes {
        cases.push(handshake(Pair::new(ends)?));
    }
    control::send(&cases)?;
    while let Some(burst) = control::receive::<Burst>()? {
        let case = cases.get_mut(burst.case_index).context("no such case")?;
        control::send(&time(case, Duration::from_nanos(burst.duration_ns))?)?;
    }
    Ok(())
}

fn handshake(pair: Pair) -> Case {
    let profile = &pair.client().profile;
    let implementation = if profile.x25519 == Provider::Core { Backend::chosen().name() } else { AWS_LC };
    case(&profile.group.clone(), "handshake", implementation, move || pair.handshake().map(drop))
}

/// Runs a while untimed first, so that the caches and the clock's frequency are this case's own.
fn time(case: &mut Case, duration: Duration) -> Result<Timing> {
    let mut repeat_for = |duration| {
        let (start, cpu_ns, mut operations) = (Instant::now(), thread_cpu_ns(), 0);
        while operations == 0 || start.elapsed() < duration {
            (case.once)()?;
            operations += 1;
        }
        Ok(Timing { operations, cpu_ns: thread_cpu_ns() - cpu_ns })
    };
    repeat_for(duration / 2)?;
    repeat_for(duration)
}
