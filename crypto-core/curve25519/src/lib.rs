//! x25519 (RFC 7748) and Ed25519 (RFC 8032), with the verdicts of AWS-LC's assembly.
//!
//! ```
//! let core = core25519::Backend::chosen();
//! let (ours, theirs) = ([1; 32], [2; 32]);
//! let shared = core.x25519(&ours, &core.x25519_public_key(&theirs));
//! assert_eq!(shared, core.x25519(&theirs, &core.x25519_public_key(&ours)));
//! ```
//!
//! Three levels build on each other: `field`, `group` and `multiply`. They are visible for the proofs
//! and tests, and are no interface.
#![no_std]

// A shared library needs a panic handler. Imported with no name, nothing else of it can be used.
#[cfg(not(target_os = "none"))]
extern crate std as _;

mod backend;
mod ed25519;
mod ffi;
#[doc(hidden)]
pub mod field;
#[doc(hidden)]
pub mod group;
#[doc(hidden)]
pub mod multiply;
mod processor;
#[doc(hidden)]
pub mod scalar;
mod wipe;
#[doc(hidden)]
pub mod words;
mod x25519;

pub use backend::Backend;
