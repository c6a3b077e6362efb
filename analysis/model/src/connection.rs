//! This module simulates one TCP connection: a client and a server that write in turns, and the
//! link between them.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::congestion::CongestionControl;
use crate::http_messages::{MAX_RECORD_BYTES, MAX_REQUEST_BYTES, encode_request, format_response_head};
use crate::receiver::Receiver;
use crate::sender::Sender;
use crate::timer::TickPhase;
use crate::{MILLISECOND, Nanoseconds};

/// Each frame has this many bytes of Ethernet, IP and TCP headers, with the TCP timestamp option.
const FRAME_HEADER_BYTES: u64 = 66;
/// The frame of a SYN or a SYN-ACK is longer than other headers, because it carries more TCP options.
const SYN_FRAME_BYTES: u64 = 74;
/// Linux retransmits a SYN after this time, which it calls `TCP_TIMEOUT_INIT`.
const SYN_RTO: Nanoseconds = 1000 * MILLISECOND;
/// The model has been checked against measurements only up to about this many bytes in flight.
const MAX_BYTES_IN_FLIGHT: u64 = 1 << 20;
/// The receive window in a SYN is never scaled, so it must fit into 16 bits.
const MAX_SYN_WINDOW_BYTES: u64 = 65535;
/// TLS 1.3 adds this much to each record: a header of 5 bytes, a byte for the content type and a tag of 16.
const RECORD_OVERHEAD_BYTES: u64 = 22;
const CLIENT: usize = 0;
const SERVER: usize = 1;

/// A `Scenario` describes one connection to predict: its link, its TCP settings and what each end writes.
/// Each array of two holds the client's value and then the server's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    rtt_ns: Nanoseconds,
    /// The first rate is that of the uplink, on which the client sends, and the second that of the downlink.
    rate_bps: [u64; 2],
    queue_packets: usize,
    segment_bytes: u64,
    initcwnd: [u64; 2],
    receive_window_bytes: [u64; 2],
    window_scale: u32,
    has_hystart: bool,
    /// Python lists only the writes of the TLS handshake, and the model appends those of the HTTP exchange.
    writes: [Vec<SocketWrite>; 2],
    host: String,
    payload_bytes: u64,
}

impl Scenario {
    /// Appends the HTTP request and response to the handshake's writes, unless the payload is empty.
    pub fn append_http_exchange(&mut self) -> anyhow::Result<()> {
        if self.payload_bytes == 0 {
            return Ok(());
        }
        let bytes_from = |side: usize| self.writes[side].iter().map(|write| write.size_bytes).sum::<u64>();
        let (up, down) = (bytes_from(CLIENT), bytes_from(SERVER));
        let request = encode_request(&self.host, self.payload_bytes, &mut [0; MAX_REQUEST_BYTES])?.0 as u64;
        let response = format_response_head(self.payload_bytes).len() as u64 + self.payload_bytes;
        let [request, response, first_record] =
            [request, response, response.min(MAX_RECORD_BYTES.into())].map(encrypted_size);
        let write = |after_read_bytes, size_bytes| SocketWrite {
            after_read_bytes,
            size_bytes,
            ..SocketWrite::default()
        };
        self.writes[CLIENT].push(write(0, request));
        self.writes[SERVER].push(write(up + request, response));
        // The client's two empty writes mark the time to first byte and the time to last byte.
        self.writes[CLIENT].extend([write(down + first_record, 0), write(down + response, 0)]);
        Ok(())
    }
}

/// Returns how many bytes the plaintext takes once it has been split into TLS records and encrypted.
fn encrypted_size(plaintext_bytes: u64) -> u64 {
    plaintext_bytes + RECORD_OVERHEAD_BYTES * plaintext_bytes.div_ceil(MAX_RECORD_BYTES.into())
}

/// A `SocketWrite` is one step of a host's application: once it has read `after_read_bytes` in all, it
/// computes for `cpu_ns` and then writes `size_bytes`. In JSON it is an array of its fields.
#[derive(Clone, Default, Deserialize)]
struct SocketWrite {
    after_read_bytes: u64,
    cpu_ns: Nanoseconds,
    size_bytes: u64,
    /// Before that, the application computes for each of these times once it has read that many bytes.
    early_steps: VecDeque<(u64, Nanoseconds)>,
}

/// A `Reason` tells the user why the model gives no times for a scenario.
type Reason = &'static str;

/// A `Prediction` is the model's reply to one scenario.
#[derive(Serialize)]
pub struct Prediction {
    /// If the model declines the scenario, this text says why, and the times must not be used.
    outside_model: Option<Reason>,
    client_write_times_ns: Vec<Nanoseconds>,
    /// These lists give, for each write of the client and of the server, how many bytes its
    /// windows let out at once.
    sendable_bytes: [Vec<u64>; 2],
    /// This flag is set if the client's receive window ever held the server back while its cwnd had room.
    is_limited_by_client_window: bool,
}

/// A `Packet` is a simulated TCP packet that is crossing the link. A pure ACK has an empty `sequence_range`.
struct Packet {
    arrives_at: Nanoseconds,
    sequence_range: Range<u64>,
    ack_number: u64,
    rwnd_end: u64,
}

/// A `OneWayLink` is one direction of the link: a propagation delay, then a queue, then the
/// serialisation delay.
#[derive(Default)]
struct OneWayLink {
    delay: Nanoseconds,
    rate_bps: u64,
    packets: VecDeque<Packet>,
    peak_queue_packets: usize,
}

impl OneWayLink {
    fn serialisation_delay(&self, frame_bytes: u64) -> Nanoseconds {
        frame_bytes * 8_000_000_000 / self.rate_bps
    }

    fn transmit(&mut self, now: Nanoseconds, sequence_range: Range<u64>, (ack_number, rwnd_end): (u64, u64)) {
        let queued_at = now + self.delay;
        let departed = self.packets.partition_point(|packet| packet.arrives_at <= queued_at);
        self.peak_queue_packets = self.peak_queue_packets.max(self.packets.len() - departed + 1);
        let frame_bytes = FRAME_HEADER_BYTES + sequence_range.end - sequence_range.start;
        let starts_at = self.packets.back().map_or(queued_at, |previous| queued_at.max(previous.arrives_at));
        let arrives_at = starts_at + self.serialisation_delay(frame_bytes);
        self.packets.push_back(Packet { arrives_at, sequence_range, ack_number, rwnd_end });
    }
}

/// An `Event` is something that happens at one host. Simultaneous events are handled in the order listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    PacketArrival,
    ApplicationWrite,
    DelayedAckTimer,
    RetransmissionTimer,
}

/// A `Host` is the simulated client or server: its TCP socket, its outgoing link and its
/// application's writes.
#[derive(Default)]
struct Host {
    sender: Sender,
    receiver: Receiver,
    outgoing_link: OneWayLink,
    pending_writes: VecDeque<SocketWrite>,
    /// The application is busy with the early steps of its next write until this time.
    busy_until: Nanoseconds,
    next_write_at: Option<Nanoseconds>,
    write_times: Vec<Nanoseconds>,
    sendable_bytes_at_writes: Vec<u64>,
}

impl Host {
    /// Starts the computation before the application's next write, if the host has read enough
    /// for that write.
    fn schedule_next_write(&mut self, now: Nanoseconds) {
        let read_bytes = self.receiver.rcv_nxt;
        let Some(write) = self.pending_writes.front_mut() else { return };
        let due = write.early_steps.partition_point(|step| step.0 <= read_bytes);
        self.busy_until =
            self.busy_until.max(now) + write.early_steps.drain(..due).map(|step| step.1).sum::<u64>();
        let is_ready = read_bytes >= write.after_read_bytes;
        self.next_write_at = self.next_write_at.or(is_ready.then_some(self.busy_until + write.cpu_ns));
    }

    /// Sends the data that the windows allow. If there is none and `must_ack` is set, the host
    /// sends a pure ACK.
    fn send_packets(&mut self, now: Nanoseconds, mut must_ack: bool) {
        self.sender.send_segments(now, |segment| {
            self.receiver.on_data_sent(now);
            self.outgoing_link.transmit(now, segment, self.receiver.take_ack_and_window());
            must_ack = false;
        });
        if must_ack {
            self.outgoing_link.transmit(now, 0..0, self.receiver.take_ack_and_window());
        }
    }

    fn receive_packet(&mut self, now: Nanoseconds, link: &mut OneWayLink) {
        let Packet { sequence_range, ack_number, rwnd_end, .. } =
            link.packets.pop_front().expect("one is due");
        self.sender.on_ack(now, ack_number, rwnd_end);
        let must_ack = !sequence_range.is_empty() && self.receiver.on_data_received(now, sequence_range);
        self.send_packets(now, must_ack);
        self.schedule_next_write(now);
    }

    fn perform_next_write(&mut self, now: Nanoseconds) {
        self.next_write_at = None;
        self.write_times.push(now);
        self.sender.write(now, self.pending_writes.pop_front().expect("a write was due").size_bytes);
        self.sendable_bytes_at_writes.push(self.sender.sendable_bytes());
        self.send_packets(now, false);
        self.schedule_next_write(now);
    }
}

/// Simulates a scenario with kernel timers that are late by half a tick, and twice more with other phases.
/// If a time then moves by over 2% and 2 ms, real samples would have two modes, so the model declines.
pub fn predict(scenario: &Scenario) -> Prediction {
    let mut prediction = simulate(scenario, [TickPhase::MEDIAN; 2]);
    let [early, late] = TickPhase::QUARTILES;
    let differs = |phases| {
        let other = simulate(scenario, phases);
        let mut times = prediction.client_write_times_ns.iter().zip(other.client_write_times_ns);
        other.outside_model.is_some()
            || times.any(|(time, other_time)| time.abs_diff(other_time) > (time / 50).max(2 * MILLISECOND))
    };
    if prediction.outside_model.is_none() && [[early, late], [late, early]].into_iter().any(differs) {
        prediction.outside_model = Some("its time depends on when the kernel's timers tick");
    }
    prediction
}

/// Simulates a scenario once. The first tick phase is that of the TLP and RTO timers, the
/// second that of delayed ACKs.
fn simulate(scenario: &Scenario, tick_phases: [TickPhase; 2]) -> Prediction {
    let (mut hosts, connected_at) = hosts_after_syn_ack(scenario, tick_phases);
    let outside_model = run_event_loop(scenario, &mut hosts, connected_at).err();
    let [client, server] = hosts;
    Prediction {
        outside_model,
        client_write_times_ns: client.write_times,
        sendable_bytes: [client.sendable_bytes_at_writes, server.sendable_bytes_at_writes],
        is_limited_by_client_window: server.sender.was_rwnd_limited,
    }
}

/// Handles events until the client has made its last write. An error says why the model
/// declines the scenario.
fn run_event_loop(scenario: &Scenario, hosts: &mut [Host; 2], start: Nanoseconds) -> Result<(), Reason> {
    if start >= SYN_RTO {
        return Err("TCP would send its SYN again");
    }
    hosts[CLIENT].send_packets(start, true);
    hosts[CLIENT].schedule_next_write(start);
    while !hosts[CLIENT].pending_writes.is_empty() {
        let (now, event, side) = next_event(hosts).ok_or("it would stall")?;
        let [host, peer] = hosts.get_disjoint_mut([side, 1 - side]).expect("there are two hosts");
        match event {
            Event::PacketArrival => host.receive_packet(now, &mut peer.outgoing_link),
            Event::ApplicationWrite => host.perform_next_write(now),
            Event::DelayedAckTimer => {
                host.receiver.on_delayed_ack_timer();
                host.send_packets(now, true);
            }
            Event::RetransmissionTimer => {
                let probe = host.sender.on_timer(now).ok_or("the link is so slow that TCP would time out")?;
                host.outgoing_link.transmit(now, probe, host.receiver.take_ack_and_window());
            }
        }
        if host.outgoing_link.peak_queue_packets > scenario.queue_packets {
            return Err("the queue would overflow");
        }
        if host.sender.bytes_in_flight() > MAX_BYTES_IN_FLIGHT {
            return Err("over 1 MiB would be in flight");
        }
        // The growth of the server's receive window depends on its receive buffer, which starts at Linux's
        // default size and is not modelled.
        if side != SERVER && host.sender.was_rwnd_limited {
            return Err("the server's receive window would hold the client back");
        }
    }
    Ok(())
}

/// Returns the client and the server as they are when the SYN-ACK reaches the client, and the time of that.
fn hosts_after_syn_ack(
    scenario: &Scenario,
    [send_phase, ack_phase]: [TickPhase; 2],
) -> ([Host; 2], Nanoseconds) {
    let &Scenario { segment_bytes, receive_window_bytes: rwnd_bytes, window_scale, .. } = scenario;
    let delay = scenario.rtt_ns / 2;
    let new_link = |rate_bps| OneWayLink { delay, rate_bps, ..OneWayLink::default() };
    let syn_delay = |rate_bps| delay + new_link(rate_bps).serialisation_delay(SYN_FRAME_BYTES);
    let rtt = scenario.rate_bps.map(syn_delay).iter().sum();
    let hosts = [CLIENT, SERVER].map(|side| {
        let congestion = CongestionControl::new(scenario.initcwnd[side], scenario.has_hystart);
        let peer_rwnd_bytes = rwnd_bytes[1 - side].min(MAX_SYN_WINDOW_BYTES);
        Host {
            sender: Sender::new(segment_bytes, congestion, peer_rwnd_bytes, rtt, send_phase),
            receiver: Receiver::new(rwnd_bytes[side], window_scale, segment_bytes, rtt, ack_phase),
            outgoing_link: new_link(scenario.rate_bps[side]),
            pending_writes: scenario.writes[side].iter().cloned().collect(),
            ..Host::default()
        }
    });
    (hosts, rtt)
}

/// Returns the time and kind of the earliest pending event, and the index of the host at which it happens.
fn next_event(hosts: &[Host; 2]) -> Option<(Nanoseconds, Event, usize)> {
    let pending_events = |side: usize| {
        let (host, incoming) = (&hosts[side], hosts[1 - side].outgoing_link.packets.front());
        let events = [
            (incoming.map(|packet| packet.arrives_at), Event::PacketArrival),
            (host.next_write_at, Event::ApplicationWrite),
            (host.receiver.delayed_ack_at, Event::DelayedAckTimer),
            (host.sender.next_timer_at(), Event::RetransmissionTimer),
        ];
        events.into_iter().filter_map(move |(time, event)| Some((time?, event, side)))
    };
    pending_events(CLIENT).chain(pending_events(SERVER)).min()
}
