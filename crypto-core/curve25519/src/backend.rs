//! The operations, and the choice of the back end that runs them.

use core::ffi::CStr;
use core::sync::atomic::{AtomicUsize, Ordering};

use crate::field::portable::Portable;
use crate::multiply::Multiplier;
use crate::multiply::serial::Serial;
use crate::wipe::{self, DEEP, SHALLOW};
use crate::{ed25519, x25519};
#[cfg(target_arch = "aarch64")]
use crate::{
    field::arm64::{Karatsuba, Schoolbook},
    processor::multiplies_slowly,
};
#[cfg(target_arch = "x86_64")]
use crate::{
    field::x86_64::OneChain,
    multiply::{avx2::Avx2, x86_64::Adx},
    processor::{has_adx_and_avx2, is_zen_3_or_later},
};

/// One implementation of the five operations. All of them give the same answers.
///
/// The operations on secrets take constant time, and wipe the stack and the registers that they used.
pub struct Backend {
    name: &'static CStr,
    runs_here: fn() -> bool,
    /// Whether it is faster here than all that follow it in `ALL`.
    suits: fn() -> bool,
    x25519_public_key: fn(&[u8; 32]) -> [u8; 32],
    x25519: fn(&[u8; 32], &[u8; 32]) -> [u8; 32],
    ed25519_public_key: fn(&[u8; 32]) -> [u8; 32],
    sign: fn(&[u8; 64], &[u8]) -> [u8; 64],
    verify: fn(&[u8; 32], &[u8], &[u8; 64]) -> bool,
}

static ALL: &[Backend] = &[
    #[cfg(target_arch = "x86_64")]
    Backend { runs_here: has_adx_and_avx2, suits: is_zen_3_or_later, ..Backend::of::<Avx2>(c"x86-64-avx2") },
    #[cfg(target_arch = "x86_64")]
    Backend { runs_here: has_adx_and_avx2, ..Backend::of::<Adx>(c"x86-64-adx") },
    #[cfg(target_arch = "x86_64")]
    Backend::of::<Serial<OneChain>>(c"x86-64"),
    #[cfg(target_arch = "aarch64")]
    Backend { suits: multiplies_slowly, ..Backend::of::<Serial<Karatsuba>>(c"arm64-karatsuba") },
    #[cfg(target_arch = "aarch64")]
    Backend::of::<Serial<Schoolbook>>(c"arm64-schoolbook"),
    Backend::of::<Serial<Portable>>(c"portable"),
];

/// An index into `ALL`, or none yet.
static CHOSEN: AtomicUsize = AtomicUsize::new(usize::MAX);

impl Backend {
    #[doc(hidden)]
    pub const fn of<M: Multiplier>(name: &'static CStr) -> Self {
        Self {
            name,
            runs_here: || true,
            suits: || true,
            x25519_public_key: x25519::public_key::<M>,
            x25519: x25519::shared_secret::<M>,
            ed25519_public_key: ed25519::public_key::<M>,
            sign: ed25519::sign::<M>,
            verify: ed25519::verify::<M>,
        }
    }

    /// Those that this processor can run.
    pub fn available() -> impl Iterator<Item = &'static Self> {
        ALL.iter().filter(|backend| (backend.runs_here)())
    }

    /// A back end, whatever the processor says of itself: valgrind runs ADX, but denies having it.
    ///
    /// # Safety
    /// The processor has the back end's instructions.
    #[doc(hidden)]
    #[allow(unsafe_code, reason = "skips the check that makes the back ends safe")]
    pub unsafe fn unchecked(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|backend| backend.name() == name)
    }

    /// The best for this processor, found on first use, or the one that was forced.
    pub fn chosen() -> &'static Self {
        ALL.get(CHOSEN.load(Ordering::Relaxed)).unwrap_or_else(|| {
            let best = Self::available().find(|backend| (backend.suits)()).expect("one is portable");
            // A back end that another thread has forced in the meantime stays.
            let _ = CHOSEN.compare_exchange(usize::MAX, best.index(), Ordering::Relaxed, Ordering::Relaxed);
            Self::chosen()
        })
    }

    /// Makes this the one that `chosen` gives, and that the C functions use.
    pub fn force(&'static self) {
        CHOSEN.store(self.index(), Ordering::Relaxed);
    }

    pub fn name(&self) -> &'static str {
        self.name.to_str().expect("names are ASCII")
    }

    pub(crate) fn c_name(&self) -> &'static CStr {
        self.name
    }

    fn index(&self) -> usize {
        ALL.iter().position(|backend| core::ptr::eq(backend, self)).expect("it is one of the crate's")
    }

    pub fn x25519_public_key(&self, private_key: &[u8; 32]) -> [u8; 32] {
        wipe::after::<DEEP, _>(|| (self.x25519_public_key)(private_key))
    }

    /// The shared secret. It is all zeros if the peer's key has a small order, which TLS must refuse.
    pub fn x25519(&self, private_key: &[u8; 32], public_key: &[u8; 32]) -> [u8; 32] {
        wipe::after::<SHALLOW, _>(|| (self.x25519)(private_key, public_key))
    }

    /// The seed, then its public key.
    pub fn ed25519_key_pair(&self, seed: &[u8; 32]) -> [u8; 64] {
        wipe::after::<DEEP, _>(|| {
            let mut pair = [0; 64];
            pair.copy_from_slice([*seed, (self.ed25519_public_key)(seed)].as_flattened());
            pair
        })
    }

    /// `key_pair` must come from `ed25519_key_pair`: signing with a wrong public half gives the key away.
    pub fn sign(&self, key_pair: &[u8; 64], message: &[u8]) -> [u8; 64] {
        wipe::after::<DEEP, _>(|| (self.sign)(key_pair, message))
    }

    pub fn verify(&self, public_key: &[u8; 32], message: &[u8], signature: &[u8; 64]) -> bool {
        (self.verify)(public_key, message, signature)
    }
}
