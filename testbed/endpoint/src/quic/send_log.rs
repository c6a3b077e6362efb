//! This module records what each datagram of one end held, and why it left when it did.
//!
//! QUIC encrypts all that would show this on the wire. Python joins the two ends' logs with the tap's times,
//! to count round trips and to explain a connection's time.

use std::collections::HashMap;

use serde::Serialize;

use super::quinn_events::{self, Limit, QuinnEvent, Space};

/// `Content` says what a datagram carried. Of several kinds, it has the last in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    /// It has no CRYPTO or STREAM frame.
    Control,
    Retransmission,
    Data,
    /// It has new bytes of the TLS handshake.
    Handshake,
    /// It is a Retry, or has a hello that a Retry made void.
    Retry,
}

/// A `Wait` is what a sender was waiting for before it sent a datagram.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Wait {
    Amplification,
    Window,
    Recovery,
    Pacing,
    Timeout,
}

/// A `SentDatagram` is one row of the log, and reaches Python as a JSON array.
///
/// Its fields are: its content; the number, from 0, of the received datagram that let it leave, or none if it
/// simply followed the sender's previous data; the wait that this arrival ended; and the timer, if any, that
/// it then waited for.
#[derive(Clone, Copy, Serialize)]
pub struct SentDatagram(Content, Option<usize>, Option<Wait>, Option<Wait>);

/// `SenderState` says what stands between a sender and its next datagram with data.
#[derive(Clone, Copy, Default)]
enum SenderState {
    /// It has nothing to send.
    #[default]
    Idle,
    /// It has just sent data, and has not been stopped.
    Sending,
    /// Only a datagram from its peer can let it go on.
    Blocked(Wait),
    /// The pacer has held it since this arrival ended this wait, or else since its previous data.
    Paced(Option<usize>, Option<Wait>),
}

/// A `SendLog` follows one end of a connection through quinn's events.
#[derive(Default)]
pub struct SendLog {
    pub sent: Vec<SentDatagram>,
    pub received: usize,
    pub has_received_retry: bool,
    state: SenderState,
    /// The flag is set while the end is acting on a timer, and not on a datagram.
    is_timer: bool,
    is_probe_timeout: bool,
    /// Each space's CRYPTO stream, and each other stream by its name, has been sent up to this offset.
    crypto_ends: HashMap<Space, u64>,
    stream_ends: HashMap<String, u64>,
}

impl SendLog {
    pub fn new() -> Self {
        quinn_events::start();
        Self::default()
    }

    /// Notes that quinn has processed a datagram, or else its timers.
    pub fn note_input(&mut self, is_timer: bool) {
        (self.is_timer, self.is_probe_timeout) = (is_timer, false);
        self.received += usize::from(!is_timer);
        quinn_events::drain(|event| match event {
            QuinnEvent::ProbeTimeout => self.is_probe_timeout = true,
            QuinnEvent::ReceivedRetry => {
                // After a Retry, the client begins all of its streams anew.
                (self.has_received_retry, self.crypto_ends, self.stream_ends) =
                    (true, HashMap::new(), HashMap::new());
                let hellos = self.sent.iter_mut().filter(|datagram| datagram.0 == Content::Handshake);
                hellos.for_each(|datagram| datagram.0 = Content::Retry);
            }
            _ => (),
        });
    }

    /// Notes a datagram that belongs to no connection, such as a Retry.
    pub fn note_stateless_reply(&mut self) {
        self.sent.push(SentDatagram(Content::Retry, self.received.checked_sub(1), None, None));
    }

    /// Notes that quinn was asked for a datagram, and whether it had one.
    pub fn note_poll(&mut self, has_sent: bool) {
        let (content, limit) = self.read_events();
        let arrival = self.received.checked_sub(1);
        if !has_sent {
            self.state = match (limit, self.state) {
                (None, _) => SenderState::Idle,
                (Some(Limit::Amplification), _) => SenderState::Blocked(Wait::Amplification),
                (Some(Limit::Window), _) => SenderState::Blocked(Wait::Window),
                (Some(Limit::Pacing), SenderState::Idle) => SenderState::Paced(arrival, None),
                (Some(Limit::Pacing), SenderState::Sending) => SenderState::Paced(None, None),
                (Some(Limit::Pacing), SenderState::Blocked(wait)) => SenderState::Paced(arrival, Some(wait)),
                (Some(Limit::Pacing), paced) => paced,
            };
            return;
        }
        let recovery = (content == Content::Retransmission).then_some(Wait::Recovery);
        let (trigger, wait, timer) = match self.state {
            SenderState::Sending => (None, None, None),
            _ if self.is_probe_timeout => (None, None, Some(Wait::Timeout)),
            // An ACK that leaves on a timer was delayed, and the peer's window has waited for it.
            _ if content == Content::Control => (arrival, None, self.is_timer.then_some(Wait::Window)),
            SenderState::Paced(arrival, wait) => (arrival, recovery.or(wait), Some(Wait::Pacing)),
            _ if self.is_timer => (arrival, recovery, Some(Wait::Recovery)),
            SenderState::Blocked(wait) => (arrival, recovery.or(Some(wait)), None),
            SenderState::Idle => (arrival, recovery, None),
        };
        self.sent.push(SentDatagram(content, trigger, wait, timer));
        if content != Content::Control {
            self.state = SenderState::Sending;
        }
    }

    /// Returns what quinn has just put into a datagram, and the limit, if any, that it has met.
    fn read_events(&mut self) -> (Content, Option<Limit>) {
        let (mut content, mut limit, mut space) = (Content::Control, None, Space::default());
        let mut note_frame = |sent_end: &mut u64, offset: u64, length: u64, if_new: Content| {
            // A frame that only ends its stream has no bytes, and is new.
            let kind = if offset + length.max(1) > *sent_end { if_new } else { Content::Retransmission };
            *sent_end = (offset + length).max(*sent_end);
            content = if kind > content { kind } else { content };
        };
        quinn_events::drain(|event| match event {
            QuinnEvent::Blocked(met) => limit = Some(met),
            QuinnEvent::BeganPacket(began) => space = began,
            QuinnEvent::SentCrypto { offset, length } => {
                let if_new = if space == Space::Data { Content::Data } else { Content::Handshake };
                note_frame(self.crypto_ends.entry(space).or_default(), offset, length, if_new);
            }
            QuinnEvent::SentStream { id, offset, length } => {
                note_frame(self.stream_ends.entry(id).or_default(), offset, length, Content::Data);
            }
            QuinnEvent::ProbeTimeout | QuinnEvent::ReceivedRetry => (),
        });
        (content, limit)
    }

    pub fn retransmissions(&self) -> u32 {
        self.sent.iter().filter(|datagram| datagram.0 == Content::Retransmission).count() as u32
    }

    pub fn handshake_datagrams(&self) -> u32 {
        self.sent.iter().filter(|datagram| datagram.0 == Content::Handshake).count() as u32
    }

    /// Returns the whole log, or else only as much as counting the handshake's round trips needs.
    pub fn rows(&self, is_whole: bool) -> Vec<SentDatagram> {
        // With 0-RTT, a client may have its response before its window lets its Finished leave. Any of its
        // ACKs may then have let the server's flight go on.
        let is_whole = is_whole || !self.crypto_ends.contains_key(&Space::Handshake);
        let last = self.sent.iter().rposition(|datagram| is_whole || datagram.0 == Content::Handshake);
        self.sent[..last.map_or(0, |index| index + 1)].to_vec()
    }
}
