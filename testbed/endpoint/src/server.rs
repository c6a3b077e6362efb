//! The `server` subcommand serves the TLS connections of one sample on a lane between each `listen` command
//! and the next `stop`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};
use nix::sys::eventfd::{EfdFlags, EventFd};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::computing::{self, Waits};
use crate::connection_threads::ConnectionThreads;
use crate::control::{self, TransportSettings};
use crate::failure::Failure;
use crate::stream::WaitLimit;
use crate::tls::{Role, TlsConfig};
use crate::usage::ConnectionUsage;
use crate::{key_log, quic, tcp_server};

/// A `ListenCommand` asks the server to listen on an address, and to serve one sample with a given
/// profile.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListenCommand {
    lane: usize,
    profile_index: usize,
    pub address: SocketAddr,
    transport: TransportSettings,
    /// The server takes each of these on a port of its own, counting up from that of the address.
    connections: Vec<ExpectedConnection>,
    /// This flag asks for the TLS key log, and for QUIC's log of all datagrams and not only the handshake's.
    pub with_trace: bool,
    /// A rough estimate of the connection's duration sets the thread's priority: shorter
    /// connections run first.
    pub expected_duration_ns: u64,
    /// These make the server's processor slower. A connection that is not timed has none.
    waits: Option<Waits>,
}

/// An `ExpectedConnection` says what a connection over TCP will carry.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedConnection {
    pub is_multiplexed: bool,
    /// Over HTTP/1.1, the server reads no further after this many requests.
    pub max_requests: u64,
}

/// A `ServerReport` is what the server knows of a connection that is over.
#[derive(Serialize)]
pub struct ServerReport {
    pub failure: Option<Failure>,
    pub usage: ConnectionUsage,
}

/// A `ServerCommand` starts or ends the server's part in one sample.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum ServerCommand {
    Listen(ListenCommand),
    Stop { lane: usize },
}

/// A `ServerReply` answers `listen` once the sockets are listening, or `stop` once they are closed.
#[derive(Serialize)]
#[serde(untagged)]
enum ServerReply {
    Listening { lane: usize, address: SocketAddr },
    Stopped { lane: usize, connections: Vec<ServerReport>, key_log: Option<String> },
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let configs = control::receive_setup(&mut commands, Role::Server)?;
    let mut lanes = Vec::new();
    while let Some(command) = commands.receive()? {
        let (ServerCommand::Listen(ListenCommand { lane, .. }) | ServerCommand::Stop { lane }) = command;
        while lane >= lanes.len() {
            let stop_event = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?);
            let (configs, event) = (configs.clone(), stop_event.clone());
            let thread = control::spawn_lane_thread(move |commands| run_lane(configs, commands, event))?;
            lanes.push((thread, stop_event));
        }
        let (thread, stop_event) = &lanes[lane];
        match command {
            ServerCommand::Listen(listen) => thread.send(listen)?,
            ServerCommand::Stop { .. } => drop(stop_event.write(1)?),
        }
    }
    Ok(())
}

/// Serves the samples of one lane, one after another, and reports each when the `stop` eventfd is signalled.
fn run_lane(configs: Arc<[TlsConfig]>, commands: Receiver<ListenCommand>, stop: Arc<EventFd>) -> Result<()> {
    let mut threads = ConnectionThreads::new();
    for mut command in commands {
        let (lane, count, configs) = (command.lane, command.connections.len(), configs.clone());
        let limit = WaitLimit { deadline: None, stop: Some(stop.clone()) };
        let not_listening = Arc::new(AtomicUsize::new(count));
        let served = threads.run_each(count, move |index, buffers| {
            computing::begin_connection(command.waits.take());
            let config = configs.get(command.profile_index).context("no such profile")?;
            command.address.set_port(command.address.port() + index as u16);
            let on_listening = |address| match not_listening.fetch_sub(1, Ordering::SeqCst) {
                1 => send_reply(&ServerReply::Listening { lane, address }),
                _ => Ok(()),
            };
            let report = match &command.transport {
                TransportSettings::Tcp => tcp_server::serve(
                    config,
                    &command,
                    command.connections[index],
                    limit,
                    buffers,
                    on_listening,
                )?,
                TransportSettings::Quic(settings) => {
                    quic::server::serve(config, settings, &command, limit, on_listening)?
                }
            };
            Ok((report, command.with_trace.then(key_log::contents)))
        })?;
        stop.read()?;
        // The sockets have closed before the reply goes out, because Python takes the reply to mean that the
        // server sends no more packets.
        let (connections, key_logs): (_, Vec<_>) = served.into_iter().unzip();
        send_reply(&ServerReply::Stopped { lane, connections, key_log: key_logs.into_iter().collect() })?;
    }
    Ok(())
}
