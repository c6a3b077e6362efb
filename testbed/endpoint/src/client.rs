//! The `client` subcommand makes one TLS connection or loads one page for each command, and times it.
//!
//! All times of a sample come from the client, on the monotonic clock. They count from just before TCP's
//! `connect()`, or before QUIC's client makes its hello.

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::computing::{self, Waits};
use crate::connection_threads::ConnectionThreads;
use crate::control::{self, TransportSettings};
use crate::failure::Failure;
use crate::page::{self, Page, PageReport};
use crate::stream::StreamBuffers;
use crate::tls::{self, HandshakeKind, Role, TlsConfig};
use crate::usage::ConnectionUsage;
use crate::workload::{Exchanges, RequestsInARow};
use crate::{key_log, quic, tcp_client};

/// `WorkloadSettings` says which connections and requests make a sample.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkloadSettings {
    InARow(RequestsInARow),
    Page(Arc<Page>),
}

/// A `ConnectCommand` asks the client to measure one sample.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectCommand {
    pub lane: usize,
    pub profile_index: usize,
    pub address: SocketAddr,
    pub transport: TransportSettings,
    pub workload: WorkloadSettings,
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
    /// Commands may come in batches. The next connection starts no sooner than this long after this one, so
    /// that their computing does not collide.
    start_gap_ns: u64,
}

/// `ConnectionProgress` holds the times and sizes of the stages that a connection completed. "Up"
/// is from the client to the server.
#[derive(Clone, Default, Serialize)]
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
    pub page: Option<PageReport>,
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
    let (mut lanes, mut next_start) = (Vec::new(), Instant::now());
    while let Some(command) = commands.receive::<ConnectCommand>()? {
        while command.lane >= lanes.len() {
            let configs = configs.clone();
            lanes.push(control::spawn_lane_thread(move |commands| run_lane(configs, commands))?);
        }
        let start = next_start.max(Instant::now());
        next_start = start + Duration::from_nanos(command.start_gap_ns);
        lanes[command.lane].send((start, command)).ok().context("the lane's thread has ended")?;
    }
    Ok(())
}

/// Measures the samples of one lane, one after another, and reports each.
fn run_lane(configs: Arc<[TlsConfig]>, commands: Receiver<(Instant, ConnectCommand)>) -> Result<()> {
    let mut threads = ConnectionThreads::new();
    for (start, command) in commands {
        if let Some(wait) = start.checked_duration_since(Instant::now()) {
            // At normal priority the thread would wake late on a busy host, and the starts would bunch up.
            pqttlb_priority::raise_priority(command.expected_duration_ns);
            std::thread::sleep(wait);
        }
        // The sockets close before the report goes out, because Python takes the report to mean that the
        // client sends no more packets.
        let report = match &command.workload {
            WorkloadSettings::InARow(requests) => {
                connect(&configs, &command, Exchanges::new(requests.clone()), &mut threads.own_buffers)?
            }
            WorkloadSettings::Page(page) => page::load(page, configs.clone(), &command, &mut threads)?,
        };
        send_reply(&ClientReport { lane: command.lane, ..report })?;
    }
    Ok(())
}

/// Makes one connection on the calling thread. Its socket is closed when this returns.
pub fn connect(
    configs: &[TlsConfig],
    command: &ConnectCommand,
    exchanges: Rc<Exchanges>,
    buffers: &mut StreamBuffers,
) -> Result<ClientReport> {
    computing::begin_connection(command.waits.clone());
    let config = configs.get(command.profile_index).context("no such profile")?;
    if command.fetch_ticket {
        tls::forget_ticket();
    }
    let report = match &command.transport {
        TransportSettings::Tcp => tcp_client::connect(config, command, &exchanges, buffers)?,
        TransportSettings::Quic(settings) => quic::client::connect(config, *settings, command, exchanges)?,
    };
    Ok(ClientReport { key_log: command.with_transcript.then(key_log::contents), ..report })
}
