//! This module is the relay's event loop, which emulates links for kernels that lack netem.
//!
//! The relay runs in the router's network namespace, where each lane has one interface towards its client and
//! one towards its server. It reads frames from both, has the lane's shaper give each a departure time, and
//! sends each out of the other interface at that time. It handles Python's commands between frames.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::rc::Rc;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use pqttlb_json_lines::{CommandReader, send_reply};

use crate::clock::{DepartureTimer, monotonic_ns, thread_cpu_ns, unix_to_monotonic_ns};
use crate::departures::{Departure, Departures};
use crate::lane::{LaneLink, Side};
use crate::packet_ring::PacketRing;
use crate::protocol::{RelayCommand, RelayReply, RelaySetup};
use crate::rate::{Rate, Trace};
use crate::shaper::{JitterTable, LinkShape, Shaper};

/// The relay sends at most this many frames between two checks for a command, so a flood cannot
/// block commands.
const MAX_FRAMES_PER_POLL: usize = 256;
/// A frame has its arrival time from the kernel, so it need not be read before it can be due. An arrival
/// therefore wakes the relay only if some link could delay it by less than this, or no timer comes sooner.
const MAX_UNREAD_NS: u64 = 1_000_000;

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
    /// The index is that of an interface. The kernel numbers a namespace's interfaces from 1.
    lane_and_side_by_interface: Vec<Option<(usize, Side)>>,
    departures: Departures,
    open_lanes: u64,
    /// This many open lanes may delay their next frame by less than `MAX_UNREAD_NS`.
    short_lanes: usize,
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    let Some(RelaySetup { mtu, jitter_tables, traces }) = commands.receive()? else { return Ok(()) };
    let mut relay = Relay {
        ring: PacketRing::open_for_forwarding(mtu).context("cannot open a packet socket")?,
        jitter_tables,
        traces,
        lanes: Vec::new(),
        lane_and_side_by_interface: Vec::new(),
        departures: Departures::default(),
        open_lanes: 0,
        short_lanes: 0,
    };
    let mut timer = DepartureTimer::new()?;
    send_reply(&RelayReply::Ready { has_realtime_priority: pqttlb_priority::raise_priority(0) })?;
    loop {
        let now_ns = monotonic_ns();
        let wake_up_ns = relay.departures.wake_up_ns(now_ns, relay.open_lanes);
        timer.set_expiry(wake_up_ns)?;
        let needs_arrivals = relay.short_lanes > 0 || wake_up_ns.is_none_or(|ns| ns > now_ns + MAX_UNREAD_NS);
        let has_command = commands.has_buffered_command()
            || wait_for_event(&commands, &timer, needs_arrivals.then_some(&relay.ring))?;
        // Frames are handled before the command, so that whatever a lane's previous connection left in the
        // ring is discarded before an `open` command reopens that lane.
        relay.forward_due_frames()?;
        if has_command {
            let Some(command) = commands.receive()? else { return Ok(()) };
            send_reply(&relay.handle_command(command)?)?;
        }
    }
}

/// Sleeps until a command arrives, a frame is due, or one arrives in `ring`. Returns whether a command has.
fn wait_for_event(
    commands: &CommandReader,
    timer: &DepartureTimer,
    ring: Option<&PacketRing>,
) -> Result<bool> {
    let fds = [commands.as_fd(), timer.fd.as_fd(), ring.map_or(timer.fd.as_fd(), |ring| ring.socket.as_fd())];
    let mut sources = fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    match poll(&mut sources[..2 + usize::from(ring.is_some())], PollTimeout::NONE) {
        Ok(_) | Err(Errno::EINTR) => Ok(sources[0].any() == Some(true)),
        Err(error) => Err(error.into()),
    }
}

fn is_short(link: &LaneLink) -> usize {
    usize::from(link.least_next_delay_ns() < MAX_UNREAD_NS)
}

fn next_departure(link: &LaneLink, lane: usize, sender: Side) -> Option<Departure> {
    link.shaper(sender).next_due_ns().map(|due_ns| Departure { due_ns, lane, sender })
}

impl Relay {
    fn forward_due_frames(&mut self) -> Result<()> {
        self.enqueue_received_frames();
        for _ in 0..MAX_FRAMES_PER_POLL {
            let now_ns = monotonic_ns();
            let Some(Departure { lane, sender, .. }) = self.departures.take_due(now_ns) else { break };
            let Lane { link, interface_by_side, .. } = &mut self.lanes[lane];
            let link = link.as_mut().context("a closed lane has a departure")?;
            let frame = link.dequeue(sender, now_ns).context("a departure has no frame")?;
            if let Some(next) = next_departure(link, lane, sender) {
                self.departures.insert(next, link.shaper(sender).delay_ns());
            }
            self.ring.send(interface_by_side[sender.opposite() as usize], &frame).context("cannot send")?;
            // The ACK of the frame just sent is normally in the ring already. It is enqueued before the next
            // frame leaves, so that it inherits the lag of the frame that caused it (see lane.rs).
            self.enqueue_received_frames();
        }
        Ok(())
    }

    fn enqueue_received_frames(&mut self) {
        self.ring.drain(|frame| {
            let Some(&Some((lane, sender))) = self.lane_and_side_by_interface.get(frame.interface as usize)
            else {
                return;
            };
            let Some(link) = &mut self.lanes[lane].link else { return };
            let was_empty = link.shaper(sender).next_due_ns().is_none();
            self.short_lanes -= is_short(link);
            let due_ns = link.enqueue(sender, frame.bytes, unix_to_monotonic_ns(frame.unix_ns));
            self.short_lanes += is_short(link);
            if let Some(due_ns) = due_ns.filter(|_| was_empty) {
                self.departures.insert(Departure { due_ns, lane, sender }, link.shaper(sender).delay_ns());
            }
        });
    }

    /// Gives a lane a new link or none, and returns the old one, whose frames will never depart.
    fn replace_link(&mut self, lane: usize, new: Option<LaneLink>) -> Result<Option<LaneLink>> {
        self.open_lanes += u64::from(new.is_some());
        self.short_lanes += new.as_ref().map_or(0, is_short);
        let old = std::mem::replace(&mut self.lanes.get_mut(lane).context("no such lane")?.link, new);
        if let Some(old) = &old {
            self.open_lanes -= 1;
            self.short_lanes -= is_short(old);
            let departures = Side::BOTH.into_iter().filter_map(|sender| next_departure(old, lane, sender));
            departures.for_each(|departure| self.departures.remove(departure));
        }
        Ok(old)
    }

    fn handle_command(&mut self, command: RelayCommand) -> Result<RelayReply> {
        let overruns = self.ring.total_overruns()?;
        Ok(match command {
            RelayCommand::Add { lane, interfaces } => {
                // Lanes are numbered across all relays, so the entries of other relays' lanes stay unused.
                self.lanes.resize_with(self.lanes.len().max(lane + 1), Lane::default);
                self.lanes[lane].interface_by_side = interfaces;
                for side in Side::BOTH {
                    let (table, index) =
                        (&mut self.lane_and_side_by_interface, interfaces[side as usize] as usize);
                    table.resize(table.len().max(index + 1), None);
                    table[index] = Some((lane, side));
                }
                RelayReply::Done { lane }
            }
            RelayCommand::Open { lane, up, down } => {
                let link = LaneLink::new([self.new_shaper(*up)?, self.new_shaper(*down)?]);
                self.replace_link(lane, Some(link))?;
                let entry = &mut self.lanes[lane];
                (entry.overruns_at_open, entry.cpu_at_open_ns) = (overruns, thread_cpu_ns());
                RelayReply::Done { lane }
            }
            RelayCommand::Close { lane, stage_ends_unix_ns } => {
                let link = self.replace_link(lane, None)?.context("the lane is not open")?;
                let entry = &self.lanes[lane];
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
