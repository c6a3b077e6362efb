//! What this processor can run, and what it runs well.
#![allow(unsafe_code, reason = "reads the processor's registers")]

#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "CPUID is unsafe only in older compilers")]
mod x86_64 {
    use core::arch::x86_64::{__cpuid_count, _xgetbv, CpuidResult};
    use core::sync::atomic::{AtomicU8, Ordering};

    fn cpuid(leaf: u32) -> CpuidResult {
        // SAFETY: every x86-64 has the instruction.
        unsafe { __cpuid_count(leaf, 0) }
    }

    /// These features of leaf 7, with a kernel that saves these parts of the state.
    fn has(features: u32, state: u64) -> bool {
        const OSXSAVE: u32 = 1 << 27;
        cpuid(0).eax >= 7
            && cpuid(7).ebx & features == features
            && cpuid(1).ecx & OSXSAVE != 0
            // SAFETY: OSXSAVE says that XGETBV is there.
            && unsafe { _xgetbv(0) } & state == state
    }

    /// And BMI2.
    pub fn has_adx_and_avx2() -> bool {
        has(1 << 5 | 1 << 8 | 1 << 19, 0b110)
    }

    /// AVX-512 F and VL. The answer is kept, since a hypervisor takes microseconds over each CPUID.
    pub fn has_32_vectors() -> bool {
        static KNOWN: AtomicU8 = AtomicU8::new(u8::MAX);
        if KNOWN.load(Ordering::Relaxed) == u8::MAX {
            KNOWN.store(has(1 << 16 | 1 << 31, 0b1110_0110).into(), Ordering::Relaxed);
        }
        KNOWN.load(Ordering::Relaxed) == 1
    }

    /// Those have four vector pipes, two of which multiply. Four products at once gain nothing on three.
    pub fn is_zen_3_or_later() -> bool {
        let signature = cpuid(1).eax;
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        cpuid(0).ebx.to_le_bytes() == *b"Auth" && family >= 0x19
    }
}

/// Whether this is one of Arm's cores on which a 64-bit product takes several cycles of the one multiplier:
/// Cortex-A57, A72, A76 or Neoverse N1, which is Graviton2.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
pub fn multiplies_slowly() -> bool {
    const AT_HWCAP: u64 = 16;
    const HWCAP_CPUID: u64 = 1 << 11;
    unsafe extern "C" {
        safe fn getauxval(kind: u64) -> u64;
    }
    if getauxval(AT_HWCAP) & HWCAP_CPUID == 0 {
        return false;
    }
    let id: u64;
    // SAFETY: with HWCAP_CPUID, Linux answers this read (its arm64/cpu-feature-registers.rst).
    unsafe { core::arch::asm!("mrs {}, midr_el1", out(reg) id, options(nomem, nostack)) };
    matches!((id >> 24 & 0xff, id >> 4 & 0xfff), (0x41, 0xd07 | 0xd08 | 0xd0b | 0xd0c))
}

#[cfg(all(target_arch = "aarch64", not(target_os = "linux")))]
pub fn multiplies_slowly() -> bool {
    false
}
