//! A handshake between two connections in one thread, with no socket.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::mem;
use std::task::Poll;

use anyhow::{Result, bail};

use super::Config;
use super::bridge::Bridge;

#[derive(Default)]
struct Mailbox {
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

pub fn handshake_in_memory(client: &Config, server: &Config) -> Result<()> {
    let mut client = Bridge::new(client.connection()?, Mailbox::default())?;
    let mut server = Bridge::new(server.connection()?, Mailbox::default())?;
    let mut flight = Vec::new();
    let mut turn = |end: &mut Bridge<Mailbox>| -> Result<Poll<()>> {
        end.stream().incoming.extend(&flight);
        let progress = end.connection().poll_negotiate().map_ok(drop)?;
        flight = mem::take(&mut end.stream().outgoing);
        Ok(progress)
    };
    match [turn(&mut client)?, turn(&mut server)?, turn(&mut client)?, turn(&mut server)?] {
        [.., Poll::Ready(()), Poll::Ready(())] => Ok(()),
        _ => bail!("the handshake took more than three flights"),
    }
}
