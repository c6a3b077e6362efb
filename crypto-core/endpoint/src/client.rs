//! The client: each command makes one connection and times it. This is the only clock of a sample.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::control::{self, Setup};
use crate::failure::Failure;
use crate::s2n::{Config, Session};
use crate::signature::Signature;
use crate::wire::{Buffers, Limit, Usage, Wire};
use crate::x25519::{self, Provider};
use crate::{http, tcp};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    group: String,
    signature: Signature,
    x25519: Provider,
    host: String,
    root_pem: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Connect {
    lane: usize,
    profile: usize,
    address: SocketAddr,
    payload_bytes: u64,
    timeout_ns: u64,
    /// About how long the connection takes, which sets its priority.
    span_ns: u64,
}

/// How far a connection got. Times count from just before `connect()`.
#[derive(Default, Serialize)]
struct Progress {
    connect_ns: Option<u64>,
    handshake_ns: Option<u64>,
    ttfb_ns: Option<u64>,
    ttlb_ns: Option<u64>,
    handshake_bytes_up: Option<u64>,
    handshake_bytes_down: Option<u64>,
    handshake_segments_up: Option<u32>,
    handshake_segments_down: Option<u32>,
}

#[derive(Serialize)]
struct Report {
    lane: usize,
    failure: Option<Failure>,
    progress: Progress,
    usage: Usage,
}

pub fn run() -> Result<()> {
    let Some(setup) = control::receive::<Setup<Profile>>()? else { return Ok(()) };
    let load = |p: Profile| Ok((Config::client(&p.group, &p.root_pem, &p.host)?, p));
    let profiles: Arc<[_]> = setup.profiles.into_iter().map(load).collect::<Result<_>>()?;
    let mut lanes = Vec::new();
    control::send_ready()?;
    while let Some(command) = control::receive::<Connect>()? {
        if command.lane == lanes.len() {
            let profiles = profiles.clone();
            lanes.push(control::spawn_lane(move |commands| work(&profiles, commands))?);
        }
        lanes.get(command.lane).context("no such lane")?.send(command)?;
    }
    Ok(())
}

fn work(profiles: &[(Config, Profile)], commands: Receiver<Connect>) -> Result<()> {
    let mut buffers = Buffers::new();
    for command in commands {
        let (config, profile) = profiles.get(command.profile).context("no such profile")?;
        x25519::choose(profile.x25519);
        let wire = Wire::new(tcp::socket(command.address)?, Limit::Deadline(Instant::now()), &mut buffers);
        let mut session = Session::new(config, wire)?;
        let mut progress = Progress::default();
        pqttlb_priority::hurry(command.span_ns);
        let failure = fetch(&mut session, profile, &command, &mut progress).err();
        pqttlb_priority::relax();
        if failure.is_some() {
            progress.ttlb_ns = None;
        }
        let usage = session.wire().usage()?;
        // Before the report: the orchestrator takes it to mean that this end sends no more.
        drop(session);
        control::send(&Report { lane: command.lane, failure, progress, usage })?;
    }
    Ok(())
}

fn fetch(
    session: &mut Session,
    profile: &Profile,
    command: &Connect,
    progress: &mut Progress,
) -> Result<(), Failure> {
    session.wire().meter.idle();
    let start = Instant::now();
    let now_ns = || Some(start.elapsed().as_nanos() as u64);
    session.wire().limit = Limit::Deadline(start + Duration::from_nanos(command.timeout_ns));

    session.wire().connect(command.address)?;
    progress.connect_ns = now_ns();

    session.handshake()?;
    progress.handshake_ns = now_ns();
    let wire = session.wire();
    wire.meter.acted();
    wire.meter.handshake_ended();
    (progress.handshake_bytes_up, progress.handshake_bytes_down) =
        (Some(wire.bytes_out), Some(wire.bytes_in));
    let (up, down) = tcp::segments(&wire.socket)?;
    (progress.handshake_segments_up, progress.handshake_segments_down) = (Some(up), Some(down));

    session.check_negotiated(&profile.group, profile.signature)?;
    if command.payload_bytes == 0 {
        (progress.ttfb_ns, progress.ttlb_ns) = (progress.handshake_ns, progress.handshake_ns);
        return Ok(());
    }
    http::send_request(session, &profile.host, command.payload_bytes)?;
    let at_last_byte = |session: &mut Session| {
        progress.ttlb_ns = now_ns();
        session.wire().meter.acted();
    };
    http::receive_response(session, command.payload_bytes, || progress.ttfb_ns = now_ns(), at_last_byte)
}
