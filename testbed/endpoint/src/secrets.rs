//! The TLS secrets of a thread's last connection, as lines of a key log (RFC 9850).
//!
//! Every client keeps them, so that one whose secrets are asked for takes no longer.

use std::cell::RefCell;

thread_local! {
    static LINES: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn forget() {
    LINES.with_borrow_mut(String::clear);
}

pub fn add(line: &str) {
    LINES.with_borrow_mut(|lines| lines.extend([line, "\n"]));
}

pub fn lines() -> String {
    LINES.with_borrow(String::clone)
}
