//! The `simulate-quic` subcommand is the model of QUIC. It runs the real client and server on a simulated
//! clock and a lossless link, with `scripted_tls.rs` in the place of TLS.

use std::collections::VecDeque;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pqttlb_json_lines::{CommandReader, send_reply};
use quinn_proto::{ClientConfig, ServerConfig};
use serde::{Deserialize, Serialize};

use super::config::{Crypto, QuicSettings, forget_token};
use super::peer::Peer;
use super::scripted_tls::{SPENT_CPU_NS, Script, server_parameter_bytes};
use super::send_log::SentDatagram;
use crate::control::TransportSettings;
use crate::in_memory_handshake::Flight;
use crate::workload::{Exchanges, RequestsInARow, Stage};

/// The Ethernet, IPv4 and UDP headers of a datagram take this much.
const HEADER_BYTES: u64 = 14 + 20 + 8;
pub const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 443);

/// A `Link` is a lossless path. Each pair has the value for the client's direction first.
#[derive(Clone, Copy, Deserialize)]
pub struct Link {
    rtt_ns: u64,
    rate_bps: [u64; 2],
    queue_packets: usize,
}

impl Link {
    pub const INSTANT: Self = Self { rtt_ns: 0, rate_bps: [u64::MAX; 2], queue_packets: usize::MAX };
}

/// A `Scenario` is one connection to simulate.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scenario {
    link: Link,
    settings: TransportSettings,
    flights: Vec<Flight>,
    has_early_data: bool,
    host: String,
    payload_bytes: u64,
}

/// A `Prediction` has the times of a simulated connection, and what a real one's tap and ends would report of
/// its handshake. Each pair has the client's first.
#[derive(Default, Serialize)]
pub struct Prediction {
    outside_model: Option<String>,
    handshake_ns: Option<u64>,
    ttfb_ns: Option<u64>,
    ttlb_ns: Option<u64>,
    logs: [Vec<SentDatagram>; 2],
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    while let Some(scenario) = commands.receive()? {
        let declined =
            |error| Prediction { outside_model: Some(format!("{error}")), ..Prediction::default() };
        send_reply(&predict(scenario).unwrap_or_else(declined))?;
    }
    Ok(())
}

fn predict(scenario: Scenario) -> Result<Prediction> {
    let Scenario { link, settings, mut flights, has_early_data, host, payload_bytes } = scenario;
    let TransportSettings::Quic(settings) = settings else { anyhow::bail!("it is not for QUIC") };
    let mut server = ServerConfig::with_crypto(Arc::new(Script { flights: Vec::new(), has_early_data }));
    let mut connect = |flights: &[Flight], settings, has_early_data, link, request| {
        let script = Arc::new(Script { flights: flights.to_vec(), has_early_data });
        server.crypto = script.clone();
        let client = Crypto::Client(ClientConfig::new(script), host.clone());
        Simulation::new([&client, &Crypto::Server(server.clone())], &settings, link)?.run(request, |_, _| ())
    };
    // The flights are those of the default settings, and a Retry lengthens the server's transport parameters.
    connect(&flights, QuicSettings::default(), false, Link::INSTANT, None)?;
    let (default_bytes, server_flight) = (server_parameter_bytes(), flights.len() - 3);
    // As in a real sample, an earlier connection brings the token and the server's transport parameters.
    forget_token();
    connect(&flights, settings, false, Link::INSTANT, Some(0))?;
    let size_bytes = &mut flights[server_flight].size_bytes;
    *size_bytes = (*size_bytes + server_parameter_bytes()).saturating_sub(default_bytes);
    connect(&flights, settings, has_early_data, link, (payload_bytes > 0).then_some(payload_bytes))
}

/// An `End` is the client or the server in a simulation, with the link on which it sends.
struct End {
    peer: Peer,
    /// The end has finished computing at this time.
    now_ns: u64,
    /// Each datagram on the link has the time at which it arrives.
    in_flight: VecDeque<(u64, Vec<u8>)>,
    /// The datagrams that wait for the wire, or are on it, have left it at these times.
    departures_ns: VecDeque<u64>,
}

/// A `Simulation` is one connection between two `Peer`s in one thread.
pub struct Simulation {
    ends: [End; 2],
    link: Link,
    start: Instant,
}

impl Simulation {
    pub fn new(cryptos: [&Crypto; 2], settings: &QuicSettings, link: Link) -> Result<Self> {
        let new_end = |crypto| {
            let (in_flight, departures_ns) = Default::default();
            End { peer: Peer::new(crypto, settings), now_ns: 0, in_flight, departures_ns }
        };
        let mut simulation = Self { ends: cryptos.map(new_end), link, start: Instant::now() };
        simulation.ends[0].peer.connect(simulation.start, cryptos[0], settings, ADDRESS)?;
        Ok(simulation)
    }

    /// Runs until the client has the response, or without a request until its handshake has ended.
    /// `after_turn` is called with an end, 0 or 1, each time that it has acted.
    pub fn run(
        &mut self,
        request: Option<u64>,
        mut after_turn: impl FnMut(usize, &Peer),
    ) -> Result<Prediction> {
        let (mut prediction, mut side) = (Prediction::default(), 0);
        if let Some(payload_bytes) = request {
            self.ends[0].peer.request(Exchanges::new(RequestsInARow::one(payload_bytes)));
        }
        loop {
            self.act(side)?;
            after_turn(side, &self.ends[side].peer);
            let End { peer: client, now_ns, .. } = &self.ends[0];
            let times = [&mut prediction.handshake_ns, &mut prediction.ttfb_ns, &mut prediction.ttlb_ns];
            let has_reached = |stage| client.stage() >= stage || (request.is_none() && client.is_connected);
            let reached = [client.is_connected, has_reached(Stage::FirstByte), has_reached(Stage::LastByte)];
            for (time, _) in times.into_iter().zip(reached).filter(|(_, is_reached)| *is_reached) {
                time.get_or_insert(*now_ns);
            }
            if reached == [true; 3] {
                prediction.logs = [0, 1].map(|side| self.ends[side].peer.log.rows(false));
                return Ok(prediction);
            }
            side = self.deliver_next_event()?;
        }
    }

    pub fn client(&self) -> &Peer {
        &self.ends[0].peer
    }

    fn instant(&self, at_ns: u64) -> Instant {
        self.start + Duration::from_nanos(at_ns)
    }

    /// Gives the earliest datagram or timer to its end, and returns which end that is.
    fn deliver_next_event(&mut self) -> Result<usize> {
        let events = [0, 1].into_iter().flat_map(|side| {
            let arrival = self.ends[1 - side].in_flight.front().map(|(at_ns, _)| (*at_ns, false, side));
            let timeout = self.ends[side].peer.next_timeout();
            // A timer fires a moment late, as a real one does. quinn's pacer would otherwise wait for ever
            // for a token that rounding has lost.
            let timer = timeout.map(|at| ((at - self.start).as_nanos() as u64 + 1000, true, side));
            [arrival, timer].into_iter().flatten()
        });
        let Some((at_ns, is_timer, side)) = events.min() else { anyhow::bail!("the connection stalls") };
        self.ends[side].now_ns = at_ns.max(self.ends[side].now_ns);
        let now = self.instant(self.ends[side].now_ns);
        if is_timer {
            self.ends[side].peer.handle_timeout(now);
        } else if let Some((_, datagram)) = self.ends[1 - side].in_flight.pop_front() {
            self.ends[side].peer.receive(now, ADDRESS, &datagram);
        }
        Ok(side)
    }

    /// Lets an end compute, and then puts all that it may send on the link.
    fn act(&mut self, side: usize) -> Result<()> {
        self.ends[side].now_ns += SPENT_CPU_NS.take();
        let (now, link) = (self.instant(self.ends[side].now_ns), self.link);
        let End { peer, now_ns, in_flight, departures_ns } = &mut self.ends[side];
        peer.run_http();
        peer.failure.take().map_or(Ok(()), Err)?;
        let mut datagram = Vec::new();
        while peer.transmit(now, &mut datagram) {
            while departures_ns.front().is_some_and(|at_ns| at_ns <= now_ns) {
                departures_ns.pop_front();
            }
            ensure!(departures_ns.len() < link.queue_packets, "its queue overflows");
            let wire_ns = 8 * (datagram.len() as u64 + HEADER_BYTES) * 1_000_000_000 / link.rate_bps[side];
            let departure_ns = departures_ns.back().unwrap_or(now_ns) + wire_ns;
            departures_ns.push_back(departure_ns);
            in_flight.push_back((departure_ns + link.rtt_ns / 2, std::mem::take(&mut datagram)));
        }
        Ok(())
    }
}
