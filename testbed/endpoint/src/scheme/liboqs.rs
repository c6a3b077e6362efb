//! This module calls a shared library of liboqs 0.13, which Python has built on first use.
#![allow(unsafe_code, reason = "liboqs is a C library that is loaded at run time")]

use std::ffi::{CString, c_char, c_int};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;

use super::{Kem, KeyPair, Signatures};

type KeyPairFunction = unsafe extern "C" fn(*mut u8, *mut u8) -> c_int;

/// `LiboqsSignatures` has the layout of `OQS_SIG` in liboqs's sig.h. Pointers that are not used are `usize`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct LiboqsSignatures {
    _name_and_version: [usize; 2],
    _level_and_properties: [u8; 4],
    public_key_bytes: usize,
    secret_key_bytes: usize,
    max_signature_bytes: usize,
    keypair: KeyPairFunction,
    sign: unsafe extern "C" fn(*mut u8, &mut usize, *const u8, usize, *const u8) -> c_int,
    _sign_with_context: usize,
    verify: unsafe extern "C" fn(*const u8, usize, *const u8, usize, *const u8) -> c_int,
}

/// `LiboqsKem` has the layout of `OQS_KEM` in liboqs's kem.h.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct LiboqsKem {
    _name_and_version: [usize; 2],
    _level_and_properties: [u8; 2],
    public_key_bytes: usize,
    secret_key_bytes: usize,
    ciphertext_bytes: usize,
    shared_secret_bytes: usize,
    _seed_bytes_and_seeded_keypair: [usize; 2],
    keypair: KeyPairFunction,
    encaps: unsafe extern "C" fn(*mut u8, *mut u8, *const u8) -> c_int,
    decaps: unsafe extern "C" fn(*mut u8, *const u8, *const u8) -> c_int,
}

/// Returns a copy of the struct that `constructor` makes for an algorithm. The library is never unloaded.
///
/// # Safety
///
/// The library must be liboqs 0.13, and `T` must be laid out as the start of that struct.
unsafe fn load<T: Copy>(path: &Path, constructor: &str, name: &str) -> Result<T> {
    // SAFETY: These are the types of `OQS_init`, `OQS_SIG_new` and `OQS_KEM_new` in that version.
    unsafe {
        let library = Box::leak(Box::new(Library::new(path)?));
        library.get::<unsafe extern "C" fn()>("OQS_init")?();
        let new = library.get::<unsafe extern "C" fn(*const c_char) -> *const T>(constructor)?;
        new(CString::new(name)?.as_ptr()).as_ref().copied().with_context(|| format!("liboqs has no {name}"))
    }
}

fn check(status: c_int) -> Result<()> {
    ensure!(status == 0, "liboqs reports a failure");
    Ok(())
}

fn sized(bytes: &[u8], length: usize) -> Result<*const u8> {
    ensure!(bytes.len() == length, "wrong length");
    Ok(bytes.as_ptr())
}

fn generate(keypair: KeyPairFunction, public_key_bytes: usize, secret_key_bytes: usize) -> Result<KeyPair> {
    let (mut public, mut secret) = (vec![0; public_key_bytes], vec![0; secret_key_bytes]);
    // SAFETY: Here and below, each buffer has the length that liboqs's own struct gives for it.
    check(unsafe { keypair(public.as_mut_ptr(), secret.as_mut_ptr()) })?;
    Ok(KeyPair { public, secret })
}

impl LiboqsSignatures {
    pub fn load(library: &Path, name: &str) -> Result<Self> {
        // SAFETY: Python names only the library that it has built.
        unsafe { load(library, "OQS_SIG_new", name) }
    }
}

impl Signatures for LiboqsSignatures {
    fn generate(&self) -> Result<KeyPair> {
        generate(self.keypair, self.public_key_bytes, self.secret_key_bytes)
    }

    fn sign(&self, secret_key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let (mut signature, mut length) = (vec![0; self.max_signature_bytes], 0);
        let key = sized(secret_key, self.secret_key_bytes)?;
        // SAFETY: See `generate`.
        check(unsafe {
            (self.sign)(signature.as_mut_ptr(), &mut length, message.as_ptr(), message.len(), key)
        })?;
        signature.truncate(length);
        Ok(signature)
    }

    fn verify(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<()> {
        let key = sized(public_key, self.public_key_bytes)?;
        // Every signature that the catalogue takes from liboqs has a fixed length.
        let bytes = sized(signature, self.max_signature_bytes)?;
        // SAFETY: See `generate`.
        check(unsafe { (self.verify)(message.as_ptr(), message.len(), bytes, signature.len(), key) })
    }
}

impl LiboqsKem {
    pub fn load(library: &Path, name: &str) -> Result<Self> {
        // SAFETY: Python names only the library that it has built.
        unsafe { load(library, "OQS_KEM_new", name) }
    }
}

impl Kem for LiboqsKem {
    fn generate(&self) -> Result<KeyPair> {
        generate(self.keypair, self.public_key_bytes, self.secret_key_bytes)
    }

    fn encapsulate(&self, public_key: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
        let (mut ciphertext, mut secret) =
            (vec![0; self.ciphertext_bytes], vec![0; self.shared_secret_bytes]);
        let key = sized(public_key, self.public_key_bytes)?;
        // SAFETY: See `generate`.
        check(unsafe { (self.encaps)(ciphertext.as_mut_ptr(), secret.as_mut_ptr(), key) })?;
        Ok((ciphertext, secret))
    }

    fn decapsulate(&self, secret_key: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
        let (ciphertext, key) =
            (sized(ciphertext, self.ciphertext_bytes)?, sized(secret_key, self.secret_key_bytes)?);
        let mut secret = vec![0; self.shared_secret_bytes];
        // SAFETY: See `generate`.
        check(unsafe { (self.decaps)(secret.as_mut_ptr(), ciphertext, key) })?;
        Ok(secret)
    }
}
