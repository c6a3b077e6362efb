//! Erases what a computation on secrets leaves behind.
//!
//! The compiler copies and spills values as it likes, so wiping named variables would miss most of them.
//! This wipes all the stack that the computation used, and the registers that a caller does not restore.

/// More than any operation of an optimised build uses. A test holds them to it.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 256 * 1024 } else { 4 * 1024 };

#[inline(always)]
pub fn after<T>(computation: impl FnOnce() -> T) -> T {
    let result = below(computation);
    wipe_stack();
    wipe_registers();
    result
}

#[inline(never)]
fn below<T>(computation: impl FnOnce() -> T) -> T {
    computation()
}

#[inline(never)]
fn wipe_stack() {
    core::hint::black_box(&mut [0u8; STACK_BYTES]);
}

#[inline(always)]
#[allow(unsafe_code, reason = "only assembly can name registers")]
fn wipe_registers() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: these are the registers that the C convention lets a function change. The compiler has
    // already cleared the upper halves of the vectors, on leaving AVX2 code.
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: these are the registers that the C convention lets a function change.
    unsafe {
        core::arch::asm!(
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17",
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
