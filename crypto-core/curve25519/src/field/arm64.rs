//! Calls the routines of `arm64.s`, whose operands and results stay in registers.
//!
//! The call lists the registers that they change, and `proofs/contracts.py` holds them to the same list.
#![allow(unsafe_code, reason = "calls assembly")]

use core::arch::{asm, global_asm};

use super::element::Arithmetic;
use crate::words::Words;

global_asm!(include_str!("routine.s"), include_str!("arm64.s"), options(raw));

macro_rules! call {
    ($routine:literal, $a:expr $(, $b:expr)?) => {{
        let mut r = *$a;
        // SAFETY: the routine touches no memory, and changes only these registers.
        unsafe {
            asm!(
                concat!("bl ", $routine),
                inout("x0") r[0], inout("x1") r[1], inout("x2") r[2], inout("x3") r[3],
                $(in("x4") $b[0], in("x5") $b[1], in("x6") $b[2], in("x7") $b[3],)?
                lateout("x4") _, lateout("x5") _, lateout("x6") _, lateout("x7") _,
                out("x8") _, out("x9") _, out("x10") _, out("x11") _, out("x12") _, out("x13") _,
                out("x14") _, out("x15") _, out("x16") _, out("x17") _, out("x30") _,
                options(pure, nomem, nostack),
            );
        }
        r
    }};
}

macro_rules! arithmetic {
    ($name:ident, $mul:literal) => {
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Arithmetic for $name {
            #[inline(always)]
            fn add(a: &Words, b: &Words) -> Words {
                call!("core25519_arm_add", a, b)
            }

            #[inline(always)]
            fn sub(a: &Words, b: &Words) -> Words {
                call!("core25519_arm_sub", a, b)
            }

            #[inline(always)]
            fn mul(a: &Words, b: &Words) -> Words {
                call!($mul, a, b)
            }

            #[inline(always)]
            fn square(a: &Words) -> Words {
                call!("core25519_arm_square", a)
            }

            #[inline(always)]
            fn times_a24_plus(a: &Words, b: &Words) -> Words {
                call!("core25519_arm_times_a24_plus", a, b)
            }
        }
    };
}

arithmetic!(Schoolbook, "core25519_arm_schoolbook_mul");
arithmetic!(Karatsuba, "core25519_arm_karatsuba_mul");
