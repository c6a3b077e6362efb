//! The client: each command makes one connection and times it. This is the only clock of a sample.

use std::net::SocketAddr;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::tls::{self, Config, Handshake, Role, Session};
use crate::wire::{Buffers, Limit, Usage, Wire};
use crate::{control, http, secrets, tcp};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Connect {
    lane: usize,
    profile_index: usize,
    address: SocketAddr,
    payload_bytes: u64,
    timeout_ns: u64,
    /// About how long the connection takes, which sets its priority.
    expected_duration_ns: u64,
    /// Makes a full handshake, and keeps the server's ticket for the lane's next connection.
    fetch_ticket: bool,
    /// Whether the report is to have the transcript and the secrets.
    with_transcript: bool,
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
    cipher_suite: Option<String>,
}

#[derive(Serialize)]
struct Report {
    lane: usize,
    failure: Option<Failure>,
    progress: Progress,
    usage: Usage,
    local_port: u16,
    /// The clock's start, on the wall clock, by which the kernel stamps packets.
    start_unix_ns: u64,
    /// The handshake's bytes up and down, in Base64.
    transcript: Option<[String; 2]>,
    key_log: Option<String>,
}

pub fn run() -> Result<()> {
    let configs = control::set_up(Role::Client)?;
    let mut lanes = Vec::new();
    while let Some(command) = control::receive::<Connect>()? {
        if command.lane == lanes.len() {
            let configs = configs.clone();
            lanes.push(control::spawn_lane(move |commands| work(&configs, commands))?);
        }
        lanes.get(command.lane).context("no such lane")?.send(command)?;
    }
    Ok(())
}

fn work(configs: &[Config], commands: Receiver<Connect>) -> Result<()> {
    let mut buffers = Buffers::new();
    for command in commands {
        let config = configs.get(command.profile_index).context("no such profile")?;
        let host = &config.profile.peer.as_ref().context("a client needs a peer")?.host;
        if command.fetch_ticket {
            tls::forget_ticket();
        }
        let socket = tcp::socket(command.address)?;
        let mut session = config.open(Wire::new(socket, Limit::Deadline(Instant::now()), &mut buffers))?;
        let (mut progress, mut start_unix_ns) = (Progress::default(), 0);
        pqttlb_priority::hurry(command.expected_duration_ns);
        let fetched = fetch(&mut *session, host, &command, &mut progress, &mut start_unix_ns);
        pqttlb_priority::relax();
        let failure = check_handshake(&mut *session, config, &command, &mut progress)
            .and(fetched)
            .and_then(|()| await_verdict(&mut *session, config, host, &command))
            .err();
        if failure.is_some() {
            progress.ttlb_ns = None;
        }
        let (usage, local_port) = (session.stream().usage()?, tcp::port(&session.stream().socket)?);
        // Before the report: the orchestrator takes it to mean that this end sends no more.
        drop(session);
        let encoded = || buffers.transcript.each_ref().map(|bytes| BASE64_STANDARD.encode(bytes));
        let (transcript, key_log) = command.with_transcript.then(|| (encoded(), secrets::lines())).unzip();
        control::send(&Report {
            lane: command.lane,
            failure,
            progress,
            usage,
            local_port,
            start_unix_ns,
            transcript,
            key_log,
        })?;
    }
    Ok(())
}

fn fetch(
    session: &mut dyn Session<Wire>,
    host: &str,
    command: &Connect,
    progress: &mut Progress,
    start_unix_ns: &mut u64,
) -> Result<(), Failure> {
    session.stream().meter.idle();
    session.stream().is_transcribing = true;
    *start_unix_ns = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let start = Instant::now();
    let now_ns = || Some(start.elapsed().as_nanos() as u64);
    session.stream().limit = Limit::Deadline(start + Duration::from_nanos(command.timeout_ns));

    session.stream().connect(command.address)?;
    progress.connect_ns = now_ns();

    session.handshake()?;
    progress.handshake_ns = now_ns();
    let wire = session.stream();
    wire.meter.acted();
    wire.meter.handshake_ended();
    (progress.handshake_bytes_up, progress.handshake_bytes_down) =
        (Some(wire.bytes_out), Some(wire.bytes_in));
    wire.is_transcribing = false;
    let (up, down) = tcp::segments(&wire.socket)?;
    (progress.handshake_segments_up, progress.handshake_segments_down) = (Some(up), Some(down));

    if command.payload_bytes == 0 {
        (progress.ttfb_ns, progress.ttlb_ns) = (progress.handshake_ns, progress.handshake_ns);
        return Ok(());
    }
    let at_first_byte = |wire: &mut Wire| {
        progress.ttfb_ns = now_ns();
        wire.meter.response_began();
    };
    let at_last_byte = |wire: &mut Wire| {
        progress.ttlb_ns = now_ns();
        wire.meter.acted();
    };
    http::get(session, host, command.payload_bytes, at_first_byte, at_last_byte)
}

/// Whether a handshake that finished was the one asked for. Its time counts even if the body then failed.
fn check_handshake(
    session: &mut dyn Session<Wire>,
    config: &Config,
    command: &Connect,
    progress: &mut Progress,
) -> Result<(), Failure> {
    if progress.handshake_ns.is_none() {
        return Ok(());
    }
    let negotiated = session.negotiated();
    progress.cipher_suite = Some(negotiated.cipher_suite.clone());
    config.check(&negotiated, if command.fetch_ticket { Handshake::Full } else { config.profile.handshake })
}

/// A ticket, and the verdict on a client's certificate, come only after the client's handshake has ended.
/// Some servers, such as nginx, give that verdict only in answer to a request.
fn await_verdict(
    session: &mut dyn Session<Wire>,
    config: &Config,
    host: &str,
    command: &Connect,
) -> Result<(), Failure> {
    if command.payload_bytes == 0 && (command.fetch_ticket || config.profile.identity.is_some()) {
        let wire = session.stream();
        wire.limit = Limit::Deadline(Instant::now() + Duration::from_nanos(command.timeout_ns));
        wire.meter.stop();
        http::get(session, host, 0, |_| (), |_| ())?;
    }
    Ok(())
}
