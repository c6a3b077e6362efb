//! This module is the relay's event loop, which emulates links for kernels that lack netem.
//!
//! The relay runs in the router's network namespace, where each lane has one interface towards its client and
//! one towards its server. It reads frames from both, has the lane's shaper give each a departure time, and
//! sends each out of the other interface at that time. It handles Python's commands between frames.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::os::fd::AsFd;
use std::rc::Rc;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pqttlb_json_lines::{CommandReader, send_reply};

use crate::clock::{DepartureTimer, monotonic_ns, thread_cpu_ns, unix_to_monotonic_ns};
use crate::lane::{LaneLink, Side};
use crate::packet_ring::PacketRing;
use crate::protocol::{RelayCommand, RelayReply, RelaySetup};
use crate::rate::{Rate, Trace};
use crate::shaper::{JitterTable, LinkShape, Shaper};

/// The relay sends at most this many frames between two checks for a command, so a flood cannot
/// block commands.
const MAX_FRAMES_PER_POLL: usize = 256;

/// A `Lane` is the relay's record of one lane: its two router interfaces and, while it is open, its link.
#[derive(Default)]
struct Lane {
    interface_by_side: [i32; 2],
    link: Option<LaneLink>,
    overruns_at_open: u64,
    cpu_at_open_ns: u64,
}

/// A `Relay` forwards the frames of all lanes of one router namespace, through a single packet socket.
struct Relay {
    ring: PacketRing,
    jitter_tables: HashMap<String, JitterTable>,
    traces: HashMap<String, Rc<Trace>>,
    lanes: Vec<Lane>,
    lane_and_side_by_interface: HashMap<i32, (usize, Side)>,
    /// The heap holds the departure time, lane and sender of every queued frame, earliest first. An entry
    /// that outlives its lane's link finds no frame due, and is ignored.
    departures: BinaryHeap<Reverse<(u64, usize, Side)>>,
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let Some(RelaySetup { mtu, jitter_tables, traces }) = commands.receive()? else { return Ok(()) };
    let mut relay = Relay {
        ring: PacketRing::open_for_forwarding(mtu).context("cannot open a packet socket")?,
        jitter_tables,
        traces,
        lanes: Vec::new(),
        lane_and_side_by_interface: HashMap::new(),
        departures: BinaryHeap::new(),
    };
    let mut timer = DepartureTimer::new()?;
    send_reply(&RelayReply::Ready { has_realtime_priority: pqttlb_priority::raise_priority(0) })?;
    loop {
        timer.set_expiry(relay.departures.peek().map(|Reverse((due_ns, ..))| *due_ns))?;
        let has_command = commands.has_buffered_command() || wait_for_event(&commands, &relay.ring, &timer)?;
        // Frames are handled before the command, so that whatever a lane's previous connection left in the
        // ring is discarded before an `open` command reopens that lane.
        relay.forward_due_frames()?;
        if has_command {
            let Some(command) = commands.receive()? else { return Ok(()) };
            send_reply(&relay.handle_command(command)?)?;
        }
    }
}

/// Sleeps until a command or a frame arrives or a frame is due. Returns whether a command has arrived.
fn wait_for_event(commands: &CommandReader, ring: &PacketRing, timer: &DepartureTimer) -> Result<bool> {
    let fds = [commands.as_fd(), ring.socket.as_fd(), timer.fd.as_fd()];
    let mut sources = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    match poll(&mut sources, PollTimeout::NONE) {
        Ok(_) | Err(Errno::EINTR) => Ok(sources[0].any() == Some(true)),
        Err(error) => Err(error.into()),
    }
}

impl Relay {
    fn forward_due_frames(&mut self) -> Result<()> {
        self.enqueue_received_frames();
        for _ in 0..MAX_FRAMES_PER_POLL {
            let now_ns = monotonic_ns();
            let Some(&Reverse((due_ns, index, sender))) = self.departures.peek() else { break };
            if due_ns > now_ns {
                break;
            }
            self.departures.pop();
            let lane = &mut self.lanes[index];
            if let Some(frame) = lane.link.as_mut().and_then(|link| link.dequeue(sender, now_ns)) {
                let interface = lane.interface_by_side[sender.opposite() as usize];
                self.ring.send(interface, &frame).context("cannot send")?;
                // The ACK of the frame just sent is normally in the ring already. It is enqueued before the
                // next frame leaves, so that it inherits the lag of the frame that caused it (see lane.rs).
                self.enqueue_received_frames();
            }
        }
        Ok(())
    }

    fn enqueue_received_frames(&mut self) {
        self.ring.drain(|frame| {
            if let Some(&(index, sender)) = self.lane_and_side_by_interface.get(&frame.interface)
                && let Some(link) = &mut self.lanes[index].link
                && let Some(due_ns) = link.enqueue(sender, frame.bytes, unix_to_monotonic_ns(frame.unix_ns))
            {
                self.departures.push(Reverse((due_ns, index, sender)));
            }
        });
    }

    fn handle_command(&mut self, command: RelayCommand) -> Result<RelayReply> {
        let overruns = self.ring.total_overruns()?;
        Ok(match command {
            RelayCommand::Add { lane, interfaces } => {
                // Lanes are numbered across all relays, so the entries of other relays' lanes stay unused.
                self.lanes.resize_with(self.lanes.len().max(lane + 1), Lane::default);
                self.lanes[lane].interface_by_side = interfaces;
                let entries = Side::BOTH.map(|side| (interfaces[side as usize], (lane, side)));
                self.lane_and_side_by_interface.extend(entries);
                RelayReply::Done { lane }
            }
            RelayCommand::Open { lane, up, down } => {
                let link = LaneLink::new([self.new_shaper(*up)?, self.new_shaper(*down)?]);
                let entry = self.lanes.get_mut(lane).context("no such lane")?;
                entry.link = Some(link);
                (entry.overruns_at_open, entry.cpu_at_open_ns) = (overruns, thread_cpu_ns());
                RelayReply::Done { lane }
            }
            RelayCommand::Close { lane, stage_ends_unix_ns } => {
                let entry = self.lanes.get_mut(lane).context("no such lane")?;
                let link = entry.link.take().context("the lane is not open")?;
                let stage_ends_ns = stage_ends_unix_ns.into_iter().map(unix_to_monotonic_ns);
                RelayReply::Closed {
                    lane,
                    overruns: overruns - entry.overruns_at_open,
                    cpu_ns: thread_cpu_ns() - entry.cpu_at_open_ns,
                    distortion_ns: stage_ends_ns.map(|end_ns| link.distortion_ns(end_ns)).collect(),
                    queue_drops: link.queue_drops,
                }
            }
        })
    }

    fn new_shaper(&self, shape: LinkShape) -> Result<Shaper> {
        let table = self.jitter_tables.get(&shape.jitter_distribution).context("no such table")?;
        let rate = match &shape.trace {
            Some(key) => {
                Rate::Traced(self.traces.get(key).context("no such trace")?.clone(), shape.trace_offset_ns)
            }
            None => Rate::Constant(shape.rate_bps),
        };
        Ok(Shaper::new(shape, rate, table.clone()))
    }
}
