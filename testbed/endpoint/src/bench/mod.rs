//! The `bench` subcommand times cryptographic operations and whole in-memory handshakes.
//!
//! Each command times one operation for a short burst. Python interleaves the bursts of different operations,
//! so that a change in the host's speed affects all of them alike.

mod aws_lc;
mod curve25519;
mod schemes;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::in_memory_handshake::{ClientAndServerConfig, ProfilePair};
use crate::meter::thread_cpu_ns;
use crate::scheme::Provider;
use crate::x25519::X25519Provider;

/// The benchmark's results give this name as the implementation of the cases that run on AWS-LC.
const AWS_LC: &str = "aws-lc";
/// The benchmark signs a message as long as the one that a TLS 1.3 server signs in its CertificateVerify.
const TEST_MESSAGE: &[u8] = &[b' '; 130];

/// A `BenchmarkCase` is one operation of one algorithm in one implementation, such as
/// ML-KEM-768's encapsulation.
#[derive(Serialize)]
struct BenchmarkCase {
    algorithm: String,
    operation: &'static str,
    /// The implementation is `aws-lc`, or the name of one of the back ends of `core25519`.
    implementation: &'static str,
    /// This closure performs the benchmarked operation once, and fails if the operation does.
    #[serde(skip)]
    run_once: Box<dyn FnMut() -> Result<()>>,
}

fn new_benchmark_case(
    algorithm: &str,
    operation: &'static str,
    implementation: &'static str,
    run_once: impl FnMut() -> Result<()> + 'static,
) -> BenchmarkCase {
    BenchmarkCase { algorithm: algorithm.to_owned(), operation, implementation, run_once: Box::new(run_once) }
}

/// `BenchmarkSetup` is the first message to the benchmark, and names the handshakes to time.
/// The reply lists all cases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BenchmarkSetup {
    handshakes: Vec<ProfilePair>,
    /// These are further schemes to time, by their names.
    signatures: BTreeMap<String, Provider>,
    kems: BTreeMap<String, Provider>,
    with_probe: bool,
}

/// A `BurstCommand` asks the benchmark to repeat one case for about `duration_ns`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BurstCommand {
    case_index: usize,
    duration_ns: u64,
}

/// A `BurstTiming` says how many operations a burst completed, and how much CPU time they took.
#[derive(Serialize)]
struct BurstTiming {
    operations: u64,
    cpu_ns: u64,
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let Some(setup) = commands.receive::<BenchmarkSetup>()? else { return Ok(()) };
    let mut cases = curve25519::build_cases();
    cases.extend(aws_lc::build_cases()?);
    cases.extend(setup.with_probe.then(aws_lc::speed_probe_case).transpose()?);
    for (name, provider) in &setup.signatures {
        cases.extend(schemes::signature_cases(name, provider)?);
    }
    for (name, provider) in &setup.kems {
        cases.extend(schemes::kem_cases(name, provider)?);
    }
    for profiles in setup.handshakes {
        cases.push(handshake_case(ClientAndServerConfig::new(profiles)?));
    }
    send_reply(&cases)?;
    while let Some(burst) = commands.receive::<BurstCommand>()? {
        let case = cases.get_mut(burst.case_index).context("no such case")?;
        send_reply(&time_burst(case, Duration::from_nanos(burst.duration_ns))?)?;
    }
    Ok(())
}

/// Returns how long this host takes just now for the speed probe. On a shared core that can change by half
/// from one second to the next.
pub fn time_probe_ns() -> Result<f64> {
    let timing = time_burst(&mut aws_lc::speed_probe_case()?, Duration::from_micros(600))?;
    Ok(timing.cpu_ns as f64 / timing.operations as f64)
}

fn handshake_case(configs: ClientAndServerConfig) -> BenchmarkCase {
    let profile = &configs.client.profile;
    let uses_core = profile.x25519 == X25519Provider::Core;
    let implementation = if uses_core { core25519::Backend::in_use().name() } else { AWS_LC };
    new_benchmark_case(&profile.group.clone(), "handshake", implementation, move || {
        configs.run_handshake(false, None).map(drop)
    })
}

/// Repeats a case for the given duration. An untimed warm-up of half that duration comes first, so that the
/// caches and the CPU's frequency have adapted to this case.
fn time_burst(case: &mut BenchmarkCase, duration: Duration) -> Result<BurstTiming> {
    let mut repeat_for = |duration| {
        let (start, cpu_ns, mut operations) = (Instant::now(), thread_cpu_ns(), 0);
        while operations == 0 || start.elapsed() < duration {
            (case.run_once)()?;
            operations += 1;
        }
        Ok(BurstTiming { operations, cpu_ns: thread_cpu_ns() - cpu_ns })
    };
    repeat_for(duration / 2)?;
    repeat_for(duration)
}
