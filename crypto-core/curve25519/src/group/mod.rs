//! This module is the crate's middle level, which adds and doubles points of the curve. The curve has two
//! equivalent forms: x25519 uses the Montgomery form, and Ed25519 uses the twisted Edwards form.

pub mod edwards;
pub mod edwards_simd;
mod encoding;
pub mod montgomery;
