//! This module lets TLS use the project's own x25519, the `core25519` crate, in place of AWS-LC's.
//!
//! The linker's `--wrap` option (see build.rs) diverts every call of AWS-LC's three x25519 functions to this
//! module, from the plain x25519 group and from the hybrid group alike. A thread serves one connection at a
//! time, so the choice of implementation is kept per thread.
#![allow(unsafe_code, reason = "these functions replace C functions of AWS-LC")]

use std::cell::Cell;
use std::ffi::c_int;

use core25519::Backend;
use serde::{Deserialize, Serialize};

/// An `X25519Provider` says whose code computes x25519: AWS-LC's, or that of the project's `core25519` crate.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum X25519Provider {
    AwsLc,
    Core,
}

/// `CoreCallCounts` counts the x25519 operations that `core25519` performed for one connection. Python checks
/// the counts, because a new AWS-LC could bypass the linker's diversion without any error.
#[derive(Clone, Copy, Default, Serialize)]
pub struct CoreCallCounts {
    core_public_keys: u32,
    core_shared_secrets: u32,
}

thread_local! {
    /// The counts are `None` while the thread uses AWS-LC's x25519.
    static CORE_CALLS: Cell<Option<CoreCallCounts>> = const { Cell::new(None) };
}

/// Selects the x25519 implementation for the calling thread's next connection, and resets the call counts.
pub fn select_provider(provider: X25519Provider) {
    CORE_CALLS.set((provider == X25519Provider::Core).then(CoreCallCounts::default));
}

pub fn core_call_counts() -> CoreCallCounts {
    CORE_CALLS.get().unwrap_or_default()
}

/// Counts one call and returns the `core25519` back end, or returns `None` if the thread uses
/// AWS-LC's x25519.
fn count_call_if_core_selected(increment: impl FnOnce(&mut CoreCallCounts)) -> Option<&'static Backend> {
    let mut calls = CORE_CALLS.get()?;
    increment(&mut calls);
    CORE_CALLS.set(Some(calls));
    Some(Backend::in_use())
}

type Bytes32 = [u8; 32];

// The linker gives AWS-LC's original functions the prefix `__real_`. `AWS_LC_PREFIX`, which aws-lc-sys puts
// before every symbol, ends in that crate's version.
unsafe extern "C" {
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519")]
    pub safe fn aws_lc_shared_secret(shared: &mut Bytes32, private_key: &Bytes32, peer: &Bytes32) -> c_int;
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519_public_from_private")]
    pub safe fn aws_lc_public_key(public_key: &mut Bytes32, private_key: &Bytes32);
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519_keypair")]
    safe fn aws_lc_key_pair(public_key: &mut Bytes32, private_key: &mut Bytes32);
    safe fn core25519_X25519(shared: &mut Bytes32, private_key: &Bytes32, peer: &Bytes32) -> c_int;
}

// The three `dispatch_` functions can take references in place of C pointers, because AWS-LC's callers always
// pass distinct arrays of 32 bytes (see its crypto/evp_extra/p_x25519.c).

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519"))]
extern "C" fn dispatch_shared_secret(shared: &mut Bytes32, private_key: &Bytes32, peer: &Bytes32) -> c_int {
    match count_call_if_core_selected(|calls| calls.core_shared_secrets += 1) {
        Some(_) => core25519_X25519(shared, private_key, peer),
        None => aws_lc_shared_secret(shared, private_key, peer),
    }
}

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519_public_from_private"))]
extern "C" fn dispatch_public_key(public_key: &mut Bytes32, private_key: &Bytes32) {
    match count_call_if_core_selected(|calls| calls.core_public_keys += 1) {
        Some(core) => *public_key = core.x25519_public_key(private_key),
        None => aws_lc_public_key(public_key, private_key),
    }
}

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519_keypair"))]
extern "C" fn dispatch_key_pair(public_key: &mut Bytes32, private_key: &mut Bytes32) {
    match count_call_if_core_selected(|calls| calls.core_public_keys += 1) {
        Some(core) => {
            aws_lc_rs::rand::fill(private_key).expect("AWS-LC aborts rather than fail");
            *public_key = core.x25519_public_key(private_key);
        }
        None => aws_lc_key_pair(public_key, private_key),
    }
}
