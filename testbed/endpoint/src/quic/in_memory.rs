//! This module makes a real handshake over QUIC in one thread, and measures the size and CPU time of its
//! flights.

use anyhow::{Context, Result};

use super::config::{Crypto, QuicSettings};
use super::peer::Peer;
use super::simulation::{ADDRESS, Link, Simulation};
use super::tls::{negotiated_params, with_flights};
use crate::encoding::TlsReader;
use crate::in_memory_handshake::Flight;
use crate::meter::thread_cpu_ns;
use crate::tls::{self, HandshakeKind, TlsConfig};

/// Returns the first hello of a client.
pub fn first_hello(client: &Crypto) -> Result<Vec<u8>> {
    let settings = QuicSettings::default();
    Peer::new(client, &settings).connect(std::time::Instant::now(), client, &settings, ADDRESS)?;
    with_flights(|flights| flights.first().cloned()).context("the client wrote no hello")
}

/// Performs the profile's kind of handshake, checks what was negotiated, and returns the flights.
pub fn run_and_verify(client: &TlsConfig, server: &TlsConfig) -> Result<Vec<Flight>> {
    if client.profile.handshake.resumes() {
        tls::forget_ticket();
        connect(client, server, HandshakeKind::Full)?;
    }
    connect(client, server, client.profile.handshake)
}

/// Makes a connection with an empty response, by the end of which any session ticket has come.
fn connect(client: &TlsConfig, server: &TlsConfig, kind: HandshakeKind) -> Result<Vec<Flight>> {
    let (cryptos, mut cpu_ns) = ([client.start_quic()?, server.start_quic()?], [0; 8]);
    let mut counted_ns = thread_cpu_ns();
    let mut simulation = Simulation::new(cryptos, &QuicSettings::default(), Link::INSTANT)?;
    simulation.run(Some(0), |side, _| {
        // An end's work counts for the flight that it is writing, or else for the next one that it will
        // write.
        let begun = with_flights(<[_]>::len);
        let now_ns = thread_cpu_ns();
        cpu_ns[if side == 0 { begun & !1 } else { (begun - 1) | 1 }] += now_ns - counted_ns;
        counted_ns = now_ns;
    })?;
    let negotiated = simulation.client().with_connection(|connection| negotiated_params(connection));
    client.verify_negotiated(&negotiated.context("no connection")??, kind)?;
    with_flights(|flights| {
        let flight = |index: usize| {
            let bytes = flights.get(index).map_or(&[][..], Vec::as_slice);
            // A message begins with its type and its length, and the types 1 and 2 are the hellos.
            let hello = bytes.split_first().filter(|(kind, _)| matches!(kind, 1 | 2));
            let hello_bytes = hello.map_or(Ok(0), |(_, rest)| TlsReader(rest).integer(3).map(|n| 4 + n))?;
            Ok(Flight { size_bytes: bytes.len() as u64, cpu_ns: cpu_ns[index], hello_bytes })
        };
        (0..flights.len().next_multiple_of(2)).map(flight).collect()
    })
}
