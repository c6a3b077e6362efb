//! This module erases the secrets that a computation leaves behind on the stack and in registers.
//!
//! The compiler copies and spills values as it likes, so wiping named variables would miss most of them.
//! The module instead wipes all the stack that the computation used, and every register that the computation
//! was free to change.

/// The amount of stack to wipe is counted in this unit. The unit is larger in a debug build, because
/// unoptimised code uses far more stack.
const STACK_UNIT_BYTES: usize = if cfg!(debug_assertions) { 32 * 1024 } else { 1024 };
/// This size is about twice the stack that an x25519 shared secret needs. A test checks, for every back end,
/// that wiping this much leaves nothing that depends on the key.
pub const SMALL_WIPE_BYTES: usize = 4 * STACK_UNIT_BYTES;
/// This size is about twice the stack that key generation or signing needs. A test checks, for every back
/// end, that wiping this much leaves nothing that depends on the key.
pub const LARGE_WIPE_BYTES: usize = 8 * STACK_UNIT_BYTES;

/// Runs a computation on secrets, then zeroes `STACK_BYTES` of the stack below the caller and the registers
/// that a function may change.
#[inline(always)]
pub fn run_and_wipe<const STACK_BYTES: usize, T>(computation: impl FnOnce() -> T) -> T {
    let result = run_in_new_stack_frame(computation);
    wipe_stack::<STACK_BYTES>();
    wipe_registers();
    result
}

#[inline(never)]
fn run_in_new_stack_frame<T>(computation: impl FnOnce() -> T) -> T {
    computation()
}

#[inline(never)]
fn wipe_stack<const BYTES: usize>() {
    core::hint::black_box(&mut [0u8; BYTES]);
}

#[inline(always)]
#[allow(unsafe_code, reason = "only assembly can name registers")]
fn wipe_registers() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: The assembly zeroes only registers that the C calling convention lets a function change. The
    // upper halves of the vector registers need no wiping, because the compiler clears them on leaving AVX2
    // code.
    unsafe {
        core::arch::asm!(
            ".irp r, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d",
            "xor \\r, \\r",
            ".endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
            "xorps xmm\\n, xmm\\n",
            ".endr",
            clobber_abi("sysv64"),
            options(nomem, nostack),
        );
    }
    // On a CPU with AVX-512, the C library's memcpy moves data through vector registers 16 to 31, so those
    // registers can hold secrets too.
    #[cfg(target_arch = "x86_64")]
    if crate::cpu_features::has_avx512() {
        // SAFETY: The CPU has AVX-512's extra vector registers, and the C calling convention lets a function
        // change them.
        unsafe {
            core::arch::asm!(
                ".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
                "vpxord xmm\\n, xmm\\n, xmm\\n",
                ".endr",
                clobber_abi("sysv64"),
                options(nomem, nostack),
            );
        }
    }
    #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
    // SAFETY: The assembly zeroes only registers that the C calling convention lets a function change.
    unsafe {
        core::arch::asm!(
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18",
            "mov x\\n, xzr",
            ".endr",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31",
            "movi v\\n\\().2d, #0",
            ".endr",
            clobber_abi("C"),
            options(nomem, nostack),
        );
    }
}
