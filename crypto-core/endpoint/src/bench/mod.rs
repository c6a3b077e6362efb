//! Times the primitives and whole handshakes, a burst at a time. The orchestrator interleaves the bursts.

mod curve25519;
mod others;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use core25519::Backend;
use serde::{Deserialize, Serialize};

use crate::chain::Minted;
use crate::meter::thread_cpu_ns;
use crate::s2n::{self, Config};
use crate::x25519::{self, Provider};
use crate::{control, signature::Signature};

const AWS_LC: &str = "aws-lc";
const HOST: &str = "pqttlb.test";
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
    /// Each group to shake hands with, and who computes its x25519.
    handshakes: Vec<(String, Provider)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Burst {
    case: usize,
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
    let chain = Minted::natural(Signature::EcdsaP256, HOST)?;
    for (group, provider) in setup.handshakes {
        cases.push(handshake(&group, provider, &chain)?);
    }
    control::send(&cases)?;
    while let Some(burst) = control::receive::<Burst>()? {
        let case = cases.get_mut(burst.case).context("no such case")?;
        control::send(&time(case, Duration::from_nanos(burst.duration_ns))?)?;
    }
    Ok(())
}

fn handshake(group: &str, provider: Provider, chain: &Minted) -> Result<Case> {
    let client = Config::client(group, &chain.root_pem, HOST)?;
    let server = Config::server(group, &chain.chain_pem, &chain.key_pem)?;
    let implementation = if provider == Provider::Core { Backend::chosen().name() } else { AWS_LC };
    Ok(case(group, "handshake", implementation, move || {
        x25519::choose(provider);
        s2n::handshake_in_memory(&client, &server)
    }))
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
