//! This module verifies a stapled OCSP response that the leaf's issuer has signed itself (RFC 6960).

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::{VerifyingKey, bit_string_bytes};
use crate::encoding::{der_children, der_contents};

const SUCCESSFUL: &[u8] = &[0x0a, 1, 0];
const GOOD: &[u8] = &[0x80, 0];
const SEQUENCE_TAG: u8 = 0x30;
const INTEGER_TAG: u8 = 2;

/// Fails unless the response says that this leaf is good at the time `now`, which counts from 1970.
pub fn verify(response: &[u8], leaf: &[u8], issuer: &VerifyingKey, now: Duration) -> Result<()> {
    let [SUCCESSFUL, body] = der_children(response)?[..] else { bail!("the responder reports an error") };
    let [_, basic] = der_children(der_contents(body)?)?[..] else { bail!("it is malformed") };
    let [data, _, signature, ..] = der_children(der_contents(basic)?)?[..] else { bail!("it is malformed") };
    issuer.verify(data, &bit_string_bytes(signature)?)?;

    let answers = der_children(first_with_tag(data, SEQUENCE_TAG)?)?;
    let answer = der_children(answers.first().context("it has no answer")?)?;
    let [id, status, this_update, next_update, ..] = answer[..] else { bail!("it has no end of validity") };
    let [_, _, key_hash, serial] = der_children(id)?[..] else { bail!("it is malformed") };
    let is_of_issuer = der_contents(key_hash)? == digest(&SHA1_FOR_LEGACY_USE_ONLY, &issuer.key).as_ref();
    let leaf_serial = first_with_tag(first_with_tag(leaf, SEQUENCE_TAG)?, INTEGER_TAG)?;
    ensure!(is_of_issuer && serial == leaf_serial, "it is for another certificate");
    ensure!(status == GOOD, "it does not call the certificate good");
    let validity = unix_time_s(this_update)?..=unix_time_s(der_contents(next_update)?)?;
    ensure!(validity.contains(&(now.as_secs() as i64)), "it is not valid now");
    Ok(())
}

fn first_with_tag(sequence: &[u8], tag: u8) -> Result<&[u8]> {
    der_children(sequence)?.into_iter().find(|child| child[0] == tag).context("it is malformed")
}

fn unix_time_s(time: &[u8]) -> Result<i64> {
    Ok(yasna::parse_der(time, |reader| reader.read_generalized_time())?.datetime().unix_timestamp())
}
