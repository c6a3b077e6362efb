//! Two ends that take turns to write, and the link between them.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::receiver::Receiver;
use crate::sender::Sender;
use crate::timer::Timers;
use crate::window::Window;
use crate::{MS, Ns};

/// Ethernet's, IP's and TCP's, with timestamps. A SYN has more options.
const HEADER_BYTES: u64 = 66;
const SYN_BYTES: u64 = 74;
/// `TCP_TIMEOUT_INIT`.
const SYN_TIMEOUT: Ns = 1000 * MS;
/// The model has been held to measurements only up to about this.
const MOST_BYTES_IN_FLIGHT: u64 = 1 << 20;
/// A SYN's window is not scaled.
const LARGEST_SYN_WINDOW: u64 = 65535;
const CLIENT: usize = 0;
const SERVER: usize = 1;

/// Each pair has the client's, and then the server's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    rtt_ns: Ns,
    /// Of what that end sends.
    rate_bps: [u64; 2],
    queue_packets: usize,
    segment_bytes: u64,
    initcwnd: [u64; 2],
    receive_window_bytes: [u64; 2],
    window_scale: u32,
    has_hystart: bool,
    writes: [Vec<Write>; 2],
}

/// Once it has read so many bytes in all, an end computes for so long, and then writes so many.
#[derive(Clone, Copy, Deserialize)]
struct Write(u64, Ns, u64);

#[derive(Serialize)]
pub struct Outcome {
    /// Why the connection could not be played to its end.
    outside_model: Option<&'static str>,
    /// When the client made each of its writes.
    client_write_times_ns: Vec<Ns>,
    /// At each write of each end, how many bytes could have left at once.
    sendable_bytes: [Vec<u64>; 2],
    /// Whether the client's receive window ever stopped the server while its congestion window had room.
    is_limited_by_client_window: bool,
}

struct Packet {
    arrives: Ns,
    bytes: Range<u64>,
    acked: u64,
    allowed: u64,
}

/// One direction of the link: a delay, and then a queue for a wire.
struct Path {
    delay: Ns,
    rate_bps: u64,
    packets: VecDeque<Packet>,
    most_queued: usize,
}

impl Path {
    fn wire(&self, frame_bytes: u64) -> Ns {
        frame_bytes * 8_000_000_000 / self.rate_bps
    }

    fn carry(&mut self, now: Ns, bytes: Range<u64>, (acked, allowed): (u64, u64)) {
        let queued = now + self.delay;
        let ahead = self.packets.len() - self.packets.partition_point(|packet| packet.arrives <= queued);
        self.most_queued = self.most_queued.max(ahead + 1);
        let start = self.packets.back().map_or(queued, |last| queued.max(last.arrives));
        let arrives = start + self.wire(HEADER_BYTES + bytes.end - bytes.start);
        self.packets.push_back(Packet { arrives, bytes, acked, allowed });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival,
    Write,
    AckTimer,
    SendTimer,
}

struct End {
    sender: Sender,
    receiver: Receiver,
    /// Of what it sends.
    path: Path,
    writes: VecDeque<Write>,
    write_at: Option<Ns>,
    wrote_at: Vec<Ns>,
    rooms: Vec<u64>,
}

impl End {
    fn read(&mut self, now: Ns) {
        let due = self.writes.front().filter(|Write(read_bytes, ..)| self.receiver.received >= *read_bytes);
        self.write_at = self.write_at.or(due.map(|Write(_, computing, _)| now + computing));
    }

    /// Sends what it may. If that is nothing and an ACK is due, it sends that.
    fn send(&mut self, now: Ns, mut owes_ack: bool) {
        self.sender.send(now, |segment| {
            self.receiver.see_own_data(now);
            self.path.carry(now, segment, self.receiver.acknowledge());
            owes_ack = false;
        });
        if owes_ack {
            self.path.carry(now, 0..0, self.receiver.acknowledge());
        }
    }

    fn take(&mut self, now: Ns, packet: Packet) {
        self.sender.see_ack(now, packet.acked, packet.allowed);
        let owes_ack = !packet.bytes.is_empty() && self.receiver.see_data(now, packet.bytes);
        self.send(now, owes_ack);
        self.read(now);
    }

    fn write(&mut self, now: Ns) {
        let Write(_, _, bytes) = self.writes.pop_front().expect("it was due");
        self.write_at = None;
        self.wrote_at.push(now);
        self.sender.write(now, bytes);
        self.rooms.push(self.sender.room_bytes());
        self.send(now, false);
        self.read(now);
    }
}

/// It declines where the kernel's tick decides between two times, since a cell then has both.
pub fn play(case: &Case) -> Outcome {
    let mut outcome = play_with(case, [Timers::USUAL; 2]);
    let [early, late] = Timers::QUARTILES;
    let phases = [[early, late], [late, early]];
    let differs = |other: Outcome| {
        let is_apart = |(&time, &other): (&Ns, &Ns)| time.abs_diff(other) > (time / 50).max(2 * MS);
        other.outside_model.is_some()
            || outcome.client_write_times_ns.iter().zip(&other.client_write_times_ns).any(is_apart)
    };
    if outcome.outside_model.is_none() && phases.into_iter().any(|own| differs(play_with(case, own))) {
        outcome.outside_model = Some("its time depends on when the kernel's timers tick");
    }
    outcome
}

/// `timers` has those for sending, and then those for ACKs.
fn play_with(case: &Case, timers: [Timers; 2]) -> Outcome {
    let (mut ends, connected) = connect(case, timers);
    let outside = run(case, &mut ends, connected).err();
    let [client, server] = ends;
    let is_limited_by_client_window = server.sender.is_held_by_peer;
    Outcome {
        outside_model: outside,
        client_write_times_ns: client.wrote_at,
        sendable_bytes: [client.rooms, server.rooms],
        is_limited_by_client_window,
    }
}

fn run(case: &Case, ends: &mut [End; 2], connected: Ns) -> Result<(), &'static str> {
    if connected >= SYN_TIMEOUT {
        return Err("TCP would send its SYN again");
    }
    ends[CLIENT].send(connected, true);
    ends[CLIENT].read(connected);
    while !ends[CLIENT].writes.is_empty() {
        let Some((now, event, side)) = next_event(ends) else { return Err("it would stall") };
        match event {
            Event::Arrival => {
                let packet = ends[1 - side].path.packets.pop_front().expect("it was due");
                ends[side].take(now, packet);
            }
            Event::Write => ends[side].write(now),
            Event::AckTimer => {
                ends[side].receiver.see_timer();
                ends[side].send(now, true);
            }
            Event::SendTimer => match ends[side].sender.see_timer(now) {
                Some(probe) => ends[side].path.carry(now, probe, ends[side].receiver.acknowledge()),
                None => return Err("the link is so slow that TCP would time out"),
            },
        }
        if ends[side].path.most_queued > case.queue_packets {
            return Err("the queue would overflow");
        }
        if ends[side].sender.bytes_in_flight() > MOST_BYTES_IN_FLIGHT {
            return Err("over 1 MiB would be in flight");
        }
        // How far that window has grown depends on the server's buffer, which starts at Linux's default.
        if side != SERVER && ends[side].sender.is_held_by_peer {
            return Err("the server's receive window would hold the client back");
        }
    }
    Ok(())
}

/// The ends as they are when the SYN-ACK reaches the client, and that time.
fn connect(case: &Case, [send_timers, ack_timers]: [Timers; 2]) -> ([End; 2], Ns) {
    let path = |rate_bps| Path { delay: case.rtt_ns / 2, rate_bps, packets: VecDeque::new(), most_queued: 0 };
    let rtt = case.rate_bps.map(path).iter().map(|path| path.delay + path.wire(SYN_BYTES)).sum();
    let end = |side: usize| End {
        sender: Sender::new(
            case.segment_bytes,
            Window::new(case.initcwnd[side], case.has_hystart),
            case.receive_window_bytes[1 - side].min(LARGEST_SYN_WINDOW),
            rtt,
            send_timers,
        ),
        receiver: Receiver::new(
            case.receive_window_bytes[side],
            case.window_scale,
            case.segment_bytes,
            rtt,
            ack_timers,
        ),
        path: path(case.rate_bps[side]),
        writes: case.writes[side].iter().copied().collect(),
        write_at: None,
        wrote_at: Vec::new(),
        rooms: Vec::new(),
    };
    ([end(0), end(1)], rtt)
}

fn next_event(ends: &[End; 2]) -> Option<(Ns, Event, usize)> {
    let events_of = |side: usize| {
        let (end, arriving) = (&ends[side], ends[1 - side].path.packets.front());
        let times = [
            (arriving.map(|packet| packet.arrives), Event::Arrival),
            (end.write_at, Event::Write),
            (end.receiver.timer_at, Event::AckTimer),
            (end.sender.timer_at(), Event::SendTimer),
        ];
        times.into_iter().filter_map(move |(at, event)| Some((at?, event, side)))
    };
    events_of(0).chain(events_of(1)).min()
}
