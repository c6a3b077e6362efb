//! This module loads a page: it runs the connections' threads on one clock, and joins their reports.
//!
//! The page's n-th connection goes to the n-th port from the command's, where the server has a thread for it.

mod dispatcher;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::eventfd::{EfdFlags, EventFd};
use serde::Serialize;

use crate::client::{ClientReport, ConnectCommand, ConnectionProgress};
use crate::connection_threads::ConnectionThreads;
use crate::failure::{Failure, FailureKind};
use crate::stream::WaitLimit;
use crate::tls::TlsConfig;
use crate::usage::ConnectionUsage;
use crate::workload::{Exchanges, Request, Workload};
pub use dispatcher::Page;
use dispatcher::{Dispatcher, RequestTimes};

/// A `PageReport` has the times of each request, and of each connection that was opened.
#[derive(Serialize)]
pub struct PageReport {
    requests: Vec<RequestTimes>,
    connections: Vec<ConnectionReport>,
}

/// A `ConnectionReport` is about one connection of a page. Its `progress` counts from its own start.
#[derive(Serialize)]
struct ConnectionReport {
    index: usize,
    opened_for: Option<usize>,
    start_ns: u64,
    progress: ConnectionProgress,
    usage: Option<ConnectionUsage>,
}

/// A `PageLoad` is what the threads of one page's connections share.
struct PageLoad {
    dispatcher: Mutex<Dispatcher>,
    /// The page's times count from the start of its first connection.
    start: OnceLock<Instant>,
    connection_starts_ns: Vec<OnceLock<u64>>,
    wake_events: Vec<EventFd>,
    /// This event is signalled when the last byte has arrived or a connection has failed, and ends them all.
    end_event: Arc<EventFd>,
    failure: Mutex<Option<Failure>>,
}

impl PageLoad {
    fn dispatcher(&self) -> MutexGuard<'_, Dispatcher> {
        self.dispatcher.lock().expect("a panic ends the process")
    }

    fn now_ns(&self) -> u64 {
        self.start.get().map_or(0, |start| start.elapsed().as_nanos() as u64)
    }

    /// Sleeps until a connection is to be opened, and returns false if the page ends first.
    fn wait_until_needed(&self, index: usize) -> bool {
        let limit = WaitLimit { deadline: None, stop: Some(self.end_event.clone()) };
        index == 0 || limit.wait_for_wake(&self.wake_events[index]).is_ok()
    }

    /// Notes why a connection has ended. One that is no longer needed may time out, as each does at the
    /// page's end. Any other failure is the page's, unless it has one already.
    fn note_failure(&self, index: usize, failure: Failure) {
        let has_waited = matches!(failure.kind, FailureKind::Timeout | FailureKind::Stalled);
        if !(has_waited && self.dispatcher().is_origin_done(index)) {
            self.failure.lock().expect("a panic ends the process").get_or_insert(failure);
            signal(&self.end_event);
        }
    }
}

fn signal(event: &EventFd) {
    event.write(1).expect("an eventfd counts further than any page");
}

/// A `PageConnection` is one connection's part of a page.
struct PageConnection {
    load: Arc<PageLoad>,
    index: usize,
    is_multiplexed: bool,
}

impl PageConnection {
    fn wake_others(&self, indexes: Vec<usize>) {
        let others = indexes.into_iter().filter(|&index| index != self.index);
        others.for_each(|index| signal(&self.load.wake_events[index]));
    }
}

impl Workload for PageConnection {
    fn begin(&self, start: Instant, timeout: Duration) -> WaitLimit {
        let page_start = *self.load.start.get_or_init(|| start);
        self.load.connection_starts_ns[self.index].get_or_init(|| (start - page_start).as_nanos() as u64);
        if self.index == 0 {
            let woken = self.load.dispatcher().release_after(None);
            self.wake_others(woken);
        }
        WaitLimit { deadline: Some(page_start + timeout), stop: Some(self.load.end_event.clone()) }
    }

    fn take_request(&self) -> Option<Request> {
        let (number, planned) = self.load.dispatcher().take_request(self.index, self.load.now_ns())?;
        Some(Request { number, upload_bytes: planned.upload_bytes, payload_bytes: planned.payload_bytes })
    }

    fn note_first_byte(&self, request: Request) {
        self.load.dispatcher().times[request.number].first_byte_ns = Some(self.load.now_ns());
    }

    fn note_last_byte(&self, request: Request) {
        let mut dispatcher = self.load.dispatcher();
        let woken = dispatcher.complete(self.index, request.number, self.load.now_ns());
        if dispatcher.last_byte_ns().is_some() {
            signal(&self.load.end_event);
        }
        drop(dispatcher);
        self.wake_others(woken);
    }

    /// A browser keeps its connections open, so each lasts until the page's `end_event`.
    fn is_finished(&self) -> bool {
        false
    }

    fn is_multiplexed(&self) -> bool {
        self.is_multiplexed
    }

    fn wake_event(&self) -> Option<&EventFd> {
        Some(&self.load.wake_events[self.index])
    }
}

/// Loads a page. The report is the first connection's, with the page's outcome, first byte and last byte.
pub fn load(
    page: &Page,
    configs: Arc<[TlsConfig]>,
    command: &ConnectCommand,
    threads: &mut ConnectionThreads,
) -> Result<ClientReport> {
    let new_event = || EventFd::from_flags(EfdFlags::EFD_CLOEXEC);
    let count = page.connections.len();
    let load = Arc::new(PageLoad {
        dispatcher: Dispatcher::new(page.clone()).into(),
        start: OnceLock::new(),
        connection_starts_ns: vec![OnceLock::new(); count],
        wake_events: (0..count).map(|_| new_event()).collect::<Result<_, _>>()?,
        end_event: new_event()?.into(),
        failure: None.into(),
    });
    let (shared, planned, mut command) = (load.clone(), page.connections.clone(), command.clone());
    let reports = threads.run_each(count, move |index, buffers| {
        pqttlb_priority::raise_priority(command.expected_duration_ns);
        if !shared.wait_until_needed(index) {
            pqttlb_priority::restore_priority();
            return Ok(None);
        }
        command.address.set_port(command.address.port() + index as u16);
        let workload =
            PageConnection { load: shared.clone(), index, is_multiplexed: planned[index].is_multiplexed };
        let mut report = crate::client::connect(&configs, &command, Exchanges::new(workload), buffers)?;
        report.failure.take().into_iter().for_each(|failure| shared.note_failure(index, failure));
        Ok(Some(report))
    })?;
    Ok(join_reports(&load, reports))
}

fn join_reports(load: &PageLoad, reports: Vec<Option<ClientReport>>) -> ClientReport {
    let dispatcher = load.dispatcher();
    let opened = || reports.iter().enumerate().filter_map(|(index, report)| Some((index, report.as_ref()?)));
    let connections: Vec<_> = opened()
        .map(|(index, report)| ConnectionReport {
            index,
            opened_for: dispatcher.connections[index].opened_for,
            start_ns: load.connection_starts_ns[index].get().copied().unwrap_or_default(),
            progress: report.progress.clone(),
            usage: report.usage.clone(),
        })
        .collect();
    let key_log = opened().map(|(_, report)| report.key_log.as_deref()).collect();
    let mut report = reports.into_iter().flatten().next().expect("the first connection is always opened");
    (report.progress.ttfb_ns, report.progress.ttlb_ns) =
        (dispatcher.times[0].first_byte_ns, dispatcher.last_byte_ns());
    report.fail_on(load.failure.lock().expect("a panic ends the process").take().map_or(Ok(()), Err));
    ClientReport {
        key_log,
        page: Some(PageReport { requests: dispatcher.times.clone(), connections }),
        ..report
    }
}
