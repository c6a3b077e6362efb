//! This module makes a real handshake over QUIC in one thread, and measures the size and CPU time of its
//! flights.

use anyhow::{Context, Result};

use super::config::{Crypto, QuicSettings};
use super::peer::Peer;
use super::simulation::{ADDRESS, Link, Simulation};
use super::tls::{READ_BYTES, negotiated_params, with_flights};
use crate::computing::{Step, clock_ns};
use crate::encoding::TlsReader;
use crate::in_memory_handshake::Flight;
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
    let (cryptos, mut steps) = ([client.start_quic()?, server.start_quic()?], [const { Vec::new() }; 8]);
    let (mut counted_ns, mut has_connected) = (clock_ns(), false);
    READ_BYTES.take();
    let mut simulation = Simulation::new(cryptos, &QuicSettings::default(), Link::INSTANT)?;
    simulation.run(Some(0), |side, peer| {
        // An end's work counts for the flight that it is writing, or else for the next one that it will
        // write. The client's work on the response is no part of the handshake.
        let (begun, now_ns, read_bytes) = (with_flights(<[_]>::len), clock_ns(), READ_BYTES.take());
        if side == 1 || !std::mem::replace(&mut has_connected, peer.is_connected) {
            let steps: &mut Vec<Step> = &mut steps[if side == 0 { begun & !1 } else { (begun - 1) | 1 }];
            steps.push(Step(steps.last().map_or(0, |step| step.0) + read_bytes, now_ns - counted_ns));
        }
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
            Ok(Flight { hello_bytes, ..Flight::new(bytes.len(), &steps[index]) })
        };
        (0..flights.len().next_multiple_of(2)).map(flight).collect()
    })
}
