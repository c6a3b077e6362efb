//! The `in-memory-handshake` subcommand runs a TLS client against a TLS server in one thread,
//! without sockets.
//!
//! An in-memory handshake shows whether a profile can connect at all, and gives the size and the CPU time of
//! each flight. The model, a slowdown and the benchmarks all rest on those.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::bench;
use crate::computing::{Step, clock_ns, set_clock_scale};
use crate::failure::{Failure, FailureKind};
use crate::memory_stream::MemoryStream;
use crate::quic;
use crate::tls::{self, HandshakeKind, Profile, Role, TlsConfig, TlsSession, Transport};

/// The longest handshake has five flights, with a HelloRetryRequest, and then the server's turn
/// to read the last.
const MAX_FLIGHTS: usize = 6;
/// The first handshakes pay for one-time initialisation and for cold caches, and are not reported.
const WARM_UP_HANDSHAKES: usize = 2;
/// A shorter step is counted with the one that follows it.
const MIN_STEP_NS: u64 = 5000;

/// A `BurstCommand` asks for so many handshakes, or for fewer if they take longer than `max_ns`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BurstCommand {
    profiles: ProfilePair,
    handshakes: usize,
    max_ns: u64,
    /// Timing the steps within each flight over TCP takes a little time itself.
    with_steps: bool,
    /// With this, CPU times are scaled to a host on which the benchmark's speed probe takes so long.
    probe_ns: Option<f64>,
}

/// A `ProfilePair` holds the client's and the server's settings for one in-memory handshake.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfilePair {
    client: Profile,
    server: Profile,
}

/// A `Flight` is what one end sends in one turn of a handshake, with the CPU time of that turn. The client's
/// and the server's flights alternate. The last flight is the server's, and holds at most a session ticket.
#[derive(Clone, Deserialize, Serialize)]
pub struct Flight {
    pub size_bytes: u64,
    pub cpu_ns: u64,
    /// Over QUIC, so many of its bytes are a hello, which travels in Initial packets.
    pub hello_bytes: u64,
    /// These parts of `cpu_ns` can be done before the whole of the peer's flight has arrived.
    pub early_steps: Vec<Step>,
}

impl Flight {
    pub fn new(size_bytes: usize, steps: &[Step]) -> Self {
        let (mut early_steps, mut carried_ns) = (Vec::new(), 0);
        for &Step(read_bytes, ns) in
            steps.iter().filter(|step| Some(step.0) < steps.last().map(|last| last.0))
        {
            carried_ns += ns;
            if carried_ns >= MIN_STEP_NS {
                early_steps.push(Step(read_bytes, mem::take(&mut carried_ns)));
            }
        }
        let cpu_ns = steps.iter().map(|step| step.1).sum();
        Self { size_bytes: size_bytes as u64, cpu_ns, hello_bytes: 0, early_steps }
    }
}

/// A `Handshake` is the account of one handshake.
#[derive(Serialize)]
pub struct Handshake {
    flights: Vec<Flight>,
    /// The client and the server spend this much besides, to make and free their sessions and to store a
    /// ticket.
    other_cpu_ns: [u64; 2],
}

/// A `BurstReply` gives Python either the handshakes or the reason why one failed.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum BurstReply {
    Handshakes(Vec<Handshake>),
    Error(String),
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    while let Some(command) = commands.receive()? {
        let reply =
            run_burst(command).map_or_else(|e| BurstReply::Error(format!("{e:#}")), BurstReply::Handshakes);
        send_reply(&reply)?;
    }
    Ok(())
}

fn run_burst(command: BurstCommand) -> Result<Vec<Handshake>> {
    let configs = ClientAndServerConfig::new(command.profiles)?;
    let scale = command.probe_ns.map(|wanted_ns| anyhow::Ok(wanted_ns / bench::time_probe_ns()?));
    set_clock_scale(scale.transpose()?);
    let (mut handshakes, end) = (Vec::new(), Instant::now() + Duration::from_nanos(command.max_ns));
    while handshakes.len() < WARM_UP_HANDSHAKES + command.handshakes
        && (handshakes.is_empty() || Instant::now() < end)
    {
        handshakes.push(configs.run_and_verify(command.with_steps)?);
    }
    Ok(handshakes.split_off(WARM_UP_HANDSHAKES.min(handshakes.len() - 1)))
}

/// A `ClientAndServerConfig` holds the TLS configurations of a client and a server that perform handshakes in
/// memory.
pub struct ClientAndServerConfig {
    pub client: TlsConfig,
    server: TlsConfig,
}

impl ClientAndServerConfig {
    pub fn new(profiles: ProfilePair) -> Result<Self> {
        let client = TlsConfig::new(Role::Client, profiles.client)?;
        Ok(Self { client, server: TlsConfig::new(Role::Server, profiles.server)? })
    }

    /// Performs the profile's kind of handshake, and checks what was negotiated.
    fn run_and_verify(&self, with_steps: bool) -> Result<Handshake> {
        let kind = self.client.profile.handshake;
        if self.client.profile.transport == Transport::Quic {
            let flights = quic::in_memory::run_and_verify(&self.client, &self.server)?;
            return Ok(Handshake { flights, other_cpu_ns: [0; 2] });
        }
        if kind.resumes() {
            tls::forget_ticket();
            self.run_handshake(false, None)?;
        }
        self.run_handshake(with_steps, Some(kind))
    }

    /// Performs one handshake over TCP. With `expected`, it checks that the handshake was of that kind.
    pub fn run_handshake(&self, with_steps: bool, expected: Option<HandshakeKind>) -> Result<Handshake> {
        let [mut client_ns, mut server_ns] = [0; 2];
        let mut client = timed(&mut client_ns, || self.client.new_session(MemoryStream::default()))?;
        let mut server = timed(&mut server_ns, || self.server.new_session(MemoryStream::default()))?;
        let flights = exchange_flights(&mut *client, &mut *server, with_steps)?;
        if let Some(kind) = expected {
            self.client.verify_negotiated(&client.negotiated_params(), kind)?;
        }
        if self.client.profile.handshake.resumes() {
            // The client's first read stores the ticket, and then blocks because no data follows.
            timed(&mut client_ns, || completed_without_blocking(client.receive(&mut [0]).map(drop)))?;
        }
        timed(&mut client_ns, || drop(client));
        timed(&mut server_ns, || drop(server));
        Ok(Handshake { flights, other_cpu_ns: [client_ns, server_ns] })
    }
}

fn timed<T>(total_ns: &mut u64, work: impl FnOnce() -> T) -> T {
    let (start_ns, result) = (clock_ns(), work());
    *total_ns += clock_ns() - start_ns;
    result
}

fn exchange_flights<'a>(
    mut sender: &'a mut dyn TlsSession<MemoryStream>,
    mut receiver: &'a mut dyn TlsSession<MemoryStream>,
    with_steps: bool,
) -> Result<Vec<Flight>> {
    let (mut completed_ends, mut flights) = (0, Vec::new());
    while completed_ends < 2 {
        ensure!(flights.len() < MAX_FLIGHTS, "the handshake does not end");
        sender.stream().reads = with_steps.then(Vec::new);
        let (incoming_bytes, mut last_ns) = (sender.stream().incoming.len(), clock_ns());
        completed_ends += usize::from(completed_without_blocking(sender.handshake())?);
        let end = (sender.stream().incoming.len(), clock_ns());
        let step = |(unread_bytes, now_ns): (usize, u64)| {
            Step((incoming_bytes - unread_bytes) as u64, now_ns - mem::replace(&mut last_ns, now_ns))
        };
        let steps: Vec<_> =
            sender.stream().reads.take().into_iter().flatten().chain([end]).map(step).collect();
        let bytes = sender.stream().take_outgoing();
        flights.push(Flight::new(bytes.len(), &steps));
        receiver.stream().incoming.extend(bytes);
        mem::swap(&mut sender, &mut receiver);
    }
    Ok(flights)
}

/// Returns true if a TLS call succeeded, and false if it only has to wait for the peer. Other
/// failures stay errors.
fn completed_without_blocking(result: Result<(), Failure>) -> Result<bool, Failure> {
    match result {
        Err(Failure { kind: FailureKind::WouldBlock, .. }) => Ok(false),
        result => result.map(|()| true),
    }
}
