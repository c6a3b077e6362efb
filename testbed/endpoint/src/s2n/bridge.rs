//! Joins an s2n-tls connection to a Rust stream, through the library's I/O callbacks.
#![allow(unsafe_code, reason = "the callbacks get their stream as a C pointer")]

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::ptr::NonNull;

use nix::errno::Errno;
use s2n_tls::config::Builder;
use s2n_tls::connection::Connection;
use s2n_tls::error::Error;

struct Context<S> {
    stream: S,
    /// Why a callback failed. Only an errno passes through the C library.
    error: Option<io::Error>,
}

impl<S> Context<S> {
    fn answer(&mut self, result: io::Result<usize>) -> c_int {
        result.map(|bytes| bytes as c_int).unwrap_or_else(|error| {
            if error.kind() == io::ErrorKind::WouldBlock { Errno::EAGAIN } else { Errno::EIO }.set();
            self.error = Some(error);
            -1
        })
    }
}

/// Owns both halves and lends one at a time, so a callback never runs while its context is borrowed.
pub struct Bridge<S> {
    connection: Connection,
    context: NonNull<Context<S>>,
}

impl<S: Read + Write> Bridge<S> {
    pub fn new(connection: Connection, stream: S) -> Result<Self, Error> {
        let context = NonNull::from(Box::leak(Box::new(Context { stream, error: None })));
        let mut bridge = Self { connection, context };
        bridge.connection.set_send_callback(Some(send::<S>))?.set_receive_callback(Some(receive::<S>))?;
        let pointer = context.as_ptr().cast();
        // SAFETY: the context stays at this address for as long as the connection can be used.
        unsafe { bridge.connection.set_send_context(pointer)?.set_receive_context(pointer)? };
        Ok(bridge)
    }

    pub fn connection(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub fn stream(&mut self) -> &mut S {
        &mut self.context().stream
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.context().error.take()
    }

    fn context(&mut self) -> &mut Context<S> {
        // SAFETY: it lives until the drop, and `&mut self` shuts the callbacks out.
        unsafe { self.context.as_mut() }
    }
}

impl<S> Drop for Bridge<S> {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and freeing the connection afterwards does no I/O.
        drop(unsafe { Box::from_raw(self.context.as_ptr()) });
    }
}

unsafe extern "C" fn send<S: Write>(context: *mut c_void, bytes: *const u8, length: u32) -> c_int {
    // SAFETY: s2n-tls passes our context back, with a buffer of that length.
    let (context, bytes) =
        unsafe { (&mut *context.cast::<Context<S>>(), std::slice::from_raw_parts(bytes, length as usize)) };
    let result = context.stream.write(bytes);
    context.answer(result)
}

unsafe extern "C" fn receive<S: Read>(context: *mut c_void, out: *mut u8, length: u32) -> c_int {
    // SAFETY: as in `send`; the buffer is ours to write, and is only written.
    let (context, out) =
        unsafe { (&mut *context.cast::<Context<S>>(), std::slice::from_raw_parts_mut(out, length as usize)) };
    let result = context.stream.read(out);
    context.answer(result)
}

pub fn log_secrets(builder: &mut Builder) -> Result<(), Error> {
    unsafe extern "C" fn log<C>(_: *mut c_void, _: *mut C, line: *mut u8, length: usize) -> c_int {
        // SAFETY: s2n-tls passes a line of that length.
        crate::secrets::add(&String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(line, length) }));
        0
    }
    // SAFETY: the callback does not use its context.
    unsafe { builder.set_key_log_callback(Some(log), std::ptr::null_mut()) }.map(drop)
}
