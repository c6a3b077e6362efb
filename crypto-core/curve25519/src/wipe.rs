//! Erases what a computation on secrets leaves behind.
//!
//! The compiler copies and spills values as it likes, so wiping named variables would miss most of them.
//! This wipes all the stack that the computation used, and the registers that a caller does not restore.

/// Unoptimised code takes far more stack.
const KIB: usize = if cfg!(debug_assertions) { 32 * 1024 } else { 1024 };
/// About twice the stack that a ladder uses, and that a multiple of the base point does. A test holds every
/// back end to them.
pub const SHALLOW: usize = 4 * KIB;
pub const DEEP: usize = 8 * KIB;

#[inline(always)]
pub fn after<const STACK_BYTES: usize, T>(computation: impl FnOnce() -> T) -> T {
    let result = below(computation);
    wipe_stack::<STACK_BYTES>();
    wipe_registers();
    result
}

#[inline(never)]
fn below<T>(computation: impl FnOnce() -> T) -> T {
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
    // The C library's memcpy moves values through the upper sixteen vectors, where there are any.
    #[cfg(target_arch = "x86_64")]
    if crate::processor::has_32_vectors() {
        // SAFETY: the processor has these registers, and the C convention lets a function change them.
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
    // SAFETY: these are the registers that the C convention lets a function change.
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
