//! This module detects which instructions the CPU has, and which back end is fastest on it.
#![allow(unsafe_code, reason = "reads the processor's registers")]

#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// This module detects the features of an x86-64 CPU, with the CPUID instruction.
#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "CPUID is unsafe only in older compilers")]
mod x86_64 {
    use core::arch::x86_64::{__cpuid_count, _xgetbv, CpuidResult};
    use core::sync::atomic::{AtomicU8, Ordering};

    fn cpuid(leaf: u32) -> CpuidResult {
        // SAFETY: Every x86-64 CPU has the CPUID instruction.
        unsafe { __cpuid_count(leaf, 0) }
    }

    /// Returns whether CPUID leaf 7 reports all of `feature_bits` in EBX, and whether the kernel saves the
    /// vector registers that those features use, which are `state_bits` in the register XCR0.
    fn has_features(feature_bits: u32, state_bits: u64) -> bool {
        const CPUID_OSXSAVE_BIT: u32 = 1 << 27;
        cpuid(0).eax >= 7
            && cpuid(7).ebx & feature_bits == feature_bits
            && cpuid(1).ecx & CPUID_OSXSAVE_BIT != 0
            // SAFETY: CPUID has just reported OSXSAVE, which means that the XGETBV instruction is available.
            && unsafe { _xgetbv(0) } & state_bits == state_bits
    }

    /// Returns whether the CPU has the extensions ADX and AVX2, and also BMI2, which provides MULX.
    pub fn has_adx_and_avx2() -> bool {
        has_features(1 << 5 | 1 << 8 | 1 << 19, 0b110)
    }

    /// Returns whether the CPU also has AVX-512 IFMA, for vectors of 256 bits.
    pub fn has_ifma() -> bool {
        has_adx_and_avx2() && (cfg!(feature = "emulated-ifma") || has_avx512() && has_features(1 << 21, 0))
    }

    /// Returns whether the CPU has AVX-512 F and VL, and so has 32 vector registers. The result is cached,
    /// because each CPUID instruction takes microseconds under a hypervisor.
    pub fn has_avx512() -> bool {
        static CACHED_RESULT: AtomicU8 = AtomicU8::new(u8::MAX);
        if CACHED_RESULT.load(Ordering::Relaxed) == u8::MAX {
            CACHED_RESULT.store(has_features(1 << 16 | 1 << 31, 0b1110_0110).into(), Ordering::Relaxed);
        }
        CACHED_RESULT.load(Ordering::Relaxed) == 1
    }

    /// Returns whether the CPU is an AMD Zen 3 or later. Such a CPU has four vector execution units, two of
    /// which multiply. On a CPU with three units, making four field multiplications at once with AVX2 gains
    /// nothing.
    pub fn is_zen_3_or_later() -> bool {
        let signature = cpuid(1).eax;
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        cpuid(0).ebx.to_le_bytes() == *b"Auth" && family >= 0x19
    }
}

/// Returns whether the CPU is an Arm core on which a 64-bit multiplication occupies the only multiplier for
/// several cycles: Cortex-A57, A72, A76, or Neoverse N1 (the core of Graviton2).
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub fn has_slow_multiplier() -> bool {
    const AT_HWCAP: u64 = 16;
    const HWCAP_CPUID: u64 = 1 << 11;
    unsafe extern "C" {
        safe fn getauxval(kind: u64) -> u64;
    }
    if getauxval(AT_HWCAP) & HWCAP_CPUID == 0 {
        return false;
    }
    let cpu_id: u64;
    // SAFETY: When Linux reports HWCAP_CPUID, it lets a user program read the CPU's identification register
    // (see the kernel's arm64/cpu-feature-registers.rst).
    unsafe { core::arch::asm!("mrs {}, midr_el1", out(reg) cpu_id, options(nomem, nostack)) };
    matches!((cpu_id >> 24 & 0xff, cpu_id >> 4 & 0xfff), (0x41, 0xd07 | 0xd08 | 0xd0b | 0xd0c))
}

#[cfg(all(target_arch = "aarch64", not(target_os = "linux")))]
pub fn has_slow_multiplier() -> bool {
    false
}
