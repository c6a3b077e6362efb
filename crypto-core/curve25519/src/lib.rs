//! This crate implements x25519 key exchange (RFC 7748) and Ed25519 signatures (RFC 8032). The crate accepts
//! and rejects the same inputs as AWS-LC's assembly.
//!
//! ```
//! let core = core25519::Backend::in_use();
//! let (ours, theirs) = ([1; 32], [2; 32]);
//! let shared = core.x25519(&ours, &core.x25519_public_key(&theirs));
//! assert_eq!(shared, core.x25519(&theirs, &core.x25519_public_key(&ours)));
//! ```
//!
//! [`Backend`] is the whole interface. Three levels lie below it, and are public only so that the proofs and
//! the tests can reach them:
//!
//! - `field` computes with *field elements*, which are integers modulo the prime p = 2^255 − 19.
//! - `group` adds and doubles points of the curve, whose coordinates are field elements.
//! - `scalar_mul` multiplies a point by a *scalar*, which is an integer such as a private key.
//!
//! `x25519` holds the Montgomery ladder.
//!
//! `docs/crypto-core.md` defines the other terms.
#![no_std]

// A shared library needs a panic handler, which `std` provides. Importing `std` without a name keeps the
// rest of it out of this crate's reach.
#[cfg(not(target_os = "none"))]
extern crate std as _;

mod backend;
mod cpu_features;
mod ed25519;
mod ffi;
#[doc(hidden)]
pub mod field;
#[doc(hidden)]
pub mod group;
#[doc(hidden)]
pub mod scalar;
#[doc(hidden)]
pub mod scalar_mul;
#[doc(hidden)]
pub mod u256;
mod wipe;
#[doc(hidden)]
pub mod x25519;

pub use backend::Backend;
