//! This module decides when each request of a page is made, and on which connection. It reads no clock.
//!
//! It follows browsers. An origin with HTTP/2 or HTTP/3 has one connection, which takes every request, and
//! holds back those beyond the server's limit. With HTTP/1.1, a request takes an idle connection. If there is
//! none, it opens another while the origin may have more, and then goes to whichever connection is free
//! first.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A `Page` lists the requests of one page load, and every connection that it may open.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub connections: Vec<PlannedConnection>,
    pub requests: Vec<PlannedRequest>,
}

/// A `PlannedConnection` is a connection that an origin may get. The first one is the first request's.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedConnection {
    pub origin: usize,
    pub is_multiplexed: bool,
}

/// A `PlannedRequest` is due when the response that it `waits_for` has arrived, or else at once.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedRequest {
    pub origin: usize,
    pub waits_for: Option<usize>,
    pub upload_bytes: u64,
    pub payload_bytes: u64,
}

/// `RequestTimes` says which connection took a request and when, and when its response arrived.
#[derive(Clone, Copy, Default, Serialize)]
pub struct RequestTimes {
    pub connection: Option<usize>,
    pub sent_ns: Option<u64>,
    pub first_byte_ns: Option<u64>,
    pub last_byte_ns: Option<u64>,
}

/// A `ConnectionState` is what the dispatcher knows of one planned connection.
#[derive(Clone, Default)]
pub struct ConnectionState {
    /// The connection is to be opened, because this request found none.
    pub opened_for: Option<usize>,
    is_connecting: bool,
    is_idle: bool,
    assigned: VecDeque<usize>,
}

/// A `Dispatcher` holds the state of one page load.
pub struct Dispatcher {
    page: Page,
    pub connections: Vec<ConnectionState>,
    pub times: Vec<RequestTimes>,
    /// These requests are due, and all connections of their origins are busy or still in their handshakes.
    waiting: VecDeque<usize>,
}

impl Dispatcher {
    pub fn new(page: Page) -> Self {
        let connections = vec![ConnectionState::default(); page.connections.len()];
        let times = vec![RequestTimes::default(); page.requests.len()];
        Self { page, connections, times, waiting: VecDeque::new() }
    }

    /// Releases the requests that wait for this response, or with `None` those that wait for nothing.
    /// Returns the connections that have been given something to do.
    pub fn release_after(&mut self, response: Option<usize>) -> Vec<usize> {
        let numbers = 0..self.times.len();
        let due: Vec<_> =
            numbers.filter(|&number| self.page.requests[number].waits_for == response).collect();
        due.into_iter().filter_map(|request| self.release(request)).collect()
    }

    fn release(&mut self, request: usize) -> Option<usize> {
        let (origin, planned) = (self.page.requests[request].origin, &self.page.connections);
        let own: Vec<_> = (0..planned.len()).filter(|&index| planned[index].origin == origin).collect();
        if let Some(&index) = own.iter().find(|&&i| planned[i].is_multiplexed || self.connections[i].is_idle)
        {
            let connection = &mut self.connections[index];
            connection.is_idle = false;
            connection.opened_for.get_or_insert(request);
            connection.assigned.push_back(request);
            return Some(index);
        }
        self.waiting.push_back(request);
        let waiting =
            self.waiting.iter().filter(|&&other| self.page.requests[other].origin == origin).count();
        let connecting = own.iter().filter(|&&index| self.connections[index].is_connecting).count();
        let index =
            own.into_iter().find(|&i| waiting > connecting && self.connections[i].opened_for.is_none())?;
        (self.connections[index].opened_for, self.connections[index].is_connecting) = (Some(request), true);
        Some(index)
    }

    /// Gives a free HTTP/1.1 connection the request that has waited longest, or else leaves it idle.
    fn assign_waiting_request(&mut self, index: usize) {
        let origin = self.page.connections[index].origin;
        let position = self.waiting.iter().position(|&request| self.page.requests[request].origin == origin);
        self.connections[index].is_idle = position.is_none();
        self.connections[index].assigned.extend(position.and_then(|at| self.waiting.remove(at)));
    }

    /// Returns the next request of a connection whose handshake lets it send.
    pub fn take_request(&mut self, index: usize, now_ns: u64) -> Option<(usize, PlannedRequest)> {
        if std::mem::take(&mut self.connections[index].is_connecting) {
            self.assign_waiting_request(index);
        }
        let request = self.connections[index].assigned.pop_front()?;
        (self.times[request].connection, self.times[request].sent_ns) = (Some(index), Some(now_ns));
        Some((request, self.page.requests[request]))
    }

    /// Notes a response's last byte, and returns the connections that have been given something to do.
    pub fn complete(&mut self, index: usize, request: usize, now_ns: u64) -> Vec<usize> {
        self.times[request].last_byte_ns = Some(now_ns);
        if !self.page.connections[index].is_multiplexed {
            self.assign_waiting_request(index);
        }
        self.release_after(Some(request))
    }

    /// Returns when the page's last byte arrived, or `None` while a response is missing.
    pub fn last_byte_ns(&self) -> Option<u64> {
        self.times.iter().try_fold(0, |latest_ns, times| Some(latest_ns.max(times.last_byte_ns?)))
    }

    pub fn is_origin_done(&self, index: usize) -> bool {
        let origin = self.page.connections[index].origin;
        let mut requests = self.page.requests.iter().zip(&self.times);
        requests.all(|(request, times)| request.origin != origin || times.last_byte_ns.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts a page of one origin with so many connections, whose requests wait for these responses.
    fn started(
        connections: usize,
        is_multiplexed: bool,
        waits: &[Option<usize>],
    ) -> (Dispatcher, Vec<usize>) {
        let request = |&waits_for| PlannedRequest { origin: 0, waits_for, upload_bytes: 0, payload_bytes: 1 };
        let connections = vec![PlannedConnection { origin: 0, is_multiplexed }; connections];
        let mut dispatcher =
            Dispatcher::new(Page { connections, requests: waits.iter().map(request).collect() });
        let woken = dispatcher.release_after(None);
        (dispatcher, woken)
    }

    fn taken(dispatcher: &mut Dispatcher, index: usize) -> Vec<usize> {
        std::iter::from_fn(|| dispatcher.take_request(index, 0)).map(|(number, _)| number).collect()
    }

    #[test]
    fn a_multiplexed_connection_takes_every_request_that_is_due() {
        let (mut page, _) = started(1, true, &[None, None, Some(0)]);
        assert_eq!(taken(&mut page, 0), [0, 1]);
        page.complete(0, 0, 5);
        assert_eq!((taken(&mut page, 0), page.last_byte_ns()), (vec![2], None));
        page.complete(0, 2, 7);
        page.complete(0, 1, 9);
        assert_eq!(page.last_byte_ns(), Some(9));
    }

    #[test]
    fn the_seventh_request_waits_for_the_first_free_connection() {
        let (mut page, opened) = started(6, false, &[None; 7]);
        assert_eq!(opened, [0, 1, 2, 3, 4, 5]);
        assert_eq!((0..6).flat_map(|index| taken(&mut page, index)).collect::<Vec<_>>(), opened);
        page.complete(3, 3, 1);
        assert_eq!(taken(&mut page, 3), [6]);
    }

    #[test]
    fn an_idle_connection_is_reused_and_overtakes_one_that_is_still_in_its_handshake() {
        let (mut page, _) = started(3, false, &[None, Some(0), Some(0)]);
        assert_eq!((taken(&mut page, 0), page.complete(0, 0, 1)), (vec![0], vec![0, 1]));
        assert_eq!((taken(&mut page, 0), page.complete(0, 1, 2)), (vec![1], vec![]));
        assert_eq!((taken(&mut page, 1), taken(&mut page, 0)), (vec![], vec![2]));
        assert_eq!(page.connections[2].opened_for, None);
    }
}
