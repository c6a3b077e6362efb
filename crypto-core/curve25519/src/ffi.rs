//! This module implements the C library's functions. `include/core25519.h` declares them and states what
//! their pointers must be.
//!
//! An output may be the same memory as an input, so each result is complete before it is written.
#![allow(unsafe_code, reason = "a C interface")]

use core::ffi::{CStr, c_char, c_int};
use core::slice;

use crate::Backend;
use crate::wipe::{SMALL_WIPE_BYTES, run_and_wipe};

/// Turns a C pointer and a length into a slice. C allows a null pointer for an empty message, and a Rust
/// slice does not, so that case is handled separately.
unsafe fn message_slice<'a>(start: *const u8, length: usize) -> &'a [u8] {
    // SAFETY: The C caller guarantees that `length` bytes are readable at `start`.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_X25519(
    shared_key: *mut [u8; 32],
    private_key: *const [u8; 32],
    peer_public_value: *const [u8; 32],
) -> c_int {
    // The back end wipes its own stack, but the shared secret also passes through this function's stack
    // frame, which therefore needs a second wipe.
    run_and_wipe::<SMALL_WIPE_BYTES, _>(|| {
        // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it
        // declares.
        let shared = unsafe { Backend::in_use().x25519(&*private_key, &*peer_public_value) };
        // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it
        // declares.
        unsafe { *shared_key = shared };
        (shared.iter().fold(0, |any, byte| any | byte) != 0).into()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_X25519_public_from_private(
    public_value: *mut [u8; 32],
    private_key: *const [u8; 32],
) {
    // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it declares.
    unsafe { *public_value = Backend::in_use().x25519_public_key(&*private_key) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_ED25519_keypair_from_seed(
    public_key: *mut [u8; 32],
    private_key: *mut [u8; 64],
    seed: *const [u8; 32],
) {
    // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it declares.
    run_and_wipe::<SMALL_WIPE_BYTES, _>(|| unsafe {
        let pair = Backend::in_use().ed25519_key_pair(&*seed);
        *private_key = pair;
        *public_key = pair.as_chunks().0[1];
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_ED25519_sign(
    signature: *mut [u8; 64],
    message: *const u8,
    length: usize,
    private_key: *const [u8; 64],
) -> c_int {
    // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it declares.
    unsafe { *signature = Backend::in_use().sign(&*private_key, message_slice(message, length)) };
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_ED25519_verify(
    message: *const u8,
    length: usize,
    signature: *const [u8; 64],
    public_key: *const [u8; 32],
) -> c_int {
    // SAFETY: `core25519.h` requires the C caller to pass pointers that are valid for the sizes it declares.
    unsafe { Backend::in_use().verify(&*public_key, message_slice(message, length), &*signature).into() }
}

#[unsafe(no_mangle)]
extern "C" fn core25519_backend() -> *const c_char {
    Backend::in_use().c_name.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn core25519_force_backend(name: *const c_char) -> c_int {
    // SAFETY: The C caller must pass a valid string that ends in a NUL byte.
    let name = unsafe { CStr::from_ptr(name) };
    Backend::supported_by_cpu()
        .find(|backend| backend.c_name == name)
        .map(Backend::set_in_use)
        .is_some()
        .into()
}
