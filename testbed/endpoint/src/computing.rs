//! This module makes an end wait for computing that it does not really do: the operations of an emulated
//! scheme, and the further time that a slower processor would take.
//!
//! Such time is *owed* from the moment at which the work would be done, and is slept off before the end next
//! touches its socket. So it overlaps with the arrival of the peer's flight as real work does, and burns no
//! CPU. A thread serves one connection at a time, so the account is kept per thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::meter::thread_cpu_ns;

/// ECDSA's signatures vary in length, so a step is due this many bytes before the place where it was timed.
const SIGNATURE_VARIATION_BYTES: u64 = 4;

/// A `Step` is a piece of an end's work on one flight. It can begin once TLS has read so many bytes of the
/// peer's flight, and takes so many nanoseconds.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Step(pub u64, pub u64);

/// `Waits` lists, for each flight that an end sends, what a slower processor adds to each step before it.
pub type Waits = VecDeque<VecDeque<Step>>;

#[derive(Default)]
struct Account {
    /// A connection that is not timed has no waits, and does not wait for emulated operations either.
    waits: Option<Waits>,
    read_bytes: u64,
    is_writing: bool,
    owed_ns: u64,
    /// The thread's emulated operations stand for this much time, and their substitutes really took that.
    emulated_ns: u64,
    substitutes_ns: u64,
    /// `clock_ns` multiplies real CPU time by this.
    scale: Option<f64>,
}

thread_local! {
    static ACCOUNT: RefCell<Account> = RefCell::default();
}

impl Account {
    fn owe_steps_up_to(&mut self, read_bytes: u64) {
        if let Some(steps) = self.waits.as_mut().and_then(Waits::front_mut) {
            let due = steps.partition_point(|step| step.0 <= read_bytes);
            self.owed_ns += steps.drain(..due).map(|step| step.1).sum::<u64>();
        }
    }
}

/// Opens the account of the calling thread's next connection.
pub fn begin_connection(waits: Option<Waits>) {
    ACCOUNT.set(Account { waits, ..Account::default() });
}

/// Notes that TLS has read more of the peer's flight.
pub fn note_read(length: usize) {
    ACCOUNT.with_borrow_mut(|account| {
        account.is_writing &= length == 0;
        account.read_bytes += length as u64;
        if !account.is_writing {
            account.owe_steps_up_to(account.read_bytes + SIGNATURE_VARIATION_BYTES);
        }
    });
}

/// Notes that TLS writes. If that begins a flight, all work on the flight is done before it leaves.
pub fn note_write() {
    ACCOUNT.with_borrow_mut(|account| {
        if !std::mem::replace(&mut account.is_writing, true) {
            account.owe_steps_up_to(u64::MAX);
            account.waits.as_mut().map(Waits::pop_front);
            account.read_bytes = 0;
        }
    });
}

/// Runs the cheap substitute for an operation, and owes the rest of the operation's time.
pub fn emulate<T>(duration_ns: u64, substitute: impl FnOnce() -> T) -> T {
    let (start_ns, result) = (thread_cpu_ns(), substitute());
    let real_ns = thread_cpu_ns() - start_ns;
    ACCOUNT.with_borrow_mut(|account| {
        account.emulated_ns += duration_ns;
        account.substitutes_ns += real_ns;
        account.owed_ns += if account.waits.is_some() { duration_ns.saturating_sub(real_ns) } else { 0 };
    });
    result
}

pub fn take_owed() -> Duration {
    Duration::from_nanos(ACCOUNT.with_borrow_mut(|account| std::mem::take(&mut account.owed_ns)))
}

/// Returns the thread's CPU clock as it would stand if emulated operations took their whole time.
pub fn clock_ns() -> u64 {
    ACCOUNT.with_borrow(|account| {
        ((thread_cpu_ns() - account.substitutes_ns) as f64 * account.scale.unwrap_or(1.0)) as u64
            + account.emulated_ns
    })
}

/// Makes `clock_ns` count real CPU time so many times as fast. Readings before and after cannot be compared.
pub fn set_clock_scale(scale: Option<f64>) {
    ACCOUNT.set(Account { scale, ..Account::default() });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owed_after(act: impl FnOnce()) -> u128 {
        act();
        take_owed().as_nanos()
    }

    #[test]
    fn each_step_is_owed_once_its_bytes_are_read_and_the_rest_when_the_flight_is_written() {
        let flights = [vec![Step(0, 1)], vec![Step(100, 10), Step(2000, 200), Step(3000, 4000)]];
        begin_connection(Some(flights.map(VecDeque::from).into()));
        let owed = [
            owed_after(note_write),
            owed_after(note_write),
            owed_after(|| note_read(90)),
            owed_after(|| note_read(1400)),
            owed_after(|| note_read(508)),
            owed_after(note_write),
            owed_after(|| note_read(5000)),
        ];
        assert_eq!(owed, [1, 0, 0, 10, 200, 4000, 0]);
    }

    #[test]
    fn only_a_timed_connection_waits_for_an_emulated_operation() {
        for (waits, is_owed) in [(None, false), (Some(Waits::new()), true)] {
            begin_connection(waits);
            let start_ns = clock_ns();
            assert_eq!(owed_after(|| emulate(60_000_000_000, || ())) > 0, is_owed);
            assert!(clock_ns() - start_ns >= 60_000_000_000);
        }
    }
}
