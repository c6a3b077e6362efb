//! This module keeps the TLS secrets of each thread's latest connection, in the key log format of RFC 9850.
//!
//! Each end logs the secrets of every connection, so that one whose secrets are asked for takes no longer.

use std::cell::RefCell;

thread_local! {
    static KEY_LOG: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn clear() {
    KEY_LOG.with_borrow_mut(String::clear);
}

pub fn append_line(line: &str) {
    KEY_LOG.with_borrow_mut(|log| log.extend([line, "\n"]));
}

pub fn contents() -> String {
    KEY_LOG.with_borrow(String::clone)
}
