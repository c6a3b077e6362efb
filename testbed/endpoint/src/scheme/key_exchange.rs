//! This module lets rustls use a KEM that it lacks, alone or in a hybrid.

use std::sync::Arc;

use anyhow::Result;
use rustls::crypto::{ActiveKeyExchange, CompletedKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::{Error, NamedGroup, PeerMisbehaved::InvalidKeyShare};
use serde::Deserialize;

use super::{Kem, KeyPair, Provider};
use crate::rustls::find_group;

/// Every such group has this one code point, from TLS's range for private use.
pub const PRIVATE_GROUP: NamedGroup = NamedGroup::Unknown(0xfe50);

/// A `GroupPart` is a group that rustls has, by its name, or else a KEM.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum GroupPart {
    Named(String),
    Kem(Provider),
}

/// Returns the group of one part, or the hybrid of a classical part and another. rustls takes only groups
/// that live for ever, so the group is leaked.
pub fn private_group(parts: &[GroupPart]) -> Result<&'static dyn SupportedKxGroup> {
    let group = |part: &GroupPart| match part {
        GroupPart::Named(name) => find_group(name),
        GroupPart::Kem(provider) => Ok(Box::leak(Box::new(KemGroup(provider.kem()?))) as _),
    };
    let [classical, kem] = parts else { return group(&parts[0]) };
    let (classical, kem) = (group(classical)?, group(kem)?);
    Ok(Box::leak(Box::new(Hybrid { classical, kem, classical_bytes: classical.start()?.pub_key().len() })))
}

#[derive(Debug)]
struct KemGroup(Arc<dyn Kem>);

impl SupportedKxGroup for KemGroup {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let keys = self.0.generate().map_err(|error| Error::General(error.to_string()))?;
        Ok(Box::new(ActiveKem(self.0.clone(), keys)))
    }

    fn start_and_complete(&self, public_key: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let (pub_key, secret) = self.0.encapsulate(public_key).map_err(|_| InvalidKeyShare)?;
        Ok(CompletedKeyExchange { group: PRIVATE_GROUP, pub_key, secret: secret.into() })
    }

    fn name(&self) -> NamedGroup {
        PRIVATE_GROUP
    }
}

struct ActiveKem(Arc<dyn Kem>, KeyPair);

impl ActiveKeyExchange for ActiveKem {
    fn complete(self: Box<Self>, ciphertext: &[u8]) -> Result<SharedSecret, Error> {
        Ok(self.0.decapsulate(&self.1.secret, ciphertext).map_err(|_| InvalidKeyShare)?.into())
    }

    fn pub_key(&self) -> &[u8] {
        &self.1.public
    }

    fn group(&self) -> NamedGroup {
        PRIVATE_GROUP
    }
}

/// A `Hybrid` concatenates the key shares and the secrets of two groups, as TLS's own hybrids do.
#[derive(Debug)]
struct Hybrid {
    classical: &'static dyn SupportedKxGroup,
    kem: &'static dyn SupportedKxGroup,
    classical_bytes: usize,
}

fn joined(first: &SharedSecret, second: &SharedSecret) -> SharedSecret {
    [first.secret_bytes(), second.secret_bytes()].concat().into()
}

impl SupportedKxGroup for Hybrid {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let (classical, kem) = (self.classical.start()?, self.kem.start()?);
        Ok(Box::new(ActiveHybrid { share: [classical.pub_key(), kem.pub_key()].concat(), classical, kem }))
    }

    fn start_and_complete(&self, share: &[u8]) -> Result<CompletedKeyExchange, Error> {
        let (first, second) = share.split_at_checked(self.classical_bytes).ok_or(InvalidKeyShare)?;
        let (first, second) =
            (self.classical.start_and_complete(first)?, self.kem.start_and_complete(second)?);
        let secret = joined(&first.secret, &second.secret);
        Ok(CompletedKeyExchange {
            group: PRIVATE_GROUP,
            pub_key: [first.pub_key, second.pub_key].concat(),
            secret,
        })
    }

    fn name(&self) -> NamedGroup {
        PRIVATE_GROUP
    }
}

struct ActiveHybrid {
    classical: Box<dyn ActiveKeyExchange>,
    kem: Box<dyn ActiveKeyExchange>,
    share: Vec<u8>,
}

impl ActiveKeyExchange for ActiveHybrid {
    fn complete(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        let (first, second) =
            share.split_at_checked(self.classical.pub_key().len()).ok_or(InvalidKeyShare)?;
        Ok(joined(&self.classical.complete(first)?, &self.kem.complete(second)?))
    }

    /// rustls sends this part as the share of a fallback group that is the same, as it does for its own
    /// hybrids.
    fn hybrid_component(&self) -> Option<(NamedGroup, &[u8])> {
        Some((self.classical.group(), self.classical.pub_key()))
    }

    fn complete_hybrid_component(self: Box<Self>, share: &[u8]) -> Result<SharedSecret, Error> {
        self.classical.complete(share)
    }

    fn pub_key(&self) -> &[u8] {
        &self.share
    }

    fn group(&self) -> NamedGroup {
        PRIVATE_GROUP
    }
}
