//! The orchestrator's pipe: one JSON object a line, and one reply to each.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::path::{JitterTable, Shape};

/// The first line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub mtu: usize,
    pub jitter_tables: HashMap<String, JitterTable>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Command {
    /// Takes on a closed lane, by the indexes of the interfaces that face its client and its server.
    Add { lane: usize, interfaces: [i32; 2] },
    /// Starts to carry a lane's frames, on an empty link.
    Open { lane: usize, up: Shape, down: Shape },
    /// Discards what the lane holds, and all that comes until it opens again. The reply tells
    /// how late the relay had been by each of the `stage_ends_unix_ns`, which are on the wall clock.
    Close { lane: usize, stage_ends_unix_ns: Vec<u64> },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply {
    Ready {
        has_realtime_priority: bool,
    },
    Done {
        lane: usize,
    },
    Closed {
        lane: usize,
        /// Frames of any lane that the relay itself lost while this one was open.
        overruns: u64,
        /// What the relay spent on all lanes in that time.
        cpu_ns: u64,
        distortion_ns: Vec<u64>,
        queue_drops: u64,
    },
}

pub struct Control(BufReader<File>);

impl Control {
    /// Reads past `Stdin`, whose own buffer would hide waiting lines from `poll`.
    pub fn new() -> io::Result<Self> {
        Ok(Self(BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into())))
    }

    /// The next line, or `None` once the orchestrator has gone.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        serde_json::from_str(&line).context("bad command")
    }

    pub fn has_buffered(&self) -> bool {
        !self.0.buffer().is_empty()
    }

    pub fn send(&self, reply: &impl Serialize) -> Result<()> {
        use io::Write;
        match writeln!(io::stdout(), "{}", serde_json::to_string(reply)?) {
            // The orchestrator has gone, which the next read will tell.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

impl AsFd for Control {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}
