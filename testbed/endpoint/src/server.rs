//! The `server` subcommand serves one TLS connection on a lane between each `listen` command
//! and the next `stop`.
//!
//! Each sample gets a new listening socket. Closing that socket also ends any half-open connection, whose
//! retransmitted SYN-ACKs would otherwise turn up in the lane's next sample.

use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};
use nix::sys::eventfd::{EfdFlags, EventFd};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::stream::{BufferedStream, StreamBuffers, WaitLimit};
use crate::tls::{Role, TlsConfig, TlsSession};
use crate::usage::ConnectionUsage;
use crate::{control, http, tcp};

/// A `ListenCommand` asks the server to listen on an address, and to serve one connection with
/// a given profile.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListenCommand {
    lane: usize,
    profile_index: usize,
    address: SocketAddr,
    /// A rough estimate of the connection's duration sets the thread's priority: shorter
    /// connections run first.
    expected_duration_ns: u64,
}

/// A `ServerCommand` starts or ends the server's part in one sample.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum ServerCommand {
    Listen(ListenCommand),
    Stop { lane: usize },
}

/// A `ServerReply` answers `listen` once the socket is listening, or `stop` once the socket is closed.
#[derive(Serialize)]
#[serde(untagged)]
enum ServerReply {
    Listening { lane: usize, address: SocketAddr },
    Stopped { lane: usize, failure: Option<Failure>, usage: ConnectionUsage },
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let configs = control::receive_setup(&mut commands, Role::Server)?;
    let mut lanes = Vec::new();
    while let Some(command) = commands.receive()? {
        let (ServerCommand::Listen(ListenCommand { lane, .. }) | ServerCommand::Stop { lane }) = command;
        if lane == lanes.len() {
            let stop_event = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?);
            let (configs, event) = (configs.clone(), stop_event.clone());
            let thread = control::spawn_lane_thread(move |commands| run_lane(&configs, commands, event))?;
            lanes.push((thread, stop_event));
        }
        let (thread, stop_event) = lanes.get(lane).context("no such lane")?;
        match command {
            ServerCommand::Listen(listen) => thread.send(listen)?,
            ServerCommand::Stop { .. } => drop(stop_event.write(1)?),
        }
    }
    Ok(())
}

/// Serves the connections of one lane, one after another, and reports each when the `stop`
/// eventfd is signalled.
fn run_lane(configs: &[TlsConfig], commands: Receiver<ListenCommand>, stop: Arc<EventFd>) -> Result<()> {
    let mut buffers = StreamBuffers::new();
    for ListenCommand { lane, profile_index, address, expected_duration_ns } in commands {
        let listener = tcp::listen(address).with_context(|| format!("cannot listen on {address}"))?;
        let address = tcp::local_address(&listener)?;
        let stream = BufferedStream::new(listener, WaitLimit::StopEvent(stop.clone()), &mut buffers);
        let mut session = configs.get(profile_index).context("no such profile")?.new_session(stream)?;
        pqttlb_priority::raise_priority(expected_duration_ns);
        send_reply(&ServerReply::Listening { lane, address })?;
        let failure = serve_connection(&mut *session).err();
        pqttlb_priority::restore_priority();

        // The client decides the sample's outcome. The server only has to signal a failure, so that the
        // client does not wait for its timeout.
        if failure.is_some() {
            session.send_pending_alert();
            let _ = session.stream().socket.tcp.shutdown(Shutdown::Write);
        }
        // The socket stays open until the `stop` command, because the kernel may still be sending the body.
        stop.read()?;
        let usage = ConnectionUsage::read_from_socket(&session.stream().socket)?;
        // The socket closes before the reply goes out, because Python takes the reply to mean that the server
        // sends no more packets.
        drop(session);
        send_reply(&ServerReply::Stopped { lane, failure, usage })?;
    }
    Ok(())
}

fn serve_connection(session: &mut dyn TlsSession<BufferedStream>) -> Result<(), Failure> {
    session.stream().socket.accept()?;
    let handshake_result = session.handshake();
    // The handshake's CPU time is recorded even after a failure. A sample without a payload usually ends in
    // one, because the server is stopped before the client's Finished arrives.
    session.stream().socket.meter.mark_handshake_end();
    handshake_result?;
    let payload_bytes = http::receive_request(session)?;
    session.stream().socket.meter.mark_first_byte();
    http::send_response(session, payload_bytes)
}
