//! This module calls the Arm64 assembly routines of `arm64.s`, whose operands and results stay in registers.
//!
//! The call lists the registers that the routines change, and `proofs/contracts.py` holds the routines to the
//! same list.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::{asm, global_asm};

use super::element::FieldArithmetic;
use crate::u256::U256;

global_asm!(include_str!("routine.s"), include_str!("arm64.s"), options(raw));

macro_rules! call_routine {
    ($routine:literal, $a:expr $(, $b:expr)?) => {{
        let mut result = *$a;
        // SAFETY: The assembly routine touches no memory, and changes only the registers listed in the call.
        unsafe {
            asm!(
                concat!("bl ", $routine),
                inout("x0") result[0], inout("x1") result[1], inout("x2") result[2], inout("x3") result[3],
                $(in("x4") $b[0], in("x5") $b[1], in("x6") $b[2], in("x7") $b[3],)?
                lateout("x4") _, lateout("x5") _, lateout("x6") _, lateout("x7") _,
                out("x8") _, out("x9") _, out("x10") _, out("x11") _, out("x12") _, out("x13") _,
                out("x14") _, out("x15") _, out("x16") _, out("x17") _, out("x30") _,
                options(pure, nomem, nostack),
            );
        }
        result
    }};
}

macro_rules! impl_field_arithmetic {
    ($name:ident, $mul:literal) => {
        impl FieldArithmetic for $name {
            #[inline(always)]
            fn add(a: &U256, b: &U256) -> U256 {
                call_routine!("core25519_arm_add", a, b)
            }

            #[inline(always)]
            fn sub(a: &U256, b: &U256) -> U256 {
                call_routine!("core25519_arm_sub", a, b)
            }

            #[inline(always)]
            fn mul(a: &U256, b: &U256) -> U256 {
                call_routine!($mul, a, b)
            }

            #[inline(always)]
            fn square(a: &U256) -> U256 {
                call_routine!("core25519_arm_square", a)
            }

            #[inline(always)]
            fn mul_a24_add(a: &U256, b: &U256) -> U256 {
                call_routine!("core25519_arm_mul_a24_add", a, b)
            }
        }
    };
}

/// `SchoolbookArithmetic` is the Arm64 field arithmetic that multiplies each of one operand's four words by
/// each of the other's, which makes sixteen 64-bit multiplications.
#[derive(Clone, Copy)]
pub struct SchoolbookArithmetic;
impl_field_arithmetic!(SchoolbookArithmetic, "core25519_arm_schoolbook_mul");

/// `KaratsubaArithmetic` is the Arm64 field arithmetic for CPUs with a slow multiplier. Karatsuba's method
/// needs twelve 64-bit multiplications in place of sixteen, at the price of more additions.
#[derive(Clone, Copy)]
pub struct KaratsubaArithmetic;
impl_field_arithmetic!(KaratsubaArithmetic, "core25519_arm_karatsuba_mul");
