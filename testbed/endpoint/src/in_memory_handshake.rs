//! The `in-memory-handshake` subcommand runs a TLS client against a TLS server in one thread,
//! without sockets.
//!
//! An in-memory handshake shows whether a profile can connect at all, and gives the size and the CPU time of
//! each flight, which the model needs. The benchmark also times such handshakes.

use std::mem;

use anyhow::{Result, bail};
use pqttlb_json_lines::{CommandReader, send_reply};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, FailureKind};
use crate::memory_stream::MemoryStream;
use crate::meter::thread_cpu_ns;
use crate::quic;
use crate::tls::{self, Profile, Role, TlsConfig, TlsSession, Transport};

/// The longest handshake has five flights, with a HelloRetryRequest, and then the server's turn
/// to read the last.
const MAX_FLIGHTS: usize = 6;
/// Each flight is reported as the median over this many handshakes, because the first handshake pays for
/// one-time initialisation and ML-DSA's signing takes a random number of attempts.
const HANDSHAKE_REPEATS: usize = 5;

/// A `ProfilePair` holds the client's and the server's settings for one in-memory handshake.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfilePair {
    client: Profile,
    server: Profile,
}

/// A `Flight` is what one end sends in one turn of a handshake, with the CPU time of that turn. The client's
/// and the server's flights alternate. The last flight is the server's, and holds at most a session ticket.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Flight {
    pub size_bytes: u64,
    pub cpu_ns: u64,
    /// Over QUIC, so many of its bytes are a hello, which travels in Initial packets.
    pub hello_bytes: u64,
}

/// A `HandshakeReply` gives Python either the flights of an in-memory handshake or the reason why it failed.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum HandshakeReply {
    Flights(Vec<Flight>),
    Error(String),
}

pub fn run(mut commands: CommandReader) -> Result<()> {
    while let Some(profiles) = commands.receive()? {
        send_reply(
            &match ClientAndServerConfig::new(profiles).and_then(|configs| configs.median_flights()) {
                Ok(flights) => HandshakeReply::Flights(flights),
                Err(error) => HandshakeReply::Error(format!("{error:#}")),
            },
        )?;
    }
    Ok(())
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

    fn median_flights(&self) -> Result<Vec<Flight>> {
        let runs = (0..HANDSHAKE_REPEATS).map(|_| self.run_and_verify()).collect::<Result<Vec<_>>>()?;
        let median = |turn: usize, field: fn(&Flight) -> u64| {
            let mut values: Vec<_> = runs.iter().map(|flights| field(&flights[turn])).collect();
            *values.select_nth_unstable(HANDSHAKE_REPEATS / 2).1
        };
        let median_flight = |turn| Flight {
            size_bytes: median(turn, |f| f.size_bytes),
            cpu_ns: median(turn, |f| f.cpu_ns),
            ..runs[0][turn]
        };
        Ok((0..runs[0].len()).map(median_flight).collect())
    }

    /// Performs the profile's kind of handshake, checks what was negotiated, and returns the flights.
    fn run_and_verify(&self) -> Result<Vec<Flight>> {
        if self.client.profile.transport == Transport::Quic {
            return quic::in_memory::run_and_verify(&self.client, &self.server);
        }
        if self.client.profile.handshake.resumes() {
            tls::forget_ticket();
            // Resumption needs a ticket from a full handshake. The client's first read after that handshake
            // stores the ticket, and then blocks because no data follows.
            completed_without_blocking(self.run_handshake()?.0.receive(&mut [0]).map(drop))?;
        }
        let (mut client, flights) = self.run_handshake()?;
        self.client.verify_negotiated(&client.negotiated_params(), self.client.profile.handshake)?;
        Ok(flights)
    }

    /// Performs one handshake. Returns the client's session, with the server's last flight
    /// unread, and the flights.
    pub fn run_handshake(&self) -> Result<(Box<dyn TlsSession<MemoryStream>>, Vec<Flight>)> {
        let mut client = self.client.new_session(MemoryStream::default())?;
        let mut server = self.server.new_session(MemoryStream::default())?;
        let (mut sender, mut receiver) = (&mut client, &mut server);
        let (mut completed_ends, mut flights) = (0, Vec::new());
        while flights.len() < MAX_FLIGHTS {
            let start_ns = thread_cpu_ns();
            completed_ends += usize::from(completed_without_blocking(sender.handshake())?);
            let bytes = sender.stream().take_outgoing();
            flights.push(Flight {
                size_bytes: bytes.len() as u64,
                cpu_ns: thread_cpu_ns() - start_ns,
                hello_bytes: 0,
            });
            receiver.stream().incoming.extend(bytes);
            if completed_ends == 2 {
                return Ok((client, flights));
            }
            mem::swap(&mut sender, &mut receiver);
        }
        bail!("the handshake does not end")
    }
}

/// Returns true if a TLS call succeeded, and false if it only has to wait for the peer. Other
/// failures stay errors.
fn completed_without_blocking(result: Result<(), Failure>) -> Result<bool, Failure> {
    match result {
        Err(Failure { kind: FailureKind::WouldBlock, .. }) => Ok(false),
        result => result.map(|()| true),
    }
}
