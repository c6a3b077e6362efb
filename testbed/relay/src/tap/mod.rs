//! The tap observes the packets at the client's and the server's interface of every lane, under
//! either backend.
//!
//! From those packets it counts each handshake's round trips and the server's retransmissions, and on request
//! it returns a packet trace or a pcapng capture. The kernel timestamps each frame and copies it into a ring
//! without waking any process. It does so for every connection, so a traced connection runs under the same
//! conditions as an untraced one.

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
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::lane::Side;
use crate::packet_ring::PacketRing;
use recording::{CaptureLevel, ClientFrame, LaneRecording, TracedPacket};
use round_trips::HandshakeCounts;

/// The tap empties its rings at this interval. A ring holds many times what a host can send in that time.
const DRAIN_INTERVAL_MS: u8 = 10;
/// This snap length covers an Ethernet header, an IPv4 header without options, and the longest TCP header.
const HEADER_SNAP_BYTES: usize = 14 + 20 + 60;

/// `TapSetup` is the first message that the tap receives. The tap starts in the client's network namespace,
/// and is told here where to find the server's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TapSetup {
    server_namespace: PathBuf,
    /// The MTU is given only if whole frames will be captured. Otherwise the rings hold only headers.
    mtu: Option<usize>,
}

/// A `TapCommand` starts or ends the recording of one connection on a lane.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
enum TapCommand {
    /// Starts to record a lane, given the indexes of the client's interface and of the server's.
    Open {
        lane: usize,
        interfaces: [i32; 2],
        capture_level: CaptureLevel,
    },
    /// Asks for the frames that an open lane's client has sent and received so far.
    Frames {
        lane: usize,
    },
    Close(CloseCommand),
}

/// A `CloseCommand` ends a lane's recording, and gives the tap what it needs to evaluate that recording.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CloseCommand {
    lane: usize,
    /// The reply is about the connection from this port, and has as much of it as the level says.
    client_port: u16,
    capture_level: CaptureLevel,
    /// The times in the packet trace count from this start of the sample, which is given on the wall clock.
    start_unix_ns: u64,
    /// The TLS key log is embedded in the pcapng capture, so that Wireshark can decrypt the connection.
    key_log: String,
    /// Over TCP, the tap counts the round trips of a handshake that has finished.
    tcp_handshake: Option<TcpHandshake>,
    /// Over QUIC, Python does that, and needs the packets that were sent before this time.
    trace_until_ns: Option<i64>,
}

/// A `TcpHandshake` has the bytes from the server up to which round trips are counted, and TCP's settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TcpHandshake {
    bytes_down: u32,
    initcwnd: [usize; 2],
    segment_bytes: NonZeroU32,
}

/// A `TapReply` answers the set-up message (`Ready`), `open` (`Opened`), `frames` (`Frames`) or `close`
/// (`Closed`).
#[derive(Serialize)]
#[serde(untagged)]
enum TapReply {
    Ready {},
    Opened {
        lane: usize,
    },
    Frames {
        lane: usize,
        is_complete: bool,
        frames: Vec<ClientFrame>,
    },
    Closed {
        lane: usize,
        /// A recording is incomplete if a ring overflowed while the lane was open, so packets may be missing.
        is_complete: bool,
        retransmits: [u32; 2],
        handshake_counts: Option<HandshakeCounts>,
        packets: Vec<TracedPacket>,
        /// The pcapng file is encoded in Base64, and is present only if whole frames were asked for.
        pcapng: Option<String>,
    },
}

/// A `Tap` has one packet ring in the client's namespace and one in the server's, and sorts
/// their frames by lane.
struct Tap {
    ring_by_side: [PacketRing; 2],
    lane_by_interface: HashMap<(Side, i32), usize>,
    /// Each open lane has a recording, and the rings' total of overruns at the time when the lane opened.
    open_lanes: HashMap<usize, (LaneRecording, u64)>,
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let Some(TapSetup { server_namespace, mtu }) = commands.receive()? else { return Ok(()) };
    let snap_bytes = mtu.unwrap_or(HEADER_SNAP_BYTES);
    let open_ring = || PacketRing::open_for_capture(snap_bytes).context("cannot open a packet socket");
    let client_ring = open_ring()?;
    setns(File::open(server_namespace)?, CloneFlags::CLONE_NEWNET)?;
    let ring_by_side = [client_ring, open_ring()?];
    let mut tap = Tap { ring_by_side, lane_by_interface: HashMap::new(), open_lanes: HashMap::new() };
    send_reply(&TapReply::Ready {})?;
    loop {
        let has_command = commands.has_buffered_command()
            || poll(&mut [PollFd::new(commands.as_fd(), PollFlags::POLLIN)], DRAIN_INTERVAL_MS) == Ok(1);
        tap.drain_rings();
        if has_command {
            let Some(command) = commands.receive()? else { return Ok(()) };
            send_reply(&tap.handle_command(command)?)?;
        }
    }
}

impl Tap {
    fn drain_rings(&mut self) {
        for (side, ring) in Side::BOTH.into_iter().zip(&mut self.ring_by_side) {
            ring.drain(|frame| {
                let lane = self.lane_by_interface.get(&(side, frame.interface));
                if let Some((recording, _)) = lane.and_then(|lane| self.open_lanes.get_mut(lane)) {
                    recording.add_frame(side, &frame);
                }
            });
        }
    }

    fn handle_command(&mut self, command: TapCommand) -> Result<TapReply> {
        let overruns = self.ring_by_side[0].total_overruns()? + self.ring_by_side[1].total_overruns()?;
        match command {
            TapCommand::Open { lane, interfaces, capture_level } => {
                let entries = Side::BOTH.map(|side| ((side, interfaces[side as usize]), lane));
                self.lane_by_interface.extend(entries);
                self.open_lanes.insert(lane, (LaneRecording::new(capture_level), overruns));
                Ok(TapReply::Opened { lane })
            }
            TapCommand::Frames { lane } => {
                let (recording, earlier) = self.open_lanes.get(&lane).context("the lane is not open")?;
                Ok(TapReply::Frames {
                    lane,
                    is_complete: overruns == *earlier,
                    frames: recording.client_frames(),
                })
            }
            TapCommand::Close(command) => self.close_lane(command, overruns),
        }
    }

    fn close_lane(&mut self, command: CloseCommand, overruns: u64) -> Result<TapReply> {
        let lane = command.lane;
        let (mut seen, earlier_overruns) = self.open_lanes.remove(&lane).context("the lane is not open")?;
        let (recording, level) = (seen.take_connection(command.client_port), command.capture_level);
        let pcapng = (level == CaptureLevel::Frames)
            .then(|| pcapng::encode_capture_file(&seen.frames, &command.key_log));
        let until_ns = if level == CaptureLevel::Counts { command.trace_until_ns } else { Some(i64::MAX) };
        Ok(TapReply::Closed {
            lane,
            is_complete: overruns == earlier_overruns,
            retransmits: recording.retransmits(),
            handshake_counts: command.tcp_handshake.and_then(
                |TcpHandshake { bytes_down, initcwnd, segment_bytes }| {
                    round_trips::count_round_trips_and_segments(
                        &recording.handshake_packets(),
                        bytes_down,
                        initcwnd,
                        segment_bytes.get(),
                    )
                },
            ),
            packets: until_ns
                .map_or(Vec::new(), |until_ns| recording.packet_trace(command.start_unix_ns, until_ns)),
            pcapng: pcapng.transpose()?.map(|bytes| BASE64_STANDARD.encode(bytes)),
        })
    }
}
