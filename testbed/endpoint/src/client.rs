//! The `client` subcommand makes one TLS connection for each command, and times its stages.
//!
//! All times of a sample come from this module, on the monotonic clock, and count from just
//! before `connect()`.

use std::net::SocketAddr;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::stream::{BufferedStream, StreamBuffers, WaitLimit};
use crate::tls::{self, HandshakeKind, Role, TlsConfig, TlsSession};
use crate::usage::ConnectionUsage;
use crate::{control, http, key_log, tcp};

/// A `ConnectCommand` asks the client to make one connection, and to fetch `payload_bytes` unless that is 0.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConnectCommand {
    lane: usize,
    profile_index: usize,
    address: SocketAddr,
    payload_bytes: u64,
    timeout_ns: u64,
    /// A rough estimate of the connection's duration sets the thread's priority: shorter
    /// connections run first.
    expected_duration_ns: u64,
    /// This flag asks for a full handshake, whose session ticket the lane's next connection will resume with.
    fetch_ticket: bool,
    /// This flag asks for the handshake's raw bytes and the TLS key log to be included in the report.
    with_transcript: bool,
}

/// `ConnectionProgress` holds the times and sizes of the stages that a connection completed. Times count from
/// just before `connect()`, and "up" is from the client to the server.
#[derive(Default, Serialize)]
struct ConnectionProgress {
    connect_ns: Option<u64>,
    handshake_ns: Option<u64>,
    ttfb_ns: Option<u64>,
    ttlb_ns: Option<u64>,
    handshake_bytes_up: Option<usize>,
    handshake_bytes_down: Option<usize>,
    handshake_segments_up: Option<u32>,
    handshake_segments_down: Option<u32>,
    cipher_suite: Option<String>,
}

/// A `ClientReport` is the client's reply to a `ConnectCommand`, whether or not the connection succeeded.
#[derive(Default, Serialize)]
struct ClientReport {
    lane: usize,
    failure: Option<Failure>,
    progress: ConnectionProgress,
    usage: Option<ConnectionUsage>,
    local_port: u16,
    /// The start of the sample is also given on the wall clock, because the kernel timestamps
    /// packets by that.
    start_unix_ns: u64,
    /// The transcript holds the handshake bytes that the client sent, then those that it received, in Base64.
    transcript: Option<[String; 2]>,
    key_log: Option<String>,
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
    for command in commands {
        let config = configs.get(command.profile_index).context("no such profile")?;
        let host = &config.profile.peer.as_ref().context("a client needs a peer")?.host;
        if command.fetch_ticket {
            tls::forget_ticket();
        }
        let socket = tcp::new_socket(command.address)?;
        let stream = BufferedStream::new(socket, WaitLimit::Deadline(Instant::now()), &mut buffers);
        let mut session = config.new_session(stream)?;
        let report = &mut ClientReport { lane: command.lane, ..ClientReport::default() };
        let mut connection = Connection { session: &mut *session, config, host, command: &command, report };
        report.failure = connection.run_and_verify().err();
        report.usage = Some(ConnectionUsage::read_from_socket(&session.stream().socket)?);
        report.local_port = tcp::local_address(&session.stream().socket.tcp)?.port();
        // The socket closes before the report goes out, because Python takes the report to mean that the
        // client sends no more packets.
        drop(session);
        report.transcript = command.with_transcript.then(|| buffers.transcript.to_base64());
        report.key_log = command.with_transcript.then(key_log::contents);
        send_reply(report)?;
    }
    Ok(())
}

/// A `Connection` is one TLS connection of the client, with the command that asked for it and
/// the report to fill in.
struct Connection<'a, 'buffers> {
    session: &'a mut dyn TlsSession<BufferedStream<'buffers>>,
    config: &'a TlsConfig,
    host: &'a str,
    command: &'a ConnectCommand,
    report: &'a mut ClientReport,
}

impl Connection<'_, '_> {
    /// Runs the timed connection at raised priority, and then checks that it was the one asked for.
    /// A connection that fails in any way has no time to last byte.
    fn run_and_verify(&mut self) -> Result<(), Failure> {
        pqttlb_priority::raise_priority(self.command.expected_duration_ns);
        let result = self.connect_and_fetch();
        pqttlb_priority::restore_priority();
        let result = self.verify_handshake().and(result).and_then(|()| self.await_post_handshake_messages());
        result.inspect_err(|_| self.report.progress.ttlb_ns = None)
    }

    /// Connects, performs the TLS handshake and fetches the payload. This function is the timed
    /// part of a sample.
    fn connect_and_fetch(&mut self) -> Result<(), Failure> {
        let (session, command, progress) = (&mut *self.session, self.command, &mut self.report.progress);
        let stream = session.stream();
        stream.socket.meter.discard_run_queue_wait();
        stream.buffers.transcript.is_recording = true;
        self.report.start_unix_ns = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let start = Instant::now();
        let elapsed_ns = || Some(start.elapsed().as_nanos() as u64);
        stream.socket.limit = WaitLimit::Deadline(start + Duration::from_nanos(command.timeout_ns));

        stream.socket.connect(command.address)?;
        progress.connect_ns = elapsed_ns();

        session.handshake()?;
        progress.handshake_ns = elapsed_ns();
        let BufferedStream { socket, buffers, .. } = session.stream();
        socket.meter.add_run_queue_wait();
        socket.meter.mark_handshake_end();
        buffers.transcript.is_recording = false;
        progress.handshake_bytes_up = Some(buffers.transcript.sent.len());
        progress.handshake_bytes_down = Some(buffers.transcript.received.len());
        let (up, down) = tcp::data_segment_counts(&socket.tcp)?;
        (progress.handshake_segments_up, progress.handshake_segments_down) = (Some(up), Some(down));

        if command.payload_bytes == 0 {
            (progress.ttfb_ns, progress.ttlb_ns) = (progress.handshake_ns, progress.handshake_ns);
            return Ok(());
        }
        let on_first_byte = |stream: &mut BufferedStream| {
            progress.ttfb_ns = elapsed_ns();
            stream.socket.meter.mark_first_byte();
        };
        let on_last_byte = |stream: &mut BufferedStream| {
            progress.ttlb_ns = elapsed_ns();
            stream.socket.meter.add_run_queue_wait();
        };
        http::fetch_payload(session, self.host, command.payload_bytes, on_first_byte, on_last_byte)
    }

    /// Fails if a finished handshake was not the one that the profile asks for. The check runs even if the
    /// body then failed, because such a sample keeps its handshake time.
    fn verify_handshake(&mut self) -> Result<(), Failure> {
        if self.report.progress.handshake_ns.is_none() {
            return Ok(());
        }
        let negotiated = self.session.negotiated_params();
        self.report.progress.cipher_suite = Some(negotiated.cipher_suite.clone());
        let Self { config, command, .. } = self;
        let kind = if command.fetch_ticket { HandshakeKind::Full } else { config.profile.handshake };
        config.verify_negotiated(&negotiated, kind)
    }

    /// Makes an untimed, empty request if the connection has no payload but needs to hear from
    /// the server again.
    ///
    /// A session ticket, and the rejection of a client certificate, arrive only after the client's handshake
    /// has ended. Some servers, such as nginx, reject a certificate only in answer to a request.
    fn await_post_handshake_messages(&mut self) -> Result<(), Failure> {
        let command = self.command;
        if command.payload_bytes == 0 && (command.fetch_ticket || self.config.profile.identity.is_some()) {
            let socket = &mut self.session.stream().socket;
            socket.limit = WaitLimit::Deadline(Instant::now() + Duration::from_nanos(command.timeout_ns));
            socket.meter.stop_counting_waits();
            http::fetch_payload(self.session, self.host, 0, |_| (), |_| ())?;
        }
        Ok(())
    }
}
