//! This module defines which requests a client's connection makes, whatever its transport and HTTP version.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::sys::eventfd::EventFd;
use serde::Deserialize;

use crate::client::ConnectionProgress;
use crate::meter::CpuMeter;
use crate::stream::WaitLimit;

/// A `Request` sends a body of `upload_bytes`, and asks for one of `payload_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub number: usize,
    pub upload_bytes: u64,
    pub payload_bytes: u64,
}

/// A `Workload` gives one connection its requests: a fixed series, or that connection's part of a page.
pub trait Workload {
    /// Is told that the connection's clock starts, and returns what ends its waits.
    fn begin(&self, start: Instant, timeout: Duration) -> WaitLimit;
    /// Returns a request that the connection is to send now, if there is one.
    fn take_request(&self) -> Option<Request>;
    fn note_first_byte(&self, _: Request) {}
    fn note_last_byte(&self, request: Request);
    /// Tells whether no response is outstanding, and no request will follow.
    fn is_finished(&self) -> bool;
    /// Tells whether TCP is to carry HTTP/2, and not HTTP/1.1.
    fn is_multiplexed(&self) -> bool {
        false
    }
    /// Returns the event by which other connections' threads signal that this one may have a request.
    fn wake_event(&self) -> Option<&EventFd> {
        None
    }
}

/// `RequestsInARow` asks for the same body a number of times, each time when the last response has arrived.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestsInARow {
    payload_bytes: u64,
    /// So many responses have yet to arrive.
    requests: Cell<u64>,
    #[serde(skip)]
    is_waiting: Cell<bool>,
}

impl RequestsInARow {
    pub fn one(payload_bytes: u64) -> Self {
        Self { payload_bytes, requests: 1.into(), is_waiting: false.into() }
    }
}

impl Workload for RequestsInARow {
    fn begin(&self, start: Instant, timeout: Duration) -> WaitLimit {
        WaitLimit::until(start + timeout)
    }

    fn take_request(&self) -> Option<Request> {
        let request = Request { payload_bytes: self.payload_bytes, ..Request::default() };
        (!self.is_finished() && !self.is_waiting.replace(true)).then_some(request)
    }

    fn note_last_byte(&self, _: Request) {
        self.requests.set(self.requests.get() - 1);
        self.is_waiting.set(false);
    }

    fn is_finished(&self) -> bool {
        self.requests.get() == 0
    }
}

/// A `Stage` is how far one end of a connection has come.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Started,
    /// The client has the first response's headers, or the server has the first request.
    FirstByte,
    /// The client has the last byte of the last response.
    LastByte,
    /// The client has seen that this response has no further bytes.
    Ended,
}

/// `Exchanges` follows a client's requests and responses. HTTP notes each event here, and the code that has
/// the clock then takes its time.
pub struct Exchanges {
    pub workload: Box<dyn Workload>,
    pub stage: Rc<Cell<Stage>>,
    has_untimed_last_byte: Cell<bool>,
}

impl Exchanges {
    pub fn new(workload: impl Workload + 'static) -> Rc<Self> {
        let (stage, has_untimed_last_byte) = Default::default();
        Rc::new(Self { workload: Box::new(workload), stage, has_untimed_last_byte })
    }

    pub fn note_first_byte(&self, request: Request) {
        self.workload.note_first_byte(request);
        self.stage.set(Stage::FirstByte);
    }

    pub fn note_last_byte(&self, request: Request) {
        self.workload.note_last_byte(request);
        self.has_untimed_last_byte.set(true);
        if self.workload.is_finished() {
            self.stage.set(Stage::LastByte);
        }
    }

    /// Takes the times of the events that have been noted since the last call.
    pub fn take_times(&self, start: Instant, progress: &mut ConnectionProgress, meter: &mut CpuMeter) {
        let elapsed_ns = || Some(start.elapsed().as_nanos() as u64);
        if self.stage.get() >= Stage::FirstByte && progress.ttfb_ns.is_none() {
            progress.ttfb_ns = elapsed_ns();
            meter.mark_first_byte();
        }
        if self.has_untimed_last_byte.take() {
            progress.ttlb_ns = elapsed_ns();
            meter.add_run_queue_wait();
            if self.workload.is_finished() {
                meter.stop_counting_waits();
            }
        }
    }
}
