//! This module has what the client and the server share: their set-up exchange, and one thread for each lane.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Result, anyhow};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::quic::QuicSettings;
use crate::tls::{Profile, Role, TlsConfig};

/// Raise this number, here and in the Python package, whenever a command or a reply changes. A sweep can name
/// any build of the endpoint, and Python refuses a build that reports another number.
const PROTOCOL: u32 = 8;

/// `EndpointSetup` is the first message to a client or a server. Later commands name a profile
/// by its index here.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EndpointSetup {
    profiles: Vec<Profile>,
}

/// `TransportSettings` names the transport of one connection, with the settings that the endpoint must apply.
/// TCP's come from the lane's routes.
#[derive(Clone, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum TransportSettings {
    Tcp,
    Quic(QuicSettings),
}

/// A `SetupReply` tells Python which protocol this build of the endpoint speaks, and what it is built on.
#[derive(Serialize)]
struct SetupReply {
    protocol: u32,
    /// Each library's name maps to its version, except `core25519`, which maps to the back end
    /// chosen for this CPU.
    libraries: BTreeMap<&'static str, &'static str>,
}

/// Reads the set-up message, replies to it, and returns one TLS configuration for each of its profiles.
pub fn receive_setup(commands: &mut CommandReader, role: Role) -> Result<Arc<[TlsConfig]>> {
    let profiles = commands.receive::<EndpointSetup>()?.map_or(Vec::new(), |setup| setup.profiles);
    let configs = profiles.into_iter().map(|profile| TlsConfig::new(role, profile)).collect::<Result<_>>()?;
    let libraries = BTreeMap::from([
        ("s2n-tls", env!("S2N_TLS_VERSION")),
        ("rustls", env!("RUSTLS_VERSION")),
        ("quinn-proto", env!("QUINN_VERSION")),
        ("aws-lc", aws_lc_rs::awslc_version()),
        ("core25519", core25519::Backend::in_use().name()),
    ]);
    send_reply(&SetupReply { protocol: PROTOCOL, libraries })?;
    Ok(configs)
}

/// Starts a thread that serves one lane for the rest of the process's life, and returns its
/// command channel.
///
/// A connection that fails is a result, which the thread reports. An error or a panic in the thread is a
/// fault of the testbed, and ends the whole process.
pub fn spawn_lane_thread<Command: Send + 'static>(
    run_lane: impl FnOnce(Receiver<Command>) -> Result<()> + Send + 'static,
) -> Result<Sender<Command>> {
    let (sender, commands) = mpsc::channel();
    std::thread::Builder::new().spawn(|| {
        // Linux would otherwise let QUIC's timers fire up to 50 µs late.
        let _ = nix::sys::prctl::set_timerslack(1);
        let result = panic::catch_unwind(AssertUnwindSafe(|| run_lane(commands)));
        if let Err(error) = result.unwrap_or_else(|_| Err(anyhow!("a lane's thread panicked"))) {
            exit_process(Err(error));
        }
    })?;
    Ok(sender)
}

/// Ends the process at once, without waiting for the lanes' threads. An error is printed, and gives status 1.
pub fn exit_process(result: Result<()>) -> ! {
    if let Err(error) = &result {
        eprintln!("pqttlb-endpoint: {error:#}");
    }
    std::process::exit(result.is_err().into())
}
