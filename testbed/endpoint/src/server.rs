//! The server: between a `listen` and a `stop`, a lane serves one connection.
//!
//! Each sample has a listener of its own. Closing it also ends any half-open connection, whose
//! SYN-ACKs would otherwise turn up in the lane's next sample.

use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};
use nix::sys::eventfd::{EfdFlags, EventFd};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::tls::{Config, Role, Session};
use crate::wire::{Buffers, Limit, Usage, Wire};
use crate::{control, http, tcp};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listen {
    lane: usize,
    profile_index: usize,
    address: SocketAddr,
    /// About how long the connection takes, which sets its priority.
    expected_duration_ns: u64,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Command {
    Listen(Listen),
    Stop { lane: usize },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Reply {
    Listening { lane: usize, address: SocketAddr },
    Stopped { lane: usize, failure: Option<Failure>, usage: Usage },
}

pub fn run() -> Result<()> {
    let configs = control::set_up(Role::Server)?;
    let mut lanes = Vec::new();
    while let Some(command) = control::receive()? {
        let (Command::Listen(Listen { lane, .. }) | Command::Stop { lane }) = command;
        if lane == lanes.len() {
            let stop = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?);
            let (configs, signal) = (configs.clone(), stop.clone());
            lanes.push((control::spawn_lane(move |commands| work(&configs, commands, signal))?, stop));
        }
        let (thread, stop) = lanes.get(lane).context("no such lane")?;
        match command {
            Command::Listen(listen) => thread.send(listen)?,
            Command::Stop { .. } => drop(stop.write(1)?),
        }
    }
    Ok(())
}

fn work(configs: &[Config], commands: Receiver<Listen>, stop: Arc<EventFd>) -> Result<()> {
    let mut buffers = Buffers::new();
    for Listen { lane, profile_index, address, expected_duration_ns } in commands {
        let listener = tcp::listen(address).with_context(|| format!("cannot listen on {address}"))?;
        let address = listener.local_addr()?.as_socket().context("not an IP address")?;
        let wire = Wire::new(listener, Limit::Signal(stop.clone()), &mut buffers);
        let mut session = configs.get(profile_index).context("no such profile")?.open(wire)?;
        pqttlb_priority::hurry(expected_duration_ns);
        control::send(&Reply::Listening { lane, address })?;
        let failure = serve(&mut *session).err();
        pqttlb_priority::relax();

        // The client judges the outcome. It only has to hear of a failure, and not wait for its timeout.
        if failure.is_some() {
            session.send_alert();
            let _ = session.stream().socket.shutdown(Shutdown::Write);
        }
        // The kernel may still be sending the body.
        stop.read()?;
        let usage = session.stream().usage()?;
        // Before the report: the orchestrator takes it to mean that this end sends no more.
        drop(session);
        control::send(&Reply::Stopped { lane, failure, usage })?;
    }
    Ok(())
}

fn serve(session: &mut dyn Session<Wire>) -> Result<(), Failure> {
    session.stream().accept()?;
    let shaken = session.handshake();
    // With no payload, the client is done and the server is stopped before the last flight arrives.
    session.stream().meter.handshake_ended();
    shaken?;
    let payload_bytes = http::receive_request(session)?;
    session.stream().meter.response_began();
    http::send_response(session, payload_bytes)
}
