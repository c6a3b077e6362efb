//! The event loop: frames in, frames out when due, commands between.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::os::fd::AsFd;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::clock::{self, Alarm};
use crate::control::{Command, Control, Reply, Setup};
use crate::lane::{Lane, Side};
use crate::path::{JitterTable, Path, Shape};
use crate::ring::Ring;

/// Frames sent between two looks at the orchestrator's pipe, so that a flood cannot shut it out.
const FRAMES_A_TURN: usize = 256;

#[derive(Default)]
struct Slot {
    interfaces: [i32; 2],
    lane: Option<Lane>,
    overruns_at_open: u64,
    cpu_at_open_ns: u64,
}

struct Relay {
    ring: Ring,
    jitter_tables: HashMap<String, JitterTable>,
    slots: Vec<Slot>,
    senders: HashMap<i32, (usize, Side)>,
    /// One entry a frame. Those of a lane that has closed since find nothing due, and do no harm.
    departures: BinaryHeap<Reverse<(u64, usize, Side)>>,
}

pub fn run() -> Result<()> {
    let mut control = Control::new()?;
    let Some(setup) = control.receive()? else { return Ok(()) };
    let mut relay = Relay::new(setup)?;
    let mut alarm = Alarm::new()?;
    control.send(&Reply::Ready { has_realtime_priority: pqttlb_priority::hurry(0) })?;
    loop {
        alarm.set(relay.next_departure_ns())?;
        let commanded = control.has_buffered() || wait(&control, &relay.ring, &alarm)?;
        // Frames first: what the last connection left in the ring must find its lane still closed.
        relay.forward()?;
        if commanded {
            let Some(command) = control.receive()? else { return Ok(()) };
            control.send(&relay.obey(command)?)?;
        }
    }
}

/// Sleeps until there is work, and tells whether a command is part of it.
fn wait(control: &Control, ring: &Ring, alarm: &Alarm) -> Result<bool> {
    let mut sources =
        [control.as_fd(), ring.as_fd(), alarm.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
    match poll(&mut sources, PollTimeout::NONE) {
        Ok(_) | Err(Errno::EINTR) => Ok(sources[0].any() == Some(true)),
        Err(error) => Err(error.into()),
    }
}

impl Relay {
    fn new(setup: Setup) -> Result<Self> {
        let ring = Ring::open(setup.mtu).context("cannot open a packet socket")?;
        Ok(Self {
            ring,
            jitter_tables: setup.jitter_tables,
            slots: Vec::new(),
            senders: HashMap::new(),
            departures: BinaryHeap::new(),
        })
    }

    fn next_departure_ns(&self) -> Option<u64> {
        self.departures.peek().map(|Reverse((due_ns, ..))| *due_ns)
    }

    fn forward(&mut self) -> Result<()> {
        self.receive();
        for _ in 0..FRAMES_A_TURN {
            let now_ns = clock::now_ns();
            let Some(&Reverse((due_ns, index, from))) = self.departures.peek() else { break };
            if due_ns > now_ns {
                break;
            }
            self.departures.pop();
            let slot = &mut self.slots[index];
            if let Some(frame) = slot.lane.as_mut().and_then(|lane| lane.release(from, now_ns)) {
                self.ring.send(slot.interfaces[from.other() as usize], &frame).context("cannot send")?;
                // Now, so that the answers to this frame inherit this frame's lag.
                self.receive();
            }
        }
        Ok(())
    }

    fn receive(&mut self) {
        self.ring.drain(|frame| {
            if let Some(&(index, from)) = self.senders.get(&frame.interface)
                && let Some(lane) = &mut self.slots[index].lane
                && let Some(due_ns) = lane.accept(from, frame.bytes, clock::from_wall_ns(frame.stamp_ns))
            {
                self.departures.push(Reverse((due_ns, index, from)));
            }
        });
    }

    fn obey(&mut self, command: Command) -> Result<Reply> {
        let overruns = self.ring.overruns()?;
        Ok(match command {
            Command::Add { lane, interfaces } => {
                // The lanes between are other relays'.
                self.slots.resize_with(self.slots.len().max(lane + 1), Slot::default);
                self.slots[lane].interfaces = interfaces;
                self.senders.extend(Side::BOTH.map(|side| (interfaces[side as usize], (lane, side))));
                Reply::Done { lane }
            }
            Command::Open { lane, up, down } => {
                let slot = self.slots.get_mut(lane).context("no such lane")?;
                let path = |shape: Shape| {
                    let table =
                        self.jitter_tables.get(&shape.jitter_distribution).context("no such table")?;
                    anyhow::Ok(Path::new(shape, table.clone()))
                };
                slot.lane = Some(Lane::new(path(up)?, path(down)?));
                (slot.overruns_at_open, slot.cpu_at_open_ns) = (overruns, clock::cpu_ns());
                Reply::Done { lane }
            }
            Command::Close { lane, stage_ends_unix_ns } => {
                let slot = self.slots.get_mut(lane).context("no such lane")?;
                let closed = slot.lane.take().context("the lane is not open")?;
                Reply::Closed {
                    lane,
                    overruns: overruns - slot.overruns_at_open,
                    cpu_ns: clock::cpu_ns() - slot.cpu_at_open_ns,
                    distortion_ns: stage_ends_unix_ns
                        .iter()
                        .map(|&ns| closed.late_ns(clock::from_wall_ns(ns)))
                        .collect(),
                    queue_drops: closed.queue_drops,
                }
            }
        })
    }
}
