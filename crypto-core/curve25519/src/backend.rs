//! This module holds the crate's public operations, and chooses the back end that runs them on this CPU.

use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::field::element::FieldArithmetic;
use crate::field::portable::PortableArithmetic;
use crate::scalar_mul::{ScalarMul, serial::SerialScalarMul};
use crate::wipe::{LARGE_WIPE_BYTES, SMALL_WIPE_BYTES, run_and_wipe};
#[cfg(target_arch = "aarch64")]
use crate::{
    cpu_features::has_slow_multiplier,
    field::arm64::{KaratsubaArithmetic, SchoolbookArithmetic},
};
#[cfg(target_arch = "x86_64")]
use crate::{
    cpu_features::{has_adx_and_avx2, has_ifma, is_zen_3_or_later},
    field::vector::{Avx2Limbs, IfmaLimbs},
    field::x86_64::MulAdcArithmetic,
    scalar_mul::{adx::AdxScalarMul, vector::VectorScalarMul},
    x25519::x86_64::{with_adx, with_avx2, with_ifma, with_mul},
};
use crate::{ed25519, x25519};

/// A `CpuCheck` is a function that says whether a back end suits the CPU on which the program runs.
type CpuCheck = fn() -> bool;
type SharedSecret = fn(&[u8; 32], &[u8; 32]) -> [u8; 32];

/// A `Backend` is one implementation of x25519 and Ed25519, written for one kind of CPU. All back ends give
/// the same results.
///
/// An operation on a secret takes the same time whatever the secret is, and afterwards wipes the stack and
/// the registers that it used.
pub struct Backend {
    pub(crate) c_name: &'static CStr,
    /// Returns whether this CPU has all the instructions that the back end uses.
    is_supported: CpuCheck,
    /// Returns whether, on this CPU, the back end is faster than those listed after it in `BACKENDS`.
    is_preferred: CpuCheck,
    x25519_public_key: fn(&[u8; 32]) -> [u8; 32],
    x25519: SharedSecret,
    ed25519_public_key: fn(&[u8; 32]) -> [u8; 32],
    sign: fn(&[u8; 64], &[u8]) -> [u8; 64],
    verify: fn(&[u8; 32], &[u8], &[u8; 64]) -> bool,
}

static BACKENDS: &[Backend] = &[
    // This back end has never run on a CPU with IFMA, so it is used only when it is forced.
    #[cfg(target_arch = "x86_64")]
    Backend::new::<VectorScalarMul<IfmaLimbs>>(c"x86-64-ifma", with_ifma, has_ifma, || false),
    #[cfg(target_arch = "x86_64")]
    Backend::new::<VectorScalarMul<Avx2Limbs>>(
        c"x86-64-avx2",
        with_avx2,
        has_adx_and_avx2,
        is_zen_3_or_later,
    ),
    #[cfg(target_arch = "x86_64")]
    Backend::new::<AdxScalarMul>(c"x86-64-adx", with_adx, has_adx_and_avx2, || true),
    #[cfg(target_arch = "x86_64")]
    Backend::new::<SerialScalarMul<MulAdcArithmetic>>(c"x86-64", with_mul, || true, || true),
    #[cfg(target_arch = "aarch64")]
    Backend::serial::<KaratsubaArithmetic>(c"arm64-karatsuba", has_slow_multiplier),
    #[cfg(target_arch = "aarch64")]
    Backend::serial::<SchoolbookArithmetic>(c"arm64-schoolbook", || true),
    Backend::serial::<PortableArithmetic>(c"portable", || true),
];

/// This is the index in `BACKENDS` of the back end in use, or `usize::MAX` until one has been chosen.
static CHOSEN_INDEX: AtomicUsize = AtomicUsize::new(usize::MAX);

impl Backend {
    #[doc(hidden)]
    pub const fn serial<A: FieldArithmetic>(name: &'static CStr, preferred: CpuCheck) -> Self {
        Self::new::<SerialScalarMul<A>>(name, x25519::shared_secret::<A>, || true, preferred)
    }

    const fn new<M: ScalarMul>(
        name: &'static CStr,
        x25519: SharedSecret,
        supported: CpuCheck,
        preferred: CpuCheck,
    ) -> Self {
        Self {
            c_name: name,
            is_supported: supported,
            is_preferred: preferred,
            x25519_public_key: x25519::public_key::<M>,
            x25519,
            ed25519_public_key: ed25519::public_key::<M>,
            sign: ed25519::sign::<M>,
            verify: ed25519::verify::<M>,
        }
    }

    /// Returns the back ends that this CPU can run.
    pub fn supported_by_cpu() -> impl Iterator<Item = &'static Self> {
        BACKENDS.iter().filter(|backend| (backend.is_supported)())
    }

    /// Finds a back end by name without asking the CPU whether it can run it. The tests need this because
    /// valgrind runs the ADX instructions but hides them from CPUID.
    ///
    /// # Safety
    /// The CPU must have the instructions that the back end uses.
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "skips the check that makes the back ends safe")]
    pub unsafe fn find_unchecked(name: &str) -> Option<&'static Self> {
        BACKENDS.iter().find(|backend| backend.name() == name)
    }

    /// Returns the back end in use: the one set by `set_in_use`, or else the fastest for this CPU, which the
    /// first call detects.
    pub fn in_use() -> &'static Self {
        BACKENDS.get(CHOSEN_INDEX.load(Relaxed)).unwrap_or_else(|| {
            let best =
                Self::supported_by_cpu().find(|backend| (backend.is_preferred)()).expect("one is portable");
            // If another thread has forced a back end in the meantime, that thread's choice is kept.
            let _ = CHOSEN_INDEX.compare_exchange(usize::MAX, best.index(), Relaxed, Relaxed);
            Self::in_use()
        })
    }

    /// Overrides the automatic choice, so that `in_use` and the C functions use this back end from now on.
    pub fn set_in_use(&'static self) {
        CHOSEN_INDEX.store(self.index(), Relaxed);
    }

    pub fn name(&self) -> &'static str {
        self.c_name.to_str().expect("names are ASCII")
    }

    fn index(&self) -> usize {
        BACKENDS.iter().position(|backend| core::ptr::eq(backend, self)).expect("it is one of the crate's")
    }

    pub fn x25519_public_key(&self, private_key: &[u8; 32]) -> [u8; 32] {
        run_and_wipe::<LARGE_WIPE_BYTES, _>(|| (self.x25519_public_key)(private_key))
    }

    /// Returns the shared secret. The secret is all zeros if the peer's public key is one of the few points
    /// of small order, which give the same secret for every private key. TLS must refuse that result.
    pub fn x25519(&self, private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
        run_and_wipe::<SMALL_WIPE_BYTES, _>(|| (self.x25519)(private_key, public_key))
    }

    /// Returns the key pair that `sign` takes: the 32-byte secret seed followed by its 32-byte public key.
    pub fn ed25519_key_pair(&self, seed: &[u8; 32]) -> [u8; 64] {
        run_and_wipe::<LARGE_WIPE_BYTES, _>(|| {
            let mut pair = [0; 64];
            pair.copy_from_slice([*seed, (self.ed25519_public_key)(seed)].as_flattened());
            pair
        })
    }

    /// Returns an Ed25519 signature. `key_pair` must come from `ed25519_key_pair`, because signing with a
    /// public key that does not match the seed reveals the private key.
    pub fn sign(&self, key_pair: &[u8; 64], message: &[u8]) -> [u8; 64] {
        run_and_wipe::<LARGE_WIPE_BYTES, _>(|| (self.sign)(key_pair, message))
    }

    pub fn verify(&self, public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
        (self.verify)(public_key, message, signature)
    }
}
