//! This crate is the pipe over which pqttlb's Python process controls the endpoint, the relay and the tap.
//!
//! Each command is one line of JSON on standard input, and gets one line of JSON on standard output as its
//! reply. A program exits when its standard input ends, so it cannot outlive the Python process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, BorrowedFd};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

/// A `CommandReader` parses the JSON commands on standard input, and can be passed to `poll`.
pub struct CommandReader(BufReader<File>);

impl CommandReader {
    /// Opens standard input without `std::io::Stdin`, whose private buffer would hide commands from `poll`.
    pub fn from_stdin() -> io::Result<Self> {
        Ok(Self(BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into())))
    }

    /// Waits for the next command. Returns `None` once the Python process has closed the pipe.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        serde_json::from_str(&line).context("bad command")
    }

    /// Returns whether a command has already been read from the pipe, in which case `poll` would miss it.
    pub fn has_buffered_command(&self) -> bool {
        !self.0.buffer().is_empty()
    }
}

impl AsFd for CommandReader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}

/// Writes a reply to standard output as one line of JSON. The replies of different threads never interleave.
pub fn send_reply(reply: &impl Serialize) -> Result<()> {
    match io::stdout().write_all((serde_json::to_string(reply)? + "\n").as_bytes()) {
        // A broken pipe means that the Python process has gone, so the next read ends this program cleanly.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}
