//! The middle level: the formulas of Curve25519 and of its twisted Edwards form.

pub mod edwards;
mod encoding;
pub mod lanes;
pub mod montgomery;
