//! This module connects an s2n-tls connection to a Rust stream, through the C library's I/O callbacks.
#![allow(unsafe_code, reason = "the callbacks get their stream as a C pointer")]

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::ptr::NonNull;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use nix::errno::Errno;
use s2n_tls::config::Builder;
use s2n_tls::connection::Connection;
use s2n_tls::error::Error;

/// An `IoContext` is what the send and receive callbacks get as their context pointer: the
/// stream and its last error.
struct IoContext<S> {
    stream: S,
    /// A failed callback leaves its error here, because only an errno can pass through the C library.
    error: Option<io::Error>,
}

impl<S> IoContext<S> {
    /// Converts the result of a read or a write to the C convention: a number of bytes, or -1 with errno set.
    fn encode_result_for_c(&mut self, result: io::Result<usize>) -> c_int {
        result.map(|bytes| bytes as c_int).unwrap_or_else(|error| {
            if error.kind() == io::ErrorKind::WouldBlock { Errno::EAGAIN } else { Errno::EIO }.set();
            self.error = Some(error);
            -1
        })
    }
}

/// An `S2nSession` is one TLS connection on s2n-tls, with the stream that carries it. It lends out only one
/// of the two at a time, so an I/O callback never runs while the stream is borrowed elsewhere.
pub struct S2nSession<S> {
    pub connection: Connection,
    context: NonNull<IoContext<S>>,
}

impl<S: Read + Write> S2nSession<S> {
    pub fn new(connection: Connection, stream: S) -> Result<Self, Error> {
        let context = NonNull::from(Box::leak(Box::new(IoContext { stream, error: None })));
        let mut session = Self { connection, context };
        session.connection.set_send_callback(Some(send_callback::<S>))?;
        session.connection.set_receive_callback(Some(receive_callback::<S>))?;
        let pointer = context.as_ptr().cast();
        // SAFETY: the `IoContext` is on the heap, and stays at this address for as long as the
        // connection is used.
        unsafe { session.connection.set_send_context(pointer)?.set_receive_context(pointer)? };
        Ok(session)
    }

    pub fn stream(&mut self) -> &mut S {
        &mut self.io_context().stream
    }

    pub fn take_stream_error(&mut self) -> Option<io::Error> {
        self.io_context().error.take()
    }

    fn io_context(&mut self) -> &mut IoContext<S> {
        // SAFETY: the `IoContext` lives until the session is dropped, and no callback can run
        // during `&mut self`.
        unsafe { self.context.as_mut() }
    }
}

impl<S> Drop for S2nSession<S> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a leaked `Box`, and freeing the connection afterwards
        // calls no I/O callback.
        drop(unsafe { Box::from_raw(self.context.as_ptr()) });
    }
}

unsafe extern "C" fn send_callback<S: Write>(context: *mut c_void, bytes: *const u8, length: u32) -> c_int {
    // SAFETY: s2n-tls passes back the session's `IoContext`, with a buffer of `length` readable bytes.
    let (context, bytes) =
        unsafe { (&mut *context.cast::<IoContext<S>>(), from_raw_parts(bytes, length as usize)) };
    let result = context.stream.write(bytes);
    context.encode_result_for_c(result)
}

unsafe extern "C" fn receive_callback<S: Read>(context: *mut c_void, out: *mut u8, length: u32) -> c_int {
    // SAFETY: s2n-tls passes back the session's `IoContext`, with a buffer of `length` bytes
    // that is only written.
    let (context, out) =
        unsafe { (&mut *context.cast::<IoContext<S>>(), from_raw_parts_mut(out, length as usize)) };
    let result = context.stream.read(out);
    context.encode_result_for_c(result)
}

/// Makes s2n-tls append the TLS secrets of each connection to the calling thread's key log.
pub fn enable_key_log(builder: &mut Builder) -> Result<(), Error> {
    unsafe extern "C" fn log_line<C>(_: *mut c_void, _: *mut C, line: *mut u8, length: usize) -> c_int {
        // SAFETY: s2n-tls passes a key log line of `length` readable bytes.
        crate::key_log::append_line(&String::from_utf8_lossy(unsafe { from_raw_parts(line, length) }));
        0
    }
    // SAFETY: the key log callback ignores its context pointer, so that pointer may be null.
    unsafe { builder.set_key_log_callback(Some(log_line), std::ptr::null_mut()) }.map(drop)
}

/// An `S2nResult` is the C library's `s2n_result`, a struct that holds a status.
#[repr(C)]
struct S2nResult(c_int);

unsafe extern "C" {
    #[link_name = "__real_s2n_x509_validator_validate_cert_stapled_ocsp_response"]
    fn s2n_verify_staple(
        validator: *mut c_void,
        connection: *mut c_void,
        staple: *const u8,
        length: u32,
    ) -> S2nResult;
}

/// Notes that a staple has come, which the Rust bindings cannot tell, and has s2n-tls verify it. The linker
/// diverts s2n-tls's own call to this function (see build.rs).
#[unsafe(export_name = "__wrap_s2n_x509_validator_validate_cert_stapled_ocsp_response")]
unsafe extern "C" fn verify_staple(
    validator: *mut c_void,
    connection: *mut c_void,
    staple: *const u8,
    length: u32,
) -> S2nResult {
    crate::tls::RECEIVED_STAPLE.set(true);
    // SAFETY: the arguments are those with which s2n-tls meant to call this very function.
    unsafe { s2n_verify_staple(validator, connection, staple, length) }
}
