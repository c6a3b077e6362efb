//! Puts the project's own x25519 under TLS, for the connections that ask for it.
//!
//! The linker sends every call of AWS-LC's three x25519 functions here (see build.rs), from plain x25519
//! and from the hybrid alike. A thread serves one connection at a time, so the choice is the thread's.
#![allow(unsafe_code, reason = "stands in for C functions")]

use std::cell::Cell;
use std::ffi::c_int;

use core25519::Backend;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    AwsLc,
    Core,
}

/// What the core has computed for one connection.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Calls {
    core_public_keys: u32,
    core_shared_secrets: u32,
}

thread_local! {
    /// None while AWS-LC has the work.
    static CALLS: Cell<Option<Calls>> = const { Cell::new(None) };
}

/// Holds for this thread from now on, and starts the count again.
pub fn choose(provider: Provider) {
    CALLS.set((provider == Provider::Core).then(Calls::default));
}

pub fn core_calls() -> Calls {
    CALLS.get().unwrap_or_default()
}

/// The core, with the call counted, if it has the work.
fn core(count: impl FnOnce(&mut Calls)) -> Option<&'static Backend> {
    let mut calls = CALLS.get()?;
    count(&mut calls);
    CALLS.set(Some(calls));
    Some(Backend::chosen())
}

type Bytes = [u8; 32];

// The prefix ends in the version of aws-lc-sys.
unsafe extern "C" {
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519")]
    pub safe fn aws_lc_shared_secret(shared: &mut Bytes, private_key: &Bytes, peer: &Bytes) -> c_int;
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519_public_from_private")]
    pub safe fn aws_lc_public_key(public_key: &mut Bytes, private_key: &Bytes);
    #[link_name = concat!("__real_", env!("AWS_LC_PREFIX"), "_X25519_keypair")]
    safe fn aws_lc_key_pair(public_key: &mut Bytes, private_key: &mut Bytes);
    safe fn core25519_X25519(shared: &mut Bytes, private_key: &Bytes, peer: &Bytes) -> c_int;
}

// AWS-LC's callers pass distinct arrays of 32 bytes (its crypto/evp_extra/p_x25519.c).

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519"))]
extern "C" fn shared_secret(shared: &mut Bytes, private_key: &Bytes, peer: &Bytes) -> c_int {
    match core(|calls| calls.core_shared_secrets += 1) {
        Some(_) => core25519_X25519(shared, private_key, peer),
        None => aws_lc_shared_secret(shared, private_key, peer),
    }
}

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519_public_from_private"))]
extern "C" fn public_key(public_key: &mut Bytes, private_key: &Bytes) {
    match core(|calls| calls.core_public_keys += 1) {
        Some(core) => *public_key = core.x25519_public_key(private_key),
        None => aws_lc_public_key(public_key, private_key),
    }
}

#[unsafe(export_name = concat!("__wrap_", env!("AWS_LC_PREFIX"), "_X25519_keypair"))]
extern "C" fn key_pair(public_key: &mut Bytes, private_key: &mut Bytes) {
    match core(|calls| calls.core_public_keys += 1) {
        Some(core) => {
            aws_lc_rs::rand::fill(private_key).expect("AWS-LC aborts rather than fail");
            *public_key = core.x25519_public_key(private_key);
        }
        None => aws_lc_key_pair(public_key, private_key),
    }
}
