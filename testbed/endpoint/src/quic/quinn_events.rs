//! This module learns from quinn's trace messages what it sends and what holds it back, which its interface
//! does not tell. The messages are those of the exact version that Cargo.toml names.

use std::cell::RefCell;
use std::fmt::{self, Debug, Write};
use std::sync::Once;

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// A `Limit` keeps a sender from sending data that it has.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    Amplification,
    Window,
    Pacing,
}

/// A `Space` is a packet number space (RFC 9000, section 12.3).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Space {
    #[default]
    Initial,
    Handshake,
    Data,
}

/// A `QuinnEvent` is something that quinn has done on this thread.
pub enum QuinnEvent {
    Blocked(Limit),
    ProbeTimeout,
    ReceivedRetry,
    /// The frames that follow are in a packet of this space.
    BeganPacket(Space),
    SentCrypto {
        offset: u64,
        length: u64,
    },
    SentStream {
        id: String,
        offset: u64,
        length: u64,
    },
}

thread_local! {
    static EVENTS: RefCell<Vec<QuinnEvent>> = const { RefCell::new(Vec::new()) };
}

/// Starts to collect events, and discards any that the calling thread has not taken.
pub fn start() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Collector).expect("it is the only one"));
    EVENTS.with_borrow_mut(Vec::clear);
}

/// Hands over the calling thread's events since the last call.
pub fn drain(handle: impl FnMut(QuinnEvent)) {
    EVENTS.with_borrow_mut(|events| events.drain(..).for_each(handle));
}

/// `Fields` holds the fields of one trace message that matter here.
#[derive(Default)]
struct Fields {
    message: MessageText,
    id: String,
    offset: u64,
    length: u64,
}

/// `MessageText` collects a message only if it begins like one that is wanted, which spares formatting the
/// rest.
#[derive(Default)]
struct MessageText(String);

impl Write for MessageText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let starts = [
            "blocked by",
            "CRYPTO: off",
            "STREAM",
            "PTO fired",
            "retrying with",
            "Initial",
            "Handshake",
            "Data",
        ];
        let is_wanted = !self.0.is_empty() || starts.iter().any(|start| text.starts_with(start));
        if is_wanted { self.0.write_str(text) } else { Err(fmt::Error) }
    }
}

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "off" => self.offset = value,
            "len" => self.length = value,
            _ => (),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let _ = match field.name() {
            "message" | "space" if self.message.0.is_empty() => write!(self.message, "{value:?}"),
            "id" => write!(self.id, "{value:?}"),
            _ => Ok(()),
        };
    }
}

impl Fields {
    fn into_event(self) -> Option<QuinnEvent> {
        let Self { message: MessageText(text), id, offset, length } = self;
        Some(match text.as_str() {
            "blocked by anti-amplification" => QuinnEvent::Blocked(Limit::Amplification),
            "blocked by congestion control" => QuinnEvent::Blocked(Limit::Window),
            "blocked by pacing" => QuinnEvent::Blocked(Limit::Pacing),
            "PTO fired" => QuinnEvent::ProbeTimeout,
            "STREAM" => QuinnEvent::SentStream { id, offset, length },
            "Initial" => QuinnEvent::BeganPacket(Space::Initial),
            "Handshake" => QuinnEvent::BeganPacket(Space::Handshake),
            "Data" => QuinnEvent::BeganPacket(Space::Data),
            _ if text.starts_with("retrying with") => QuinnEvent::ReceivedRetry,
            _ => {
                let (offset, length) = text.strip_prefix("CRYPTO: off ")?.split_once(" len ")?;
                QuinnEvent::SentCrypto { offset: offset.parse().ok()?, length: length.parse().ok()? }
            }
        })
    }
}

/// The `Collector` is the process's subscriber to trace messages.
struct Collector;

fn collect(record: impl FnOnce(&mut Fields)) {
    let mut fields = Fields::default();
    record(&mut fields);
    EVENTS.with_borrow_mut(|events| events.extend(fields.into_event()));
}

impl Subscriber for Collector {
    /// `tracing` asks this once for each place in quinn's source, so the others cost nothing afterwards.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let has_field = |name| metadata.fields().field(name).is_some();
        let is_wanted = metadata.fields().len() == 1 || has_field("fin") || has_field("in_flight");
        metadata.target().starts_with("quinn_proto::connection")
            && if metadata.is_span() { metadata.name() == "send" } else { is_wanted }
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        collect(|fields| span.record(fields));
        Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        collect(|fields| event.record(fields));
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
