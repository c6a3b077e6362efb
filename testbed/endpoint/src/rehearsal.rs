//! Handshakes between two connections in one thread, with no socket: whether a profile can connect at
//! all, and what its flights weigh and take to compute.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::mem;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::control;
use crate::failure::{Failure, Kind};
use crate::meter::thread_cpu_ns;
use crate::tls::{self, Config, Handshake, Profile, Role, Session};

/// Those of a handshake with a retry, and the server's turn to take the last.
const MOST_TURNS: usize = 6;
/// The first pays for first uses, and ML-DSA's signing takes a random number of tries.
const REPEATS: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ends {
    client: Profile,
    server: Profile,
}

/// The client's and the server's take turns. The last is the server's, and holds only tickets.
#[derive(Serialize)]
pub struct Flight {
    size_bytes: u64,
    cpu_ns: u64,
}

pub struct Pair([Config; 2]);

#[derive(Default)]
pub struct Mailbox {
    incoming: VecDeque<u8>,
    outgoing: Vec<u8>,
}

impl Read for Mailbox {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.incoming.is_empty() { Err(io::ErrorKind::WouldBlock.into()) } else { self.incoming.read(out) }
    }
}

impl Write for Mailbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn run() -> Result<()> {
    while let Some(ends) = control::receive::<Ends>()? {
        control::send(&match Pair::new(ends).and_then(|pair| pair.median_flights()) {
            Ok(flights) => json!({ "flights": flights }),
            Err(error) => json!({ "error": format!("{error:#}") }),
        })?;
    }
    Ok(())
}

impl Pair {
    pub fn new(ends: Ends) -> Result<Self> {
        Ok(Self([Config::new(Role::Client, ends.client)?, Config::new(Role::Server, ends.server)?]))
    }

    pub fn client(&self) -> &Config {
        &self.0[0]
    }

    fn median_flights(&self) -> Result<Vec<Flight>> {
        let repeats = (0..REPEATS).map(|_| self.rehearse()).collect::<Result<Vec<_>>>()?;
        let median = |turn: usize, of: fn(&Flight) -> u64| {
            let mut values: Vec<_> = repeats.iter().map(|flights| of(&flights[turn])).collect();
            *values.select_nth_unstable(REPEATS / 2).1
        };
        let flight =
            |turn| Flight { size_bytes: median(turn, |f| f.size_bytes), cpu_ns: median(turn, |f| f.cpu_ns) };
        Ok((0..repeats[0].len()).map(flight).collect())
    }

    fn rehearse(&self) -> Result<Vec<Flight>> {
        if self.client().profile.handshake == Handshake::Resumed {
            tls::forget_ticket();
            // It takes the ticket in, and then finds no data.
            finished(self.handshake()?.0.receive(&mut [0]).map(drop))?;
        }
        let (mut client, flights) = self.handshake()?;
        self.client().check(&client.negotiated(), self.client().profile.handshake)?;
        Ok(flights)
    }

    /// Returns the client too, with what the server sent last still to be read.
    pub fn handshake(&self) -> Result<(Box<dyn Session<Mailbox>>, Vec<Flight>)> {
        let mut client = self.0[0].open(Mailbox::default())?;
        let mut server = self.0[1].open(Mailbox::default())?;
        let (mut speaker, mut listener) = (&mut client, &mut server);
        let (mut ended, mut flights) = (0, Vec::new());
        while flights.len() < MOST_TURNS {
            let start_ns = thread_cpu_ns();
            ended += usize::from(finished(speaker.handshake())?);
            let bytes = mem::take(&mut speaker.stream().outgoing);
            flights.push(Flight { size_bytes: bytes.len() as u64, cpu_ns: thread_cpu_ns() - start_ns });
            listener.stream().incoming.extend(bytes);
            if ended == 2 {
                return Ok((client, flights));
            }
            mem::swap(&mut speaker, &mut listener);
        }
        bail!("the handshake does not end")
    }
}

fn finished(step: Result<(), Failure>) -> Result<bool, Failure> {
    match step {
        Err(Failure { kind: Kind::Blocked, .. }) => Ok(false),
        step => step.map(|()| true),
    }
}
