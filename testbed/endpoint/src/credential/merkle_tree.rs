//! This module verifies the proof in a Merkle Tree Certificate, as draft-ietf-plants-merkle-tree-certs-07
//! says in its section 7.2.
//!
//! The proof takes the place of the issuer's signature, so it is offered to rustls as a signature algorithm.
//! rustls then checks the rest as for any leaf: its issuer, validity, usage and host name.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm};
use serde::Deserialize;

use super::{VerifyingKey, sha256};
use crate::encoding::{TlsReader, der_children, tls_vector};

/// This is the OID 1.3.6.1.5.5.7.6.67 in DER.
const MTC_PROOF: AlgorithmIdentifier = AlgorithmIdentifier::from_slice(&[6, 8, 0x2b, 6, 1, 5, 5, 7, 6, 67]);
const TBS_CERT_ENTRY: &[u8] = &[0, 1];
const INDEX_BITS: u32 = 48;

type Hash = [u8; 32];

/// `MerkleTreeTrust` is what a client holds of a Merkle Tree CA: a landmark, or else the cosigners' keys.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MerkleTreeTrust {
    ca_id: String,
    /// A certificate that is not within the landmark needs a signature from each of these.
    cosigners: Vec<Cosigner>,
    landmark: Option<Landmark>,
}

/// A `Cosigner` is a party that signs subtrees. Its trust anchor ID is given in dotted form.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cosigner {
    id: String,
    key: VerifyingKey,
}

/// A `Landmark` is the subtree [start, end) of a CA's log, whose hash the client was given beforehand.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Landmark {
    log_number: u64,
    start: u64,
    end: u64,
    #[serde(rename = "hash_hex", with = "hex")]
    hash: Hash,
}

/// A `MerkleProofAlgorithm` verifies one certificate's proof for rustls, and remembers why it failed.
#[derive(Debug)]
pub struct MerkleProofAlgorithm<'a> {
    trust: &'a MerkleTreeTrust,
    ca_key: &'a VerifyingKey,
    pub error: OnceLock<anyhow::Error>,
}

impl<'a> MerkleProofAlgorithm<'a> {
    pub fn new(trust: &'a MerkleTreeTrust, ca_key: &'a VerifyingKey) -> Self {
        Self { trust, ca_key, error: OnceLock::new() }
    }
}

impl SignatureVerificationAlgorithm for MerkleProofAlgorithm<'_> {
    fn verify_signature(&self, _ca_key: &[u8], tbs: &[u8], proof: &[u8]) -> Result<(), InvalidSignature> {
        self.trust.verify(tbs, proof).map_err(|error| {
            self.error.get_or_init(|| error.context("bad Merkle Tree proof"));
            InvalidSignature
        })
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.ca_key.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        MTC_PROOF
    }
}

impl MerkleTreeTrust {
    fn verify(&self, tbs: &[u8], proof: &[u8]) -> Result<()> {
        let mut proof = TlsReader(proof);
        let (extensions, start, end) = (proof.vector(2)?, proof.integer(6)?, proof.integer(6)?);
        let ((hashes, rest), signatures) = (proof.vector(2)?.as_chunks(), proof.vector(3)?);
        ensure!(rest.is_empty() && proof.is_empty(), "it has trailing bytes");
        let (serial, entry_hash) = serial_and_entry_hash(tbs, extensions)?;
        let (log_number, index) = (serial >> INDEX_BITS, serial % (1 << INDEX_BITS));
        ensure!(log_number > 0, "its serial number names no log");
        let hash = evaluate_inclusion_proof(entry_hash, index, start, end, hashes)?;

        if let Some(known) =
            self.landmark.as_ref().filter(|l| (l.log_number, l.start, l.end) == (log_number, start, end))
        {
            ensure!(known.hash == hash, "it does not lead to the landmark's hash");
            return Ok(());
        }
        ensure!(!self.cosigners.is_empty(), "its subtree is no landmark of the client's");
        let signatures = parse_cosignatures(signatures)?;
        let origin = note_name(&format!("{}.0.{log_number}", self.ca_id));
        for Cosigner { id, key } in &self.cosigners {
            let found = signatures.iter().find(|(signer, _)| dotted_id(signer) == *id);
            let (no_timestamp, start, end) = ([0; 8], start.to_be_bytes(), end.to_be_bytes());
            let signed = [b"subtree/v1\n\0", &*note_name(id), &no_timestamp, &origin, &start, &end, &hash];
            let signature = found.context("it lacks a cosignature")?.1;
            key.verify(&signed.concat(), signature).with_context(|| format!("cosigner {id}"))?;
        }
        Ok(())
    }
}

/// Returns a leaf's serial number, and the hash of its log entry, which has a hash in the place of the key.
fn serial_and_entry_hash(tbs: &[u8], entry_extensions: &[u8]) -> Result<(u64, Hash)> {
    let [version, serial, _, issuer, validity, subject, spki, ref rest @ ..] = der_children(tbs)?[..] else {
        bail!("the leaf is malformed")
    };
    let key_algorithm = *der_children(spki)?.first().context("the leaf has no key")?;
    let key_hash = yasna::construct_der(|writer| writer.write_bytes(&sha256(&[spki])));
    let head = [&[0], &*tls_vector(2, entry_extensions), TBS_CERT_ENTRY].concat();
    let entry = [&[&head, version, issuer, validity, subject, key_algorithm, &key_hash], rest].concat();
    Ok((yasna::parse_der(serial, |reader| reader.read_u64())?, sha256(&entry)))
}

/// Returns the hash that the subtree [start, end) has, if it holds this entry at `index`.
fn evaluate_inclusion_proof(entry: Hash, index: u64, start: u64, end: u64, proof: &[Hash]) -> Result<Hash> {
    let is_valid = (start..end).contains(&index) && start.is_multiple_of((end - start).next_power_of_two());
    ensure!(is_valid, "its subtree is invalid, or does not hold the leaf's index");
    let (mut node, mut last_node, mut hash) = (index - start, end - start - 1, entry);
    for sibling in proof {
        ensure!(last_node > 0, "it has too many hashes");
        if node == last_node {
            // The last node of a level has no right sibling, and so rises until it has a left one.
            node >>= node.trailing_zeros();
            last_node = node;
        }
        let (left, right) = if node % 2 == 1 { (sibling, &hash) } else { (&hash, sibling) };
        (hash, node, last_node) = (sha256(&[&[1], left, right]), node / 2, last_node / 2);
    }
    ensure!(last_node == 0, "it has too few hashes");
    Ok(hash)
}

/// Returns the ID and the signature of each cosigner. They must be in the order of their IDs, shortest first.
fn parse_cosignatures(list: &[u8]) -> Result<Vec<(&[u8], &[u8])>> {
    let (mut list, mut signatures) = (TlsReader(list), Vec::new());
    while !list.is_empty() {
        signatures.push((list.vector(1)?, list.vector(2)?));
    }
    let is_sorted = signatures.is_sorted_by(|(a, _), (b, _)| (a.len(), a) < (b.len(), b));
    ensure!(is_sorted, "its cosignatures are out of order");
    Ok(signatures)
}

/// Converts a trust anchor ID from its binary form, in which each number has seven bits a byte.
fn dotted_id(id: &[u8]) -> String {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum: u64, byte| sum << 7 | u64::from(byte & 0x7f));
    let numbers = id.split_inclusive(|byte| *byte < 0x80).map(|bytes| number(bytes).to_string());
    numbers.collect::<Vec<_>>().join(".")
}

/// Returns the name by which a signed message refers to a cosigner or a log.
fn note_name(id: &str) -> Vec<u8> {
    tls_vector(1, format!("oid/1.3.6.1.4.1.{id}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a tree's hash and the proof for one of its leaves, by the recursion of RFC 9162, section 2.1.
    fn hash_and_proof(leaves: &[Hash], index: usize) -> (Hash, Vec<Hash>) {
        if let [leaf] = leaves {
            return (*leaf, Vec::new());
        }
        let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
        let (left_hash, left_proof) = hash_and_proof(left, index);
        let (right_hash, right_proof) = hash_and_proof(right, index.saturating_sub(left.len()));
        let (mut proof, sibling) =
            if index < left.len() { (left_proof, right_hash) } else { (right_proof, left_hash) };
        proof.push(sibling);
        (sha256(&[&[1], &left_hash, &right_hash]), proof)
    }

    #[test]
    fn a_proof_of_the_right_length_leads_to_its_subtrees_hash_and_no_other_length_is_taken() {
        let (leaves, start): (Vec<Hash>, u64) = ((0..33).map(|entry| sha256(&[&[0, entry]])).collect(), 64);
        for (size, index) in (1..=leaves.len()).flat_map(|size| (0..size).map(move |index| (size, index))) {
            let (hash, proof) = hash_and_proof(&leaves[..size], index);
            let evaluate = |proof: &[Hash]| {
                evaluate_inclusion_proof(
                    leaves[index],
                    start + index as u64,
                    start,
                    start + size as u64,
                    proof,
                )
            };
            assert_eq!(evaluate(&proof).unwrap(), hash);
            assert!(evaluate(&[&proof[..], &[hash]].concat()).is_err());
            assert!(proof.is_empty() || evaluate(&proof[1..]).is_err());
        }
    }

    #[test]
    fn a_subtree_that_is_not_aligned_to_its_size_is_refused() {
        assert!(evaluate_inclusion_proof([0; 32], 2, 2, 4, &[[0; 32]]).is_ok());
        assert!(evaluate_inclusion_proof([0; 32], 1, 1, 3, &[[0; 32]]).is_err());
    }
}
