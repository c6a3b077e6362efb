//! The orchestrator's pipe, and the lanes' threads that it steers.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{process, thread};

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::tls::{Config, Profile, Role};

/// Changes with the commands and replies, here and in testbed/ends/builds.py. A sweep can name any build.
const PROTOCOL: u32 = 4;

/// The first line for a client or a server. Commands name a profile by its place in the list.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Setup {
    profiles: Vec<Profile>,
}

/// The next line, or `None` once the orchestrator has gone.
pub fn receive<T: DeserializeOwned>() -> Result<Option<T>> {
    let mut line = String::new();
    if io::stdin().read_line(&mut line)? == 0 {
        return Ok(None);
    }
    serde_json::from_str(&line).context("bad command")
}

pub fn send(reply: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(reply)? + "\n";
    match io::stdout().write_all(line.as_bytes()) {
        // The orchestrator has gone, which the next read will tell.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Takes the set-up line, and answers it with the libraries' versions and the core's back end.
pub fn set_up(role: Role) -> Result<Arc<[Config]>> {
    let profiles = receive::<Setup>()?.map_or(Vec::new(), |setup| setup.profiles);
    let configs = profiles.into_iter().map(|profile| Config::new(role, profile)).collect::<Result<_>>()?;
    let libraries = json!({
        "s2n-tls": env!("S2N_TLS_VERSION"),
        "rustls": env!("RUSTLS_VERSION"),
        "aws-lc": aws_lc_rs::awslc_version(),
        "core25519": core25519::Backend::chosen().name(),
    });
    send(&json!({ "protocol": PROTOCOL, "libraries": libraries }))?;
    Ok(configs)
}

/// Starts a lane's thread, on its first command, and returns the way to command it. It lasts as long as
/// the process.
///
/// A connection that fails is a result. An error here is a fault of the instrument, and ends it.
pub fn spawn_lane<Command: Send + 'static>(
    work: impl FnOnce(Receiver<Command>) -> Result<()> + Send + 'static,
) -> Result<Sender<Command>> {
    let (sender, commands) = mpsc::channel();
    thread::Builder::new().spawn(|| {
        let ended = panic::catch_unwind(AssertUnwindSafe(|| work(commands)));
        if let Err(error) = ended.unwrap_or_else(|_| Err(anyhow!("a lane's thread panicked"))) {
            exit(Err(error));
        }
    })?;
    Ok(sender)
}

/// Ends the process at once, whatever its lanes are doing.
pub fn exit(ended: Result<()>) -> ! {
    if let Err(error) = &ended {
        eprintln!("pqttlb-endpoint: {error:#}");
    }
    process::exit(ended.is_err().into())
}
