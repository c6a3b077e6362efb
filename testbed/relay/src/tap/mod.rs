//! Watches both ends of every lane, whichever backend shapes it.
//!
//! The kernel stamps each frame and copies it into a ring, and wakes no one. It does so for every
//! connection, so one that is recorded meets nothing that the others do not.

mod header;
mod pcapng;
mod recording;
mod round_trips;

use std::collections::HashMap;
use std::fs::File;
use std::num::NonZeroU32;
use std::os::fd::AsFd;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sched::{CloneFlags, setns};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::control::Control;
use crate::lane::Side;
use crate::ring::Ring;
use recording::{Keep, Recording};

/// A ring holds many times what a host can send in so long.
const DRAIN_EVERY_MS: u8 = 10;
/// Ethernet's, IP's, and TCP's with every option.
const HEADER_BYTES: usize = 14 + 20 + 60;

/// The first line. This process starts in the client's namespace.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Setup {
    server_namespace: PathBuf,
    /// Given if whole frames will be asked for.
    mtu: Option<usize>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum Command {
    /// The interfaces are the client's and the server's.
    Open { lane: usize, interfaces: [i32; 2], capture_level: Keep },
    /// Times will count from `start_unix_ns`, on the wall clock. The secrets go into a capture. The rest is
    /// for counting the round trips of a handshake that finished.
    Close {
        lane: usize,
        start_unix_ns: u64,
        key_log: String,
        handshake_bytes_down: Option<u32>,
        initcwnd: [usize; 2],
        segment_bytes: NonZeroU32,
    },
}

struct Tap {
    rings: [Ring; 2],
    lanes: HashMap<(Side, i32), usize>,
    /// Each with the overruns that there had been before it.
    recordings: HashMap<usize, (Recording, u64)>,
}

pub fn run() -> Result<()> {
    let mut control = Control::new()?;
    let Some(setup) = control.receive::<Setup>()? else { return Ok(()) };
    let open = || Ring::watching(setup.mtu.unwrap_or(HEADER_BYTES)).context("cannot open a packet socket");
    let client = open()?;
    setns(File::open(&setup.server_namespace)?, CloneFlags::CLONE_NEWNET)?;
    let mut tap = Tap { rings: [client, open()?], lanes: HashMap::new(), recordings: HashMap::new() };
    control.send(&json!({}))?;
    loop {
        let commanded = control.has_buffered()
            || poll(&mut [PollFd::new(control.as_fd(), PollFlags::POLLIN)], DRAIN_EVERY_MS) == Ok(1);
        tap.drain();
        if commanded {
            let Some(command) = control.receive()? else { return Ok(()) };
            control.send(&tap.obey(command)?)?;
        }
    }
}

impl Tap {
    fn drain(&mut self) {
        for (side, ring) in Side::BOTH.into_iter().zip(&mut self.rings) {
            ring.drain(|frame| {
                let lane = self.lanes.get(&(side, frame.interface));
                if let Some((recording, _)) = lane.and_then(|lane| self.recordings.get_mut(lane)) {
                    recording.see(side, &frame);
                }
            });
        }
    }

    fn obey(&mut self, command: Command) -> Result<Value> {
        let overruns = self.rings[0].overruns()? + self.rings[1].overruns()?;
        Ok(match command {
            Command::Open { lane, interfaces, capture_level } => {
                self.lanes.extend(Side::BOTH.map(|side| ((side, interfaces[side as usize]), lane)));
                self.recordings.insert(lane, (Recording::new(capture_level), overruns));
                json!({ "lane": lane })
            }
            Command::Close {
                lane,
                start_unix_ns,
                key_log,
                handshake_bytes_down,
                initcwnd,
                segment_bytes,
            } => {
                let (recording, before) = self.recordings.remove(&lane).context("the lane is not open")?;
                let capture =
                    recording.frames().map(|frames| pcapng::encode(frames, &key_log)).transpose()?;
                let handshake = handshake_bytes_down
                    .and_then(|bytes| recording.handshake(bytes, initcwnd, segment_bytes.get()));
                json!({
                    "lane": lane,
                    "is_complete": overruns == before,
                    "server_retransmits": recording.server_retransmits(),
                    "handshake_counts": handshake,
                    "packets": recording.packets(start_unix_ns),
                    "pcapng": capture.map(|bytes| BASE64_STANDARD.encode(bytes)),
                })
            }
        })
    }
}
