//! The `client` subcommand makes one TLS connection for each command, and times its stages.
//!
//! All times of a sample come from the client, on the monotonic clock. They count from just before TCP's
//! `connect()`, or before QUIC's client makes its hello.

use std::net::SocketAddr;
use std::sync::mpsc::Receiver;
use std::time::{Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::computing::{self, Waits};
use crate::control::{self, TransportSettings};
use crate::failure::Failure;
use crate::stream::StreamBuffers;
use crate::tls::{self, HandshakeKind, Role, TlsConfig};
use crate::usage::ConnectionUsage;
use crate::{key_log, quic, tcp_client};

/// A `ConnectCommand` asks the client to make one connection, and to fetch `payload_bytes` unless that is 0.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectCommand {
    pub lane: usize,
    pub profile_index: usize,
    pub address: SocketAddr,
    pub transport: TransportSettings,
    pub payload_bytes: u64,
    pub timeout_ns: u64,
    /// A rough estimate of the connection's duration sets the thread's priority: shorter
    /// connections run first.
    pub expected_duration_ns: u64,
    /// These make the client's processor slower. A connection that is not timed has none.
    pub waits: Option<Waits>,
    /// This flag asks for a full handshake, whose session ticket and token the lane's next connection will
    /// use.
    pub fetch_ticket: bool,
    /// This flag asks for the handshake's raw bytes and the TLS key log to be included in the report.
    pub with_transcript: bool,
}

/// `ConnectionProgress` holds the times and sizes of the stages that a connection completed. "Up"
/// is from the client to the server.
#[derive(Default, Serialize)]
pub struct ConnectionProgress {
    pub connect_ns: Option<u64>,
    pub handshake_ns: Option<u64>,
    pub ttfb_ns: Option<u64>,
    pub ttlb_ns: Option<u64>,
    pub client_hello_bytes: Option<usize>,
    pub handshake_bytes_up: Option<usize>,
    pub handshake_bytes_down: Option<usize>,
    pub handshake_segments_up: Option<u32>,
    pub handshake_segments_down: Option<u32>,
    pub cipher_suite: Option<String>,
}

/// A `ClientReport` is the client's reply to a `ConnectCommand`, whether or not the connection succeeded.
#[derive(Default, Serialize)]
pub struct ClientReport {
    pub lane: usize,
    pub failure: Option<Failure>,
    pub progress: ConnectionProgress,
    pub usage: Option<ConnectionUsage>,
    pub local_port: u16,
    /// The start of the sample is also given on the wall clock, because the kernel timestamps
    /// packets by that.
    pub start_unix_ns: u64,
    /// The transcript holds the handshake bytes that the client sent, then those that it received, in Base64.
    pub transcript: Option<[String; 2]>,
    pub key_log: Option<String>,
    /// This datagram, in Base64, would close a QUIC connection at a server that outlives the sample.
    pub close_datagram: Option<String>,
}

impl ConnectCommand {
    pub fn handshake_kind(&self, config: &TlsConfig) -> HandshakeKind {
        if self.fetch_ticket { config.profile.handshake.without_ticket() } else { config.profile.handshake }
    }
}

impl ClientReport {
    /// Returns the moment from which the sample's times count, which is now.
    pub fn start_clock(&mut self) -> Instant {
        self.start_unix_ns = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        Instant::now()
    }

    /// Records a failure, if there is one. A connection that fails in any way has no time to last byte.
    pub fn fail_on(&mut self, result: Result<(), Failure>) {
        self.failure = result.inspect_err(|_| self.progress.ttlb_ns = None).err();
    }
}

pub fn to_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let configs = control::receive_setup(&mut commands, Role::Client)?;
    let mut lanes = Vec::new();
    while let Some(command) = commands.receive::<ConnectCommand>()? {
        if command.lane == lanes.len() {
            let configs = configs.clone();
            lanes.push(control::spawn_lane_thread(move |commands| run_lane(&configs, commands))?);
        }
        lanes.get(command.lane).context("no such lane")?.send(command)?;
    }
    Ok(())
}

/// Makes the connections of one lane, one after another, and reports each.
fn run_lane(configs: &[TlsConfig], commands: Receiver<ConnectCommand>) -> Result<()> {
    let mut buffers = StreamBuffers::new();
    for mut command in commands {
        computing::begin_connection(command.waits.take());
        let config = configs.get(command.profile_index).context("no such profile")?;
        if command.fetch_ticket {
            tls::forget_ticket();
        }
        // The socket closes before the report goes out, because Python takes the report to mean that the
        // client sends no more packets.
        let report = match &command.transport {
            TransportSettings::Tcp => tcp_client::connect(config, &command, &mut buffers)?,
            TransportSettings::Quic(settings) => quic::client::connect(config, settings, &command)?,
        };
        let key_log = command.with_transcript.then(key_log::contents);
        send_reply(&ClientReport { lane: command.lane, key_log, ..report })?;
    }
    Ok(())
}
