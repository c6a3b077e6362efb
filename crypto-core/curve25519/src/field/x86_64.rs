//! This module calls the x86-64 assembly routines of `x86_64.s`, and assembles all the others too.
//!
//! The routines have a calling convention of their own, which saves no register. Each call lists the
//! registers that its routine changes, and `proofs/contracts.py` holds the routine to the same list.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::{asm, global_asm};
use core::ptr::from_ref;

use super::element::FieldArithmetic;
use crate::u256::U256;

global_asm!(
    include_str!("routine.s"),
    include_str!("x86_64.s"),
    include_str!("../x25519/frame.s"),
    include_str!("../x25519/ladder_step.s"),
    include_str!("../x25519/conversions.s"),
    include_str!("../x25519/inverse.s"),
    include_str!("../x25519/x25519.s"),
    include_str!(concat!(env!("OUT_DIR"), "/vector.s")),
    options(raw)
);

/// Calls an assembly routine on two 256-bit operands. The macro returns the two 256-bit values that the
/// routine leaves in the registers r8 to r11 and r12 to r15.
macro_rules! call_routine {
    ($routine:literal, $a:expr, $b:expr) => {{
        let (mut low, mut high) = ([0u64; 4], [0u64; 4]);
        // SAFETY: The assembly routine reads 32 bytes at each of its two operands, and changes only the
        // registers listed in the call. `Backend` lets the routine run only on a CPU that has its
        // instructions.
        unsafe {
            asm!(
                concat!("call ", $routine),
                in("rsi") $a, inout("rdi") from_ref($b) => _, out("rax") _, out("rcx") _, out("rdx") _,
                out("r8") low[0], out("r9") low[1], out("r10") low[2], out("r11") low[3],
                out("r12") high[0], out("r13") high[1], out("r14") high[2], out("r15") high[3],
                options(pure, readonly),
            );
        }
        (low, high)
    }};
}

macro_rules! impl_field_arithmetic {
    ($name:ident, $mul:literal, $square:literal) => {
        impl FieldArithmetic for $name {
            #[inline(always)]
            fn add(a: &U256, b: &U256) -> U256 {
                call_routine!("core25519_x86_add", a, b).0
            }

            #[inline(always)]
            fn sub(a: &U256, b: &U256) -> U256 {
                call_routine!("core25519_x86_sub", a, b).0
            }

            #[inline(always)]
            fn sum_and_diff(a: &U256, b: &U256) -> (U256, U256) {
                let (difference, sum) = call_routine!("core25519_x86_sum_and_diff", a, b);
                (sum, difference)
            }

            #[inline(always)]
            fn mul(a: &U256, b: &U256) -> U256 {
                call_routine!($mul, a, b).0
            }

            #[inline(always)]
            fn square(a: &U256) -> U256 {
                call_routine!($square, a, a).0
            }

            fn invert(a: &U256) -> U256 {
                crate::x25519::x86_64::invert(a)
            }
        }
    };
}

/// `MulAdcArithmetic` is the field arithmetic that runs on any x86-64 CPU. It multiplies with MUL, and
/// passes every carry through the one carry flag.
#[derive(Clone, Copy)]
pub struct MulAdcArithmetic;
impl_field_arithmetic!(MulAdcArithmetic, "core25519_x86_mul", "core25519_x86_square");

/// `MulxAdxArithmetic` is the field arithmetic for x86-64 CPUs with ADX. It multiplies with MULX, and runs
/// two sequences of additions at once, with their carries in two different flags.
#[derive(Clone, Copy)]
pub struct MulxAdxArithmetic;
impl_field_arithmetic!(MulxAdxArithmetic, "core25519_adx_mul", "core25519_adx_square");
